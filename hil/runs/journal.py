"""Reading the bare rows that the recorder wrote, and turning them into the run's table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from controller.arrays import Floats
from controller.errors import InputError
from hil.host.saving import replacing
from hil.loop.trial import Trial
from hil.runs.folder import JOURNAL, TABLE

ROWS_AT_ONCE = 32_768


def is_longer(folder: Path, trial: Trial, rows: int) -> bool:
    """Whether the journal holds more than so many rows."""
    names = trial.journal.columns
    has_room = (folder / JOURNAL).stat().st_size >= (rows + 1) * len(names) * np.float64().nbytes
    return has_room and sum(map(len, _pieces(folder, names))) > rows


def write_table(folder: Path, trial: Trial) -> None:
    if not (folder / JOURNAL).exists():
        raise InputError(f"{folder} has neither {TABLE} nor {JOURNAL}; is it still being copied?")
    layout, rate_hz = trial.journal, trial.config.rate_hz
    names = layout.columns

    def convert(rows: Floats) -> pa.Table:
        columns: dict[str, Any] = dict(zip(names, rows.T.copy(), strict=True))
        for name in layout.whole:
            columns[name] = columns[name].astype(np.int64)
        for name, labels in layout.labels.items():
            columns[name] = pa.array(labels).take(columns[name].astype(np.int8))
        kept = {name: column for name, column in columns.items() if name not in layout.unknown}
        return pa.table({"time_s": columns["tick"] / rate_hz, **kept})

    with (
        replacing(folder / TABLE) as path,
        pa.OSFile(bytes(path), "wb") as sink,
        pq.ParquetWriter(
            sink,
            convert(np.zeros((0, len(names)))).schema,
            use_dictionary=list(layout.labels),
            write_statistics=["time_s"],
            write_page_checksum=True,
        ) as writer,
    ):
        for rows in _pieces(folder, names):
            writer.write_table(convert(rows))


def _pieces(folder: Path, names: tuple[str, ...]) -> Iterator[Floats]:
    """The whole rows that the journal holds at this moment."""
    with (folder / JOURNAL).open("rb") as journal:
        # Counted first: a short read from a file that is growing would put every later row out of step.
        count = (folder / JOURNAL).stat().st_size // (len(names) * np.float64().nbytes)
        for first in range(0, count, ROWS_AT_ONCE):
            values = np.fromfile(journal, count=min(ROWS_AT_ONCE, count - first) * len(names))
            rows = values.reshape(-1, len(names))
            # A power cut, or a copy in progress, can leave zeros in place of rows.
            yield rows[rows[:, names.index("elapsed_ticks")] > 0]
