"""Several policies in one batch, so that a sweep pays for the Python around each tick only once."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from controller.arrays import Floats, Selection
from controller.policies.base import Policy, PolicyOutput
from controller.policies.loading import PolicySource, load_policy
from hil.learning.episodes import Course, Episodes, Measures
from hil.simulation.timing import Timing

SHARED = ("inputs", "output", "rate_hz", "latency_s")  # what a supervisor reads once for its whole batch


class SideBySide(Policy):
    """Each of `policies` has the next `episodes` of the batch."""

    def __init__(self, policies: Sequence[Policy], episodes: int) -> None:
        self.name, self._episodes = policies[0].name, episodes
        for key in SHARED:
            setattr(self, key, getattr(policies[0], key))
        self._force_n = np.zeros((len(policies), episodes))
        self._policies = policies

    def propose(self, inputs: Floats) -> Floats:
        shares = inputs.reshape(*self._force_n.shape, -1)
        for index, policy in enumerate(self._policies):
            try:
                self._force_n[index] = policy.propose(shares[index])
            except (Exception, SystemExit):
                self._force_n[index] = np.nan
        return self._force_n.ravel()

    def reset(self, episodes: Selection) -> None:
        chosen = np.zeros(self._force_n.size, dtype=bool)
        chosen[episodes] = True
        for policy, own in zip(self._policies, chosen.reshape(self._force_n.shape), strict=True):
            policy.reset(own)

    def close(self) -> None:
        for policy in self._policies:
            policy.close()


def ride_together(
    course: Course, sources: Iterable[PolicySource], episodes: Episodes, gated: bool, output: PolicyOutput
) -> list[Measures]:
    """What `course.ride` gives for each."""
    each = len(episodes.rigs)
    policies = filter(None, (load_policy(source, course.config, each) for source in sources))
    measures: list[Measures] = []
    for _, alike in groupby(policies, key=_shared):
        together = list(alike)
        count = len(together)
        copies = episodes._replace(road_m=np.tile(episodes.road_m, (count, 1)), rigs=[*episodes.rigs] * count)
        ridden = course.ride(SideBySide(together, each), copies, gated, output, Timing(copies=count))
        measures += [
            {key: values.reshape(count, each)[index] for key, values in ridden.items()}
            for index in range(count)
        ]
    return measures


def _shared(policy: Policy) -> list[Any]:
    return [getattr(policy, key) for key in SHARED]
