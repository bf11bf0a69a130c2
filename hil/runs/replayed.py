"""A supervisor that is given again, row by row, all else that a run gave its own."""

from collections import defaultdict

import numpy as np

from controller.arrays import Floats
from controller.errors import InputError
from controller.policies.loading import PolicySource
from controller.policies.parameters import Change
from controller.signals import SUPERVISOR
from controller.supervisor import Supervisor
from hil.loop.columns import OWN
from hil.runs import folder as files
from hil.runs.rows import Piece
from hil.runs.run import Run
from hil.station.course import Course
from hil.station.kinds import station_kind


class Replayed(Supervisor):
    """That is the road ahead, the accelerometer, each change, and where the clock failed the policy.

    With no `policy`, the recorded proposals stand in for one.
    """

    def __init__(self, run: Run, policy: PolicySource) -> None:
        super().__init__(run.design, policy, gated=run.trial.gated)
        self._rerun, self._sensed = policy is not None, station_kind(run.config, run.station).measured_columns
        self._course = Course(run.road.height_m, run.config, run.station)
        self.command(run.road.height_m)
        self.ride(self._course.forecast_m())
        self._row, self._written_n = 0, 0.0
        self._imposed_n: float | None = None  # in place of the policy's answer
        self._changes: dict[int, list[Change]] = defaultdict(list)
        for row, _, change in run.changes:
            self._changes[row].append(change if self._rerun else change._replace(values={}))

    def decide_again(self, piece: Piece) -> dict[str, np.ndarray]:
        """The columns that a supervisor and its policy fill, for each of a run's pieces in turn."""
        measured = np.column_stack([piece[name] for name in self._sensed])
        written_n = np.append(self._written_n, piece["applied_force_n"])
        authority = piece["offered_authority"] if self._rerun else np.ones(len(piece))
        inputs = measured, written_n[:-1], piece["elapsed_ticks"], authority
        if not all(np.isfinite(each).all() for each in inputs):
            raise InputError(
                f"{piece.run.folder / files.TABLE} is damaged: it holds inputs that are not numbers"
            )
        late = piece["policy_late"] > 0 if "policy_late" in piece else np.zeros(len(piece), bool)
        imposed_n = (
            [np.nan if each else None for each in late] if self._rerun else piece["proposed_n"].tolist()
        )
        ticks, accel_mps2, homing = piece["tick"], piece["body_accel_mps2"], piece.labelled("phase", "homing")

        signals, own = np.empty((len(piece), len(SUPERVISOR))), np.empty((len(piece), self.own.size))
        for row, arguments in enumerate(zip(*(each.tolist() for each in inputs), strict=True)):
            for values, lqr, _ in self._changes.get(self._row + row, ()):
                self.set(lqr, **values)
            self.accel_mps2[0], self._imposed_n = accel_mps2[row], imposed_n[row]
            self.tick(*arguments)
            signals[row], own[row] = self.signals(), self.own[0]
            if homing[row]:
                self.wind_down()
                self._course.head_home(int(ticks[row]), self.change_road)
        self._row, self._written_n = self._row + len(piece), written_n[-1]

        columns = dict(zip(SUPERVISOR.names, signals.T, strict=True))
        for name, labels in SUPERVISOR.labels.items():
            columns[name] = np.take(labels, columns[name].astype(int))
        for name, again in zip(self.policy.signals if self.policy else (), own.T, strict=True):
            if OWN + name in piece:  # what a policy held once it was late cannot be known again
                columns[OWN + name] = np.where(late, piece[OWN + name], again)
        return columns

    def propose(self) -> Floats:
        return super().propose() if self._imposed_n is None else np.full(1, self._imposed_n)
