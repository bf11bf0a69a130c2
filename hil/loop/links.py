"""A driver's counts and volts as metres and newtons, with the road servo and the monitors around them.

On each tick the loop calls `measure`, then `volts`. After that `read` and `written` hold the record's
columns of those names.
"""

import math
import statistics
from typing import cast

from hil.drivers.base import Driver, Sample
from hil.drivers.sim import SimDriver
from hil.loop import columns
from hil.loop.trial import ReadyTrial
from hil.station.kinds import EncoderStation, ExactStation, StationKind
from hil.station.monitors import Fault, HardwareMonitors, Monitors
from hil.station.servo import RoadServo

ZEROING_S = 0.1
AT_REST_M = 1e-4
AT_HOME_M = 5e-4
SETTLED_S = 0.25  # over half a swing of the body
LONGEST_SETTLING_S = 10.0

Row = tuple[float, ...]


class Truth:
    """A simulated plant's own values, which no sensor of a real one gives."""

    def __init__(self, driver: Driver) -> None:
        self._plants = plants = getattr(driver, "plants", None)
        if plants:  # a memoryview is read in a third of the time that an array is
            self._state, self._road_m, self._outputs = (
                plants.state[0].data,
                plants.road_m.data,
                plants.outputs["body_accel_mps2"],
            )

    def before_write(self) -> Row:
        """The state, and the road's height."""
        return (
            (*self._state.tolist(), self._road_m[0])
            if self._plants
            else (math.nan,) * (len(columns.TRUE_STATE) + 1)
        )

    def body_accel_mps2(self) -> float:
        """After a write: the acceleration that it caused."""
        return float(self._outputs[0]) if self._plants else math.nan

    def after_write(self) -> Row:
        """That acceleration, and the outputs' extremes since the last row: on missed ticks too."""
        if not self._plants:
            return (math.nan,) * (1 + len(columns.TRUE_EXTREMES))
        extremes = self._plants.extremes.item()
        self._plants.forget_extremes()
        return (self.body_accel_mps2(), *extremes)


class Bench:
    """Three encoders, an accelerometer and two motors."""

    fades = True

    def __init__(self, driver: Driver, trial: ReadyTrial) -> None:
        config, station = trial.config, trial.station
        wiring = station.wiring
        self._driver, self._config, self._road_m = driver, config, trial.road_m.data
        self._m_per_count = wiring.travel.m_per_count, wiring.road.m_per_count, wiring.body.m_per_count
        self._mps2_per_v = wiring.accelerometer.mps2_per_v
        self._n_per_v, self._a_per_v = wiring.suspension_motor.n_per_v, wiring.road_motor.a_per_v
        self._servo = RoadServo(station, config.tick_s)
        self._monitors = Monitors(config, station)
        self._hardware_monitors = (
            None
            if trial.max_missed_ticks is None
            else HardwareMonitors(config, station, trial.max_missed_ticks)
        )
        self._accel_bias_v = self._force_n = self._current_a = 0.0
        self._measured_m = self._resting_m = (0.0, 0.0, 0.0)
        self._ticks_at_rest = self._ticks_settling = 0
        self.read: Row = ()
        self.written: Row = ()

    def zero(self) -> None:
        """With the amplifiers off, see that the plates are at rest and take the accelerometer's bias."""
        samples = []
        for _ in range(self._config.ticks(ZEROING_S)):
            samples.append(self._driver.read())
            self._driver.write(0.0, 0.0)
        for index, encoder in enumerate(("travel", "road", "body")):
            moved_m = max(abs(sample[1 + index] * self._m_per_count[index]) for sample in samples)
            if moved_m > AT_REST_M:
                raise Fault(
                    f"the plates are not at rest: the {encoder} encoder moved {moved_m * 1e3:.1f} mm "
                    "with the motors off; let them settle"
                )
        self._accel_bias_v = statistics.fmean(sample.accel_v for sample in samples)

    def measure(self, sample: Sample, elapsed_ticks: int) -> Row:
        _, travel_count, road_count, body_count, accel_v, late_us = sample
        travel_scale, road_scale, body_scale = self._m_per_count
        measured_m = travel_count * travel_scale, road_count * road_scale, body_count * body_scale
        travel_m, road_m, body_m = self._measured_m = measured_m
        if self._hardware_monitors:
            self._hardware_monitors.check_time(elapsed_ticks)
        self._monitors.check(measured_m, elapsed_ticks, self._servo.command_m, self._current_a, self._force_n)
        if self._hardware_monitors:
            self._hardware_monitors.check_travel(travel_m)
        tyre_m, accel_mps2 = body_m - travel_m - road_m, (accel_v - self._accel_bias_v) * self._mps2_per_v
        self.read = late_us, travel_count, road_count, body_count, accel_v, *measured_m, tyre_m, accel_mps2
        return measured_m

    def volts(self, force_n: float, road_tick: int | None, elapsed_ticks: int) -> tuple[float, float]:
        """Both motors' voltages. Off the road, the plate goes home."""
        servo = self._servo
        wanted_m = servo.homeward_m(elapsed_ticks) if road_tick is None else self._road_m[road_tick]
        self._current_a = current_a = servo.current_a(wanted_m, self._measured_m[1], elapsed_ticks)
        self._force_n = force_n
        suspension_v, road_v = force_n / self._n_per_v, current_a / self._a_per_v
        self.written = servo.command_m, current_a, road_v, suspension_v
        return suspension_v, road_v

    def settled_at_home(self) -> bool:
        """Ask on every tick of homing. A real rig must also come to rest: the next run takes that as zero."""
        if not (self._servo.at_home and self._driver.hardware):
            return self._servo.at_home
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


class IdealRig:
    """The exact state, and a road that is wherever it is told to be: no servo, no stroke, no fades."""

    fades = False

    def __init__(self, driver: Driver, trial: ReadyTrial) -> None:
        self._truth, self._road_m = Truth(driver), trial.road_m.data
        self._place_road = cast(SimDriver, driver).rig.place_road
        self._n_per_v = trial.station.wiring.suspension_motor.n_per_v
        self.read: Row = ()
        self.written: Row = ()

    def zero(self) -> None:
        """Nothing drifts."""

    def measure(self, sample: Sample, elapsed_ticks: int) -> Row:
        truth = self._truth.before_write()
        travel_m, _, tyre_m, _, road_m = truth
        body_m, accel_mps2 = road_m + tyre_m + travel_m, self._truth.body_accel_mps2()
        self.read = sample.late_us, *sample[1:5], travel_m, road_m, body_m, tyre_m, accel_mps2
        return truth[:4]

    def volts(self, force_n: float, road_tick: int | None, elapsed_ticks: int) -> tuple[float, float]:
        assert road_tick is not None
        self.written = self._road_m[road_tick], 0.0, 0.0, force_n / self._n_per_v
        self._place_road(self._road_m[min(road_tick + 1, len(self._road_m) - 1)])
        return force_n / self._n_per_v, 0.0

    def settled_at_home(self) -> bool:
        return True


LINKS: dict[type[StationKind], type[Bench | IdealRig]] = {EncoderStation: Bench, ExactStation: IdealRig}
