"""One column of a table, and choosing one by number or name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from controller.arrays import Floats
from controller.errors import InputError
from hil.tables.units import UNITS, split_unit

LISTED = 12
TIME_WORDS = {"t", "time", "times", "timestamp", "timestamps", "tout", "clock", "elapsed", "uptime"}
TIME_WORDS |= {"zeit", "temps", "tiempo", "tempo"}


@dataclass(frozen=True)
class Column:
    name: str  # the header as written; empty where there is none
    numbers: Floats | None  # None for a column of text
    flaw: str | None = None  # what is wrong with it, which matters only to whoever uses it
    unit_remark: str | None = None  # what the file says of units elsewhere, which may concern this column

    @property
    def is_numeric(self) -> bool:
        return self.numbers is not None and not (
            np.isnan(self.numbers[:1]).all() and np.isnan(self.numbers).all()
        )

    @property
    def values(self) -> Floats:
        """As stored, with NaN for an empty cell."""
        if self.flaw or self.numbers is None or not self.is_numeric:
            column = f"the column {self.name!r}" if self.name else "a column"
            raise InputError(f"{column} {self.flaw or 'holds no numbers'}")
        return self.numbers

    @property
    def unit(self) -> str | None:
        title, unit = split_unit(self.name)
        # LabVIEW names a plot's time column after the plot, as in `Time - Position (m)`.
        borrowed = title.startswith("time") and unit in UNITS and UNITS[unit].quantity != "time"
        return None if borrowed else unit

    @property
    def words(self) -> set[str]:
        return set(re.findall(r"[^\W\d_]+", split_unit(self.name)[0]))

    @property
    def quantity(self) -> str | None:
        if self.unit in UNITS:
            return UNITS[self.unit].quantity
        return "time" if self.words & TIME_WORDS else None

    def si(self) -> Floats:
        """In SI units; as stored where the unit is not known."""
        return self.values * UNITS[self.unit].to_si if self.unit in UNITS else self.values


def find_column(columns: Sequence[Column], wanted: str | int) -> int:
    """The index of the column with this number from 1, this name, or these words in its name."""
    text = str(wanted).strip().lower()
    if text.isdecimal():
        found = [index for index in range(len(columns)) if str(index + 1) == text.lstrip("0")]
    else:
        names = [(index, column.name) for index, column in enumerate(columns)]
        found = (
            [index for index, name in names if name.strip().lower() == text]
            or [index for index, name in names if _spaced(split_unit(name)[0]) == _spaced(text)]
            or [index for index, name in names if _spaced(text) in _spaced(name)]
        )
    if len(found) != 1:
        problem = "several columns match" if found else "no column matches"
        raise InputError(f"{problem} {str(wanted)!r}; give one of {list_columns(columns, found or None)}")
    return found[0]


def list_columns(columns: Sequence[Column], indices: Sequence[int] | None = None) -> str:
    """Numbers and names, for a message."""
    indices = range(len(columns)) if indices is None else indices
    names = [f"{index + 1} {columns[index].name!r:.60}".removesuffix(" ''") for index in indices[:LISTED]]
    return ", ".join(names) + (f" and {len(indices) - LISTED} more" if len(indices) > LISTED else "")


def _spaced(name: str) -> str:
    """`Left_track` as ` left track `, so that only whole words match."""
    return re.sub(r"[\W_]+", " ", f" {name.lower()} ")
