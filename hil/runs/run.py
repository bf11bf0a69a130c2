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
from controller.model import OUTPUTS
from controller.settings import validate
from hil.host.saving import remove_drafts
from hil.roads.road import Road
from hil.runs import folder as files
from hil.runs import journal
from hil.runs.response import FrequencyResponse, frequency_response
from hil.runs.rows import THIS, Piece, Rows, reading
from hil.station.settings import Station

if TYPE_CHECKING:
    from controller.design import Design
    from controller.sets import SafetySets
    from hil.runs.baselines import Baselines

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
        notes, rate_hz = tuple(facts["notes"]), self.config.rate_hz
        return Road(facts["name"], height_m, rate_hz, notes, facts["fade_s"], jumps_s, prepared=True)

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

    def frequency_response(self, of: str = THIS) -> FrequencyResponse:
        """Body motion over road motion, where the run supports an estimate; or that of `lqr` or `passive`."""

        def heights(piece: Piece) -> Floats:
            road_m, outputs = piece.output("road_m"), dict(zip(OUTPUTS, piece.outputs(of).T, strict=True))
            body_m = road_m + outputs["tyre_m"] + outputs["travel_m"]
            return np.column_stack([piece["tick"], road_m, body_m])[piece.labelled("phase", "running")]

        return frequency_response(map(heights, self.pieces()), self.config.rate_hz)

    def baseline(self, name: str, ticks: Indices) -> Floats:
        """The outputs [ticks, 4] of `lqr` or `passive`, simulated on the plate's recorded motion."""
        path, car = self.folder / files.BASELINES, files.BASELINE_NAMES.index(name)
        if self.baselines_sha256 != self.info.get("baselines_sha256"):
            return self._simulated_baselines[ticks, car]
        with reading(path):  # a map that was kept would fill the memory, and on Windows lock the folder
            return np.load(path, mmap_mode="r")[ticks, car]

    @cached_property
    def baselines_sha256(self) -> str:
        try:
            return files.sha256(self.folder / files.BASELINES)
        except OSError:
            return "unreadable"

    @cached_property
    def _simulated_baselines(self) -> Floats:
        return np.concatenate(list(self.new_baselines().rest_of(self)))

    def new_baselines(self) -> "Baselines":
        from hil.runs.baselines import Baselines

        return Baselines(self.design, self.station)

    @cached_property
    def design(self) -> "Design":
        """Its config's, with the run's own sets."""
        from controller.design import Design

        return Design(self.config, self.sets)

    @cached_property
    def sets(self) -> "SafetySets":
        """The run's own copy."""
        from controller.sets import SafetySets

        with reading(self.folder / files.SETS):
            return SafetySets.load(self.folder / files.SETS)


def load_run(folder: str | Path) -> Run:
    """Open a run's folder, or any file in it. A run that was killed is recovered."""
    from hil.runs.migrations import upgrade

    folder = Path(folder).absolute()
    folder = folder.parent if folder.is_file() else folder
    try:
        info = files.read_info(folder)
        if "summary" in info and not _has_grown(run := Run(folder, info)):
            upgrade(run)
            return run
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
        for name in (files.INFO, files.TABLE, files.BASELINES):
            remove_drafts(folder / name)
        if not (folder / files.TABLE).exists():
            journal.write_table(folder, info)
        elif _has_grown(Run(folder, info)):
            info.pop("summary", None)
            files.write_info(folder, info)  # first, so that no kill leaves it beside another table
            if journal.is_longer(folder, info, len(Run(folder, info))):
                journal.write_table(folder, info)
        run = Run(folder, info)
        # Only the recorder's last word shows the journal to be whole. Else more may yet be copied in.
        if any(event.get("event") == "ended" and event.get("rows") == len(run) for event in run.events):
            (folder / files.JOURNAL).unlink(missing_ok=True)
        if "summary" not in info:
            (head_start or run.new_baselines()).save(run)
            info["baselines_sha256"] = run.baselines_sha256
            info["summary"] = summarise(run)
            info["format"] = files.FORMAT
            files.write_info(folder, info)
    if report:
        from hil.views.reports.report import write_report

        write_report([run], folder / files.REPORT)
    return run


def _has_grown(run: Run) -> bool:
    """Whether more of its record has arrived since the table was made, as when it was opened in mid-copy."""
    if not (run.folder / files.JOURNAL).exists():
        return False
    taken_for_killed = run.info.get("summary", {}).get("ended") == "killed"
    has_ending = any(event.get("event") == "ended" for event in run.events)
    return (taken_for_killed and has_ending) or journal.is_longer(run.folder, run.info, len(run))
