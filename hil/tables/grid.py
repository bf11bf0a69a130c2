"""Finding the table in rows of cells: where its numbers start, and which columns hold them."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from controller.errors import InputError
from hil.tables.cells import MISSING, Cell, Row, decimal_mark, is_number, is_text, to_number
from hil.tables.column import Column
from hil.tables.header import column_names, is_header
from hil.tables.limits import MAX_COLUMNS, require_at_most
from hil.tables.units import speaks_of_units

SAMPLE_ROWS = 1000  # the numbers must start within so many rows
BODY_ROWS = 100  # the last so many of those show what the numbers look like


def body_of(sample: Sequence[Row]) -> list[Row]:
    """Rows that are surely data: the later ones among those that hold a number."""
    rows = [row for row in sample if not row.is_comment and any(map(is_number, row.cells))]
    return rows[max(len(rows) // 2, len(rows) - BODY_ROWS) :]


@dataclass(frozen=True)
class Layout:
    first_line: int  # of the data
    names: list[str]
    numeric: list[int]  # the columns that are not text
    mark: str
    examples: Sequence[Cell]  # for each column, a cell that is text
    unit_remark: str | None

    def columns(self, numbers: dict[int, np.ndarray], flaws: dict[int, str] | None = None) -> list[Column]:
        return [
            Column(name, numbers[index], (flaws or {}).get(index), self.unit_remark)
            if index in numbers
            else Column(name, None, f"holds text, such as {self.examples[index]!r:.40}; write plain numbers")
            for index, name in enumerate(self.names)
        ]


def find_layout(sample: Sequence[Row], separator: str | None = None) -> Layout:
    body = body_of(sample)
    if not body:
        filled = [row for row in sample if not row.is_empty]
        last = f"; line {filled[-1].line} reads {list(filled[-1].cells)!r:.80}" if filled else ""
        raise InputError(f"it holds no rows of plain numbers{last}")
    width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    require_at_most(width, MAX_COLUMNS, "columns")
    body = [row for row in body if len(row.cells) == width]
    by_column = list(zip(*(row.cells for row in body), strict=True))
    numeric = [
        at for at, cells in enumerate(by_column) if sum(map(is_number, cells)) >= sum(map(is_text, cells))
    ]
    filled_columns = [at for at in numeric if 2 * sum(map(is_number, by_column[at])) >= len(body)]
    if _is_numbered_header(*sample[:2]):
        sample = sample[1:]
    start = _first_data_row(sample, filled_columns or numeric)
    names = column_names(sample[:start], filled_columns or numeric, width, spaced=separator == " ")
    examples = [next(filter(is_text, cells), "") for cells in by_column]
    above = (" ".join(map(str, row.cells)).strip() for row in sample[:start])
    remark = next((line for line in above if speaks_of_units(line) and line != " ".join(names)), None)
    mark = decimal_mark(sample[start:], separator)
    return Layout(sample[start].line, names, numeric, mark, examples, remark)


def read_rows(rows: Iterable[Row], layout: Layout) -> list[Column]:
    """Cell by cell: slower than a library's parser, but it reads any number, and names lines."""
    numbers = {index: array("d") for index in layout.numeric}
    flaws: dict[int, str] = {}
    width, remark = len(layout.names), None
    for row in rows:
        if row.line < layout.first_line or row.is_empty or row.is_comment:
            continue
        values = [to_number(cell, layout.mark) for cell in row.at(layout.numeric)]
        if None in values and not any(map(is_number, row.cells)):  # a footer, unless numbers follow
            if not remark and [str(cell).strip() for cell in row.cells] != layout.names:
                remark = row
            continue
        if remark:
            raise InputError(f"line {remark.line} has text among the numbers: {list(remark.cells)!r:.80}")
        if any(map(is_number, row.cells[width:])):
            raise InputError(f"line {row.line} has {len(row.cells)} cells where the others have {width}")
        for index, value in zip(numbers, values, strict=True):
            if value is None and index not in flaws:
                flaws[index] = (
                    f"holds {row.cells[index]!r:.40} on line {row.line}; write a plain number there"
                )
            numbers[index].append(math.nan if value is None else value)
    return layout.columns({index: np.frombuffer(values) for index, values in numbers.items()}, flaws)


def _is_numbered_header(first: Row, second: Row | None = None) -> bool:
    """pandas heads unnamed columns `0,1`. That is no sample if the next row's station is `0.0`."""
    labels = [to_number(cell) for cell in first.cells if cell != ""]
    if second is None or len(labels) < 2 or labels != list(range(len(labels))):
        return False
    (station,) = second.at([len(first.cells) - len(labels)])
    return str(station) in ("0.0", "0,0")


def _first_data_row(sample: Sequence[Row], columns: Sequence[int]) -> int:
    """Flawed or missing values just above the first whole row are data too, so none is dropped in silence."""
    counts = [0 if row.is_comment else sum(map(is_number, row.at(columns))) for row in sample]
    start = top = counts.index(max(counts))
    while top and (counts[top - 1] or _is_missing(sample[top - 1])):
        top -= 1
    if top and is_header(above := sample[top - 1], columns) and not any(map(is_number, above.at(columns))):
        return top
    while start > top and all(  # with no header, `Speed, 20` is a remark, but `0.o, 20` is not
        not is_text(cell) or re.match(r"\W*\d|.*\d\W*$", str(cell)) for cell in sample[start - 1].at(columns)
    ):
        start -= 1
    return start


def _is_missing(row: Row) -> bool:
    """Such as `NaN,NaN`, but not an empty row or a rule of dashes."""
    cells = {str(cell).strip() for cell in row.cells}
    return cells <= set(MISSING) and not cells <= {"", "-"}
