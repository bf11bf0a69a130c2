"""A table of results as CSV."""

import csv
from pathlib import Path
from typing import Any

from hil.host.saving import saving


def write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    def inert(cell: Any) -> Any:  # a spreadsheet would run a name that starts as a formula does
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    with saving(path) as partial, partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows([list(rows[0]), *(map(inert, row.values()) for row in rows)])
