"""From measurements to the state that this tick's force will meet, with a watch on the model's fit."""

import numpy as np
from numba import njit

from controller.arrays import Episodes, Floats
from controller.config import Config
from controller.errors import InputError
from controller.kalman import kalman_filter
from controller.margins import residual_bounds
from controller.model import discretise
from controller.status import FORCE, JUMP, MODEL_ERROR, ROAD_VELOCITY

RESIDUAL_SMOOTHING_S = 0.03  # averages quantisation away, yet is short against the body's 0.4 s period
QUIET_TICKS_AFTER_GAP = 25  # the bounds hold only once the filter has settled again

# An episode's memory: the estimate, these, and then the forces on their way to the motor, oldest first.
_ROAD, _RESIDUALS, _QUIET, _STARTED, _QUEUE = 4, 5, 7, 8, 9


class Estimator:
    """Fills each episode's state, road velocity, jump flag and model error in `status`."""

    def __init__(self, config: Config, status: Floats) -> None:
        model = discretise(config.plant, config.tick_s)
        self._status = status
        self._memory = np.zeros((len(status), _QUEUE + config.sensing.delay_ticks + 1))
        self._step = np.column_stack([model.a, model.b, model.b_road])
        self._jump_mps = config.envelope.jump_mps / 2
        if config.sensing.kind == "encoders":
            smoothing = min(1.0, config.tick_s / RESIDUAL_SMOOTHING_S)
            self._gain = np.ascontiguousarray(kalman_filter(config, model).gain)
            self._constants = np.array([config.tick_s, smoothing, *residual_bounds(config, smoothing)])

    def reset(self, episodes: Episodes) -> None:
        self._memory[episodes] = 0

    def accept(self, states: Floats) -> None:
        """Take `states` [episodes, 4] as they are. The road's velocity follows from how the tyre moved."""
        if not _accept(self._status, self._memory, self._step, self._jump_mps, states):
            raise InputError(f"the state must be four finite numbers, not {states.squeeze()}")

    def update(self, readings: Floats, elapsed_ticks: int) -> None:
        """`readings` [episodes, 4]: travel, road and body in metres, and the force last written."""
        _update(
            self._status,
            self._memory,
            self._step,
            self._gain,
            self._constants,
            self._jump_mps,
            readings,
            elapsed_ticks,
        )


@njit(cache=True, inline="always")
def _next(row: Floats, x: Floats, force_n: float, road_mps: float) -> float:
    return (
        row[0] * x[0] + row[1] * x[1] + row[2] * x[2] + row[3] * x[3] + row[4] * force_n + row[5] * road_mps
    )


@njit(cache=True)
def _advance(step: Floats, x: Floats, force_n: float, road_mps: float) -> None:
    x[0], x[1], x[2], x[3] = (
        _next(step[0], x, force_n, road_mps),
        _next(step[1], x, force_n, road_mps),
        _next(step[2], x, force_n, road_mps),
        _next(step[3], x, force_n, road_mps),
    )


@njit("b1(f8[:, ::1], f8[:, ::1], f8[:, ::1], f8, f8[:, ::1])", cache=True)
def _accept(status: Floats, memories: Floats, step: Floats, jump_mps: float, states: Floats) -> bool:
    for value in states.flat:
        if not np.isfinite(value):
            return False
    for episode in range(len(status)):
        now, memory = status[episode], memories[episode]
        surprise_m = states[episode, 2] - _next(step[2], now, now[FORCE], 0.0)
        now[ROAD_VELOCITY] = surprise_m / step[2, 5] if memory[_STARTED] else 0.0
        now[JUMP] = abs(now[ROAD_VELOCITY]) > jump_mps
        memory[_STARTED] = True
        for index in range(4):
            now[index] = states[episode, index]
    return True


@njit("void(f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[::1], f8, f8[:, ::1], i8)", cache=True)
def _update(
    status: Floats,
    memories: Floats,
    step: Floats,
    gain: Floats,
    constants: Floats,
    jump_mps: float,
    readings: Floats,
    elapsed_ticks: int,
) -> None:
    tick_s, smoothing, travel_bound_m, body_bound_m = constants
    for episode in range(len(status)):
        now, x = status[episode], memories[episode]
        queue = x[_QUEUE:]
        travel_m, road_m, body_m, written_n = readings[episode]
        if not x[_STARTED]:  # at rest, wherever the plates stand
            x[0], x[2], x[_ROAD], x[_STARTED] = travel_m, body_m - road_m - travel_m, road_m, True
            x[_QUIET] = QUIET_TICKS_AFTER_GAP
        road_mps = (road_m - x[_ROAD]) / (elapsed_ticks * tick_s)
        x[_ROAD] = road_m
        for _ in range(elapsed_ticks):
            queue[-1] = written_n
            _advance(step, x, queue[0], road_mps)
            for slot in range(len(queue) - 1):
                queue[slot] = queue[slot + 1]

        travel_miss_m, body_miss_m = travel_m - x[0], body_m - road_m - x[0] - x[2]
        for index in range(4):
            x[index] += gain[index, 0] * travel_miss_m + gain[index, 1] * body_miss_m
            now[index] = x[index]
        for slot in range(len(queue) - 1):
            _advance(step, now, queue[slot], 0.0)
        now[ROAD_VELOCITY], now[JUMP] = road_mps, abs(road_mps) > jump_mps

        x[_QUIET] = QUIET_TICKS_AFTER_GAP if elapsed_ticks > 1 else max(x[_QUIET] - 1, 0)
        if x[_QUIET]:
            travel_miss_m = body_miss_m = 0.0
        x[_RESIDUALS] += smoothing * (travel_miss_m - x[_RESIDUALS])
        x[_RESIDUALS + 1] += smoothing * (body_miss_m - x[_RESIDUALS + 1])
        now[MODEL_ERROR] = max(abs(x[_RESIDUALS]) / travel_bound_m, abs(x[_RESIDUALS + 1]) / body_bound_m)
