"""Reading a run's table, whole or a piece at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from controller.arrays import Floats
from controller.errors import InputError
from controller.model import OUTPUTS
from hil.runs import folder as files

if TYPE_CHECKING:
    from hil.runs.run import Run

THIS = "this"  # the run's own ride, beside its baselines
SIDES = ("lowest", "highest")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TokenError, EOFError, BadZipFile, pa.ArrowException) as error:
        raise InputError(f"{path} is missing or damaged: {error}") from None


class Rows(ABC):
    """`rows["travel_m"]` reads one column."""

    columns: list[str]

    @abstractmethod
    def read(self, columns: list[str]) -> pa.Table: ...

    def __getitem__(self, column: str) -> np.ndarray:
        return np.asarray(self.read([column])[0].to_numpy())

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def labelled(self, column: str, *labels: str) -> np.ndarray:
        """Which rows have one of these words in `phase` or `verdict`."""
        return np.asarray(pc.is_in(self.read([column])[0], pa.array(labels)), dtype=bool)

    def output(self, name: str) -> Floats:
        """A signal as the limits judge it: the plant's own values where they exist, or else the sensors'."""
        if name == "force_n":
            return self["applied_force_n"]
        return self[f"true_{name}" if f"true_{name}" in self else name]

    def sides(self, name: str) -> list[Floats]:
        """An output's lowest and highest since the row before. A rig shows only the row's own value."""
        known = f"true_lowest_{name}" in self
        return [self[f"true_{side}_{name}"] if known else self.output(name) for side in SIDES]

    def extremes(self, name: str) -> tuple[float, float]:
        lowest, highest = self.sides(name)
        return lowest.min(), highest.max()


class Piece(Rows):
    """One row group of an open table."""

    def __init__(self, run: "Run", file: pq.ParquetFile, group: int, first_row: int) -> None:
        self.run, self.columns = run, run.columns
        self._file, self._group, self.first_row = file, group, first_row

    def read(self, columns: list[str]) -> pa.Table:
        self.run.require(columns)
        with reading(self.run.folder / files.TABLE):
            return self._file.read_row_group(self._group, columns, use_threads=False)

    def __len__(self) -> int:
        return int(self._file.metadata.row_group(self._group).num_rows)

    @property
    def ride(self) -> slice:
        """The part of the run's `ride` that lies in this piece."""
        return slice(*(max(row - self.first_row, 0) for row in (self.run.ride.start, self.run.ride.stop)))

    def outputs(self, of: str = THIS) -> Floats:
        """[rows, 4] as model.OUTPUTS, of the run itself or of one of its baselines."""
        if of == THIS:
            return np.array([self.output(name) for name in OUTPUTS]).T
        return self.run.baseline(of, self["tick"])
