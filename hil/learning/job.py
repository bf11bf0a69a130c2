"""What to train. A training's folder keeps this, so that it can be resumed or repeated."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field

from controller.config import Config, Positive
from controller.errors import InputError
from controller.settings import Section
from hil.station import Station

JOB = "training.json"

Method = Literal["descent", "ddpg", "ddpg-safe", "ddpg-combined", "saute"]
Count = Annotated[int, Field(ge=1, le=1_000_000)]


class Job(Section):
    """What is left out takes the method's default."""

    format: Literal[1] = 1
    method: Method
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

    def save(self, folder: Path) -> None:
        (folder / JOB).write_text(self.model_dump_json(indent=2), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / JOB).read_bytes())
        except OSError as error:
            raise InputError(f"{folder} is not a training: cannot read its {JOB}: {error.strerror}") from None
        except ValueError as error:
            raise InputError(f"{folder / JOB} is damaged, or from a later Jounce: {error}") from None
