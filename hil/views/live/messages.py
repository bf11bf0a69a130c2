"""What passes between a session and its page's process, and what a browser may ask for."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    from hil.loop.trial import Trial
    from hil.station.fit import Coverage

LONGEST_TRIAL_S = 3600

Positive = Annotated[float, Field(gt=0)]
Place = Annotated[int, Field(ge=0)]  # in the lab's menu


class Call(NamedTuple):
    number: int | None  # None if it needs no answer
    method: str
    arguments: tuple[Any, ...]


class Answer(NamedTuple):
    call: int
    value: Any


class Shown(NamedTuple):
    """A trial that is loaded, and disarmed."""

    trial: "Trial"
    folder: Path
    coverage: "Coverage"
    briefing: str | None  # what a real rig is about to do
    arms_itself: bool


class Tune(BaseModel):
    """New values for a policy's parameters, and LQR's weights: Q's diagonal, and then R."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    values: dict[str, float] = {}
    weights: Annotated[list[float], Field(min_length=5, max_length=5)] | None = None

    @property
    def lqr(self) -> dict[str, Any] | None:
        """As a config has them."""
        if self.weights is None:
            return None
        return {"state_weights": tuple(self.weights[:-1]), "force_weight": self.weights[-1]}


class Choice(Tune):
    """The lab's next trial. It holds places in the menu and numbers, so it can name no file and no code."""

    controller: Place = 0
    road: Place = 0
    arguments: dict[str, float] = {}  # the road's
    duration_s: Annotated[float, Field(gt=0, le=LONGEST_TRIAL_S)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    budget_n: Positive | None = None
    gated: bool = True
