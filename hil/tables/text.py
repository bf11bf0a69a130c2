"""Delimited text. A sample shows the layout; a library's parser then reads the whole."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from controller.errors import InputError
from hil.tables.column import Column
from hil.tables.grid import (
    MISSING,
    SAMPLE_ROWS,
    Layout,
    Row,
    body_of,
    find_layout,
    is_number,
    is_text,
    read_rows,
)

SEPARATORS = (",", ";", "\t", "|", " ")
SAMPLE_CHARACTERS = 2**17


def read_text(path: Path) -> list[Column]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        head = file.read(SAMPLE_CHARACTERS)
        if "\0" in head:
            raise InputError("it is not plain text in UTF-8; save it as that, or as xlsx, MAT or Parquet")
        lines = list(islice(io.StringIO(head), SAMPLE_ROWS))
        if len(head) == SAMPLE_CHARACTERS and not lines.pop().endswith("\n") and not lines:
            raise InputError("its first line is too long; give each sample a line of its own")
        separator = _separator(lines)
        layout = find_layout(list(_rows(lines, separator)), separator)
        try:
            if separator == " " and lines[layout.first.line - 1].count(" ") >= len(layout.names):
                return _read_aligned(path, layout)
            return _read_regular(path, layout, separator)
        except ValueError:
            file.seek(0)
            return read_rows(_whole_rows(_rows(file, separator), layout, separator), layout)


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return (Row(reader.line_num, cells) for cells in reader)


def _whole_rows(rows: Iterable[Row], layout: Layout, separator: str) -> Iterator[Row]:
    """Between spaces, nothing shows which cell a short row lacks, so all of it counts as missing."""
    for row in rows:
        short = separator == " " and len(row.cells) < len(layout.names) and all(map(is_number, row.cells))
        yield Row(row.line, []) if short else row


def _separator(lines: list[str]) -> str:
    """The one that leaves the largest share of numbers.

    `1,5` is two cells, unless the header has one, or other rows would split like `-0,5` or `1,05`.
    """

    def merit(separator: str) -> tuple[float, bool, bool, int]:
        rows = list(_rows(lines, separator))
        body = body_of(rows)
        if not body:
            return 0, False, False, 0
        cells, width = [str(cell) for row in body for cell in row.cells], len(body[0].cells)
        numbers, texts = sum(map(is_number, cells)), sum(map(is_text, cells))
        worded = [row for row in rows if row.line < body[0].line and _starts_with_a_word(row)]
        fits_header = bool(worded) and len(worded[-1].cells) == width
        whole = not any(re.fullmatch(r"-0|0\d+", cell) for cell in cells)
        return numbers / (numbers + texts), fits_header, whole, width

    return max(SEPARATORS, key=merit)


def _starts_with_a_word(row: Row) -> bool:
    return any(is_text(cell) and any(map(str.isalpha, str(cell))) for cell in row.cells[:1])


def _read_regular(path: Path, layout: Layout, separator: str) -> list[Column]:
    names = [str(index) for index in range(len(layout.names))]
    wanted = {names[index]: pa.float64() for index in layout.numeric}
    table = pyarrow.csv.read_csv(
        pa.input_stream(path, compression=None),
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=layout.first.line - 1),
        pyarrow.csv.ParseOptions(delimiter=separator),
        pyarrow.csv.ConvertOptions(
            column_types=wanted,
            include_columns=list(wanted),
            null_values=MISSING,
            decimal_point=layout.mark or ".",
        ),
    )
    return layout.columns({int(name): table[name].to_numpy() for name in wanted})


def _read_aligned(path: Path, layout: Layout) -> list[Column]:
    """Columns that runs of spaces line up, as MATLAB and Fortran write them."""
    if layout.mark == "," or len(layout.numeric) < len(layout.names):
        raise ValueError("only for plain numbers")
    numbers = np.loadtxt(path, skiprows=layout.first.line - 1, encoding="utf-8-sig", ndmin=2, comments=None)
    return layout.columns({index: np.ascontiguousarray(numbers[:, index]) for index in layout.numeric})
