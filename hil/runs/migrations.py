"""What earlier releases stored. It is brought up to date in memory; the files never change."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hil.runs import folder as files
from hil.runs.record import Record
from hil.runs.run import Run
from hil.runs.summary import policy_time, ride_of, unseen
from hil.runs.versions import DECISIONS


def read_record(folder: Path) -> Record:
    """The run.json in `folder`, of any format up to today's."""
    info = files.read_info(folder)
    record = _from_format_1(info, folder) if info["format"] == 1 else Record.from_json(info, folder)
    # Up to 0.3.0 it was not recorded. The format cannot tell, as a recovered run is written in today's.
    implied = "2" if "tracking_error" in record.trial.journal.columns else "1"
    earlier = map(str, range(1, DECISIONS))
    return replace(record, older_controller=record.trial.versions.get("decisions", implied) in earlier)


def _from_format_1(info: dict[str, Any], folder: Path) -> Record:
    """Releases 0.1.0 and 0.2.0.

    Their summary says neither for how long the policy acted nor what went unseen, and their LQR baseline
    was gated. 0.1.0 kept no hash of its baselines, so they are simulated again.
    """
    summary = info.pop("summary", None)
    record = Record.from_json(info, folder)
    if summary is None:  # it was killed, and is finished as any other
        return record
    run = Run(folder, record)
    summary |= {"policy_time": policy_time(run), "unseen": unseen(run)}
    if run.baselines_sha256 == record.baselines_sha256:
        return replace(
            Record.from_json(info | {"summary": summary}, folder),
            lqr_title="Gated LQR",
            lqr_caveats=("That LQR was simulated behind the gate; `jounce replay` gives the plain one.",),
        )
    if summary["ride"]:  # the figures must be those of the new baseline, which is the plain one
        summary["ride"]["lqr"] = ride_of(run, "lqr")
    return Record.from_json(info | {"summary": summary}, folder)


def checkpoint_arrays(version: int, stored: list[np.ndarray], count: int) -> list[np.ndarray]:
    """A training's checkpoint as today's, which has `count` arrays.

    Descent's end with the forces on their way to the motor, oldest first, after a matrix [states, episodes].
    Format 1 kept only as many as the controller's own delay needs. Any that the true delay adds are zero.
    """
    if version > 1 or len(stored) >= count:
        return stored
    oldest = 1 + max(index for index, array in enumerate(stored) if array.ndim == 2)
    return [
        *stored[:oldest],
        *[np.zeros_like(stored[oldest - 1][0])] * (count - len(stored)),
        *stored[oldest:],
    ]
