"""A run's answer: how it ended, how it rode, and whether the guarantee's assumptions held."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from controller.config import GAP_SPACING_S
from controller.design import design_of
from controller.model import OUTPUTS, output_bounds
from controller.signals import Records
from hil.loop.lifecycle import FADE_S
from hil.runs.assumptions import broken_assumptions
from hil.runs.metrics import ride_metrics
from hil.runs.outcome import CARS, Certificate, Extremes, Outcome, PolicyTime, Spread, Timing, Unseen
from hil.runs.rows import Piece
from hil.station.fit import coverage
from hil.station.kinds import station_kind

if TYPE_CHECKING:
    from hil.runs.run import Run

KILLED: dict[str, Any] = {"ended": "killed", "fault": "the run was killed; its record was recovered"}


class _Tally(NamedTuple):
    ticks: int
    first_s: float


class SafetyFigures(NamedTuple):
    """The part of the outcome that follows exactly from the table, on any machine."""

    broke_limit: bool
    limits: dict[str, Extremes]
    verdicts: dict[str, int]


def summarise(run: "Run") -> Outcome:
    ending = run.last_word or KILLED
    if (lost := ending.get("rows", 0) - len(run)) > 0 and not ending["fault"]:
        ending = ending | {"ended": "fault", "fault": f"the last {lost} rows never reached the disk"}
    safety = safety_figures(run)
    missed = _tally(run, _missed_ticks)
    return Outcome(
        ok=not (ending["fault"] or safety.broke_limit),
        ended=ending["ended"],
        fault=ending["fault"],
        source="simulated" if run.simulated else "measured",
        ticks=len(run),
        duration_s=run.span_ticks / run.config.rate_hz,
        broke_limit=safety.broke_limit,
        limits=safety.limits,
        verdicts=safety.verdicts,
        policy_faults=int(_highest(run, "policy_faults")),
        policy_error=ending.get("policy_error"),
        over_budget_ticks=_tally(run, lambda piece: piece["over_budget"]).ticks,
        policy_time=policy_time(run),
        unseen=unseen(run),
        ride={name: ride_of(run, name) for name in CARS if run.ride.stop},
        timing=Timing(
            missed_ticks=missed.ticks,
            compute_us=_spread(run, "compute_us"),
            late_us=_spread(run, "late_us") if run.trial.realtime else None,
            priority=ending.get("priority", False),
        ),
        certificate=_certificate(run, safety, missed, cut_short=bool(ending["fault"])),
    )


def safety_figures(run: "Run") -> SafetyFigures:
    limits, counts = _limits(run), Counter[str]()
    for piece in run.pieces():
        counts.update(piece["verdict"].tolist())
    verdicts = {name: counts[name] for name in run.trial.journal.labels["verdict"]}
    return SafetyFigures(any(each.margin < 0 for each in limits.values()), limits, verdicts)


def policy_time(run: "Run") -> PolicyTime | None:
    if not run.trial.policy.output:
        return None
    ticks = Counter[str]()
    for piece in run.pieces():
        faded_in = piece["time_s"] >= FADE_S
        causes = {
            "withdrawn_s": (piece["policy_faults"] > 0) | (piece["model_failed"] > 0) | _off_course(piece),
            "turned_off_s": (piece["offered_authority"] < 1) & faded_in,
            "held_back_s": piece["over_budget"] > 0,
        }
        states = np.select(list(causes.values()), list(causes), "acted_s")
        on_road = piece["elapsed_ticks"] * piece.labelled("phase", "running")
        ticks.update({state: int(on_road[states == state].sum()) for state in PolicyTime.model_fields})
    return PolicyTime(**{state: ticks[state] / run.config.rate_hz for state in PolicyTime.model_fields})


def unseen(run: "Run") -> Unseen:
    if "true_lowest_travel_m" in run:
        return Unseen(ticks=0, longest_gap=0)
    return Unseen(
        ticks=run.span_ticks - len(run), longest_gap=int(max(_highest(run, "elapsed_ticks") - 1, 0))
    )


def _limits(run: "Run") -> dict[str, Extremes]:
    low, high = output_bounds(run.judged_limits)
    lowest = highest = np.zeros(len(OUTPUTS))
    for piece in run.pieces():
        lows, highs = zip(*map(piece.extremes, OUTPUTS), strict=True)
        lowest, highest = np.minimum(lowest, lows), np.maximum(highest, highs)
    margins = np.minimum(lowest - low, high - highest)
    return {
        name: Extremes(lowest=lowest[index], highest=highest[index], margin=margins[index])
        for index, name in enumerate(OUTPUTS)
    }


def ride_of(run: "Run", name: str) -> dict[str, float]:
    outputs = (piece.outputs(name)[piece.ride] for piece in run.pieces())
    return ride_metrics(outputs, run.config.rate_hz, run.config.plant.tyre_spring_n_per_m)


def _tally(run: "Run", count: Callable[[Piece], np.ndarray]) -> _Tally:
    """The sum of what `count` gives for each row, and when it first gave any."""
    ticks, first_s = 0, np.inf
    for piece in run.pieces():
        if (counts := count(piece)).any():
            ticks, first_s = ticks + int(counts.sum()), min(first_s, piece["time_s"][counts > 0][0])
    return _Tally(ticks, first_s)


def _highest(run: "Run", column: str) -> float:
    return max((float(piece[column].max()) for piece in run.pieces()), default=0.0)


def missed_ticks(rows: Piece | Records, rate_hz: float, paced_simulation: bool) -> np.ndarray:
    """How many before each row. Those that a paced simulation waited out count too: a rig would not wait."""
    waited = rows["late_us"] * rate_hz // 1e6 if paced_simulation else 0
    return np.asarray(rows["elapsed_ticks"] - 1 + waited, dtype=int)


def _missed_ticks(piece: Piece) -> np.ndarray:
    run = piece.run
    return missed_ticks(piece, run.config.rate_hz, run.simulated and run.trial.realtime)


def _off_course(piece: Piece) -> np.ndarray | bool:
    return piece.run.config.gate.road == "known" and piece["tracking_failed"] > 0


def _uncovered_gaps(run: "Run") -> list[str]:
    allowed, spacing_ticks = run.config.gate.missed_ticks, run.config.ticks(GAP_SPACING_S)
    gaps = np.hstack(
        [np.array([piece["tick"], missed := _missed_ticks(piece)])[:, missed > 0] for piece in run.pieces()]
        or [np.zeros((2, 0))]
    )
    lengths, starts = gaps[1], gaps[0] - gaps[1]
    uncovered = (lengths > allowed) | (np.diff(starts, prepend=-np.inf) < spacing_ticks)
    if not uncovered.any():
        return []
    return [
        f"ticks were missed in gaps longer than gate.missed_ticks ({allowed}), or under "
        f"{1000 * GAP_SPACING_S:g} ms apart: {uncovered.sum()} such, up to {lengths[uncovered].max():g} "
        f"long, the first at {gaps[0, uncovered][0] * run.config.tick_s:.3f} s"
    ]


def _tracking_failure(run: "Run") -> list[str]:
    if not (failed := _tally(run, lambda piece: piece["tracking_error"] > 1)).ticks:
        return []
    off_mm = 1000 * run.config.gate.tracking_error_m * np.array([1, _highest(run, "tracking_error")])
    stopped = ", so the run was stopped" if _highest(run, "tracking_failed") else ""
    return [
        f"at {failed.first_s:.3f} s the road plate was further from its forecast than the {off_mm[0]:g} mm "
        f"of gate.tracking_error_m (it reached {off_mm[1]:.2f} mm){stopped}"
    ]


def _spread(run: "Run", column: str) -> Spread | None:
    """Percentiles to a tenth of a microsecond, from a count of each such value."""
    counts = Counter[float]()
    for piece in run.pieces():
        counts.update(piece[column].round(1).tolist())
    if not counts:
        return None
    values_us, weights = np.array(list(counts.items())).T
    found_us = np.percentile(values_us, [50, 99, 99.9, 100], weights=weights, method="inverted_cdf")
    return Spread(**dict(zip(Spread.model_fields, found_us.tolist(), strict=True)))


def _certificate(run: "Run", safety: SafetyFigures, missed: _Tally, cut_short: bool) -> Certificate:
    reasons = []
    if safety.verdicts["off"]:
        reasons.append("the gate was off")
    if run.trial.uncertified:
        reasons.append(f"uncertified: {run.trial.uncertified}")

    # On a known road, the plate's distance from its forecast is judged below.
    knows_road = run.config.gate.road == "known"
    if knows_road or station_kind(run.config, run.station).rehearsal_is_exact:
        ratio, inside, outside = coverage(run.road, run.config, run.station)
    else:  # as the plate really moved, which the rehearsal could only predict
        ratio = design_of(run.config).envelope_ratio(run.plate_m())
        inside, outside = ratio <= 1, f"the road plate used {100 * ratio:.1f} % of the envelope"
    if not inside:
        reasons.append(outside)

    if "true_travel_m" in run:
        reasons += broken_assumptions(run)
    if knows_road:
        reasons += _uncovered_gaps(run) + _tracking_failure(run)
    elif missed.ticks:
        reasons.append(f"ticks were missed: {missed.ticks}, the first at {missed.first_s:.3f} s")
    if late_ticks := run.record.late_ticks:
        reasons.append(f"the gate's force reached the motor late, or not at all, on {late_ticks} ticks")
    if (failed := _tally(run, lambda piece: piece["model_error"] > 1)).ticks:
        withdrawn = (
            ", and the policy was withdrawn"
            if run.trial.policy.output and _highest(run, "model_failed")
            else ""
        )
        reasons.append(
            f"at {failed.first_s:.3f} s the model's prediction error left the bounds that the sets assume "
            f"(it reached {_highest(run, 'model_error'):.1f} times them){withdrawn}"
        )
    if recovering := safety.verdicts["recover"]:
        first_s = _tally(run, lambda piece: piece.labelled("verdict", "recover")).first_s
        reasons.append(f"no certified plan stood on {recovering} ticks, the first at {first_s:.3f} s")
    if cut_short:
        reasons.append("the run was cut short, which left the car without the gate")
    if safety.broke_limit and not reasons:
        reasons.append("a limit was broken, so the rig is not within the model's bounds")
    return Certificate(held=not reasons, reasons=tuple(reasons), envelope_ratio=ratio)
