"""A road as heights against time."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from controller.arrays import Floats


class Dwell(NamedTuple):
    """A time in which the road is a steady sine."""

    frequency_hz: float
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Road:
    """Heights in metres, at a steady rate. Once prepared, they are the command on each tick, from home."""

    name: str
    height_m: Floats
    rate_hz: float
    notes: tuple[str, ...] = ()  # what was done to the source, in words for the operator
    fade_s: float = 0.0  # how long it fades in and out; metrics leave both ends out
    jump_starts_s: tuple[float, ...] | None = None  # only for a road that was drawn from the envelope itself
    prepared: bool = False  # it is then driven as it is, and not conditioned again
    dwells: tuple[Dwell, ...] = ()  # only for a stepped sine

    @property
    def duration_s(self) -> float:
        return len(self.height_m) / self.rate_hz

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def reshaped(self, height_m: Floats, *notes: str) -> Self:
        """The road with other heights, which are then no longer a draw from the envelope."""
        return replace(self.noting(*notes), height_m=height_m, jump_starts_s=None)
