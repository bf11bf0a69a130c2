"""The safety sets of Li, Chu and Kalabić, section III, and the file that holds them.

P^β holds the points (state, moves) from which every output stays inside its limit, less the margin for that
look-ahead, when the moves are added to LQR and LQR alone runs afterwards. O∞^β is its slice at no moves.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from io import BytesIO
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np

from controller.arrays import Floats, Indices, read_only
from controller.errors import InputError

FORMAT = 1

Progress = Callable[[str, int, int], None]  # what is being done, steps done, steps in all


@dataclass(frozen=True)
class SafetySets:
    """P^β = {p : rows p <= bounds}, with each row in units of its limit, and the loop that it describes."""

    key: str
    rows: Floats  # [rows, states + moves]
    bounds: Floats
    margins: Floats  # how much of each row's limit was set aside
    move_ticks: Indices
    gain: Floats  # of the backup law
    step: Floats  # [states, states + 1]: the next state from the state and the adjustment
    outputs: Floats  # [outputs, states]: the outputs from the state, under the backup law
    allowance: Floats  # [age, outputs]: how far those may stray from a plan of that age, inside the envelope

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                read_only(value)

    def save(self, path: Path) -> None:
        path.write_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        np.savez_compressed(file := BytesIO(), format=FORMAT, **asdict(self))
        return file.getvalue()

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                stored = dict(np.load(file))
            if (version := stored.pop("format")) == FORMAT:
                return cls(key=str(stored.pop("key")), **stored)
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(f"cannot read safety sets from {path}: {error}") from None
        raise InputError(f"{path} has format {version}, from a later Jounce; upgrade to read it")
