from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from controller.errors import InputError
from hil.cli import options, terminal

if TYPE_CHECKING:
    from hil.runs.run import Run
    from hil.views.reports.rides import Ride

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
    from hil.cli.closing import show_means
    from hil.host.saving import create, require_new, saving
    from hil.runs import folder as files
    from hil.views.loading import load_run
    from hil.views.reports.answers import cautions
    from hil.views.reports.report import report_page
    from hil.views.reports.rides import lineup_of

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
    saved = list(pictures)
    # The figures come last: while one of them is missing, the same command may run again.
    if out:
        create({path: lambda draft: draft.write_bytes(report_page(runs, saved)), **pictures})
    else:
        with saving(path) as draft:
            draft.write_bytes(report_page(runs, saved))
        create(pictures)

    lineup = lineup_of(runs)
    if as_json:
        results = [{"folder": run.folder, **run.summary} for run in runs]
        terminal.print_json({"report": path, "figures": saved, "cautions": cautions(lineup), "runs": results})
        return
    if lineup.experiment:
        show_means(lineup.experiment)
    else:
        _show_answers(lineup.driven)
        if runs[1:]:
            _show_side_by_side(runs)
    for caution in cautions(lineup):
        terminal.say(caution, "yellow")
    terminal.say("\n".join(map(str, [path, *saved])))


def _show_answers(rides: list["Ride"]) -> None:
    from hil.views.caveats import not_its_own
    from hil.views.reports.answers import QUESTIONS, answers

    for ride in rides:
        terminal.say(f"{ride.title} on {ride.run.trial.road.name}, {ride.source}", "bold")
        if caveat := not_its_own(ride.run):
            terminal.say(f"  {caveat}", "yellow")
        for question, answer in zip(QUESTIONS, answers(ride, rides), strict=True):
            terminal.say(f"  {question:25}{answer.headline}", STYLES[answer.tone])
            if answer.cost:
                terminal.say(f"  {'':25}{answer.cost}")


def _show_side_by_side(runs: list["Run"]) -> None:
    from hil.runs.metrics import METRICS
    from hil.views.charts import digits
    from hil.views.reports.report import FIRST_METRICS

    shown = {key: METRICS[key] for key in (*FIRST_METRICS, "peak_travel_m", "rms_force_n")}
    rows = []
    for number, run in enumerate(runs, start=1):
        ride = run.outcome.ride.get("this")  # none if it never reached the road
        figures = (digits(ride[key] * each.factor) if ride else "–" for key, each in shown.items())
        rows.append([f"{number}. {run.folder.name}", *figures])
    headings = ("{}\n{}\n{}".format(*each.title.rsplit(" ", 1), each.unit) for each in shown.values())
    terminal.out.print("", terminal.table("Run", *headings, rows=rows), "")
