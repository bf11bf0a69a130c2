"""The columns' names, from the titles, headers, units and comments above a table's numbers."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from controller.errors import InputError
from hil.tables.cells import COMMENT_MARKS, Row, is_number, is_text
from hil.tables.column import Column
from hil.tables.units import UNITS, spelling


def column_names(above: Sequence[Row], columns: Sequence[int], width: int, spaced: bool) -> list[str]:
    """From the last header above the data. Comments may follow it, or be it: the most units decide."""
    names, line, above_names = [""] * width, 0, []
    for row in above:
        cells = [str(cell).strip() for cell in row.cells]
        if not any(map(str.isalnum, "".join(cells))):  # empty, or a rule of dashes
            continue
        cells[0] = cells[0].lstrip("".join(COMMENT_MARKS) + " ")
        cells = _regrouped(cells, width) if spaced else cells
        fits = len(cells) > max(columns)
        if not is_header(Row(row.line, cells), columns):
            line, above_names = 0, []
        elif not fits:
            line, count = row.line, len(cells)
            if not row.is_comment:
                names = [""] * width
        else:
            joined = _with_units(above_names, cells)
            if not row.is_comment or _quantities(joined) >= _quantities(names):
                names = joined
            line, above_names = 0, cells
    if line and not any(names):
        raise InputError(
            f"line {line} names {count} columns, but the rows below have {width}; "
            "name them all, and keep decimal commas apart from separators"
        )
    return (names + [""] * width)[:width]


def is_header(row: Row, columns: Sequence[int]) -> bool:
    """One word is a title, unless it stands over one column, or beside an unnamed one as in `,z_mm`."""
    words = [str(cell) for cell in row.cells if is_text(cell)]
    beside_unnamed = len(row.cells) > 1 and not str(row.cells[0]).strip(" -") and _quantities(words) > 0
    return len(words) >= min(2, len(columns)) or (beside_unnamed and not any(map(is_number, row.cells)))


def _quantities(names: Sequence[str]) -> int:
    """How many say what they measure. `Speed 20 m/s` is a remark."""
    return sum(
        spelling(name) in UNITS or bool(Column(name, None).quantity)
        for name in names
        if not re.search(r"\b\d[\d.]* ?[a-z]", name)
    )


def _with_units(upper: list[str], lower: list[str]) -> list[str]:
    """Two rows as one if either holds the units; otherwise the lower."""
    for titles, units in ((upper, lower), (lower, upper)):
        units = [spelling(unit).strip("-") for unit in units]
        if 2 * sum(unit in UNITS for unit in units) > sum(map(bool, units)):
            pairs = zip_longest(titles, units, fillvalue="")
            return [f"{title} ({unit})".strip() if unit else title for title, unit in pairs]
    return lower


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
