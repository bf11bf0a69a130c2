"""`report.html`: one run beside its baselines, or several runs beside each other."""

from collections.abc import Sequence
from pathlib import Path

from hil.host.saving import replacing
from hil.runs.metrics import METRICS
from hil.runs.run import Run
from hil.views.charts import SIGNALS, digits
from hil.views.pages import render
from hil.views.reports.answers import QUESTIONS, answers, cautions, shares_of_limits
from hil.views.reports.plots import charts_of
from hil.views.reports.rides import rides_of

VERDICT_MEANINGS = {
    "pass": "safe with no later effort",
    "admitted": "safe with later moves",
    "corrected": "moved to the nearest safe force",
    "backup": "followed the last certified plan",
    "recover": "had no certified plan",
    "off": "not gated",
}


def write_report(runs: Sequence[Run], path: Path) -> None:
    with replacing(Path(path)) as draft:
        draft.write_bytes(report_page(runs))


def report_page(runs: Sequence[Run]) -> bytes:
    """One self-contained file, whose size does not grow with the length of the runs."""
    rides = rides_of(runs)
    driven, charts = rides[: len(runs)], charts_of(rides)
    return render(
        "report.html",
        title=f"{len(runs)} runs compared" if runs[1:] else f"{rides[0].title} on {runs[0].trial.road.name}",
        rides=rides,
        driven=driven,
        cautions=cautions(driven),
        questions=QUESTIONS,
        answers=[answers(ride, driven) for ride in driven],
        shares=[shares_of_limits(run) for run in runs],
        charts=charts,
        data=[chart for section in charts.values() for chart in section],
        metrics=METRICS,
        signals=SIGNALS,
        verdict_meanings=VERDICT_MEANINGS,
        digits=digits,
    )
