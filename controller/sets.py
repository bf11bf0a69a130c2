"""The safety sets of Li, Chu and Kalabić, section III, and the file that holds them.

P^β holds the points (state, moves) from which every output stays inside its limit, less the margin for that
look-ahead, when the moves are added to the backup law and that alone runs afterwards. O∞^β is its slice at
no moves. On a known road the points count from the backup law's own motion over it.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from controller.arrays import Floats, Indices, read_only
from controller.errors import InputError

FORMAT = 2  # 1 had no known road
_ROAD = "road_"

Progress = Callable[[str, int, int], None]  # what is being done, steps done, steps in all


@dataclass(frozen=True)
class KnownRoad:
    """How a known road moves the rows' bounds. A channel is an output, or last the force's slew."""

    channel: Indices  # [rows], as are the next five
    look_ahead: Indices
    sign: Floats
    per_step: Floats  # more margin, for each newton of the largest recent step of force
    per_bend: Floats  # and for each unit of the reference's largest second difference
    gentle: NDArray[np.bool_]  # a row on acceleration that the moves can shape
    shapes: Floats  # [age, moves]: the share of each move that is in force
    unit: Floats  # [channels]: the nearer limit
    room: Floats  # [2, channels]: how far up and down the reference may go
    preview: Floats  # what the backup law feeds forward, from the road's rise on each tick ahead
    trace: Floats  # (channels, force, next state) from (state, what is fed forward now and next, rises)
    bows: Floats  # how far each channel strays from its chord within a tick, from the sizes of the same
    b_tracking: Floats  # how the plate's tracking error shows in the state
    steady_n: Floats  # the lowest and the highest move that can be held for ever
    step_memory: Floats  # how much of a step of force still counts a tick later

    @cached_property
    def horizon_ticks(self) -> int:
        return int(self.look_ahead.max())


@dataclass(frozen=True)
class SafetySets:
    """P^β = {p : rows p <= bounds}, with each row in units of its limit, and the loop that it describes."""

    key: str
    rows: Floats  # [rows, states + moves]
    bounds: Floats
    margins: Floats  # how much of each row's limit was set aside
    move_ticks: NDArray[Any]  # how many ticks each move counts for
    gain: Floats  # of the backup law
    step: Floats  # [states, states + 1]: the next state from the state and the adjustment
    outputs: Floats  # [outputs, states]: the outputs from the state, under the backup law
    allowance: Floats  # [age, outputs]: how far those may stray from a plan of that age
    road: KnownRoad | None = None

    def __post_init__(self) -> None:
        for value in self._arrays().values():
            read_only(value)

    @property
    def shapes(self) -> Floats:
        """[age, moves]: the share of each move that is in force. Under an envelope each is simply held."""
        return self.road.shapes if self.road else np.eye(len(self.move_ticks)).repeat(self.move_ticks, axis=0)

    def save(self, path: Path) -> None:
        path.write_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        return self._compressed

    @cached_property  # every run keeps a copy
    def _compressed(self) -> bytes:
        np.savez_compressed(file := BytesIO(), format=FORMAT, key=self.key, **self._arrays())
        return file.getvalue()

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                stored = dict(np.load(file))
            if (version := stored.pop("format")) <= FORMAT:
                road = {name.removeprefix(_ROAD): stored.pop(name) for name in [*stored] if _ROAD in name}
                return cls(key=str(stored.pop("key")), road=KnownRoad(**road) if road else None, **stored)
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(f"cannot read safety sets from {path}: {error}") from None
        raise InputError(f"{path} has format {version}, from a later Jounce; upgrade to read it")

    def _arrays(self) -> dict[str, Any]:
        road = {_ROAD + each.name: getattr(self.road, each.name) for each in fields(KnownRoad) if self.road}
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)} | road
