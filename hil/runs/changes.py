"""changes.jsonl: a line for each change of parameters. The column `changes` counts those in force."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from controller.errors import InputError
from controller.policies.parameters import Change
from hil.runs.folder import CHANGES

if TYPE_CHECKING:
    from hil.runs.run import Run


class Changed(NamedTuple):
    row: int  # the first under it
    time_s: float
    change: Change

    def __str__(self) -> str:
        values = [f"{name} = {value:g}" for name, value in self.change.values.items()]
        values += [f"lqr.{key} = {value}" for key, value in (self.change.lqr or {}).items() if value]
        return f"At {self.time_s:g} s: {', '.join(values)}"


def encoded(change: Change) -> bytes:
    return json.dumps(change._asdict()).encode()


def append_change(folder: Path, change: Change) -> None:
    try:
        with (folder / CHANGES).open("ab") as file:
            file.write(encoded(change) + b"\n")
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(
            f"cannot record the change in {folder}, so it was not made: {error.strerror}"
        ) from None


def read_changes(run: "Run") -> list[Changed]:
    """Those that took effect, in order."""
    found: list[Changed] = []
    lines: list[bytes] = []
    path = run.folder / CHANGES
    for piece in run.pieces() if "changes" in run else ():
        counts = piece["changes"]
        try:
            for number in range(len(found), counts[-1]):
                lines = lines or path.read_bytes().splitlines()
                change, row = Change(**json.loads(lines[number])), int(np.searchsorted(counts, number + 1))
                found.append(Changed(piece.first_row + row, float(piece["time_s"][row]), change))
        except (OSError, ValueError, TypeError, IndexError) as error:
            raise InputError(f"{path} is missing or damaged: {error!r}") from None
    return found
