"""The low-power path to a rig whose wiring is not yet trusted, and the moves that are safe on one.

Nothing here closes a loop through a sign or a scale. Voltage creeps up until any encoder shows a small
movement, so a motor that is not the one we think, or is stronger, moves no further than the right one.
"""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from controller.arrays import Floats
from hil.drivers.base import Driver, DriverError, Sample, capped, opened
from hil.host.system import no_garbage_collection
from hil.station.settings import ENCODERS, MOTORS

SUSPENSION, ROAD = 0, 1
POWER_SHARE = 0.3  # of each ceiling
RAMP_S, DOUBLINGS = 3.0, 6  # a ramp that doubles is as gentle on a strong motor as on a weak one
REACH_M = 0.002
RUNAWAY_M = 0.004  # beyond the reach
STILL_M, STILL_S, LONGEST_SETTLING_S = 1e-4, 0.3, 10.0
HOME_M = 2.5e-4
AVERAGE_S = 0.8  # two swings of the body
SHAKE_HZ, SHAKE_S = 15.0, 1.0  # above both resonances
# A sample as the driver gave it, when, and the volts that answered it, if any did.
LOG_COLUMNS = (*Sample._fields, "host_time_s", "suspension_v", "road_v")


class Runaway(DriverError):
    """No spring holds whatever the suspension motor's output drives."""


class Trace(NamedTuple):
    """Every tick of a move, in the units that the station file claims."""

    volts: Floats  # [ticks, 2]
    positions_m: Floats  # [ticks, 3], as ENCODERS
    accel_mps2: Floats


class Probe:
    def __init__(self, driver: Driver) -> None:
        self.driver, self.config, self.station = driver, driver.setup.config, driver.setup.station
        wiring = self.station.wiring
        self._scales = [wiring.scale(role) for role in ENCODERS]
        self._mps2_per_v = wiring.accelerometer.mps2_per_v
        self._caps_v = [POWER_SHARE * ceiling_v for ceiling_v in self.station.ceilings_v]
        self._upward = [math.copysign(1, wiring.scale(role)) for role in MOTORS]
        self.position_m = self._origin_m = np.zeros(3)
        self._accel_mps2 = 0.0
        self.tick = self.elapsed_ticks = 0
        self.plate_is_home = True
        self._rows: list[tuple[float, ...]] = []
        self.logs: list[list[list[float | None]]] = []  # for each connection, a row for each sample
        self._started_s = time.perf_counter()

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Think and prompt outside this block: an open driver must be read on every tick."""
        with no_garbage_collection(), opened(self.driver):
            self._origin_m, self.tick = self.position_m, -1  # opening zeroes the encoders
            self.logs.append([])
            self.read()
            yield

    def read(self) -> None:
        sample = self.driver.read()
        self.logs[-1].append([*sample, round(time.perf_counter() - self._started_s, 6), None, None])
        self.elapsed_ticks, self.tick = sample.tick - self.tick, sample.tick
        self.position_m = self._origin_m + np.multiply(sample[1:4], self._scales)
        self._accel_mps2 = sample.accel_v * self._mps2_per_v

    def push(self, motor: int = SUSPENSION, upward_v: float = 0.0) -> None:
        """Drive one motor for a tick."""
        volts = [0.0, 0.0]
        volts[motor] = self._upward[motor] * capped(upward_v, self._caps_v[motor])
        self.driver.write(*volts)
        self.logs[-1][-1][-2:] = volts
        self._rows.append((self.tick, *volts, *self.position_m.tolist(), self._accel_mps2))
        self.read()

    def during(self, duration_s: float) -> Iterator[float]:
        """The time so far, by the station's clock, until the duration is over."""
        start = self.tick
        while (time_s := (self.tick - start) * self.config.tick_s) < duration_s:
            yield time_s

    def start_trace(self) -> None:
        self._rows = []

    def trace(self) -> Trace:
        """Since `start_trace`. Through a missed tick the voltage was held, and the sensors are filled in."""
        rows = np.array(self._rows)
        ticks = np.arange(rows[0, 0], rows[-1, 0] + 1)
        sensed = np.column_stack([np.interp(ticks, rows[:, 0], column) for column in rows[:, 3:].T])
        return Trace(rows[np.searchsorted(rows[:, 0], ticks, "right") - 1, 1:3], sensed[:, :3], sensed[:, 3])

    def settle(self) -> None:
        """Wait for the plates to stand still."""
        resting_m, still_from_s = self.position_m, 0.0
        for time_s in self.during(LONGEST_SETTLING_S):
            self.push()
            if np.abs(self.position_m - resting_m).max() > STILL_M:
                resting_m, still_from_s = self.position_m, time_s
            elif time_s - still_from_s > STILL_S:
                return
        raise DriverError(
            "the encoders keep counting with the motors off: steady the rig, and check their cables"
        )

    def ramp(self, motor: int, reach_m: float = REACH_M) -> float:
        """Creep up until any encoder has moved by `reach_m`, or to the cap. Returns the voltage reached."""
        start_m, volts = self.position_m, 0.0
        for time_s in self.during(RAMP_S):
            if np.abs(self.position_m - start_m).max() >= reach_m:
                break
            volts = self._caps_v[motor] * _ramp_share(time_s / RAMP_S)
            self.push(motor, volts)
        return volts

    def hold(self, upward_v: float = 0.0) -> Floats:
        """Where the plates stand under a steady voltage on the suspension motor, ringing aside."""
        start_m, total_m, total_weight = self.position_m, np.zeros(3), 0.0
        for time_s in self.during(AVERAGE_S):
            if upward_v and np.abs(self.position_m - start_m).max() > RUNAWAY_M:
                raise Runaway("a plate keeps moving under a steady voltage on the suspension motor")
            self.push(SUSPENSION, upward_v)
            weight = math.sin(math.pi * time_s / AVERAGE_S) ** 2
            total_m, total_weight = total_m + weight * self.position_m, total_weight + weight
        return total_m / total_weight

    def release(self, held_v: float) -> None:
        """Let the suspension down under a fading shake, so that friction does not leave it part way."""
        for time_s in self.during(2 * SHAKE_S):
            share = time_s / SHAKE_S
            steady = (1 + math.cos(math.pi * min(share, 1))) / 2
            shake = min(4 * share, 1, 2 - share) * math.sin(2 * math.pi * SHAKE_HZ * time_s)
            swing_v = min(held_v, self._caps_v[SUSPENSION] - held_v * steady)
            self.push(SUSPENSION, held_v * steady + swing_v * shake)

    def creep_back(self, motor: int, home_m: Floats, offset_m: Floats) -> None:
        """Undo an upward move of the road plate, by whichever encoder saw the most of it."""
        witness = np.abs(offset_m).argmax()
        up = np.sign(offset_m[witness])
        for ramp_s in (RAMP_S, 2 * RAMP_S, 2 * RAMP_S, 2 * RAMP_S):
            if abs(offset_m[witness]) < HOME_M:
                break
            side = np.sign(offset_m[witness])
            for time_s in self.during(ramp_s):
                left_m = side * (self.position_m - home_m)[witness]
                if left_m > abs(offset_m[witness]) + REACH_M:
                    return  # it goes the wrong way, so leave it to the operator
                if left_m < 0.1 * abs(offset_m[witness]):
                    break
                self.push(motor, -side * up * self._caps_v[motor] * _ramp_share(time_s / ramp_s))
            offset_m = self.hold() - home_m
        self.plate_is_home = bool(abs(offset_m[witness]) < HOME_M)


def _ramp_share(progress: float) -> float:
    return float(2 ** (DOUBLINGS * progress) - 1) / (2**DOUBLINGS - 1)
