"""What a user can say about a road file."""

from dataclasses import dataclass

from controller.errors import InputError


@dataclass(frozen=True)
class RoadOptions:
    speed_mps: float | None = None
    units: str | None = None  # "X,Z", such as "ft,in" or "s,m"; an empty side is left to the file
    spacing: float | None = None  # the step between samples, in the unit of X
    scale: float | None = None  # pins the factor on the heights
    column: str | int | None = None  # a number from 1, or a name

    def __post_init__(self) -> None:
        numbers = {"--speed": self.speed_mps, "--spacing": self.spacing, "--scale": self.scale}
        for flag, value in numbers.items():
            if value is not None and not 1e-9 <= value <= 1e9:
                raise InputError(f"{flag} must lie between 1e-9 and 1e9, not {value}")
