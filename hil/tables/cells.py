"""Rows of cells, and what a cell holds: a number, a missing value or text."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from controller.errors import InputError

COMMENT_MARKS = ("#", "%", "//", "!")
SHEET_ERROR = r"#(N/A|NV|[A-Z/0]+[!?])"  # such as #DIV/0!, which only looks like a comment
MISSING = ("", "nan", "NaN", "NAN", "na", "NA", "n/a", "N/A", "#N/A", "null", "NULL", "None", "-")

Cell = str | float


class Row(NamedTuple):
    line: int
    cells: Sequence[Cell]

    @property
    def is_empty(self) -> bool:
        return all(isinstance(cell, str) and not cell.strip() for cell in self.cells)

    @property
    def is_comment(self) -> bool:
        first = str(self.cells[0]).strip() if self.cells else ""
        return first.startswith(COMMENT_MARKS) and not re.fullmatch(SHEET_ERROR, first)

    def at(self, columns: Sequence[int]) -> list[Cell]:
        return [self.cells[index] if index < len(self.cells) else "" for index in columns]


def _number_pattern(mark: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}' \xa0\u202f]\d{{3}})+)"
    return re.compile(rf"[-+−]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf)", re.IGNORECASE)


# By decimal mark. With no sign of which it is, both are, and neither groups thousands.
_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", "."), "": _number_pattern(".,", "")}
_EITHER_NUMBER = re.compile("|".join(_NUMBERS[mark].pattern for mark in ".,"), re.IGNORECASE)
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
    return not isinstance(cell, str) or bool(_EITHER_NUMBER.fullmatch(cell.strip()))


def is_text(cell: Cell) -> bool:
    return not is_number(cell) and to_number(cell) is None


def decimal_mark(rows: Sequence[Row], separator: str | None) -> str:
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
