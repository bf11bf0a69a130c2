"""A road that is ready to be driven."""

from dataclasses import dataclass

from controller.arrays import Floats


@dataclass(frozen=True)
class Road:
    """The height to command on each tick, in metres above home, starting from zero."""

    name: str
    height_m: Floats
    rate_hz: float
    notes: tuple[str, ...] = ()  # what was done to the source, in words for the operator
    fade_s: float = 0.0  # how long it fades in and out; metrics leave both ends out

    @property
    def duration_s(self) -> float:
        return len(self.height_m) / self.rate_hz
