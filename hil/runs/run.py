"""Opening a run, which finishes it first if it was killed."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from controller.arrays import Floats
from controller.config import Config
from controller.errors import InputError
from controller.settings import validate
from hil.roads.road import Road
from hil.runs import folder as files
from hil.station import Station

if TYPE_CHECKING:
    from controller.sets import SafetySets
    from hil.runs.baselines import Baselines

ROWS_AT_ONCE = 65_536
LOCK_WAIT_S = 3.0  # a killed run's recorder needs a moment to save its last rows


class Run:
    """A finished run. `run["travel_m"]` is one column, and `run.table` all of them, read on first use."""

    def __init__(self, folder: Path, info: dict[str, Any], head_start: "Baselines | None" = None) -> None:
        self.folder, self.info, self._head_start = folder, info, head_start
        self.simulated: bool = not info["hardware"]
        with self._parquet() as file:
            metadata = file.metadata
        self._rows: int = metadata.num_rows
        self.columns: list[str] = metadata.schema.names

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

    def read(self, columns: list[str]) -> pa.Table:
        if missing := [name for name in columns if name not in self]:
            raise files.NotInRun(f"no column {missing[0]!r}; {self.folder} has {', '.join(self.columns)}")
        with self._parquet() as file:
            return file.read(columns, use_threads=False)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """The table a piece at a time, for a run too long to hold."""
        with self._parquet() as file:
            yield from file.iter_batches(ROWS_AT_ONCE, use_threads=False)

    @contextmanager
    def _parquet(self) -> Iterator[pq.ParquetFile]:
        path = self.folder / files.TABLE
        with _reading(path), pa.OSFile(bytes(path)) as source:  # as text, pyarrow takes only UTF-8 names
            yield pq.ParquetFile(source, page_checksum_verification=True)

    def __getitem__(self, column: str) -> np.ndarray:
        return np.asarray(self.read([column])[0].to_numpy())

    def __contains__(self, column: str) -> bool:
        return column in self.columns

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
        with _reading(self.folder / files.ROAD):
            height_m = np.load(self.folder / files.ROAD)
            if files.road_sha256(height_m) != facts["sha256"]:
                raise ValueError("it is not the road that the run used")
        jumps_s = None if facts["jump_starts_s"] is None else tuple(facts["jump_starts_s"])
        return Road(
            facts["name"], height_m, self.config.rate_hz, tuple(facts["notes"]), facts["fade_s"], jumps_s
        )

    def truest(self, column: str) -> Floats:
        """The plant's own values where they exist, and otherwise the sensors'."""
        return self[f"true_{column}" if f"true_{column}" in self else column]

    @cached_property
    def outputs(self) -> Floats:
        """[rows, 4] as model.OUTPUTS: what the limits are judged on."""
        measured = map(self.truest, ("travel_m", "body_accel_mps2", "tyre_m"))
        return np.column_stack([*measured, self["applied_force_n"]])

    @cached_property
    def ride(self) -> np.ndarray:
        """Which rows the metrics take: those on the road and between its fades, if there are any such."""
        tick, road = self["tick"], self.info["road"]
        on_road = np.asarray(pc.equal(self.read(["phase"])[0], "running"), dtype=bool)
        fade_ticks = self.config.ticks(road["fade_s"])
        unfaded = on_road & (tick >= fade_ticks) & (tick < road["ticks"] - fade_ticks)
        return np.asarray(unfaded if unfaded.any() else on_road)

    @cached_property
    def plate_m(self) -> Floats:
        """Where the road plate stood on every tick, the missed ones too."""
        tick = self["tick"]
        return np.interp(np.arange(tick[-1] + 1), tick, self.truest("road_m")) if len(self) else np.zeros(0)

    @cached_property
    def baselines(self) -> dict[str, Floats]:
        """`outputs` of gated LQR alone and of the passive car, simulated on the plate's recorded motion."""
        from hil.runs.baselines import Baselines

        if not len(self):
            return {"lqr": self.outputs, "passive": self.outputs}
        baselines, tick = self._head_start or Baselines(self.config, self.sets, self.station), self["tick"]
        rows = slice(len(tick)) if len(tick) == len(self.plate_m) else tick
        return {name: outputs[rows] for name, outputs in baselines.finish(self.plate_m).items()}

    @cached_property
    def sets(self) -> "SafetySets":
        """The run's own copy."""
        from controller.sets import SafetySets

        with _reading(self.folder / files.SETS):
            return SafetySets.load(self.folder / files.SETS)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, BadZipFile, pa.ArrowException) as error:
        raise InputError(f"{path} is missing or damaged: {error}") from None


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
        run = Run(folder, info, head_start)
        if "summary" not in info:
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
