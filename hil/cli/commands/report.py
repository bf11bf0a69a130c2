from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from controller.errors import InputError
from hil.cli import options, terminal

if TYPE_CHECKING:
    from hil.runs.run import Run

STYLES = {"good": "green", "doubtful": "yellow", "bad": "red", "neutral": None}


class Kind(StrEnum):
    PNG = auto()
    SVG = auto()
    PDF = auto()


def command(
    folders: Annotated[list[Path], typer.Argument(metavar="RUN", help="Runs, or an experiment's folder.")],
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
    from hil.host.saving import create, require_new, saving
    from hil.runs import folder as files
    from hil.views.caveats import not_its_own
    from hil.views.loading import load_run
    from hil.views.reports.answers import QUESTIONS, answers, cautions
    from hil.views.reports.report import report_page
    from hil.views.reports.rides import rides_of

    if out and out.suffix.lower() not in ("", ".html", ".htm") and not out.is_dir():
        raise InputError(f"--out {out} must be a folder or end in .html; for pictures, add --figures")
    runs = [load_run(each) for folder in folders for each in files.trials_in(folder) or [folder]]
    if out:
        path = out if out.suffix and not out.is_dir() else out / files.REPORT
    else:
        path = (files.new_folder(None, "comparison") if runs[1:] else runs[0].folder) / files.REPORT
    pictures = {}
    if figures:
        from hil.views.reports.figures import figure_writers

        pictures = figure_writers(runs, path.parent / "figures", figures)
        require_new(pictures)
    # The figures come last: while one of them is missing, the same command may run again.
    if out:
        create({path: lambda draft: draft.write_bytes(report_page(runs)), **pictures})
    else:
        with saving(path) as draft:
            draft.write_bytes(report_page(runs))
        create(pictures)
    saved = list(pictures)

    rides = rides_of(runs)[: len(runs)]
    if as_json:
        results = [{"folder": run.folder, **run.summary} for run in runs]
        terminal.print_json({"report": path, "figures": saved, "cautions": cautions(rides), "runs": results})
        return
    for ride in rides:
        terminal.say(f"{ride.title} on {ride.run.trial.road.name}, {ride.source}", "bold")
        if caveat := not_its_own(ride.run):
            terminal.say(f"  {caveat}", "yellow")
        for question, answer in zip(QUESTIONS, answers(ride, rides), strict=True):
            terminal.say(f"  {question:25}{answer.headline}", STYLES[answer.tone])
    if runs[1:]:
        _show_side_by_side(runs)
    for caution in cautions(rides):
        terminal.say(caution, "yellow")
    terminal.say("\n".join(map(str, [path, *saved])))


def _show_side_by_side(runs: list["Run"]) -> None:
    from hil.cli.closing import HEADLINES
    from hil.views.charts import digits

    rows = []
    for number, run in enumerate(runs, start=1):
        ride = run.outcome.ride.get("this")  # none if it never reached the road
        figures = (digits(ride[key] * each.factor) if ride else "–" for key, each in HEADLINES.items())
        rows.append([f"{number}. {run.folder.name}", *figures])
    headings = ("{}\n{}\n{}".format(*each.title.rsplit(" ", 1), each.unit) for each in HEADLINES.values())
    terminal.out.print("", terminal.table("Run", *headings, rows=rows), "")
