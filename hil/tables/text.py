"""Delimited text. A sample shows the layout; Arrow reads the bulk; its end is read cell by cell."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow as pa

from controller.errors import InputError
from hil.tables.bulk import read_bulk
from hil.tables.cells import Row, is_number, is_text
from hil.tables.column import Column
from hil.tables.decoding import decoded, open_text, whole
from hil.tables.grid import SAMPLE_ROWS, Layout, body_of, find_layout, read_rows
from hil.tables.labview import LVM_MARK, read_lvm

SEPARATORS = (",", ";", "\t", "|", " ")
SAMPLE_BYTES = 2**17


def read_text(path: Path) -> list[Column]:
    with open_text(path) as source:
        return _read(source)


def _read(source: pa.NativeFile) -> list[Column]:
    sample = source.read_at(SAMPLE_BYTES, 0)
    if b"\0" in sample:
        raise InputError("it is not plain text; save it in UTF-8, or as xlsx, MAT or Parquet")
    if sample.lstrip().startswith(LVM_MARK.encode()):
        return read_lvm(decoded(whole(source)))
    if source.size() > SAMPLE_BYTES and not (sample := sample[: max(map(sample.rfind, b"\r\n")) + 1]):
        raise InputError("its first line is too long; give each sample a line of its own")
    lines = list(islice(_lines(sample), SAMPLE_ROWS))
    separator = _separator(lines)
    layout = find_layout(list(_rows(lines, separator)), separator)
    with suppress(ValueError):  # whatever is wrong, the slow way names its line
        return _read_quickly(source, layout, separator)
    return _read_slowly(_lines(whole(source)), layout, separator)


def _lines(data: bytes) -> Iterator[str]:
    """With any line ending. A StringIO would take four bytes a character."""
    return io.TextIOWrapper(io.BytesIO(decoded(data).encode()), encoding="utf-8")


def _read_quickly(source: pa.NativeFile, layout: Layout, separator: str) -> list[Column]:
    """The end is where a footer is, or the half row of a logger that was stopped."""
    tables, end = read_bulk(source, layout, separator)
    last = _read_slowly(_lines(end), replace(layout, first_line=1), separator)
    if any(last[index].flaw for index in layout.numeric):
        raise ValueError("a cell near the end is no number")
    tables.append(pa.table({str(index): last[index].numbers for index in layout.numeric}))
    joined = pa.concat_tables(tables)
    return layout.columns({index: joined[str(index)].to_numpy() for index in layout.numeric})


def _read_slowly(lines: Iterable[str], layout: Layout, separator: str) -> list[Column]:
    rows: Iterable[Row] = _unswallowed(_rows(lines, separator), separator)
    if separator == " ":  # nothing shows which cell a short row lacks, so all of it is left out
        rows = (row for row in rows if len(row.cells) >= len(layout.names) or any(map(is_text, row.cells)))
    return read_rows(rows, layout)


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return (Row(reader.line_num, cells) for cells in reader)


def _unswallowed(rows: Iterable[Row], separator: str) -> Iterator[Row]:
    """A quoted cell may span lines, but one that holds lines of data has lost its closing quote."""
    data_line, last_line = re.compile(rf"\n *[-+.,\d]*\d *{re.escape(separator)}"), 0
    for row in rows:
        if row.line > last_line + 1 and any(data_line.search(str(cell)) for cell in row.cells):
            raise InputError(f"line {last_line + 1} opens a quote that takes in the rows after it; remove it")
        last_line = row.line
        yield row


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
        unsplit = not any(re.fullmatch(r"-0|0\d+", cell) for cell in cells)
        return numbers / (numbers + texts), fits_header, unsplit, width

    return max(SEPARATORS, key=merit)


def _starts_with_a_word(row: Row) -> bool:
    return any(is_text(cell) and any(map(str.isalpha, str(cell))) for cell in row.cells[:1])
