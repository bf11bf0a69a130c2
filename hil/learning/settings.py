"""What to train. A training's folder keeps this, so that it can be resumed or repeated."""

from typing import Annotated, Literal

from pydantic import Field

from controller.config import Config, Positive
from controller.settings import Section
from hil.learning import Method
from hil.roads.naming import is_generated
from hil.station.settings import Station

EPISODE_S = 5.0
LONGEST_PREVIEW_S = 1.0

Count = Annotated[int, Field(ge=1, le=1_000_000)]


class Settings(Section):
    """What is left out takes the method's default."""

    format: Literal[1] = 1
    method: Annotated[Method, Field(strict=False)]
    config: Config
    station: Station
    seed: Annotated[int, Field(ge=0)] = 0
    road: str | None = None

    # Descent
    start: str | None = None  # the ONNX file to adapt; MBPO takes it too
    updates: Count | None = None
    memory: bool = False  # without, a network on the state alone
    preview_s: Annotated[float, Field(ge=0, le=LONGEST_PREVIEW_S)] = 0.0
    tyre_weight: Annotated[float, Field(ge=0, le=100)] = 0.0

    # The others
    episodes: Count | None = None
    duration_s: Positive | None = None
    action_n: Positive | None = None
    budgets_n: tuple[Positive, Positive] | None = None
    driver: str | None = None
    rig: str | None = None  # the reference rig behind the driver `sim`

    @property
    def episode_s(self) -> float | None:
        """How long an episode lasts; None for the whole of a road that was read from a file."""
        return self.duration_s or (EPISODE_S if is_generated(self.road or self.config.road) else None)
