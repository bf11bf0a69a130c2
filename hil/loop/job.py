"""All that the loop's process is told."""

from dataclasses import dataclass
from typing import Any

from controller.arrays import Floats
from hil.drivers.base import Driver, Setup
from hil.loop.channel import Channel


@dataclass(frozen=True)
class Job:
    driver: type[Driver]
    setup: Setup
    controller: dict[str, Any]  # the arguments of controller.load, after the config
    road_m: Floats
    force_limit_n: float  # the saturation monitor's
    max_missed_ticks: int | None  # None where nothing real can move
    checked_as: str | None  # the driver's name in the records of `jounce check`
    channel: Channel
    parent_pid: int
