"""The simulated quarter car, with what the controller's model leaves out: friction and end stops."""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from controller.arrays import Floats
from controller.config import Config, Plant
from controller.model import BETWEEN_PLATES, discretise, quarter_car

LONGEST_SUBSTEP_S = 0.00025  # short against the end stop's 17 ms period
END_STOP_N_PER_M = 1e5
END_STOP_NS_PER_M = 100.0

_NO_EXTREMES = np.array([[np.inf], [-np.inf]])
_CAR = np.dtype(
    [
        ("step", "f8", (4, 6)),  # next state from the state, the force between the plates and road velocity
        ("accel", "f8", 5),  # body acceleration from the state and that force
        ("force_gain", "f8"),
        ("friction_n", "f8"),
        ("end_stop_m", "f8"),
        ("late_substeps", "f8"),  # for this long into a tick, the force is still the last one
        ("last_force_n", "f8"),
    ]
)


class Plants:
    """A batch of cars, one for each config's `simulation`, all starting at rest.

    `state` is [cars, 4]. After `advance`, `outputs` [cars, 4] holds travel, body acceleration, tyre
    deflection and commanded force as they were when that tick began: what the limits are judged on.
    `extremes` [cars, 2, 3] gathers the lowest and highest of the first three, until `forget_extremes`.
    """

    def __init__(self, configs: Sequence[Config]) -> None:
        first = configs[0]
        nonlinear = any(each.simulation.friction_n or each.simulation.end_stop_m for each in configs)
        late_ticks = np.array([each.simulation.delay_ticks or 0 for each in configs]) % 1
        self._tick_s = first.tick_s
        self._substeps = _substeps(first.tick_s) if nonlinear or late_ticks.any() else 1
        step_s = first.tick_s / self._substeps
        cars = {
            each: _car(each.simulated_plant, each.simulation.friction_n, each.simulation.end_stop_m, step_s)
            for each in set(configs)
        }
        self._cars = np.array([cars[config] for config in configs], dtype=_CAR)
        self._cars["late_substeps"] = late_ticks * self._substeps
        self.state = np.zeros((len(configs), 4))
        self.outputs = np.zeros((len(configs), 4))
        self.road_m = np.zeros(len(configs))
        self.extremes = np.empty((len(configs), 2, 3))
        self.forget_extremes()

    def forget_extremes(self) -> None:
        self.extremes[:] = _NO_EXTREMES

    def advance(self, force_n: Floats, next_road_m: Floats) -> None:
        """Hold `force_n` [cars] for a tick while the road moves steadily to `next_road_m` [cars]."""
        _advance(
            self._cars,
            self.state,
            self.outputs,
            self.extremes,
            self.road_m,
            force_n,
            next_road_m,
            self._tick_s,
            self._substeps,
        )


def trajectory(
    plant: Plant,
    friction_n: float,
    tick_s: float,
    start: Floats,
    force_n: Floats,
    road_m: Floats,
    late_ticks: float = 0.0,
) -> Floats:
    """One car's state [ticks, 4] as each tick begins, from `start`, with no end stops.

    Each force arrives `late_ticks`, under one, into its tick.
    """
    substeps = _substeps(tick_s)
    cars = np.array([_car(plant, friction_n, None, tick_s / substeps)], dtype=_CAR)
    cars["late_substeps"], cars["last_force_n"] = late_ticks * substeps, force_n[0]
    return _trajectory(cars, start.copy(), force_n, np.diff(road_m, append=road_m[-1]) / tick_s, substeps)


def _substeps(tick_s: float) -> int:
    return int(np.ceil(round(tick_s / LONGEST_SUBSTEP_S, 6)))


def _car(
    plant: Plant, friction_n: float, end_stop_m: float | None, step_s: float
) -> tuple[Floats | float, ...]:
    model = discretise(quarter_car(plant), step_s)
    return (
        np.column_stack([model.a, model.b_push @ BETWEEN_PLATES, model.b_road]),
        np.append(model.c[1], model.d_push[1] @ BETWEEN_PLATES),
        plant.force_gain,
        friction_n,
        end_stop_m or np.inf,
        0.0,
        0.0,
    )


@njit(cache=True, inline="always")
def _dot(row: Floats, x: Floats) -> float:
    return row[0] * x[0] + row[1] * x[1] + row[2] * x[2] + row[3] * x[3]


@njit(cache=True, inline="always")
def _acting_n(car: np.record, force_n: float, substep: int) -> float:
    if substep < car.late_substeps:
        force_n += min(car.late_substeps - substep, 1.0) * (car.last_force_n - force_n)
    return force_n


@njit(cache=True, inline="always")
def _substep(car: np.record, x: Floats, force_n: float, road_mps: float, free: Floats) -> float:
    """Move `x` on in place. Returns the whole force between the plates; `free` is scratch space."""
    step = car.step
    push_n = car.force_gain * force_n
    overlap_m = abs(x[0]) - car.end_stop_m
    if overlap_m > 0:
        side = np.sign(x[0])
        push_n -= side * max(END_STOP_N_PER_M * overlap_m + END_STOP_NS_PER_M * side * (x[1] - x[3]), 0)
    for row in range(4):
        free[row] = _dot(step[row], x) + step[row, 4] * push_n + step[row, 5] * road_mps
    # Friction is whatever force would stop the sliding, up to its limit, so plates stick cleanly.
    stopping_n = (free[3] - free[1]) / (step[1, 4] - step[3, 4])
    friction_n = min(max(stopping_n, -car.friction_n), car.friction_n)
    for row in range(4):
        x[row] = free[row] + step[row, 4] * friction_n
    return push_n + friction_n


@njit(cache=True)
def _advance(
    cars: NDArray[np.void],
    states: Floats,
    outputs: Floats,
    extremes: Floats,
    road_m: Floats,
    force_n: Floats,
    next_road_m: Floats,
    tick_s: float,
    substeps: int,
) -> None:
    free = np.empty(4)
    for index in range(len(cars)):
        car, x = cars[index], states[index]
        road_mps = (next_road_m[index] - road_m[index]) / tick_s
        road_m[index] = next_road_m[index]
        outputs[index, 0], outputs[index, 2], outputs[index, 3] = x[0], x[2], force_n[index]
        outputs[index, 1] = _dot(car.accel, x)
        for substep in range(substeps):
            between_n = _substep(car, x, _acting_n(car, force_n[index], substep), road_mps, free)
            if substep == 0:
                outputs[index, 1] += car.accel[4] * between_n
        car["last_force_n"] = force_n[index]
        for output in range(extremes.shape[2]):
            extremes[index, 0, output] = min(extremes[index, 0, output], outputs[index, output])
            extremes[index, 1, output] = max(extremes[index, 1, output], outputs[index, output])


@njit(cache=True)
def _trajectory(
    cars: NDArray[np.void], x: Floats, force_n: Floats, road_mps: Floats, substeps: int
) -> Floats:
    car, states, free = cars[0], np.empty((len(force_n), 4)), np.empty(4)
    for tick in range(len(force_n)):
        for row in range(4):
            states[tick, row] = x[row]
        for substep in range(substeps):
            _substep(car, x, _acting_n(car, force_n[tick], substep), road_mps[tick], free)
        car["last_force_n"] = force_n[tick]
    return states
