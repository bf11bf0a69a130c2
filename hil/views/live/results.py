"""A finished trial's line in the page's list."""

from typing import Any

from hil.runs.metrics import METRICS
from hil.runs.rows import THIS
from hil.runs.run import Run
from hil.views.caveats import overridden_ticks, title_of
from hil.views.charts import digits
from hil.views.reports.answers import QUESTIONS, answers, weights
from hil.views.reports.rides import lineup_of

LISTED = ("rms_body_accel_mps2", "peak_body_accel_mps2", "peak_travel_m", "rms_force_n", "rms_tyre_load_n")


def result_of(run: Run) -> dict[str, Any]:
    [ride], outcome = lineup_of([run]).driven, run.outcome
    metrics = outcome.ride.get(THIS)  # none if it never reached the road
    return {
        "folder": str(run.folder),
        "title": title_of(run),
        "road": run.trial.road.name,
        "seed": run.trial.seed,
        "duration_s": outcome.duration_s,
        "ended": outcome.ended,
        "lqr": weights(run.config.lqr) if run.trial.policy.adds_to_lqr else None,
        "answers": [
            {"question": question, **each._asdict()}
            for question, each in zip(QUESTIONS, answers(ride, [ride]), strict=True)
        ],
        "metrics": [digits(metrics[key] * METRICS[key].factor) if metrics else "–" for key in LISTED],
        "overridden_ticks": overridden_ticks(run),
    }
