"""The times in a run that a reader looks for."""

from typing import NamedTuple

import numpy as np

from controller.model import OUTPUTS
from hil.runs.run import Run
from hil.views.caveats import first_breach_s, withdrawal
from hil.views.charts import ALARM, SIGNALS, Moment, digits


class Landmark(NamedTuple):
    moment: Moment
    signal: str | None  # whose chart it belongs on; None for every trace
    text: str  # what happened, away from any chart
    is_worst: bool = False  # of its signal; any other is something that went wrong


def landmarks(run: Run, colour: str) -> list[Landmark]:
    """Each output's worst moment and first breach, a withdrawal, and an early end."""
    found = []
    for name in OUTPUTS:
        (time_s, value), (title, unit, factor) = _worst(run, name), SIGNALS[name]
        size = f"{digits(value * factor)} {unit}".replace("-", "−")
        if value:
            found.append(
                Landmark(Moment(f"Worst, {size}", colour, time_s), name, f"Worst {title.lower()}", True)
            )
        if (broken_s := first_breach_s(run, name)) is not None:
            found.append(Landmark(Moment("Limit broken", ALARM, broken_s), name, f"{title} broke its limit"))
    for label, time_s in _endings(run).items():
        found.append(Landmark(Moment(label, ALARM, time_s), None, label))
    return sorted(found, key=lambda each: each.moment.time_s)


def _worst(run: Run, name: str) -> tuple[float, float]:
    """When an output came nearest to a limit, or went furthest past one, and its value then."""
    worst = -np.inf, 0.0, 0.0
    for piece in run.pieces():
        for values, bound in zip(piece.sides(name), getattr(run.config.limits, name), strict=True):
            if bound is not None:
                row = (values / bound).argmax()
                if values[row] / bound > worst[0]:
                    worst = values[row] / bound, piece["time_s"][row], values[row]
    return float(worst[1]), float(worst[2])


def _endings(run: Run) -> dict[str, float]:
    found = {}
    if withdrawn := withdrawal(run):
        found["Policy withdrawn"] = withdrawn.time_s
    if run.outcome.ended == "stopped":
        found["Stopped"] = min(run.driven_s, (run.span_ticks - 1) / run.config.rate_hz)
    if run.outcome.fault:
        found["Cut short"] = (run.span_ticks - 1) / run.config.rate_hz
    return found
