"""Workbooks and Parquet. Each library is imported only for its own kind of file."""

import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from controller.errors import InputError
from hil.tables.cells import Cell, Row
from hil.tables.column import Column
from hil.tables.grid import SAMPLE_ROWS, body_of, find_layout, read_rows
from hil.tables.limits import MAX_BYTES, MAX_VALUES, require_at_most
from hil.tables.units import UNITS, split_unit, with_unit

MAX_SHEET_CELLS = 20_000_000
MAX_NOTES_ROWS = 50  # a sheet this short that is no table, beside a longer one, holds notes


def read_workbook(path: Path) -> list[Column]:
    """The columns of every sheet that holds a table, side by side."""
    from python_calamine import CalamineWorkbook

    if zipfile.is_zipfile(path):
        _require_small_sheets(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        }
    columns = []
    for name, sheet in sheets.items():
        rows = [Row(line, list(map(_cell, cells))) for line, cells in enumerate(sheet, 1)]
        try:
            if len(body_of(rows[:SAMPLE_ROWS])) > 1:
                columns += read_rows(rows, find_layout(rows[:SAMPLE_ROWS]))
        except InputError as error:
            if len(rows) > MAX_NOTES_ROWS or max(map(len, sheets.values())) <= MAX_NOTES_ROWS:
                raise InputError(f"in the sheet {name!r}, {error}") from None
    return columns


def _cell(value: Any) -> Cell:
    return float(value) if type(value) in (int, float) else str(value)


def _require_small_sheets(path: Path) -> None:
    """A sheet is held whole, so one stray cell in a far corner would fill the memory."""
    with zipfile.ZipFile(path) as archive:
        require_at_most(sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes once unpacked")
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', part.read(4096))
            if corner:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                require_at_most(width * int(corner[2]), MAX_SHEET_CELLS, "cells in a sheet's used range")


def read_parquet(path: Path) -> list[Column]:
    import pyarrow as pa
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        require_at_most(file.metadata.num_rows * file.metadata.num_columns, MAX_VALUES, "values")
        table = file.read()
    columns = []
    for field, cells in zip(table.schema, table.columns, strict=True):
        name, kind = field.name, field.type
        if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
            stated = field.metadata or {}
            unit = stated.get(b"unit", stated.get(b"units", b"")).decode()
            columns.append(Column(with_unit(name, unit), cells.cast(pa.float64(), safe=False).to_numpy()))
        elif pa.types.is_duration(kind) or pa.types.is_timestamp(kind):  # as MATLAB's timetables
            times = cells.to_numpy()
            if pa.types.is_timestamp(kind):
                times = times - times[np.isnat(times).argmin()]
            title, unit = split_unit(name)  # the type's unit overrules the name's
            columns.append(Column(f"{title if unit in UNITS else name} (s)", times / np.timedelta64(1, "s")))
        else:
            columns.append(Column(name, None))
    return columns
