"""Finding the table in rows of cells: its header, where its numbers start, and how they are written."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from controller.errors import InputError
from hil.tables.column import Column
from hil.tables.limits import MAX_COLUMNS, require_at_most
from hil.tables.units import UNITS, spelling

SAMPLE_ROWS = 1000  # the numbers must start within so many rows
BODY_ROWS = 100  # the last so many of those show what the numbers look like
COMMENT_MARKS = ("#", "%", "//", "!")
MISSING = ("", "nan", "NaN", "NAN", "na", "NA", "n/a", "N/A", "#N/A", "null", "NULL", "None", "-")

Cell = str | float


class Row(NamedTuple):
    line: int
    cells: Sequence[Cell]


def _number_pattern(mark: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}' \xa0\u202f]\d{{3}})+)"
    return re.compile(rf"[-+−]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf)", re.IGNORECASE)


# By decimal mark. With no sign of which it is, both are, and neither groups thousands.
_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", "."), "": _number_pattern(".,", "")}
_TO_PLAIN = {
    mark: str.maketrans({"−": "-", ",": "."} | dict.fromkeys(f"{thousands}' \xa0\u202f"))
    for mark, thousands in {".": ",", ",": ".", "": ""}.items()
}


def to_number(cell: Cell, mark: str = "") -> float | None:
    """NaN for a missing value, None for text."""
    if not isinstance(cell, str):
        return cell
    cell = cell.strip()
    if _NUMBERS[mark].fullmatch(cell):
        return float(cell.translate(_TO_PLAIN[mark]))
    return math.nan if cell in MISSING else None


def is_number(cell: Cell) -> bool:
    return not isinstance(cell, str) or any(_NUMBERS[mark].fullmatch(cell.strip()) for mark in ".,")


def is_text(cell: Cell) -> bool:
    return not is_number(cell) and to_number(cell) is None


def body_of(sample: Sequence[Row]) -> list[Row]:
    """Rows that are surely data: the later ones among those that hold a number."""
    rows = [row for row in sample if not _is_comment(row) and any(map(is_number, row.cells))]
    return rows[max(len(rows) // 2, len(rows) - BODY_ROWS) :]


@dataclass(frozen=True)
class Layout:
    first: Row  # of the data
    names: list[str]
    numeric: list[int]  # the columns that are not text
    mark: str
    examples: Sequence[Cell]  # one row, to show what a column of text holds

    def columns(self, numbers: dict[int, np.ndarray], flaws: dict[int, str] | None = None) -> list[Column]:
        return [
            Column(name, numbers[index], (flaws or {}).get(index))
            if index in numbers
            else Column(name, None, f"holds text, such as {self.examples[index]!r:.40}; write plain numbers")
            for index, name in enumerate(self.names)
        ]


def find_layout(sample: Sequence[Row], separator: str | None = None) -> Layout:
    body = body_of(sample)
    if not body:
        filled = [row for row in sample if not _is_empty(row)]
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
    start = _first_data_row(sample, filled_columns or numeric)
    names = _names(sample[:start], filled_columns or numeric, width, spaced=separator == " ")
    return Layout(sample[start], names, numeric, _decimal_mark(sample[start:], separator), body[-1].cells)


def read_rows(rows: Iterable[Row], layout: Layout) -> list[Column]:
    """Cell by cell: slower than a library's parser, but it passes comments and footers, and names lines."""
    numbers = {index: array("d") for index in layout.numeric}
    flaws: dict[int, str] = {}
    width, remark = len(layout.names), None
    for row in rows:
        if row.line < layout.first.line or _is_empty(row) or _is_comment(row):
            continue
        values = [to_number(cell, layout.mark) for cell in _cells_at(row, layout.numeric)]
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


def _is_empty(row: Row) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in row.cells)


def _is_comment(row: Row) -> bool:
    first = str(row.cells[0]).lstrip() if row.cells else ""
    return first.startswith(COMMENT_MARKS) and not re.fullmatch(r"#[A-Z/0]+[!?]?", first)  # a sheet's #DIV/0!


def _cells_at(row: Row, columns: Sequence[int]) -> list[Cell]:
    return [row.cells[at] if at < len(row.cells) else "" for at in columns]


def _is_header(row: Row, columns: Sequence[int]) -> bool:
    cells = _cells_at(row, columns)
    return not any(map(is_number, cells)) and sum(map(is_text, row.cells)) >= min(2, len(columns))


def _first_data_row(sample: Sequence[Row], columns: Sequence[int]) -> int:
    """Flawed rows just above the first whole one are data too, so that none is dropped in silence."""
    counts = [0 if _is_comment(row) else sum(map(is_number, _cells_at(row, columns))) for row in sample]
    start = top = counts.index(max(counts))
    while top and counts[top - 1]:
        top -= 1
    if top and _is_header(sample[top - 1], columns):
        return top
    while start > top and all(  # with no header, `Speed, 20` is a remark, but `0.o, 20` is not
        not is_text(cell) or re.match(r"\W*\d|.*\d\W*$", str(cell))
        for cell in _cells_at(sample[start - 1], columns)
    ):
        start -= 1
    return start


def _names(above: Sequence[Row], columns: Sequence[int], width: int, spaced: bool) -> list[str]:
    """From the last row of words above the data, or the last two where one holds units."""
    rows = []
    for row in above:
        cells = [str(cell).strip() for cell in row.cells]
        if any(map(str.isalnum, "".join(cells))):  # not empty, nor a rule of dashes
            cells[0] = cells[0].lstrip("".join(COMMENT_MARKS) + " ")
            rows.append(Row(row.line, _regrouped(cells, width) if spaced else cells))
    headers = [row for row in rows[-2:] if sum(map(is_text, row.cells)) >= min(2, len(columns))]
    if not headers or headers[-1] is not rows[-1]:
        return [""] * width
    line, names = headers[-1].line, list(map(str, headers[-1].cells))
    if len(names) <= max(columns):
        raise InputError(
            f"line {line} names {len(names)} columns, but the rows below have {width}; "
            "name them all, and keep decimal commas apart from separators"
        )
    upper = list(map(str, headers[0].cells)) if len(headers) == 2 else []
    for titles, units in ((upper, names), (names, upper)):
        if 2 * sum(spelling(unit) in UNITS for unit in units) > sum(map(bool, units)):
            pairs = zip_longest(titles, units, fillvalue="")
            names = [f"{title} ({spelling(unit)})".strip() if unit else title for title, unit in pairs]
            break
    return (names + [""] * width)[:width]


def _regrouped(words: list[str], width: int) -> list[str]:
    """Names, from the words of a header that spaces separate; none if they do not match the columns."""
    words = [word for word in (word.rstrip(",;") for word in words) if word]
    if len(words) == width:
        return words
    names: list[str] = []
    if sum(spelling(word) in UNITS for word in words) == width:  # each unit closes a name
        for word in words:
            if not names or spelling(names[-1].split()[-1]) in UNITS:
                names.append(word)
            else:
                names[-1] += f" {word}"
    else:
        names = re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", " ".join(words))
    return names if len(names) == width else []


def _decimal_mark(rows: Sequence[Row], separator: str | None) -> str:
    cells = [cell.strip() for row in rows for cell in row.cells if isinstance(cell, str)]
    marked = [cell for cell in cells if ("," in cell or "." in cell) and is_number(cell)]
    points, commas = (sum(bool(_NUMBERS[mark].fullmatch(cell)) for cell in marked) for mark in ".,")
    if points != commas:
        return "." if points > commas else ","
    doubtful = next((cell for cell in marked if "," in cell), None)
    if doubtful and separator != ";":
        raise InputError(
            f"the comma in {doubtful} may mark decimals or thousands; "
            "save the file with decimal points and no thousands separators"
        )
    return "," if doubtful else ""
