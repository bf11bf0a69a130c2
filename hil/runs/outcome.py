"""How a trial went. run.json stores it as `summary`, and docs/runs.md explains each key."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from controller.model import OUTPUTS
from controller.signals import VERDICTS
from hil.loop.trial import Facts
from hil.runs.folder import BASELINE_NAMES
from hil.runs.metrics import METRICS
from hil.runs.rows import THIS

CARS = (THIS, *BASELINE_NAMES)


def _one_for_each(names: Iterable[str], or_none: bool = False) -> AfterValidator:
    def check(values: Mapping[str, Any]) -> Mapping[str, Any]:
        if set(values) != set(names) and (values or not or_none):
            raise ValueError(f"it must hold {', '.join(names)}")
        return values

    return AfterValidator(check)


Metrics = Annotated[Mapping[str, float], _one_for_each(METRICS)]


class Extremes(Facts):
    lowest: float
    highest: float
    margin: float  # the least distance to a limit: negative where one was broken


class PolicyTime(Facts):
    """For how much of the road the policy acted, and why not for the rest."""

    acted_s: float
    turned_off_s: float
    withdrawn_s: float
    held_back_s: float

    @property
    def road_s(self) -> float:
        return self.acted_s + self.turned_off_s + self.withdrawn_s + self.held_back_s


class Unseen(Facts):
    """The ticks on which no limit could be judged, and the most in a row."""

    ticks: int
    longest_gap: int


class Spread(Facts):
    median: float
    p99: float
    p999: float
    max: float


class Timing(Facts):
    missed_ticks: int
    compute_us: Spread | None  # None without a tick
    late_us: Spread | None  # None too unless it was paced
    priority: bool


class Certificate(Facts):
    held: bool
    reasons: tuple[str, ...]  # each assumption of the guarantee that failed, in words
    envelope_ratio: float | None


class Outcome(Facts):
    ok: bool
    ended: Literal["completed", "stopped", "fault", "killed"]
    fault: str | None
    source: Literal["simulated", "measured"]
    ticks: int
    duration_s: float
    broke_limit: bool
    limits: Annotated[Mapping[str, Extremes], _one_for_each(OUTPUTS)]
    verdicts: Annotated[Mapping[str, int], _one_for_each(VERDICTS)]
    policy_faults: int
    policy_error: str | None
    over_budget_ticks: int
    policy_time: PolicyTime | None  # None without a policy
    unseen: Unseen
    ride: Annotated[Mapping[str, Metrics], _one_for_each(CARS, or_none=True)]  # none short of the road
    timing: Timing
    certificate: Certificate
