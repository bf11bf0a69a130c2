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
    if "changes" not in run or not any(piece["changes"].any() for piece in run.pieces()):
        return []
    counts, time_s, path = run["changes"], run["time_s"], run.folder / CHANGES
    try:
        lines = path.read_bytes().splitlines()
        changes = [Change(**json.loads(lines[number])) for number in range(counts[-1])]
    except (OSError, ValueError, TypeError, IndexError) as error:
        raise InputError(f"{path} is missing or damaged: {error!r}") from None
    rows = np.searchsorted(counts, np.arange(len(changes)) + 1).tolist()
    return [Changed(row, float(time_s[row]), change) for row, change in zip(rows, changes, strict=True)]
