"""The one simulator: both motors' delay, the road plate's drive, the car and its encoders, for a batch."""

import math
from collections.abc import Sequence

import numpy as np
from numba import njit

from controller.arrays import Floats
from controller.config import (
    MAX_DELAY_TICKS,
    MOST_JITTER_TICKS,
    MOST_LAG_TICKS,
    Calibration,
    Config,
    Plant,
    Simulation,
)
from controller.estimator import Kalman
from controller.kernels import inlined, kernel
from controller.model import OUTPUTS, STATES
from controller.signals import BOUNDED, EXTREMES, MOTION, Records, as_matrix
from hil.simulation import car
from hil.simulation.car import encoder_positions_m, outputs_at, substep
from hil.simulation.timing import PUNCTUAL, Timing
from hil.station.delay import INSTANT_TICKS, acting, delayed, push, queue_length
from hil.station.plate import advance_queued_plate, drive_constants
from hil.station.settings import ENCODERS, RoadPlate, Station, load_station, with_drive

OUTPUT = MOTION.select(OUTPUTS)

_NO_EXTREMES = np.repeat([np.inf, -np.inf], len(BOUNDED))
_LONGEST_QUEUE = queue_length(MAX_DELAY_TICKS + MOST_JITTER_TICKS + MOST_LAG_TICKS)
_RIG = np.dtype(
    [
        *car.FIELDS,
        ("tick_s", "f8"),
        ("substeps", "i8"),
        ("between_ticks", "i8"),
        ("drive", "f8", 5),
        ("road_m", "f8"),
        ("road_mps", "f8"),
        ("current_a", "f8"),  # at the road motor, as the last tick began
        ("lag_ticks", "f8"),
        ("lag_left", "f8", 2),  # of a step, in the mean over a substep and at its end
        ("motor_n", "f8"),  # what the amplifier has made of the commands
        ("m_per_count", "f8", 3),  # by the station file
        ("true_gains", "f8", 3),
        ("measured_gains", "f8", 3),
        ("positions_m", "f8", 3),
        ("zero_m", "f8", 3),
        ("counts", "i8", 3),
        ("readings_m", "f8", 3),
        ("delay_ticks", "f8"),
        ("queue_length", "i8"),
        ("delays_ticks", "f8", _LONGEST_QUEUE),
        ("forces_n", "f8", _LONGEST_QUEUE),
        ("currents_a", "f8", _LONGEST_QUEUE),
    ],
    align=True,
)


class Plants:
    """A rig for each config's `simulation`, at rest. `plates` gives each a road drive of its own.

    Every array here is a view with the rigs on its first axis, and follows the ticks:

    - `state` and `road_m` are true, and `positions_m` is what the travel, road and body encoders sit on.
    - `counts` and `readings_m` are what those show, from `zero_m`; the readings are calibrated.
    - `outputs`, by OUTPUT, and `current_a` are as they were when the last tick began.
    - `extremes`, by EXTREMES, grow until `forget_extremes`. They take in every tick, and with `between_ticks`
      every substep too, and both sides of each change of force. By default that is so on a known road, since
      under the envelope the gate vouches only for the ticks themselves.
    """

    def __init__(
        self,
        configs: Sequence[Config],
        station: Station | None = None,
        *,
        plates: Sequence[RoadPlate] | None = None,
        timing: Timing = PUNCTUAL,
        between_ticks: bool | None = None,
    ) -> None:
        station, distinct, tick_s = load_station(station), set(configs), configs[0].tick_s
        between_ticks = configs[0].gate.road == "known" if between_ticks is None else between_ticks
        in_one_step = not (between_ticks or timing.jitter_ticks) and all(map(_is_exact_in_one_step, distinct))
        substeps = 1 if in_one_step else car.substeps_in(tick_s)
        built = {each: _rig(each.simulated_plant, each.simulation, tick_s, substeps) for each in distinct}
        for config, rig in built.items():
            rig["drive"] = drive_constants(with_drive(station, config.simulation.road_drive).road_plate)
            rig["measured_gains"] = config.calibration.encoder_gains
        self._rigs = rigs = np.concatenate([built[each] for each in configs], dtype=_RIG)
        if plates:
            rigs["drive"] = [drive_constants(plate) for plate in plates]
        rigs["between_ticks"] = between_ticks
        jitter_ticks = np.maximum([each.simulation.jitter_ticks for each in configs], timing.jitter_ticks)
        _set_delay(rigs, [each.simulated_delay_ticks for each in configs], jitter_ticks)
        self._jitters_ticks = timing.jitters_ticks(len(rigs), jitter_ticks)

        self.state, self.road_m, self.current_a = rigs["state"], rigs["road_m"], rigs["current_a"]
        self.positions_m, self.zero_m = rigs["positions_m"], rigs["zero_m"]
        self.counts, self.readings_m = rigs["counts"], rigs["readings_m"]
        self.outputs, self.extremes = OUTPUT.zeros(len(rigs)), EXTREMES.zeros(len(rigs))
        self._extremes = as_matrix(self.extremes)
        self.forget_extremes()
        self.fit_encoders(station)

    def sensed(self, measures: tuple[str, ...]) -> Floats:
        """The view that holds what an estimator `measures`."""
        return {STATES: self.state, Kalman.measures: self.readings_m}[measures]

    def fit_encoders(self, station: Station) -> None:
        self._rigs["m_per_count"] = [station.wiring.scale(role) for role in ENCODERS]

    def calibrate(self, calibration: Calibration) -> None:
        """Give readings as a controller with this calibration takes them, not as each rig's config does."""
        self._rigs["measured_gains"] = calibration.encoder_gains

    def stick(self, stuck_m: Floats | float) -> None:
        """Zero the encoders while friction holds the travel `stuck_m` off balance."""
        self.state[:, STATES.index("travel_m")] = stuck_m
        self.zero_encoders()

    def place(self, road_m: Floats | float) -> None:
        """Start on a road at this height."""
        self.road_m[:] = road_m
        _read_all(self._rigs)

    def zero_encoders(self) -> None:
        _read_all(self._rigs)
        self.zero_m[:] = self.positions_m
        _read_all(self._rigs)

    def forget_extremes(self) -> None:
        self._extremes[:] = _NO_EXTREMES

    def cut_motors(self) -> None:
        """At once: the commands that are still on their way are lost."""
        self._rigs["forces_n"] = self._rigs["currents_a"] = self._rigs["motor_n"] = 0.0

    def advance(self, force_n: Floats, next_road_m: Floats) -> None:
        """Write `force_n`, and let a tick pass while the road moves steadily to `next_road_m`."""
        _advance(
            self._rigs, self.outputs, self.extremes, force_n, next_road_m, False, next(self._jitters_ticks)
        )

    def drive(self, force_n: Floats, current_a: Floats) -> None:
        """Write to both motors, and let a tick pass."""
        _advance(self._rigs, self.outputs, self.extremes, force_n, current_a, True, next(self._jitters_ticks))

    def play(self, force_n: Floats, next_road_m: Floats) -> Records:
        """For a batch of one with no jitter: `advance` through [ticks] in one call, for their outputs."""
        outputs = OUTPUT.zeros(len(force_n))
        _play(self._rigs, outputs, self.extremes, force_n, np.array(next_road_m))
        return outputs


def trajectory(
    plant: Plant,
    simulation: Simulation,
    tick_s: float,
    start: Floats,
    force_n: Floats,
    road_m: Floats,
    delay_ticks: float = 0.0,
) -> Floats:
    """One car's state [ticks, STATES] as each tick begins, from `start`, with no jitter.

    The first force has always been on. The delay may be of any size and either sign, as a fit tries them.
    """
    whole_ticks = math.floor(delay_ticks)
    force_n, rigs = delayed(force_n, whole_ticks), _rig(plant, simulation, tick_s, car.substeps_in(tick_s))
    _set_delay(rigs, [delay_ticks - whole_ticks])
    rigs["state"], rigs["road_m"] = start, road_m[0]
    rigs["forces_n"] = rigs["motor_n"] = force_n[0]
    return _play(
        rigs, OUTPUT.zeros(len(force_n)), EXTREMES.zeros(1), force_n, np.append(road_m[1:], road_m[-1])
    )


def _is_exact_in_one_step(config: Config) -> bool:
    """A linear car is, if its force changes only on the ticks."""
    simulation = config.simulation
    off_tick = config.simulated_delay_ticks % 1 or simulation.jitter_ticks or simulation.amplifier_lag_ticks
    return not (simulation.friction_n or simulation.end_stop_m or car.is_worn(simulation) or off_tick)


def _rig(plant: Plant, simulation: Simulation, tick_s: float, substeps: int) -> Records:
    rig = np.zeros(1, _RIG)
    car.build(rig, plant, simulation, tick_s / substeps)
    rig["tick_s"], rig["substeps"], rig["true_gains"] = tick_s, substeps, simulation.encoder_gains
    if lag_ticks := simulation.amplifier_lag_ticks:
        left = math.exp(-1 / (lag_ticks * substeps))
        rig["lag_ticks"], rig["lag_left"] = lag_ticks, ((1 - left) * lag_ticks * substeps, left)
    return rig


def _set_delay(rigs: Records, delays_ticks: list[float], jitter_ticks: Floats | float = 0.0) -> None:
    rigs["delay_ticks"] = rigs["delays_ticks"].T[:] = delays_ticks
    rigs["queue_length"] = [
        queue_length(each) for each in rigs["delay_ticks"] + jitter_ticks + rigs["lag_ticks"]
    ]


@inlined
def _widen(extremes: np.record, travel_m: float, accel_mps2: float, tyre_m: float) -> None:
    extremes["lowest_travel_m"] = np.minimum(extremes["lowest_travel_m"], travel_m)
    extremes["highest_travel_m"] = np.maximum(extremes["highest_travel_m"], travel_m)
    extremes["lowest_body_accel_mps2"] = np.minimum(extremes["lowest_body_accel_mps2"], accel_mps2)
    extremes["highest_body_accel_mps2"] = np.maximum(extremes["highest_body_accel_mps2"], accel_mps2)
    extremes["lowest_tyre_m"] = np.minimum(extremes["lowest_tyre_m"], tyre_m)
    extremes["highest_tyre_m"] = np.maximum(extremes["highest_tyre_m"], tyre_m)


@kernel
def _widen_within(rig: np.record, extremes: np.record, start: float, span: float, mean_n: float) -> None:
    """Take in both sides of each force that arrived in the last substep, and its ends. Times are in ticks."""
    forces_n, delays_ticks = rig.forces_n, rig.delays_ticks[: rig.queue_length]
    for age, delay_ticks in enumerate(delays_ticks):
        arrival = delay_ticks - age
        for moment in (start, arrival - INSTANT_TICKS, arrival, start + span - INSTANT_TICKS):
            if start <= moment < start + span:
                so_far_n = acting(forces_n, delays_ticks, start, max(moment - start, INSTANT_TICKS)) - mean_n
                now_n = acting(forces_n, delays_ticks, moment, INSTANT_TICKS) - mean_n
                travel_m, accel_mps2, tyre_m = outputs_at(rig, (moment - start) / span, so_far_n, now_n)
                _widen(extremes, travel_m, accel_mps2, tyre_m)


@inlined
def _lagged(rig: np.record, command_n: float) -> float:
    """The amplifier's mean force over a substep, at whose end it has reached `motor_n`."""
    behind_n = rig.motor_n - command_n
    rig["motor_n"] = command_n + behind_n * rig.lag_left[1]
    return command_n + behind_n * rig.lag_left[0]


@kernel
def _tick(
    rig: np.record,
    outputs: np.record,
    extremes: np.record,
    force_n: float,
    road: float,
    driven: bool,
    jitter_ticks: float,
) -> None:
    """`road` is the road motor's current if the plate is `driven`, and else the plate's next height."""
    forces_n, delays_ticks = rig.forces_n[: rig.queue_length], rig.delays_ticks[: rig.queue_length]
    push(forces_n, force_n)
    push(delays_ticks, max(rig.delay_ticks + jitter_ticks, 0.0))
    next_road_m = road
    if driven:
        currents_a = rig.currents_a[: rig.queue_length]
        push(currents_a, road)
        rig["current_a"] = acting(currents_a, delays_ticks, 0.0, INSTANT_TICKS)
        next_road_m, rig["road_mps"] = advance_queued_plate(
            rig.road_m, rig.road_mps, currents_a, delays_ticks, rig.drive, rig.tick_s, rig.lag_ticks
        )
    road_mps, rig["road_m"] = (next_road_m - rig.road_m) / rig.tick_s, next_road_m

    first_n, span = acting(forces_n, delays_ticks, 0.0, INSTANT_TICKS), 1 / rig.substeps
    steady = rig.queue_length == rig.delay_ticks + 1  # a whole delay that never varies
    for index in range(rig.substeps):
        mean_n = first_n if steady else acting(forces_n, delays_ticks, index * span, span)
        starting_n = first_n
        if rig.lag_ticks:
            starting_n = rig.motor_n
            mean_n = _lagged(rig, mean_n)
        substep(rig, mean_n, road_mps)
        if index == 0:
            travel_m, accel_mps2, tyre_m = outputs_at(rig, 0.0, 0.0, starting_n - mean_n)
            outputs["travel_m"], outputs["tyre_m"], outputs["force_n"] = travel_m, tyre_m, first_n
            outputs["body_accel_mps2"] = accel_mps2
            _widen(extremes, travel_m, accel_mps2, tyre_m)
        if rig.between_ticks and rig.lag_ticks:  # the force has no steps
            travel_m, accel_mps2, tyre_m = outputs_at(rig, 1.0, 0.0, rig.motor_n - mean_n)
            _widen(extremes, travel_m, accel_mps2, tyre_m)
        elif rig.between_ticks:
            _widen_within(rig, extremes, index * span, span, mean_n)


@kernel
def _read_all(rigs: Records) -> None:
    for rig in rigs:
        for encoder, true_m in enumerate(encoder_positions_m(rig, rig.road_m)):
            counts = np.rint(
                (true_m - rig.zero_m[encoder]) * rig.true_gains[encoder] / rig.m_per_count[encoder]
            )
            rig.positions_m[encoder], rig.counts[encoder] = true_m, counts
            rig.readings_m[encoder] = counts * (rig.m_per_count[encoder] / rig.measured_gains[encoder])


@kernel
def _advance(
    rigs: Records,
    outputs: Records,
    extremes: Records,
    force_n: Floats,
    road: Floats,
    driven: bool,
    jitter_ticks: Floats,
) -> None:
    for index, rig in enumerate(rigs):
        _tick(rig, outputs[index], extremes[index], force_n[index], road[index], driven, jitter_ticks[index])
    _read_all(rigs)


@njit(cache=True)
def _play(rigs: Records, outputs: Records, extremes: Records, force_n: Floats, next_road_m: Floats) -> Floats:
    rig = rigs[0]
    states = np.empty((len(force_n), len(rig.state)))
    for tick in range(len(force_n)):
        for row in range(len(rig.state)):
            states[tick, row] = rig.state[row]
        _tick(rig, outputs[tick], extremes[0], force_n[tick], next_road_m[tick], False, 0.0)
    return states
