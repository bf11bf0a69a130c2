"""A run's table for programs that do not read Parquet."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from scipy.io import savemat

from controller.errors import InputError
from controller.policies.systems import MAT_TITLE
from hil.host.saving import create
from hil.runs.run import Run


def export(run: Run, *paths: Path) -> None:
    """Write each path as CSV or MAT, by its suffix. None is written if any would replace a file."""
    for path in paths:
        if path.suffix.lower() not in WRITERS:
            raise InputError(f"cannot export {path}: the name must end in {' or '.join(WRITERS)}")
    create({path: partial(WRITERS[path.suffix.lower()], run) for path in paths})


def _write_csv(run: Run, path: Path) -> None:
    with path.open("wb") as file:
        file.write(",".join(run.columns).encode() + b"\n")
        options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
        for piece in run.pieces():
            pyarrow.csv.write_csv(piece.read(run.columns), file, options)


def _write_mat(run: Run, path: Path) -> None:
    """A column of doubles for each variable, since MATLAB rounds all arithmetic on integers."""
    labels = run.trial.journal.labels
    with path.open("wb") as file:
        names = {f"{column}_names": np.array(words, dtype=object) for column, words in labels.items()}
        savemat(file, {"info": json.dumps(run.info), **names}, oned_as="column")
        for column in run.columns:  # appended one by one, so that only one is in memory
            values = run.read([column])[0]
            if column in labels:
                values = pc.add(pc.index_in(values, pa.array(labels[column])), 1)
            savemat(file, {column: np.asarray(values, dtype=float)}, oned_as="column")
        file.seek(0)
        file.write(MAT_TITLE)


WRITERS = {".csv": _write_csv, ".mat": _write_mat}
