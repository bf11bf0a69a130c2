"""Opening a run, which finishes it first if it was killed."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from controller.arrays import Floats, Indices
from controller.config import Config
from controller.errors import InputError
from controller.settings import validate
from hil.roads.road import Road
from hil.runs import folder as files
from hil.runs.rows import Piece, Rows, reading
from hil.station import Station

if TYPE_CHECKING:
    from controller.sets import SafetySets
    from hil.runs.baselines import Baselines

ROWS_AT_ONCE = 32_768
LOCK_WAIT_S = 3.0  # a killed run's recorder needs a moment to save its last rows


class Run(Rows):
    """A finished run. `run["travel_m"]` is one column, and `run.table` all of them, read on first use."""

    def __init__(self, folder: Path, info: dict[str, Any]) -> None:
        self.folder, self.info = folder, info
        self.simulated: bool = not info["hardware"]
        with self._parquet() as file:
            metadata = file.metadata
        self._rows: int = metadata.num_rows
        self.columns = metadata.schema.names

    @cached_property
    def config(self) -> Config:
        return validate(Config, self.info["config"], {(): str(self.folder / files.INFO)})

    @cached_property
    def station(self) -> Station:
        return validate(Station, self.info["station"], {(): str(self.folder / files.INFO)})

    @property
    def summary(self) -> dict[str, Any]:
        return copy(self.info["summary"])

    @property
    def ok(self) -> bool:
        """It ended without a fault and broke no limit."""
        return bool(self.summary["ok"])

    @cached_property
    def events(self) -> list[dict[str, Any]]:
        return files.read_events(self.folder)

    @cached_property
    def table(self) -> pa.Table:
        return self.read(self.columns)

    def require(self, columns: list[str]) -> None:
        if missing := [name for name in columns if name not in self]:
            raise files.NotInRun(f"no column {missing[0]!r}; {self.folder} has {', '.join(self.columns)}")

    def read(self, columns: list[str]) -> pa.Table:
        self.require(columns)
        with self._parquet() as file:
            return file.read(columns, use_threads=False)

    def pieces(self) -> Iterator[Piece]:
        """The table from start to end, for a run too long to hold. A piece lasts until the next is taken."""
        with self._parquet() as file:
            first_row = 0
            for group in range(file.num_row_groups):
                if piece := Piece(self, file, group, first_row):
                    yield piece
                    first_row += len(piece)

    @contextmanager
    def _parquet(self) -> Iterator[pq.ParquetFile]:
        path = self.folder / files.TABLE
        with reading(path), pa.OSFile(bytes(path)) as source:  # as text, pyarrow takes only UTF-8 names
            yield pq.ParquetFile(source, page_checksum_verification=True)

    def __len__(self) -> int:
        return self._rows

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {len(self)} ticks>"

    @cached_property
    def road(self) -> Road:
        """The road exactly as it was to be commanded, whole even if the run was cut short."""
        facts = self.info["road"]
        with reading(self.folder / files.ROAD):
            height_m = np.load(self.folder / files.ROAD)
            if files.road_sha256(height_m) != facts["sha256"]:
                raise ValueError("it is not the road that the run used")
        jumps_s = None if facts["jump_starts_s"] is None else tuple(facts["jump_starts_s"])
        return Road(
            facts["name"], height_m, self.config.rate_hz, tuple(facts["notes"]), facts["fade_s"], jumps_s
        )

    @cached_property
    def span_ticks(self) -> int:
        """Its rows, and the ticks missed between them."""
        return max((int(piece["tick"][-1]) + 1 for piece in self.pieces()), default=0)

    @cached_property
    def ride(self) -> slice:
        """Which rows the metrics take: those on the road and between its fades, if there are any such."""
        fade_ticks = self.config.ticks(self.info["road"]["fade_s"])
        ends = fade_ticks, self.info["road"]["ticks"] - fade_ticks, np.inf
        rows = np.zeros(3, int)
        for piece in self.pieces():
            rows += np.searchsorted(piece["tick"][piece.labelled("phase", "running")], ends)
        faded_in, fading_out, on_road = rows.tolist()
        return slice(faded_in, fading_out) if faded_in < fading_out else slice(0, on_road)

    def plate_m(self) -> Iterator[Floats]:
        """Where the road plate stood on every tick, the missed ones too, a piece at a time."""
        tick, height_m = np.array([-1]), np.zeros(1)
        for piece in self.pieces():
            tick = np.append(tick[-1], piece["tick"])
            height_m = np.append(height_m[-1], piece.output("road_m"))
            yield np.interp(np.arange(tick[0], tick[-1]) + 1, tick, height_m)

    def baseline(self, name: str, ticks: Indices) -> Floats:
        """The outputs [ticks, 4] of `lqr` or `passive`, simulated on the plate's recorded motion."""
        path, car = self.folder / files.BASELINES, files.BASELINE_NAMES.index(name)
        if self._baselines_sha256 != self.info.get("baselines_sha256"):
            return self._simulated_baselines[ticks, car]
        with reading(path):  # a map that was kept would fill the memory, and on Windows lock the folder
            return np.load(path, mmap_mode="r")[ticks, car]

    @cached_property
    def _baselines_sha256(self) -> str:
        try:
            return files.sha256(self.folder / files.BASELINES)
        except OSError:
            return "unreadable"

    @cached_property
    def _simulated_baselines(self) -> Floats:
        return np.concatenate(list(self.new_baselines().rest_of(self)))

    def new_baselines(self) -> "Baselines":
        from hil.runs.baselines import Baselines

        return Baselines(self.config, self.sets, self.station)

    @cached_property
    def sets(self) -> "SafetySets":
        """The run's own copy."""
        from controller.sets import SafetySets

        with reading(self.folder / files.SETS):
            return SafetySets.load(self.folder / files.SETS)


def load_run(folder: str | Path) -> Run:
    """Open a run's folder, or any file in it. A run that was killed is recovered."""
    folder = Path(folder).absolute()
    folder = folder.parent if folder.is_file() else folder
    try:
        info = files.read_info(folder)
        if "summary" in info:
            return Run(folder, info)
        with FileLock(folder / files.OWNER_LOCK, timeout=LOCK_WAIT_S):
            run = finish(folder)
        files.remove_locks(folder)
        return run
    except Timeout:
        raise InputError(f"{folder} is still being recorded; open it when the run has ended") from None
    except (OSError, KeyError, TypeError, pa.ArrowException) as error:
        raise InputError(f"cannot open the run {folder}: {error!r}") from None


def finish(folder: Path, report: bool = True, head_start: "Baselines | None" = None) -> Run:
    """Turn the journal into the table, then add the summary and the report. Safe to kill and redo."""
    from hil.runs.summary import summarise

    with FileLock(folder / files.RECORDER_LOCK, timeout=LOCK_WAIT_S):
        info = files.read_info(folder)
        if not (folder / files.TABLE).exists():
            _write_table(folder, info)
        (folder / files.JOURNAL).unlink(missing_ok=True)
        run = Run(folder, info)
        if "summary" not in info:
            (head_start or run.new_baselines()).save(run)
            info["baselines_sha256"] = run._baselines_sha256
            info["summary"] = summarise(run)
            files.write_info(folder, info)
    if report:
        from hil.reports.report import write_report

        write_report([run], folder / files.REPORT)
    return run


def _write_table(folder: Path, info: dict[str, Any]) -> None:
    layout, rate_hz = info["journal"], info["config"]["rate_hz"]
    names = layout["columns"]

    def convert(rows: Floats) -> pa.Table:
        columns: dict[str, Any] = dict(zip(names, rows.T.copy(), strict=True))
        for name in layout["whole"]:
            columns[name] = columns[name].astype(np.int64)
        for name, labels in layout["labels"].items():
            columns[name] = pa.array(labels).take(columns[name].astype(np.int8))
        kept = {name: column for name, column in columns.items() if name not in layout["unknown"]}
        return pa.table({"time_s": columns["tick"] / rate_hz, **kept})

    (folder / files.JOURNAL).touch()
    with (
        (folder / files.JOURNAL).open("rb") as journal,
        files.replacing(folder / files.TABLE) as path,
        pa.OSFile(bytes(path), "wb") as sink,
        pq.ParquetWriter(
            sink,
            convert(np.zeros((0, len(names)))).schema,
            use_dictionary=list(layout["labels"]),
            write_statistics=["time_s"],
            write_page_checksum=True,
        ) as writer,
    ):
        while (values := np.fromfile(journal, count=ROWS_AT_ONCE * len(names))).size >= len(names):
            rows = values[: values.size - values.size % len(names)].reshape(-1, len(names))
            # A power cut can leave zeros where rows were never synced.
            writer.write_table(convert(rows[rows[:, names.index("elapsed_ticks")] > 0]))
