"""A recorded run: its trial, its outcome, its table and its other files."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from controller.arrays import Floats, Indices
from controller.model import OUTPUTS
from hil.roads.road import Road
from hil.runs import folder as files
from hil.runs.response import FrequencyResponse, frequency_response
from hil.runs.rows import THIS, Piece, Rows, reading
from hil.runs.stepped_response import stepped_response

if TYPE_CHECKING:
    from controller.config import Limits
    from controller.design import Design
    from controller.sets import SafetySets
    from hil.runs.baselines import Baselines
    from hil.runs.changes import Changed
    from hil.runs.outcome import Outcome
    from hil.runs.record import Record


class Run(Rows):
    """A finished run. `run["travel_m"]` is one column, and `run.table` all of them, read on first use.

    `trial` and `outcome` are typed; `info` and `summary` hold the same as plain dicts.
    """

    def __init__(self, folder: Path, record: "Record") -> None:
        self.folder, self.record, self.trial = folder, record, record.trial
        self.config, self.station = self.trial.config, self.trial.station
        self.simulated = not self.trial.hardware
        self._metadata = None  # read once: it takes longer than a short run's column
        with self._parquet() as file:
            self._metadata = metadata = file.metadata
        self._rows: int = metadata.num_rows
        self.columns = metadata.schema.names

    @property
    def outcome(self) -> "Outcome":
        assert self.record.summary, "the run is still being finished"
        return self.record.summary

    @cached_property
    def info(self) -> dict[str, Any]:
        """All of run.json."""
        return dict(json.loads(self.record.to_json()))

    @property
    def summary(self) -> dict[str, Any]:
        return dict(json.loads(self.record.to_json())["summary"])

    @property
    def ok(self) -> bool:
        """It ended without a fault and broke no limit."""
        return self.outcome.ok

    @cached_property
    def events(self) -> list[dict[str, Any]]:
        return files.read_events(self.folder)

    @cached_property
    def changes(self) -> list["Changed"]:
        """Each change of parameters that took effect, and when."""
        from hil.runs.changes import read_changes

        return read_changes(self)

    @property
    def last_word(self) -> dict[str, Any] | None:
        """The recorder's event `ended`, which a killed run lacks."""
        return next((event for event in self.events if event.get("event") == "ended"), None)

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
            yield pq.ParquetFile(source, metadata=self._metadata, page_checksum_verification=True)

    def __len__(self) -> int:
        return self._rows

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<Run {self.folder}: {len(self)} ticks>"

    @cached_property
    def road(self) -> Road:
        """The road exactly as it was to be commanded, whole even if the run was cut short."""
        with reading(self.folder / files.ROAD):
            return self.trial.road.with_heights(np.load(self.folder / files.ROAD), self.config.rate_hz)

    @cached_property
    def span_ticks(self) -> int:
        """Its rows, and the ticks missed between them."""
        return max((int(piece["tick"][-1]) + 1 for piece in self.pieces()), default=0)

    @cached_property
    def driven_s(self) -> float:
        """For how long it was on its road, until Stop, a fault or the road's end."""
        on_road = (
            piece["elapsed_ticks"][piece.labelled("phase", "running")].sum() for piece in self.pieces()
        )
        return int(sum(on_road)) / self.config.rate_hz

    @property
    def planned_s(self) -> float:
        return self.trial.road.ticks / self.config.rate_hz

    @property
    def judged_limits(self) -> "Limits":
        """On a rig, they are narrowed by how far the encoders may read short."""
        return self.config.limits if self.simulated else self.config.limits_as_read

    def first_s(self, wanted: Callable[[Piece], np.ndarray]) -> float | None:
        """The time of the first row that is `wanted`."""
        for piece in self.pieces():
            if len(rows := np.flatnonzero(wanted(piece))):
                return float(piece["time_s"][rows[0]])
        return None

    @cached_property
    def ride(self) -> slice:
        """Which rows the metrics take: those on the road and between its fades, if there are any such."""
        fade_ticks = self.config.ticks(self.trial.road.fade_s)
        ends = fade_ticks, self.trial.road.ticks - fade_ticks, np.inf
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

        if dwells := self.trial.road.dwells:
            counted = of == THIS and "true_travel_m" not in self
            count_m = abs(self.station.wiring.body.m_per_count) if counted else 0.0
            return stepped_response(map(heights, self.pieces()), self.config.rate_hz, dwells, count_m)
        return frequency_response(map(heights, self.pieces()), self.config.rate_hz)

    def baseline(self, name: str, ticks: Indices) -> Floats:
        """The outputs [ticks, 4] of `lqr` or `passive`, simulated on the plate's recorded motion."""
        path, car = self.folder / files.BASELINES, files.BASELINE_NAMES.index(name)
        if self.baselines_sha256 != self.record.baselines_sha256:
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
