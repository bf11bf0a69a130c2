"""Fitting by simulation error: the simulated plant is given the logged force and road, and nothing else.

A search finds the parameters with the least error. On a real rig that is mostly slow ringing, which drowns
the fast detail that shows the delay and the dampers, so a last pass weights the error by its own spectrum.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import OptimizeResult, least_squares
from scipy.special import stdtrit

from controller.arrays import Floats, Indices
from controller.config import Config, Simulation
from controller.errors import InputError
from hil.identification.balance import first_guess
from hil.identification.log import FOREIGN, PLATES, Log, Mask
from hil.identification.parameters import Parameters
from hil.simulation.plant import trajectory

CONFIDENCE = 0.95
BLOCKS = 20  # each log is cut into this many
HELD_OUT_EVERY = 4  # spread over the log, so that a sweep is tested at every frequency
COMPARED_HZ = 250.0  # errors any closer together repeat each other
MEMORY = 4  # how many earlier errors the weighting looks at
SEARCH_STEPS, POLISH_STEPS = 12, 40
STARTING_S = 0.012  # the plates' first speeds are read from this much of a log
SMALLEST_ERROR_M = 1e-6  # no encoder is finer, so the weighting looks no deeper
COUNTING_M = 5e-6  # RMS; an error up to this may be the encoders' steps, and the rest is misfit
UNBEATABLE = 0.01  # an error this small, against the plates' motion, ends the search
DECISIVE = 0.7  # other labels must cut the error to this share before they are believed
TOLERATED = 0.12  # with more error than this the model is too far off to be refined by weighting

# The scale of each parameter, and its range. The optimiser's variables are all near one.
TYPICAL = Parameters(1.0, 1000.0, 2500.0, 10.0, 10.0, 1.0, 1.0, 0.01, 1.0, 1.0, 1.0)
LOWEST = Parameters(0.01, 10.0, 10.0, 0.0, 0.0, -100.0, 0.0, -0.05, 0.0, 0.7, 0.7)
HIGHEST = Parameters(100.0, 1e6, 1e6, 1e4, 1e4, 100.0, 100.0, 0.05, 100.0, 1.4, 1.4)
# The share of a misfit that may pass for a change in each. Most of what the model lacks acts between the
# plates, and so looks most like their spring, damper and friction. The shares are found by trial.
ALIKE = Parameters(0.1, 0.25, 0.1, 0.15, 0.1, 0.1, 0.25, 0.1, 0.1, 0.1, 0.1)
TYPICAL_ZERO_M = 1e-3  # each log has two unknowns of its own: where its wheel and its body read zero
PARAMETERS = len(Parameters._fields)

# What a log's wheel and body columns may really hold, and the matrix that gives the plates' true heights.
AS_LABELLED = "the wheel and the body"
LABELS = {
    AS_LABELLED: [[1, 0], [0, 1]],
    "the body and the wheel, swapped": [[0, 1], [1, 0]],
    "the body, and the body plus the travel": [[2, -1], [1, 0]],  # the body's encoder taken for the wheel's
}


@dataclass(frozen=True)
class Fit:
    parameters: Parameters
    error: Parameters  # half the width of each interval: noise, and what the misfit could shift
    noise: Parameters  # the first part alone, at CONFIDENCE
    body_mass_kg: float
    labels: str  # a key of LABELS
    logs: tuple[Log, ...]  # with true labels, and heights calibrated and measured from rest
    predicted_m: tuple[Floats, ...]  # beside each log's plates_m

    @property
    def fit_percent(self) -> dict[str, float]:
        """100 (1 - ‖error‖ / ‖signal - mean‖) for each plate, on the samples that the fit never saw."""
        errors, spreads = np.zeros((2, len(PLATES)))
        for log, predicted_m in zip(self.logs, self.predicted_m, strict=True):
            unseen = held_out(log) & log.recorded
            errors += np.sum((log.plates_m - predicted_m)[unseen] ** 2, axis=0)
            spreads += log.plates_m[unseen].var(axis=0) * unseen.sum()
        percent = 100 * (1 - np.sqrt(errors / np.maximum(spreads, 1e-30)))
        return dict(zip(PLATES, percent.tolist(), strict=True))


def held_out(log: Log) -> Mask:
    return _blocks(log) % HELD_OUT_EVERY == HELD_OUT_EVERY // 2


def _blocks(log: Log) -> Indices:
    return np.arange(len(log.force_n)) * BLOCKS // len(log.force_n)


def fit(logs: Sequence[Log], config: Config) -> Fit:
    """The parameters that explain all `logs` best. `config` gives the body mass and a second start."""
    problem, variables = _search(logs, Parameters.assumed_by(config), config.plant.body_mass_kg)
    plain = problem.solve(variables, POLISH_STEPS)
    weighted = problem.solve(plain.x, POLISH_STEPS, _whitening(problem.errors_m(plain.x)))
    return problem.result(weighted if problem.relative_error(weighted.x) <= TOLERATED else plain)


def _search(logs: Sequence[Log], assumed: Parameters, body_mass_kg: float) -> tuple["_Problem", Floats]:
    """A few steps from each starting point, under each reading of the labels."""
    # In our own runs, `check` has seen to the labels.
    good_enough = UNBEATABLE if logs[0].wiring == FOREIGN else TOLERATED
    tried = []
    for labels in LABELS:
        problem = _Problem(logs, labels, body_mass_kg)
        for start in first_guess(problem.logs, body_mass_kg, assumed.delay_s), assumed:
            variables = problem.solve(problem.variables(start), SEARCH_STEPS).x
            if problem.relative_error(variables) < good_enough:
                return problem, variables
            # No matrix of LABELS changes this measure of the error's size.
            misfit_m = abs(np.linalg.det(np.cov(problem.errors_m(variables)[:, -2:].T))) ** 0.25
            tried.append((misfit_m / (1 if labels == AS_LABELLED else DECISIVE), problem, variables))
    return min(tried, key=lambda each: each[0])[1:]


class _Problem:
    """Least squares over the parameters and each log's zeros."""

    def __init__(self, logs: Sequence[Log], labels: str, body_mass_kg: float) -> None:
        self.labels, self.body_mass_kg = labels, body_mass_kg
        self.logs = [_centred(log, log.plates_m @ np.transpose(LABELS[labels])) for log in logs]
        self._windows = [_windows(log) for log in self.logs]
        self._first_mps = [_first_speeds_mps(log) for log in self.logs]
        spread_m = np.concatenate([log.plates_m for log in self.logs]).std(axis=0) + 1e-12
        self._plain = np.vstack([np.zeros((2 * MEMORY, 2)), np.diag(1 / spread_m)])
        # A step in one log's zeros leaves the other logs' errors as they were.
        self._errors_of = lru_cache(len(logs) * (PARAMETERS + 3))(self._log_errors_m)

    def variables(self, parameters: Parameters, zero: float = 0.0) -> Floats:
        """The optimiser's form of them, with every log's zeros at `zero`."""
        return np.append(np.clip(parameters, LOWEST, HIGHEST) / TYPICAL, np.full(2 * len(self.logs), zero))

    def errors_m(self, variables: Floats) -> Floats:
        """[windows, 2 (MEMORY + 1)]: the wheel's and the body's errors through each window, oldest first."""
        parameters, zeros_m = _unpack(variables)
        return np.concatenate(
            [self._errors_of(index, parameters, tuple(each)) for index, each in enumerate(zeros_m)]
        )

    def relative_error(self, variables: Floats) -> float:
        return float(np.sqrt(np.mean((self.errors_m(variables) @ self._plain) ** 2)))

    def solve(self, variables: Floats, steps: int, weights: Floats | None = None) -> OptimizeResult:
        matrix = self._plain if weights is None else weights
        return least_squares(
            lambda at: (self.errors_m(at) @ matrix).ravel(),
            variables,
            bounds=(self.variables(LOWEST, -np.inf), self.variables(HIGHEST, np.inf)),
            max_nfev=steps,
            ftol=1e-4,
            gtol=None,
        )

    def result(self, found: OptimizeResult) -> Fit:
        parameters, zeros_m = _unpack(found.x)
        logs, predicted_m = zip(
            *(self._simulate(index, parameters, each) for index, each in enumerate(zeros_m)), strict=True
        )
        blocks = [
            index * BLOCKS + _blocks(log)[self._windows[index][:, -1]] for index, log in enumerate(logs)
        ]
        noise = _half_widths(found.jac, found.fun, np.repeat(np.concatenate(blocks), len(PLATES)))
        rms_m = max(float(np.sqrt(np.mean(self.errors_m(found.x) ** 2))), COUNTING_M)
        misfit_share = np.sqrt(1 - (COUNTING_M / rms_m) ** 2)
        error = noise[:PARAMETERS] + ALIKE * _shifts(found.jac, misfit_share * found.fun)[:PARAMETERS]
        errors = _unpack(error)[0], _unpack(noise)[0]
        return Fit(parameters, *errors, self.body_mass_kg, self.labels, logs, predicted_m)

    def _log_errors_m(self, index: int, parameters: Parameters, zeros_m: Sequence[float]) -> Floats:
        log, predicted_m = self._simulate(index, parameters, zeros_m)
        errors_m = (predicted_m - log.plates_m) @ parameters.reading.T  # as logged, or gains would shrink it
        return np.take(errors_m, self._windows[index], axis=0).reshape(-1, len(self._plain))

    def _simulate(self, index: int, parameters: Parameters, zeros_m: Sequence[float]) -> tuple[Log, Floats]:
        """A log with its heights measured from rest, and the same heights as simulated."""
        log, to_true = self.logs[index], np.linalg.inv(parameters.reading).T
        log = replace(log, plates_m=(log.plates_m - zeros_m) @ to_true)
        (wheel_m, body_m), (wheel_mps, body_mps) = log.plates_m[0], self._first_mps[index] @ to_true
        friction = Simulation(friction_n=parameters.friction_n, guide_friction_n=parameters.guide_friction_n)
        state = np.array([body_m - wheel_m, body_mps, wheel_m - log.road_m[0], wheel_mps])
        plant, delay_ticks = parameters.plant(self.body_mass_kg), parameters.delay_s / log.tick_s
        states = trajectory(plant, friction, log.tick_s, state, log.force_n, log.road_m, delay_ticks)
        travel_m, _, tyre_m, _ = states.T
        return log, np.column_stack([log.road_m + tyre_m, log.road_m + tyre_m + travel_m])


def _windows(log: Log) -> Indices:
    """[windows, MEMORY + 1]: runs of evenly spaced samples, all of which the fit may look at."""
    stride = max(1, round(1 / (COMPARED_HZ * log.tick_s)))
    windows = sliding_window_view(np.arange(0, len(log.force_n), stride), MEMORY + 1)
    usable = (log.recorded & ~held_out(log))[windows].all(axis=1)
    if usable.mean() < 0.2:
        raise InputError(
            f"{log.name} has too many gaps: {np.mean(~log.recorded):.0%} of its samples are missing"
        )
    return windows[usable]


def _first_speeds_mps(log: Log) -> Floats:
    samples = max(4, round(STARTING_S / log.tick_s))
    return np.polyfit(log.time_s[:samples], log.plates_m[:samples], 3)[-2]


def _whitening(errors_m: Floats) -> Floats:
    """Weights that keep, of each window's last two errors, only what its earlier ones did not foretell."""
    covariance = errors_m.T @ errors_m / len(errors_m)
    covariance += np.eye(len(covariance)) * (1e-9 * covariance.max() + SMALLEST_ERROR_M**2)
    return np.linalg.inv(np.linalg.cholesky(covariance))[-2:].T


def _centred(log: Log, plates_m: Floats) -> Log:
    """On average the plates stand level with the road, which places their zeros well enough to start."""
    road_m = log.road_m - log.road_m[0]
    return replace(log, road_m=road_m, plates_m=plates_m - plates_m.mean(axis=0) + road_m.mean())


def _unpack(variables: Floats) -> tuple[Parameters, Floats]:
    parameters, zeros = variables[:PARAMETERS], variables[PARAMETERS:]
    return Parameters._make((parameters * TYPICAL).tolist()), zeros.reshape(-1, 2) * TYPICAL_ZERO_M


def _normal(jacobian: Floats) -> Floats:
    normal = jacobian.T @ jacobian
    return normal + np.diag(1e-12 * np.diag(normal) + 1e-20)  # invertible even if a parameter has no effect


def _shifts(jacobian: Floats, hidden: Floats) -> Floats:
    """The most that each estimate has moved, if the fit took an error of this size for the parameters' doing.

    Unlike noise, that does not average out in a longer log.
    """
    return np.linalg.norm(hidden) * np.sqrt(np.abs(np.diag(np.linalg.inv(_normal(jacobian)))))


def _half_widths(jacobian: Floats, errors: Floats, blocks: Indices) -> Floats:
    """Confidence intervals by the jackknife: how far the estimate moves when one block is left out.

    Errors are never quite independent, so the textbook formula is too hopeful.
    It serves as a floor, which also catches a parameter that has no effect at all.
    """
    normal, moves = _normal(jacobian), []
    for block in np.unique(blocks):
        rows = jacobian[blocks == block]
        moves.append(np.linalg.solve(normal - rows.T @ rows, rows.T @ errors[blocks == block]))
    jackknife = (len(moves) - 1) * np.var(moves, axis=0)
    textbook = errors.var() * np.abs(np.diag(np.linalg.inv(normal)))
    return stdtrit(len(moves) - 1, (1 + CONFIDENCE) / 2) * np.sqrt(np.maximum(jackknife, textbook))
