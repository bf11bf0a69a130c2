"""When a simulated loop misses a tick, and how its delay varies. Both motors share each write."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from controller.arrays import Floats
from controller.config import MOST_JITTER_TICKS
from controller.errors import InputError

DRAWN_AT_ONCE = 256


@dataclass(frozen=True)
class Timing:
    """On a tick in `missed` nothing is read or decided, and both motors keep their commands.

    Each write's delay is the rig's own, give or take up to `jitter_ticks`, and never below zero. A batch
    that holds `copies` of the same episodes gives each copy the same delays.
    """

    missed: Container[int] = frozenset()
    jitter_ticks: float = 0.0
    seed: int = 0
    copies: int = 1

    def __post_init__(self) -> None:
        if not 0 <= self.jitter_ticks <= MOST_JITTER_TICKS:
            raise InputError(f"jitter must be from 0 to {MOST_JITTER_TICKS} ticks, not {self.jitter_ticks}")

    def jitters_ticks(self, rigs: int, own_ticks: Floats | float = 0.0) -> Iterator[Floats]:
        """Without end, what each tick adds to each rig's delay. A rig keeps its own jitter, if larger."""
        most_ticks = np.maximum(self.jitter_ticks, own_ticks)
        if not most_ticks.any():
            yield from repeat(np.zeros(rigs))
        random = np.random.default_rng(self.seed)
        while True:
            shares = np.tile(random.random((DRAWN_AT_ONCE, rigs // self.copies)), self.copies)
            yield from 2 * most_ticks * shares - most_ticks


PUNCTUAL = Timing()
