"""What to train. A training's folder keeps this, so that it can be resumed or repeated."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field

from controller.config import Config, Positive
from controller.errors import InputError
from controller.settings import Section
from hil.learning.methods import Method
from hil.roads.generate import GENERATORS
from hil.runs.folder import replacing
from hil.station import Station

JOB = "training.json"
EPISODE_S = 5.0

Count = Annotated[int, Field(ge=1, le=1_000_000)]


class Job(Section):
    """What is left out takes the method's default."""

    format: Literal[1] = 1
    method: Annotated[Method, Field(strict=False)]
    config: Config
    station: Station
    seed: Annotated[int, Field(ge=0)] = 0
    road: str | None = None

    # Descent
    start: str | None = None
    updates: Count | None = None

    # The others
    episodes: Count | None = None
    duration_s: Positive | None = None
    action_n: Positive | None = None
    budgets_n: tuple[Positive, Positive] | None = None
    driver: str | None = None

    @property
    def episode_s(self) -> float | None:
        """How long an episode lasts; None for the whole of a road that was read from a file."""
        generated = (self.road or self.config.road).lower() in GENERATORS
        return self.duration_s or (EPISODE_S if generated else None)

    def save(self, folder: Path) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(folder / JOB) as draft:
                draft.write_text(self.model_dump_json(indent=2), encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write in {folder}: {error.strerror}") from None

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / JOB).read_bytes())
        except OSError as error:
            raise InputError(f"{folder} is not a training: cannot read its {JOB}: {error.strerror}") from None
        except ValueError as error:
            raise InputError(f"{folder / JOB} is damaged, or from a later Jounce: {error}") from None
