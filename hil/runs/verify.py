"""Recompute every decision of a run from what it recorded."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from controller.arrays import Floats
from controller.errors import InputError
from controller.policies.loading import load_policy
from controller.sets import Progress
from controller.signals import ESTIMATE, SUPERVISOR
from controller.supervisor import Supervisor
from hil.runs import folder as files
from hil.runs.journal import ROWS_AT_ONCE
from hil.runs.replayed import Replayed
from hil.runs.run import Run
from hil.runs.summary import safety_figures
from hil.runs.versions import versions
from hil.station.course import Course
from hil.station.kinds import station_kind
from hil.station.settings import metres_per_count

TOLERANCE_N = 1e-3  # another CPU rounds a float32 network differently, by about a hundredth of this
POLICYS_OWN = ("authority", "policy_faults")


@dataclass
class Verification:
    ticks: int
    same_build: bool  # if so, every bit must agree
    policy_rerun: bool  # false where the recorded proposals stood in for Python code
    recomputed: bool = True  # false for an older controller's run, whose forces are only checked
    exact: bool = True
    largest_difference_n: float = 0.0
    problems: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems


def verify(run: Run, policy: Any = None, progress: Progress | None = None) -> Verification:
    """Feed a fresh supervisor the recorded inputs, and compare all that it decides.

    Python code in a run's folder is never executed: without `policy`, its recorded proposals are used.
    """
    stored = run.trial.policy
    rerun = policy is not None or stored.kind != "python"
    result = Verification(len(run), run.trial.versions == versions(), rerun)
    result.problems += _altered_files(run) + _inconsistent_columns(run)
    if not result.problems and result.same_build and run.sets.key != run.design.key:
        result.problems.append(f"the config in {files.INFO} is not the one that {files.SETS} was made for")
    if result.problems:
        result.exact = False
        return result

    if run.record.older_controller:
        result.recomputed = result.exact = result.policy_rerun = False
        states = np.column_stack([run[name] for name in ESTIMATE.names])
        result.problems += _problem(run, _inadmissible(run, states), "force_n is not admissible")
        result.problems += _misreported(run)
        return result

    if rerun:
        own = run.folder / files.POLICY[stored.kind] if stored.kind in files.POLICY else stored.kind
        source = own if policy is None else policy
        if stored.output and (loaded := load_policy(source, run.config)):
            source, loaded.output = loaded, stored.output
        supervisor = Replayed(run, source, rerun)
    else:
        supervisor = Replayed(run, _Recorded(run["proposed_n"]), rerun)
    recomputed = _recompute(
        run, supervisor, run["offered_authority"] if rerun else np.ones(len(run)), progress
    )

    differences_n = np.abs(SUPERVISOR.records(recomputed)["force_n"] - run["force_n"])
    result.largest_difference_n = float(differences_n.max(initial=0))
    earliest = []
    for index, name in enumerate(SUPERVISOR.names):
        again = recomputed[:, index]
        again = np.take(SUPERVISOR.labels[name], again.astype(int)) if name in SUPERVISOR.labels else again
        recorded = run[name]
        differs = (again != recorded) & ((again == again) | (recorded == recorded))  # NaN matches NaN
        if differs.any() and (rerun or name not in POLICYS_OWN):
            row = int(differs.argmax())
            (where,) = _problem(run, differs, f"{name} differs")
            earliest.append((row, f"{where}: recorded {recorded[row]}, recomputed {again[row]}"))
    for name, differs in supervisor.own_differences().items():
        earliest += [(int(differs.argmax()), where) for where in _problem(run, differs, f"{name} differs")]
    result.exact = not earliest
    if result.same_build:
        result.problems += [problem for _, problem in sorted(earliest)]
    else:
        result.problems += _problem(
            run, ~(differences_n <= TOLERANCE_N), f"force_n is off by over {TOLERANCE_N:g} N"
        )
        if not run.design.knows_road:  # there the sets move, and each recomputed force has just met them
            states = recomputed[:, : len(ESTIMATE)]
            result.problems += _problem(run, _inadmissible(run, states), "force_n is not admissible")
    result.problems += _misreported(run)
    return result


def _inadmissible(run: Run, states: Floats) -> np.ndarray:
    """The rows whose force the gate was said to admit, and does not when it is asked again."""
    gate, force_n = run.design.gate(), run["force_n"]
    wrong = run.labelled("verdict", "pass", "admitted", "corrected")
    for row in np.flatnonzero(wrong):
        wrong[row] = not gate.admits(states[row], force_n[row], TOLERANCE_N)
    return wrong


def _problem(run: Run, wrong: np.ndarray, what: str) -> list[str]:
    return [f"{what} on {wrong.sum()} ticks, first at {run['time_s'][wrong][0]:.3f} s"] if wrong.any() else []


class _Recorded:
    """A policy that proposes what was proposed."""

    def __init__(self, proposed_n: Floats) -> None:
        self._proposed_n = proposed_n
        self.reset()

    def reset(self) -> None:
        self._next = iter(self._proposed_n)

    def __call__(self, state: Floats) -> float:
        return float(next(self._next))


def _recompute(run: Run, supervisor: Supervisor, authority: Floats, progress: Progress | None) -> Floats:
    sensed = station_kind(run.config, run.station).measured_columns
    measured = np.column_stack([run[name] for name in sensed])
    last_written_n = np.append(0.0, run["applied_force_n"])
    inputs = measured, last_written_n[:-1], run["elapsed_ticks"], authority
    if not all(np.isfinite(each).all() for each in inputs):
        raise InputError(f"{run.folder / files.TABLE} is damaged: it holds inputs that are not numbers")
    recomputed = np.empty((len(run), len(SUPERVISOR)))
    course, ticks, homing = (
        Course(run.road.height_m, run.config, run.station),
        run["tick"],
        run.labelled("phase", "homing"),
    )
    supervisor.ride(course.forecast_m())
    for first in range(0, len(run), ROWS_AT_ONCE):
        if progress:
            progress("Recomputing", first, len(run))
        chunk = (each[first : first + ROWS_AT_ONCE].tolist() for each in inputs)
        for row, arguments in enumerate(zip(*chunk, strict=True), first):
            supervisor.tick(*arguments)
            recomputed[row] = supervisor.signals()
            if homing[row]:
                supervisor.wind_down()
                course.head_home(int(ticks[row]), supervisor.change_road)
    return recomputed


def _altered_files(run: Run) -> list[str]:
    policy = run.trial.policy
    hashes: dict[str, str | None] = {files.SETS: run.trial.sets.sha256}
    if policy.file:
        hashes[files.POLICY[policy.kind]] = policy.sha256
    problems = [
        f"{name} is missing, or is not the file that the run used"
        for name, sha256 in hashes.items()
        if not (run.folder / name).is_file() or files.sha256(run.folder / name) != sha256
    ]
    try:
        _ = run.road  # reading it checks its hash
    except InputError as error:
        problems.append(str(error))
    return problems


def _misreported(run: Run) -> list[str]:
    """The summary's word on safety must be the table's."""
    return [
        f"the summary's `{key}` does not follow from {files.TABLE}"
        for key, value in safety_figures(run)._asdict().items()
        if getattr(run.outcome, key) != value
    ]


def _inconsistent_columns(run: Run) -> list[str]:
    """The steps on either side of the supervisor: from counts to metres, and from its force to volts."""
    wiring, limit_n = run.station.wiring, run.trial.force_limit_n
    expected = {
        "elapsed_ticks": np.diff(run["tick"], prepend=-1),
        "applied_force_n": np.clip(run["force_n"], -limit_n, limit_n),
        "suspension_v": run["applied_force_n"] / wiring.suspension_motor.n_per_v,
    }
    m_per_count = metres_per_count(run.station, run.config.calibration)
    for role in station_kind(run.config, run.station).encoders:
        expected[f"{role}_m"] = run[f"{role}_count"] * m_per_count[role]
    problems = [] if len(run) == run.outcome.ticks else [f"{files.TABLE} has lost or gained rows"]
    if not len(run):
        problems.append(f"{files.TABLE} holds no decision to verify")
    for name, values in expected.items():
        problems += _problem(run, run[name] != values, f"{name} does not follow from the other columns")
    return problems
