"""The columns' names, from the titles, headers, units and comments above a table's numbers."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from controller.errors import InputError
from hil.tables.cells import COMMENT_MARKS, Row, is_number, is_text
from hil.tables.column import Column
from hil.tables.units import UNITS, spelling


def column_names(above: Sequence[Row], columns: Sequence[int], width: int, spaced: bool) -> list[str]:
    """From the last header above the data. Comments may follow it, or be it: the most units decide."""
    names: list[str] = []
    upper: list[str] = []  # the row before, if it could be half of a header
    short = None  # a header with too few names, if nothing follows it
    for row, cells in _worded(above, width, spaced):
        short = None
        if not is_header(Row(row.line, cells), columns):
            names, upper = names if _quantities(names) else [], []
        elif len(cells) <= max(columns):
            short = Row(row.line, cells)
            names = names if row.is_comment else []
        else:
            joined, upper = _with_units(upper, cells), cells
            if not row.is_comment or _quantities(joined) >= _quantities(names):
                names = joined
    if short and not names:
        raise InputError(
            f"line {short.line} names {len(short.cells)} columns, but the rows below have {width}; "
            "name them all, and keep decimal commas apart from separators"
        )
    return (names + [""] * width)[:width]


def is_header(row: Row, columns: Sequence[int]) -> bool:
    """One word is a title, unless it stands over one column, or beside an unnamed one as in `,z_mm`."""
    words = [str(cell) for cell in row.cells if is_text(cell)]
    if len(words) >= min(2, len(columns)):
        return True
    unnamed = len(row.cells) > 1 and not str(row.cells[0]).strip(" -") and not any(map(is_number, row.cells))
    return unnamed and _quantities(_with_units([], words)) > 0


def _worded(rows: Sequence[Row], width: int, spaced: bool) -> Iterator[tuple[Row, list[str]]]:
    """Each row that is neither empty nor a rule of dashes, with the names that it would give."""
    for row in rows:
        cells = [str(cell).strip() for cell in row.cells]
        if any(map(str.isalnum, "".join(cells))):
            cells[0] = cells[0].lstrip("".join(COMMENT_MARKS) + " ")
            yield row, _regrouped(cells, width) if spaced else cells


def _quantities(names: Sequence[str]) -> int:
    """How many say what they measure. `Speed 20 m/s` and `Time, 12:00` are remarks."""
    if any(re.search(r"^\d|\b\d[\d.]* ?[a-z]", name) for name in names):
        return 0
    return sum(Column(name, None).quantity is not None for name in names)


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
