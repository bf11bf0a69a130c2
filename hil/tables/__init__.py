"""Columns of numbers, with their names and units, from the files that people keep them in."""

from pathlib import Path

from controller.errors import InputError
from hil.tables.binary import read_parquet, read_workbook
from hil.tables.column import Column, find_column, list_columns
from hil.tables.erd import read_erd
from hil.tables.labview import read_tdms
from hil.tables.limits import reading
from hil.tables.matlab import read_mat
from hil.tables.text import read_text
from hil.tables.units import UNITS

__all__ = ["UNITS", "Column", "find_column", "list_columns", "read_columns"]

_READERS = {
    ".erd": read_erd,
    ".mat": read_mat,
    ".tdms": read_tdms,
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook),
}


def read_columns(path: str | Path) -> list[Column]:
    """Every column of a file, in order, text ones too. An unknown extension means delimited text."""
    path = Path(path)
    with reading(path):
        columns = _READERS.get(path.suffix.lower(), read_text)(path)
        if not any(column.is_numeric for column in columns):
            raise InputError("it holds no column of numbers")
    return columns
