"""From measurements to the state that this tick's force will meet, with a watch on the model's fit."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from controller.arrays import Fields, Floats, Selection
from controller.errors import InputError
from controller.kalman import FROM_READINGS, Filter
from controller.kernels import copy, dot, inlined, kernel, multiply
from controller.model import STATES, DiscreteModel
from controller.signals import OBSERVATION, Records, Signal, schema

QUIET_TICKS_AFTER_GAP = 25  # the residuals' bounds hold only once the filter has settled again

_TYRE = STATES.index("tyre_m")
_MEMORY = schema(Signal("started"), Signal("quiet_ticks"), Signal("steps_n", "N"))


class ResidualBounds(NamedTuple):
    """On a right model, residuals smoothed by r += smoothing (residual - r) stay within

    steady + per_step Σ step_memory^age |step of force|,

    the second part being what jitter can make of those steps.
    """

    smoothing: float
    steady: Floats
    per_step: Floats
    step_memory: float


class Estimator(ABC):
    """Fills in `state` [episodes, states] and `observed`, which is laid out by OBSERVATION."""

    measures: tuple[str, ...]

    def __init__(self, model: DiscreteModel, jump_mps: float, episodes: int) -> None:
        self.state, self.observed = np.zeros((episodes, model.states)), OBSERVATION.zeros(episodes)
        self._jump_mps, self._memory = jump_mps, _MEMORY.zeros(episodes)
        self.road_m = np.full(episodes, np.nan)  # the plate's height, if it is measured

    def reset(self, episodes: Selection) -> None:
        self.state[episodes] = self.observed[episodes] = self._memory[episodes] = 0

    @abstractmethod
    def update(self, measured: Floats, written_n: Floats, elapsed_ticks: int) -> None:
        """`measured` is [episodes, measures]; `written_n` is the force that each motor was last given."""


class GivenState(Estimator):
    """Takes the state as it is. The road's velocity follows from how the tyre moved."""

    measures = STATES

    def __init__(self, model: DiscreteModel, jump_mps: float, episodes: int) -> None:
        super().__init__(model, jump_mps, episodes)
        step = model.prompt
        self._tyre_row = np.append(step.a[_TYRE], [step.b[_TYRE], step.b_road[_TYRE]])

    def update(self, measured: Floats, written_n: Floats, elapsed_ticks: int) -> None:
        if not _accept(
            self.state, self.observed, self._memory, self._tyre_row, self._jump_mps, measured, written_n
        ):
            raise InputError(f"the state must be four finite numbers, not {measured.squeeze()}")


class Kalman(Estimator):
    """Filters the encoders, and compares its smoothed residuals with the most that a right model gives."""

    measures = ("travel_m", "road_m", "body_m")

    def __init__(
        self, filter: Filter, bounds: ResidualBounds, jump_mps: float, episodes: int, fill_gaps: bool
    ) -> None:
        """Without `fill_gaps` it only predicts through missed ticks, for which no margin allows."""
        super().__init__(filter.model, jump_mps, episodes)
        self._inputs = np.zeros((episodes, filter.update.shape[1]))  # (ẑ, u, w, y)
        self._residuals = np.zeros((episodes, len(filter.c)))
        matrices = np.vstack([filter.prediction, filter.update, filter.residual])
        at_rest = np.linalg.pinv(filter.c)  # the state at rest, from a measurement
        self._matrices = matrices, np.array(filter.model.predictor), at_rest, np.array(filter.c)
        self._work = np.zeros((5, self._inputs.shape[1]))
        self._settings = tuple(bounds), filter.model.tick_s, jump_mps, fill_gaps

    def reset(self, episodes: Selection) -> None:
        super().reset(episodes)
        self._inputs[episodes] = self._residuals[episodes] = 0

    def update(self, measured: Floats, written_n: Floats, elapsed_ticks: int) -> None:
        _filter(
            self.state,
            self.observed,
            self.road_m,
            self._memory,
            self._inputs,
            self._residuals,
            self._work,
            self._matrices,
            self._settings,
            measured,
            written_n,
            elapsed_ticks,
        )


@inlined
def _step(matrix: Floats, given: Floats, work: Floats) -> None:
    """Replace the estimate, with which `given` begins."""
    multiply(matrix, given, work)
    copy(work[: len(matrix)], given)


@kernel
def _accept(
    states: Floats,
    observed: Records,
    memories: Records,
    tyre_row: Floats,
    jump_mps: float,
    given: Floats,
    written_n: Floats,
) -> bool:
    for value in given.flat:
        if not np.isfinite(value):
            return False
    for episode in range(len(states)):
        state, now, memory = states[episode], observed[episode], memories[episode]
        on_flat_road_m = dot(tyre_row, state) + tyre_row[-2] * written_n[episode]
        road_mps = (given[episode, _TYRE] - on_flat_road_m) / tyre_row[-1] if memory["started"] else 0.0
        now["road_velocity_mps"], now["jump"], memory["started"] = road_mps, abs(road_mps) > jump_mps, 1
        copy(given[episode], state)
    return True


@kernel
def _filter(
    states: Floats,
    observed: Records,
    roads_m: Floats,
    memories: Records,
    inputs: Floats,
    residuals: Floats,
    work: Floats,
    all_matrices: Fields,
    settings: Fields,
    readings: Floats,
    written_n: Floats,
    elapsed_ticks: int,
) -> None:
    matrices, predictor, at_rest, c = all_matrices
    bound_fields, tick_s, jump_mps, fill_gaps = settings
    bounds = ResidualBounds(*bound_fields)
    size = predictor.shape[1]
    prediction, update, residual = matrices[:size], matrices[size : 2 * size], matrices[2 * size :]
    missed_before = work[0]
    for episode in range(len(states)):
        now, memory, given = observed[episode], memories[episode], inputs[episode]
        estimate, measurement = given[:size], given[size + 2 :]
        for index in range(len(c)):
            missed_before[index] = measurement[index] - dot(estimate, c[index])
        multiply(FROM_READINGS[:-1], readings[episode], measurement)
        road_m = dot(FROM_READINGS[-1], readings[episode])
        if not memory["started"]:  # at rest, wherever the plates stand
            multiply(at_rest, measurement, estimate)
            memory["started"], roads_m[episode], memory["quiet_ticks"] = 1, road_m, QUIET_TICKS_AFTER_GAP
        road_mps, roads_m[episode] = (road_m - roads_m[episode]) / (elapsed_ticks * tick_s), road_m
        memory["steps_n"] = memory["steps_n"] * bounds.step_memory + abs(written_n[episode] - given[size])
        given[size], given[size + 1] = written_n[episode], road_mps
        now["road_velocity_mps"], now["jump"] = road_mps, abs(road_mps) > jump_mps

        if elapsed_ticks > 1:
            _bridge(prediction, update, residual, c, given, missed_before, elapsed_ticks, fill_gaps, work[1:])
        quiet_ticks = QUIET_TICKS_AFTER_GAP if elapsed_ticks > 1 else max(memory["quiet_ticks"] - 1, 0)
        memory["quiet_ticks"], now["model_error"], smoothed = quiet_ticks, 0, residuals[episode]
        for index in range(len(smoothed)):
            missed = 0.0 if quiet_ticks else dot(residual[index], given)
            smoothed[index] += bounds.smoothing * (missed - smoothed[index])
            bound = bounds.steady[index] + bounds.per_step[index] * memory["steps_n"]
            now["model_error"] = max(now["model_error"], abs(smoothed[index]) / bound)
        _step(update, given, work[1])
        multiply(predictor, estimate, states[episode])


@kernel
def _bridge(
    prediction: Floats,
    update: Floats,
    residual: Floats,
    c: Floats,
    given: Floats,
    missed_before: Floats,
    elapsed_ticks: int,
    fill: bool,
    work: Floats,
) -> None:
    """Bring the estimate in `given` to the last missed tick.

    To `fill` is to make up each missed measurement: the model's prediction, plus a straight line between
    what that missed before the gap and after it. Such a measurement is nearly as good as a real one.
    """
    size, predicted, filled, missed_after, spare = len(prediction), work[0], work[1], work[2], work[3]
    copy(given, predicted)
    for _ in range(1, elapsed_ticks):
        _step(prediction, predicted, spare)
    if not fill:
        copy(predicted[:size], given)
        return
    multiply(residual, predicted, missed_after)
    copy(given, predicted)
    copy(given, filled)
    for tick in range(1, elapsed_ticks):
        _step(prediction, predicted, spare)
        for index in range(len(c)):
            missed = missed_before[index]
            missed += (missed_after[index] - missed) * tick / elapsed_ticks
            filled[size + 2 + index] = dot(predicted, c[index]) + missed
        _step(update, filled, spare)
    copy(filled[:size], given)
