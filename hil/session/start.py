"""What a run's folder holds before the first tick: enough to recover and recompute it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from controller.errors import InputError
from hil.loop.trial import ReadyTrial
from hil.runs import folder as files
from hil.runs.record import Record


@contextmanager
def new_run_folder(trial: ReadyTrial, out: str | Path | None) -> Iterator[Path]:
    """A folder that no other run can take. It is cleared again if no tick was ever recorded in it."""
    with files.owning_new(out, trial.driver) as folder:
        try:
            _fill(folder, trial)
            yield folder
        finally:
            journal = folder / files.JOURNAL
            if not ((folder / files.TABLE).exists() or (journal.exists() and journal.stat().st_size)):
                with suppress(OSError):
                    for name in files.BEFORE_FIRST_TICK:
                        (folder / name).unlink(missing_ok=True)


def _fill(folder: Path, trial: ReadyTrial) -> None:
    try:
        for name, content in trial.copies.items():
            (folder / name).write_bytes(content)
        np.save(folder / files.ROAD, trial.road_m)
        (folder / files.JOURNAL).touch()  # so a run without one has lost it
        Record(trial).save(folder)  # last, as it makes the folder a run
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}") from None
