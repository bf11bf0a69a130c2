"""The simulated station as a board sees it: volts in, counts out. It backs every stand-in for a rig."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from controller.config import Config
from hil.simulation.plant import Plants
from hil.station.plate import advance_plate, drive_constants, has_ideal_road
from hil.station.settings import FULL_SCALE_V, Station

NOWHERE = 64  # the channel of a cable that is unplugged; no host can name it
CHANNELS = NOWHERE + 1


class SimulatedStation:
    """A rig that is wired as `station` says, whatever its host believes, and built as `config` says.

    On each tick the host reads `encoders` and `analog_in_v`, sets `analog_out_v` (all by channel) and
    feeds the watchdog by setting `fed_tick`; then `advance` moves time on. It has no clock of its own.
    """

    def __init__(self, config: Config, station: Station, seed: int = 0) -> None:
        self.plants = Plants([config])
        self.tick = 0
        self.encoders = [0] * CHANNELS
        self.analog_in_v = [0.0] * CHANNELS
        self.analog_out_v = [0.0] * CHANNELS
        self.enabled = False
        self.expired = False  # latched until the amplifiers are next enabled
        self.fed_tick = 0
        self.applied_v = (0.0, 0.0)  # what the suspension and road motors got during the last tick
        self.force_n = 0.0
        self.road_m = self._road_mps = 0.0
        self.rewire(station)
        self._tick_s = config.tick_s
        self._ideal_road = has_ideal_road(config)
        self._drive = drive_constants(station)
        self._watchdog_ticks = math.inf
        self.zero_m = [0.0, 0.0, 0.0]  # where each encoder reads zero
        self._delayed = deque([(0.0, 0.0)] * config.simulated_delay_ticks)
        self._inputs = np.zeros(1), np.zeros(1)
        # Through a memoryview an element costs a third of what NumPy's indexing does.
        self._views: tuple[Any, ...] = tuple(
            array.reshape(-1).data for array in (*self._inputs, self.plants.state, self.plants.outputs)
        )
        self._accel_errors_mps2 = _accel_errors(config, seed)
        self._sense()

    def rewire(self, station: Station) -> None:
        """From now on, be wired as `station` says."""
        self.station = station
        wiring = station.wiring
        self._encoders = tuple(
            (index, each.channel, each.m_per_count)
            for index, each in enumerate((wiring.travel, wiring.road, wiring.body))
        )
        self._accelerometer = wiring.accelerometer.channel, wiring.accelerometer.mps2_per_v
        self._suspension_motor = wiring.suspension_motor.channel, wiring.suspension_motor.n_per_v
        self._road_motor = wiring.road_motor.channel, wiring.road_motor.a_per_v

    @property
    def positions_m(self) -> tuple[float, float, float]:
        """What the travel, road and body encoders are attached to."""
        state = self._views[2]
        return state[0], self.road_m, self.road_m + state[2] + state[0]

    def zero_encoders(self) -> None:
        self.zero_m = list(self.positions_m)
        self.encoders[:] = [0] * CHANNELS

    def enable(self, watchdog_s: float = math.inf) -> None:
        self.disable()
        self.enabled, self.expired, self.fed_tick = True, False, self.tick
        self._watchdog_ticks = watchdog_s / self._tick_s * (1 + 1e-9) - 1

    def disable(self) -> None:
        self.enabled = False
        self.analog_out_v[:] = [0.0] * CHANNELS
        self._delayed = deque([(0.0, 0.0)] * len(self._delayed))

    def advance(self) -> None:
        """Drive both motors for one tick."""
        if self.enabled and self.tick - self.fed_tick > self._watchdog_ticks:
            self.disable()
            self.expired = True
        suspension_channel, n_per_v = self._suspension_motor
        road_channel, a_per_v = self._road_motor
        self._delayed.append((self.analog_out_v[suspension_channel], self.analog_out_v[road_channel]))
        delayed_v = self._delayed.popleft()
        suspension_v, road_v = self.applied_v = delayed_v if self.enabled else (0.0, 0.0)
        self.force_n = _saturated(suspension_v) * n_per_v
        if self._ideal_road:
            self.road_m = self.analog_out_v[road_channel] if self.enabled else self.road_m
        else:
            self.road_m, self._road_mps = advance_plate(
                self.road_m, self._road_mps, _saturated(road_v) * a_per_v, self._drive, self._tick_s
            )
        self._views[0][0], self._views[1][0] = self.force_n, self.road_m
        self.plants.advance(*self._inputs)
        self.tick += 1
        self._sense()

    def _sense(self) -> None:
        positions_m, zero_m = self.positions_m, self.zero_m
        for index, channel, m_per_count in self._encoders:
            self.encoders[channel] = round((positions_m[index] - zero_m[index]) / m_per_count)
        channel, mps2_per_v = self._accelerometer
        accel_mps2 = self._views[3][1] + next(self._accel_errors_mps2)  # a tick old, as behind a filter
        self.analog_in_v[channel] = _saturated(accel_mps2 / mps2_per_v)


def _saturated(volts: float) -> float:
    return FULL_SCALE_V if volts > FULL_SCALE_V else -FULL_SCALE_V if volts < -FULL_SCALE_V else volts


def _accel_errors(config: Config, seed: int) -> Iterator[float]:
    random, simulation = np.random.default_rng(seed), config.simulation
    while True:
        yield from random.normal(simulation.accel_bias_mps2, simulation.accel_noise_std_mps2, 256).tolist()
