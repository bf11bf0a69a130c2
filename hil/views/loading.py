"""A run as people get it: finished, and with its report."""

from pathlib import Path

from hil.runs.folder import REPORT
from hil.runs.opening import open_run
from hil.runs.run import Run


def load_run(folder: str | Path) -> Run:
    """Open a run's folder, or any file in it. A run that was killed is recovered."""
    return open_run(folder, on_recovery=add_report)


def add_report(run: Run) -> None:
    from hil.views.reports.report import write_report  # slow to import, and most runs have theirs

    write_report([run], run.folder / REPORT)
