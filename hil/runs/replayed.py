"""A supervisor that is given again, row by row, all else that a run gave its own."""

from collections import defaultdict
from typing import Any

import numpy as np

from controller.arrays import Floats
from controller.policies.loading import PolicySource
from controller.policies.parameters import Change
from controller.signals import Decision
from controller.supervisor import Supervisor
from hil.loop.columns import OWN
from hil.runs.run import Run


class Replayed(Supervisor):
    """That is the road ahead, the accelerometer, each change, and where the clock failed the policy.

    Without `rerun`, `policy` only repeats the recorded proposals.
    """

    def __init__(self, run: Run, policy: PolicySource, rerun: bool) -> None:
        super().__init__(run.design, policy, gated=run.trial.gated)
        self.command(run.road.height_m)
        self._run, self._row, self._accel_mps2 = run, 0, run["body_accel_mps2"]
        self._late = run["policy_late"] > 0 if rerun and "policy_late" in run else np.zeros(len(run), bool)
        self._changes: dict[int, list[Change]] = defaultdict(list)
        for row, _, change in run.changes:
            self._changes[row].append(change if rerun else change._replace(values={}))
        self._own = np.empty((len(run), self.own.size))

    def tick(self, *arguments: Any, **keywords: Any) -> Decision:
        for values, lqr, _ in self._changes.get(self._row, ()):
            self.set(lqr, **values)
        self.accel_mps2[0] = self._accel_mps2[self._row]
        decision = super().tick(*arguments, **keywords)
        self._own[self._row] = self.own[0]
        self._row += 1
        return decision

    def propose(self) -> Floats:
        return np.full(1, np.nan) if self._late[self._row] else super().propose()

    def own_differences(self) -> dict[str, np.ndarray]:
        """After the last row: for each column of the policy's own, the rows that came out otherwise."""
        names = [OWN + name for name in self.policy.signals] if self.policy else []
        return {
            name: ~np.isclose(again, self._run[name], rtol=0, atol=0, equal_nan=True) & ~self._late
            for name, again in zip(names, self._own.T, strict=True)
            if name in self._run
        }
