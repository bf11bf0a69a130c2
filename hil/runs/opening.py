"""Opening a run's folder, which finishes it first if it was killed."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
from filelock import FileLock, Timeout

from controller.errors import InputError
from hil.host.saving import remove_drafts
from hil.runs import folder as files
from hil.runs import journal
from hil.runs.migrations import read_record
from hil.runs.record import Record
from hil.runs.run import Run
from hil.runs.summary import summarise

if TYPE_CHECKING:
    from hil.runs.baselines import Baselines

LOCK_WAIT_S = 3.0  # a killed run's recorder needs a moment to save its last rows


def open_run(folder: str | Path, on_recovery: Callable[[Run], None]) -> Run:
    """`on_recovery` is called with a run that had to be finished, while nobody else can touch it."""
    folder = Path(folder).absolute()
    folder = folder.parent if folder.is_file() else folder
    try:
        record = read_record(folder)
        if record.summary and not _has_grown(run := Run(folder, record)):
            return run
        with FileLock(folder / files.OWNER_LOCK, timeout=LOCK_WAIT_S):
            run = finish(folder)
            on_recovery(run)
        files.remove_locks(folder)
        return run
    except Timeout:
        raise InputError(f"{folder} is still being recorded; open it when the run has ended") from None
    except (OSError, KeyError, TypeError, pa.ArrowException) as error:
        raise InputError(f"cannot open the run {folder}: {error!r}") from None


def finish(folder: Path, head_start: "Baselines | None" = None) -> Run:
    """Turn the journal into the table, then add the baselines and the summary. Safe to kill and redo."""
    with FileLock(folder / files.RECORDER_LOCK, timeout=LOCK_WAIT_S):
        record = read_record(folder)
        unfinished = Record(record.trial, late_ticks=record.late_ticks)
        for name in (files.INFO, files.TABLE, files.BASELINES):
            remove_drafts(folder / name)
        if not (folder / files.TABLE).exists():
            journal.write_table(folder, record.trial)
        elif _has_grown(Run(folder, record)):
            record = unfinished
            record.save(folder)  # first, so that no kill leaves the summary beside another table
            if journal.is_longer(folder, record.trial, len(Run(folder, record))):
                journal.write_table(folder, record.trial)
        run = Run(folder, record)
        # Only the recorder's last word shows the journal to be whole. Else more may yet be copied in.
        if run.last_word and run.last_word.get("rows") == len(run):
            (folder / files.JOURNAL).unlink(missing_ok=True)
        if not record.summary:
            (head_start or run.new_baselines()).save(run)
            run.record = replace(unfinished, baselines_sha256=run.baselines_sha256)
            run.record = replace(run.record, summary=summarise(run))
            run.record.save(folder)
    return run


def _has_grown(run: Run) -> bool:
    """Whether more of its record has arrived since the table was made, as when it was opened in mid-copy."""
    if not (run.folder / files.JOURNAL).exists():
        return False
    taken_for_killed = run.record.summary and run.record.summary.ended == "killed"
    return bool(taken_for_killed and run.last_word) or journal.is_longer(run.folder, run.trial, len(run))
