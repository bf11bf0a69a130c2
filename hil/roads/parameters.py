"""What a generator's arguments may be. A road that is merely too large for the rig is scaled, not refused."""

from typing import Annotated

from pydantic import Field

from controller.config import Config
from controller.errors import InputError

TICKS_PER_CYCLE = 4  # at least

Metres = Annotated[float, Field(ge=-0.5, le=0.5)]
Seconds = Annotated[float, Field(ge=0, le=1e6)]
Hertz = Annotated[float, Field(ge=0.1, le=1e6)]
Speed = Annotated[float, Field(ge=0.001, le=1000)]
Rate = Annotated[float, Field(ge=0, le=100)]
Frequencies = Annotated[tuple[Hertz, ...], Field(min_length=1, max_length=200)]


def highest_hz_of(config: Config) -> float:
    return config.rate_hz / TICKS_PER_CYCLE


def require_frequency(config: Config, key: str, frequency_hz: float) -> None:
    if frequency_hz > highest_hz_of(config):
        raise InputError(f"{key} may be at most {highest_hz_of(config):g}, a quarter of the config's rate")


def require_time(key: str, time_s: float, shortest_s: float, why: str) -> None:
    if time_s < shortest_s:
        raise InputError(f"{key} must be at least {shortest_s:.4g}, {why}")
