"""The loop's link to each kind of station: a driver's counts and volts as metres and newtons.

On each tick the loop calls `measure`, then `volts`. They fill in the row's READ and WRITTEN columns.
"""

import math
import statistics
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, cast

import numpy as np

from controller.arrays import Floats
from controller.design import design_of
from controller.signals import as_matrix
from hil.drivers.base import Driver, Sample
from hil.drivers.sim import SimDriver
from hil.loop.columns import TRUE, TRUE_EXTREMES, TRUE_STATE, Row
from hil.loop.trial import ReadyTrial
from hil.station.course import Course
from hil.station.kinds import EncoderStation, ExactStation, StationKind
from hil.station.monitors import Fault, HardwareMonitors, Monitors, ticks_since
from hil.station.servo import RoadServo
from hil.station.settings import ENCODERS, metres_per_count
from hil.station.shake_down import ShakeDown

ZEROING_S = 0.1
AT_REST_M = 1e-4
AT_HOME_M = 5e-4
SETTLED_S = 0.25  # over half a swing of the body
LONGEST_SETTLING_S = 10.0


class Truth:
    """Fills in a row's TRUE columns, if the driver is a simulation. No sensor of a real rig gives them."""

    def __init__(self, driver: Driver, row: Row) -> None:
        self._row, self._state, self._extremes = row, row.part(TRUE_STATE), row.part(TRUE_EXTREMES)
        row.part(TRUE)[:] = math.nan
        self._plants = driver.plants
        if plants := self._plants:
            self._accel_mps2, self._true_extremes = (
                plants.outputs["body_accel_mps2"],
                as_matrix(plants.extremes),
            )

    def before_write(self) -> None:
        if plants := self._plants:
            self._state[:], self._row.true_road_m = plants.state, plants.road_m.item()

    def after_write(self) -> None:
        """The acceleration as the tick began, and the extremes since the last row: on missed ticks too."""
        if plants := self._plants:
            self._row.true_body_accel_mps2, self._extremes[:] = self._accel_mps2.item(), self._true_extremes
            plants.forget_extremes()


class Link(ABC):
    fades: ClassVar[bool]  # the policy comes in and goes out gently

    def __init__(self, driver: Driver, trial: ReadyTrial, row: Row) -> None:
        self._driver, self._row = driver, row
        self.course = Course(trial.road_m, trial.config, trial.station)
        self._n_per_v = trial.station.wiring.suspension_motor.n_per_v

    @abstractmethod
    def zero(self) -> None:
        """Before the amplifiers go on."""

    def shake_down(self, keep_on: Callable[[], bool]) -> None:  # noqa: B027 - only encoders need it
        """Once they are on, and for as long as `keep_on`, which is asked on every tick."""

    @abstractmethod
    def measure(self, sample: Sample, elapsed_ticks: int) -> Sequence[float] | Floats:
        """What the supervisor `measures`."""

    @abstractmethod
    def volts(self, force_n: float, tick: int, elapsed_ticks: int) -> tuple[float, float]:
        """Both motors' voltages."""

    @abstractmethod
    def settled_at_home(self, tick: int) -> bool:
        """Ask on every tick of homing."""

    def _record(self, sample: Sample, measured_m: tuple[float, float, float], accel_mps2: float) -> None:
        row = self._row
        _, row.travel_count, row.road_count, row.body_count, row.accel_v, row.late_us = sample
        row.travel_m, row.road_m, row.body_m = travel_m, road_m, body_m = measured_m
        row.tyre_m, row.body_accel_mps2 = body_m - travel_m - road_m, accel_mps2


class EncoderLink(Link):
    """Three encoders, an accelerometer and two motors, with the road servo and the monitors around them."""

    fades = True

    def __init__(self, driver: Driver, trial: ReadyTrial, row: Row) -> None:
        super().__init__(driver, trial, row)
        config, station = trial.config, trial.station
        wiring = station.wiring
        self._config = config
        self._m_per_count = tuple(metres_per_count(station, config.calibration).values())
        self._mps2_per_v = wiring.accelerometer.mps2_per_v
        self._a_per_v = wiring.road_motor.a_per_v
        self._servo = RoadServo(station, config.tick_s)
        self._station, self._monitors = station, Monitors(config, station)
        self._shake_down = ShakeDown(design_of(config)) if config.shake_down else None
        self._zero_counts: tuple[int, int] | None = None  # travel and body, after a shake-down
        self._hardware_monitors = (
            None
            if trial.max_missed_ticks is None
            else HardwareMonitors(config, station, trial.max_missed_ticks)
        )
        self._accel_bias_v = self._force_n = self._current_a = 0.0
        self._measured_m = self._resting_m = (0.0, 0.0, 0.0)
        self._ticks_at_rest = self._ticks_settling = 0

    def zero(self) -> None:
        """With the amplifiers off, see that the plates are at rest and take the accelerometer's bias."""
        samples = []
        for _ in range(self._config.ticks(ZEROING_S)):
            samples.append(self._driver.read())
            self._driver.write(0.0, 0.0)
        furthest_m = np.abs([self._metres(sample) for sample in samples]).max(axis=0)
        for encoder, moved_m in zip(ENCODERS, furthest_m, strict=True):
            if moved_m > AT_REST_M:
                raise Fault(
                    f"the plates are not at rest: the {encoder} encoder moved {moved_m * 1e3:.1f} mm "
                    "with the motors off; let them settle"
                )
        self._accel_bias_v = statistics.fmean(sample.accel_v for sample in samples)

    def shake_down(self, keep_on: Callable[[], bool]) -> None:
        """Buzz the plates to balance while the servo holds the road, and take that as their zero."""
        sample = None
        while self._shake_down and not self._shake_down.is_over and keep_on():
            before, sample = sample, self._driver.read()
            elapsed_ticks = ticks_since(before.tick, sample.tick) if before else 1
            measured_m = np.array([self.measure(sample, elapsed_ticks)])
            force_n = self._shake_down.force_n(measured_m, elapsed_ticks).item()
            self._driver.write(*self._volts(force_n, 0.0, elapsed_ticks))
        if sample:
            self._zero_counts = sample.travel_count, sample.body_count
            self._monitors = Monitors(self._config, self._station)  # the new zero is no jump

    def measure(self, sample: Sample, elapsed_ticks: int) -> Sequence[float] | Floats:
        if self._zero_counts:
            (tick, travel, road, body, *rest), (zero_travel, zero_body) = sample, self._zero_counts
            sample = Sample(tick, travel - zero_travel, road, body - zero_body, *rest)
        self._measured_m = measured_m = self._metres(sample)
        self._record(sample, measured_m, (sample.accel_v - self._accel_bias_v) * self._mps2_per_v)
        if self._hardware_monitors:
            self._hardware_monitors.check_time(elapsed_ticks)
        self._monitors.check(measured_m, elapsed_ticks, self._servo.command_m, self._current_a, self._force_n)
        if self._hardware_monitors:
            self._hardware_monitors.check_travel(self._row.travel_m)
        return measured_m

    def volts(self, force_n: float, tick: int, elapsed_ticks: int) -> tuple[float, float]:
        return self._volts(force_n, self.course.command_m(tick), elapsed_ticks)

    def _volts(self, force_n: float, wanted_m: float, elapsed_ticks: int) -> tuple[float, float]:
        servo, row = self._servo, self._row
        self._force_n, self._current_a = force_n, servo.current_a(wanted_m, row.road_m, elapsed_ticks)
        row.road_command_m, row.road_current_a = servo.command_m, self._current_a
        row.suspension_v, row.road_v = volts = force_n / self._n_per_v, self._current_a / self._a_per_v
        return volts

    def settled_at_home(self, tick: int) -> bool:
        """A real rig must also come to rest: the next run takes that as zero."""
        at_home = self.course.is_over(tick) and self._servo.command_m == 0
        if not (at_home and self._driver.hardware):
            return at_home
        self._ticks_settling += 1
        self._ticks_at_rest += 1
        if math.dist(self._measured_m, self._resting_m) > AT_REST_M / 2:
            self._resting_m, self._ticks_at_rest = self._measured_m, 0
        ticks = self._config.ticks
        if self._ticks_at_rest < ticks(SETTLED_S) and self._ticks_settling < ticks(LONGEST_SETTLING_S):
            return False
        if abs(self._measured_m[1]) > AT_HOME_M:
            raise Fault(f"the road plate stopped {self._measured_m[1] * 1e3:.1f} mm from home")
        return True

    def _metres(self, sample: Sample) -> tuple[float, float, float]:
        travel, road, body = self._m_per_count
        return sample.travel_count * travel, sample.road_count * road, sample.body_count * body


class ExactLink(Link):
    """The simulator's own state, and a road that is placed where it should be, with no motor."""

    fades = False

    def __init__(self, driver: Driver, trial: ReadyTrial, row: Row) -> None:
        super().__init__(driver, trial, row)
        self._rig = cast(SimDriver, driver).rig
        self._accel_mps2 = self._rig.plants.outputs["body_accel_mps2"]

    def zero(self) -> None:
        """Nothing drifts."""

    def measure(self, sample: Sample, elapsed_ticks: int) -> Sequence[float] | Floats:
        travel_m, road_m, body_m = self._rig.positions_m
        self._record(sample, (travel_m, road_m, body_m), self._accel_mps2.item())
        state: Floats = self._rig.plants.state[0]
        return state

    def volts(self, force_n: float, tick: int, elapsed_ticks: int) -> tuple[float, float]:
        self._rig.place_road(self.course.command_m(tick + 1))
        self._row.road_command_m = self.course.command_m(tick)
        self._row.suspension_v = suspension_v = force_n / self._n_per_v
        return suspension_v, 0.0

    def settled_at_home(self, tick: int) -> bool:
        return True


LINKS: dict[type[StationKind], Callable[[Driver, ReadyTrial, Row], Link]] = {
    EncoderStation: EncoderLink,
    ExactStation: ExactLink,
}
