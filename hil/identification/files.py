"""Logs from disk: Jounce's runs, and other software's tables with their signals spread over files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import hil
from controller.arrays import Floats
from controller.errors import InputError
from hil.identification.log import RUN_COLUMNS, Log, Signal, from_run, from_signals
from hil.runs.folder import INFO, named_by
from hil.tables import UNITS, Column, find_column, list_columns, read_columns
from hil.tables.column import TIME_WORDS

if TYPE_CHECKING:
    from hil.runs.run import Run

MAX_SOURCES = 10
SECOND_STAGE = "large"  # the folder of an experiment's second run, within that of its first
SIGNALS = 4  # in a recording

# The words by which other software's headers give each role away.
WORDS = {
    "force": {"force", "fc"},
    "road": {"road", "base", "bottom", "zr"},
    "wheel": {"wheel", "middle", "unsprung", "tyre", "tire", "zus"},
    "body": {"body", "top", "sprung", "zs"},
    "travel": {"travel", "suspension"},
}
ROLES = (*WORDS, "time")
NOT_A_HEIGHT = {"time", "command", "cmd", "desired", "reference", "velocity", "acceleration", "dot", "ddot"}

Tables = Mapping[Path, Sequence[Column]]


def read_logs(
    paths: Sequence[str | Path],
    signals: Mapping[str, str] | None = None,
    units: str | None = None,
    spacing: float | None = None,
) -> list[Log]:
    """One log for each run, and one for each recording among the other files.

    `signals` gives roles their columns, by name or by number counted on across a recording's files. `units`,
    such as "ms,mm", are those of time and height; `spacing` is the step in time, where no column has it.
    """
    if len(paths) > MAX_SOURCES:
        raise InputError(f"give at most {MAX_SOURCES} runs and files")
    sources = [named_by(Path(path)) for path in paths]
    stages = [path / SECOND_STAGE for path in sources if (path / SECOND_STAGE / INFO).is_file()]
    sources += [path for path in stages if is_complete(hil.load_run(path))]
    if len({path.resolve() for path in sources}) < len(sources):
        raise InputError("a log is given twice, which would make the fit look surer than it is")
    if spacing is not None and not 1e-9 <= spacing <= 1e9:
        raise InputError(f"--spacing is the time between samples, and cannot be {spacing}")
    logs, files = [], []
    for path in sources:
        if path.is_dir():
            logs.append(from_run(hil.load_run(path)))
        else:
            files.append(path)
    if files:
        recordings = _recordings({file: read_columns(file) for file in files}, signals or {})
        logs += [_Sheet(tables, signals or {}, units, spacing).log() for tables in recordings]
    elif signals or units or spacing:
        raise InputError("--signal, --units and --spacing are for other software's files; a run needs none")
    return logs


def is_complete(stage: "Run") -> bool:
    return stage.ok and stage.outcome.ended == "completed"


def _recordings(tables: Tables, signals: Mapping[str, str]) -> list[Tables]:
    """A file whose headers repeat another's belongs to the next recording, if each has enough columns."""
    alike: dict[tuple[str, ...], list[Path]] = {}
    for file, columns in tables.items():
        alike.setdefault(tuple(column.name for column in columns), []).append(file)
    needed = max([SIGNALS, *(int(each) for each in map(str, signals.values()) if each.isdecimal())])
    if len(set(map(len, alike.values()))) > 1 or sum(map(len, alike)) < needed:
        return [tables]
    return [{file: tables[file] for file in files} for files in zip(*alike.values(), strict=True)]


class _Sheet:
    """The columns of several files, side by side."""

    def __init__(
        self, tables: Tables, signals: Mapping[str, str], units: str | None, spacing: float | None
    ) -> None:
        self.name, self.spacing = ", ".join(map(str, tables)), spacing
        self.columns: list[Column] = []
        self.files: list[Path] = []
        for file, columns in tables.items():
            self.columns += columns
            self.files += [file] * len(columns)
        self.to_si = _factors(units)
        if unknown := set(signals) - set(ROLES):
            raise InputError(f"--signal has no role {min(unknown)!r}; use {', '.join(ROLES)}")
        self.named = {role: find_column(self.columns, str(column)) for role, column in signals.items()}
        if len(set(self.named.values())) < len(self.named):
            raise InputError("--signal gives one column two roles")

    def log(self) -> Log:
        roles = "force", "road", "body", "travel" if self._wheel_is_given_by_travel() else "wheel"
        return from_signals(self.name, {role: self._signal(role) for role in roles})

    def _wheel_is_given_by_travel(self) -> bool:
        """The station has no encoder on the wheel, so many logs hold the suspension's travel instead."""
        if self.named.keys() & {"wheel", "travel"}:
            return "wheel" not in self.named
        return bool(self._candidates("travel")) and not self._candidates("wheel")

    def _candidates(self, role: str) -> list[int]:
        if role in self.named:
            return [self.named[role]]
        free = {index: each for index, each in enumerate(self.columns) if index not in self.named.values()}
        exported, words = RUN_COLUMNS.get(role, f"{role}_m"), WORDS[role]
        if exact := [index for index, column in free.items() if column.name.lower() == exported]:
            return exact
        if role == "force":
            return [
                index
                for index, column in free.items()
                if column.quantity in ("force", None) and column.words & words and "time" not in column.words
            ]
        # A header that names two plates, or a tyre's deflection, is a difference and not a height.
        others = NOT_A_HEIGHT.union(*(WORDS[other] for other in WORDS if other != role))
        others |= set() if role == "travel" else {"deflection"}
        return [
            index
            for index, column in free.items()
            if column.quantity in ("length", None) and column.words & words and not column.words & others
            if not column.name.lower().endswith("tyre_m")
        ]

    def _signal(self, role: str) -> Signal:
        candidates = self._candidates(role)
        if len(candidates) != 1:
            found = f"columns {' and '.join(str(index + 1) for index in candidates)} could each be"
            raise InputError(
                f"{self.name}: {found if candidates else 'no header names'} the {role}. "
                f"Give --signal {role}=N|NAME, from: {list_columns(self.columns)}"
            )
        index, quantity = candidates[0], "force" if role == "force" else "length"
        column = self.columns[index]
        if column.quantity not in (quantity, None):
            raise InputError(
                f"{self.name}: column {index + 1}, {column.name}, holds {column.quantity}, "
                f"and the {role} must be a {quantity}"
            )
        return Signal(self._time_s(index), self._si(column, quantity))

    def _si(self, column: Column, quantity: str) -> Floats:
        if quantity in self.to_si:
            return column.values * self.to_si[quantity]
        if quantity == "length" and column.unit not in (None, *UNITS):
            raise InputError(
                f"{self.name}: {column.unit!r} is no unit of height; give one, as in --units s,mm"
            )
        if quantity == "length" and column.unit is None and column.unit_remark:
            raise InputError(
                f"{self.name} speaks of units in {column.unit_remark!r:.80}, but not in its columns' names; "
                "give them, as in --units s,mm"
            )
        return column.si()

    def _time_s(self, index: int) -> Floats:
        """A signal's clock: the nearest to its left in its own file, or else the nearest of its length."""
        samples = len(self.columns[index].values)
        if self.spacing:
            return np.arange(samples) * self.spacing * self.to_si.get("time", 1.0)
        clocks = [other for other in self._clocks() if len(self.columns[other].values) == samples]
        if not clocks:
            raise InputError(
                f"{self.name}: no column gives the time of column {index + 1}. "
                "Name one with --signal time=N|NAME, or give the step in seconds with --spacing"
            )
        nearest = min(
            clocks,
            key=lambda other: (self.files[other] != self.files[index], other > index, abs(other - index)),
        )
        return self._si(self.columns[nearest], "time")

    def _clocks(self) -> list[int]:
        if "time" in self.named:
            return [self.named["time"]]
        numeric = {index: column for index, column in enumerate(self.columns) if column.is_numeric}
        # By name, not unit: LabVIEW gives a time column its signal's unit, and a latency is no clock.
        named = [index for index, column in numeric.items() if column.words & TIME_WORDS]
        with_clock = {self.files[index] for index in named}
        # Where no header says so, time is the column that only ever rises: no plate does.
        return named + [
            index
            for index, column in numeric.items()
            if self.files[index] not in with_clock and column.quantity in ("time", None)
            if np.all(np.diff(column.values[np.isfinite(column.values)]) > 0)
        ]


def _factors(units: str | None) -> dict[str, float]:
    """From "TIME,HEIGHT" to SI, by quantity. An empty side is left to the headers."""
    factors = {}
    names = [name.strip().lower() for name in (units or ",").split(",")]
    for name, quantity in zip(names, ("time", "length"), strict=False):
        if len(names) != 2 or (name and (name not in UNITS or UNITS[name].quantity != quantity)):
            raise InputError(f"--units takes the units of time and of height, such as s,mm, not {units!r}")
        if name:
            factors[quantity] = UNITS[name].to_si
    return factors
