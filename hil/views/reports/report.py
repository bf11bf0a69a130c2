"""`report.html`: one run beside its baselines, several runs beside each other, or an experiment."""

from collections.abc import Sequence
from pathlib import Path

from controller.signals import VERDICTS
from hil.host.saving import replacing
from hil.runs.metrics import METRICS
from hil.runs.run import Run
from hil.views.caveats import cut_off
from hil.views.charts import SIGNALS, digits
from hil.views.pages import render
from hil.views.reports.answers import QUESTIONS, answers, cautions, shares_of_limits, weights
from hil.views.reports.plots import Plots
from hil.views.reports.rides import Lineup, lineup_of, policy_colours

# Comfort is often bought with grip, so tyre load stands beside it.
FIRST_METRICS = ("rms_body_accel_mps2", "rms_tyre_load_n", "peak_body_accel_mps2")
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


def report_page(runs: Sequence[Run], figures: Sequence[Path] = ()) -> bytes:
    """One self-contained file, whose size does not grow with the length of the runs.

    It links to `figures`, the charts' files in the folder of that name beside it.
    """
    lineup = lineup_of(runs)
    plots, shown = Plots(lineup.drawn), [ride for ride in lineup.drawn if not ride.is_baseline]
    charts = plots.sections()
    return render(
        "report.html",
        title=_title(lineup),
        **lineup._asdict(),
        shown=shown,
        colours=policy_colours(lineup.experiment) if lineup.experiment else {},
        cautions=cautions(lineup),
        questions=QUESTIONS,
        answers=[answers(ride, lineup.driven) for ride in lineup.driven],
        charts=charts,
        files={path.stem: path.name for path in figures},
        data={
            "charts": [
                {**vars(chart), "marks": bool(chart.marks)}
                for section in charts.values()
                for chart in section
            ],
            "marks": charts["traces"][0].marks if charts else [],  # once, for every chart that has them
            "gates": plots.gate_readings(),
            "verdicts": VERDICTS,
        },
        metrics={key: METRICS[key] for key in (*FIRST_METRICS, *METRICS)},
        first_metrics=FIRST_METRICS,
        signals=SIGNALS,
        verdict_meanings=VERDICT_MEANINGS,
        **{helper.__name__: helper for helper in (cut_off, digits, shares_of_limits, weights)},
    )


def _title(lineup: Lineup) -> str:
    first, *others = lineup.driven
    if lineup.experiment:
        count = len(lineup.experiment.policies)
        compared = f"{count} controllers" if count > 1 else first.title
        return f"An experiment with {compared} on {first.run.trial.road.name}"
    return (
        f"{len(lineup.driven)} runs compared" if others else f"{first.title} on {first.run.trial.road.name}"
    )
