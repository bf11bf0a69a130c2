"""Recompute every decision of a run from what it recorded, a piece at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from controller.errors import InputError
from controller.policies.loading import PolicySource, load_policy
from controller.sets import Progress
from controller.signals import ESTIMATE
from hil.runs import folder as files
from hil.runs.admission import TOLERANCE_N, Admission, KnownRoadAdmission
from hil.runs.replayed import Replayed
from hil.runs.rows import Piece
from hil.runs.run import Run
from hil.runs.summary import safety_figures
from hil.runs.versions import versions
from hil.station.kinds import station_kind
from hil.station.settings import metres_per_count

POLICYS_OWN = ("authority", "policy_faults")
INADMISSIBLE = "force_n is not admissible"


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


class _Findings:
    """For each thing that can be wrong with a row: how many were, and the first."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._firsts: dict[str, tuple[float, str]] = {}

    def add(self, what: str, piece: Piece, wrong: np.ndarray, detail: str = "") -> None:
        if wrong.any():
            self._counts[what] += int(wrong.sum())
            self._firsts.setdefault(what, (piece["time_s"][wrong.argmax()], detail))

    def in_words(self) -> list[str]:
        """The earliest first, as it may be the cause of the rest."""
        return [
            f"{what} on {self._counts[what]} ticks, first at {time_s:.3f} s{detail}"
            for what, (time_s, detail) in sorted(self._firsts.items(), key=lambda item: item[1][0])
        ]


def verify(run: Run, policy: Any = None, progress: Progress | None = None) -> Verification:
    """Feed a fresh supervisor the recorded inputs, and compare all that it decides.

    Python code in a run's folder is never executed: without `policy`, its recorded proposals are used.
    """
    rerun = policy is not None or run.trial.policy.kind != "python"
    result = Verification(len(run), run.trial.versions == versions(), rerun)
    result.problems += _altered_files(run) + _inconsistent_columns(run)
    if not result.problems and result.same_build and run.sets.key != run.design.key:
        result.problems.append(f"the config in {files.INFO} is not the one that {files.SETS} was made for")
    if result.problems:
        result.exact = False
        return result

    if run.record.older_controller:
        result.recomputed = result.exact = result.policy_rerun = False
        result.problems += _inadmissible(run, progress)
    else:
        _recompute(run, Replayed(run, _policy_of(run, policy) if rerun else None), result, progress)
    result.problems += _misreported(run)
    return result


def _policy_of(run: Run, given: Any) -> PolicySource:
    stored = run.trial.policy
    own = run.folder / files.POLICY[stored.kind] if stored.kind in files.POLICY else stored.kind
    source = own if given is None else given
    if stored.output and (loaded := load_policy(source, run.config)):
        source, loaded.output = loaded, stored.output
    return source


def _pieces(run: Run, doing: str, progress: Progress | None) -> Iterator[Piece]:
    done = 0
    for piece in run.pieces():
        if progress:
            progress(doing, done, len(run))
        yield piece
        done += len(piece)


def _inadmissible(run: Run, progress: Progress | None) -> list[str]:
    """From the recorded estimate, since the estimator that made it is gone."""
    found, admission = _Findings(), (KnownRoadAdmission if run.sets.road else Admission)(run)
    for piece in _pieces(run, "Checking", progress):
        states = np.column_stack([piece[name] for name in ESTIMATE.names])
        found.add(INADMISSIBLE, piece, admission.refused(piece, states))
    return found.in_words()


def _recompute(run: Run, supervisor: Replayed, result: Verification, progress: Progress | None) -> None:
    differences, beyond_rounding = _Findings(), _Findings()
    # On a known road, each recomputed force has just met the sets where they then stood.
    admission = None if result.same_build or run.design.knows_road else Admission(run)
    for piece in _pieces(run, "Recomputing", progress):
        columns = supervisor.decide_again(piece)
        for name, again in columns.items():
            if result.policy_rerun or name not in POLICYS_OWN:
                recorded = piece[name]
                differs = (again != recorded) & ((again == again) | (recorded == recorded))  # NaN matches NaN
                detail = f": recorded {recorded[differs.argmax()]}, recomputed {again[differs.argmax()]}"
                differences.add(f"{name} differs", piece, differs, detail)
        off_n = np.abs(columns["force_n"] - piece["force_n"])
        result.largest_difference_n = float(off_n.max(initial=result.largest_difference_n))
        beyond_rounding.add(f"force_n is off by over {TOLERANCE_N:g} N", piece, ~(off_n <= TOLERANCE_N))
        if admission:
            states = np.column_stack([columns[name] for name in ESTIMATE.names])
            beyond_rounding.add(INADMISSIBLE, piece, admission.refused(piece, states))
    result.exact = not differences.in_words()
    result.problems += (differences if result.same_build else beyond_rounding).in_words()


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
    m_per_count = metres_per_count(run.station, run.config.calibration)
    found, last_tick = _Findings(), -1
    for piece in run.pieces():
        expected = {
            "elapsed_ticks": np.diff(piece["tick"], prepend=last_tick),
            "applied_force_n": np.clip(piece["force_n"], -limit_n, limit_n),
            "suspension_v": piece["applied_force_n"] / wiring.suspension_motor.n_per_v,
        }
        for role in station_kind(run.config, run.station).encoders:
            expected[f"{role}_m"] = piece[f"{role}_count"] * m_per_count[role]
        for name, values in expected.items():
            found.add(f"{name} does not follow from the other columns", piece, piece[name] != values)
        last_tick = piece["tick"][-1]
    problems = [] if len(run) == run.outcome.ticks else [f"{files.TABLE} has lost or gained rows"]
    if not len(run):
        problems.append(f"{files.TABLE} holds no decision to verify")
    return problems + found.in_words()
