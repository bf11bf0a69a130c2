from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from controller.errors import InputError
from hil.cli import options, terminal

STYLES = {"good": "green", "doubtful": "yellow", "bad": "red", "neutral": None}


class Kind(StrEnum):
    PNG = auto()
    SVG = auto()
    PDF = auto()


def command(
    folders: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Runs, or an experiment's folder.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE|DIR",
            help="A new `.html` file, or a folder. Default: the run's, or a new one under `runs`.",
        ),
    ] = None,
    figures: Annotated[
        Kind | None, typer.Option(case_sensitive=False, help="Also save each chart in `figures`, beside it.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a run's report again, or one that compares several runs."""
    from hil.reports.answers import QUESTIONS, answers, cautions
    from hil.reports.report import write_report
    from hil.reports.rides import rides_of
    from hil.runs import folder as files
    from hil.runs import load_run
    from hil.runs.saving import creating, require_new

    if out and out.suffix.lower() not in ("", ".html", ".htm") and not out.is_dir():
        raise InputError(f"--out {out} must be a folder or end in .html; for pictures, add --figures")
    runs = [load_run(each) for folder in folders for each in files.trials_in(folder) or [folder]]
    if out:
        path = out if out.suffix and not out.is_dir() else out / files.REPORT
        require_new(path)
    else:
        path = (files.new_folder(None, "comparison") if runs[1:] else runs[0].folder) / files.REPORT
    saved = []
    if figures:
        from hil.reports.figures import save_figures

        saved = save_figures(runs, path.parent / "figures", figures)
    with creating(path) as partial:
        write_report(runs, partial)

    rides = rides_of(runs)[: len(runs)]
    if as_json:
        results = [{"folder": run.folder, **run.summary} for run in runs]
        terminal.print_json({"report": path, "figures": saved, "cautions": cautions(rides), "runs": results})
        return
    for ride in rides:
        terminal.say(f"{ride.title} on {ride.run.info['road']['name']}, {ride.source}", "bold")
        for question, answer in zip(QUESTIONS, answers(ride, rides), strict=True):
            terminal.say(f"  {question:25}{answer.headline}", STYLES[answer.tone])
    for caution in cautions(rides):
        terminal.say(caution, "yellow")
    terminal.say("\n".join(map(str, [path, *saved])))
