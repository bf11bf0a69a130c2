"""What a report leads with: was it safe, was it better than LQR, did it keep time, and is the match fair."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from controller.design import design_of
from hil.runs.run import Run
from hil.simulation.reference_rigs import OF_ANY_RIG
from hil.views.caveats import (
    UNSEEN_ON_A_RIG,
    not_its_own,
    overridden_ticks,
    uncalibrated,
    unseen,
    why_withdrawn,
)
from hil.views.charts import INTERVENTIONS, SIGNALS
from hil.views.reports.rides import Ride

QUESTIONS = ("Was it safe?", "Was it better than LQR?", "Did it keep time?")
SAME_WITHIN = 0.02

Tone = Literal["good", "doubtful", "bad", "neutral"]


class Answer(NamedTuple):
    tone: Tone
    headline: str
    details: list[str]
    source: str


def answers(ride: Ride, others: Sequence[Ride]) -> list[Answer]:
    """One for each of QUESTIONS."""
    return [_safe(ride.run), _better(ride, _lqr_for(ride, others)), _on_time(ride.run)]


def shares_of_limits(run: Run) -> dict[str, float]:
    """How much of its limit each output used, on its worse side."""
    shares = {}
    for name, seen in run.outcome.limits.items():
        sides = zip((seen.lowest, seen.highest), getattr(run.config.limits, name), strict=True)
        shares[name] = max(abs(reached / bound) for reached, bound in sides if bound is not None)
    return shares


def cautions(rides: Sequence[Ride]) -> list[str]:
    """Every way in which the runs are not like for like."""
    aspects: dict[str, Callable[[Run], object]] = {
        "The roads differ": lambda run: run.trial.road.sha256,
        "Some ended before their road did": lambda run: (
            None if run.outcome.ended == "completed" else len(run)
        ),
        "The cars or their limits differ": _car,
        "Measured runs are set beside simulated ones": lambda run: run.simulated,
    }
    found = []
    for title, aspect in aspects.items():
        groups: dict[object, list[str]] = {}
        for ride in rides:
            groups.setdefault(aspect(ride.run), []).append(ride.title)
        if len(groups) > 1:
            found.append(f"{title}: {' against '.join(map(', '.join, groups.values()))}.")
    return found


def _car(run: Run) -> str:
    config = run.config
    friction_and_wear = config.simulation.model_dump(exclude={"plant", "delay_ticks", *OF_ANY_RIG})
    return repr((config.simulated_plant, friction_and_wear, config.limits, config.rate_hz))


def _lqr_for(ride: Ride, others: Sequence[Ride]) -> Ride:
    """The first like-for-like run of LQR. Where the gate overrode a simulated one, its plain twin."""
    for other in others:
        run = other.run
        if run.trial.policy.kind == "none" and not (other.is_baseline or cautions([ride, other])):
            return (
                Ride(run.record.lqr_title, "", run, "lqr")
                if run.simulated and overridden_ticks(run)
                else other
            )
    return Ride(ride.run.record.lqr_title, "", ride.run, "lqr")


def _safe(run: Run) -> Answer:
    outcome, shares = run.outcome, shares_of_limits(run)
    source, reasons = outcome.source, outcome.certificate.reasons
    fault = [f"Fault at {outcome.duration_s:.3f} s: {outcome.fault}."] if outcome.fault else []
    if not len(run):
        return Answer("bad", "No record", fault, source)
    doubts = [f"The guarantee did not apply ({'; '.join(reasons)})."] if reasons else []
    doubts += filter(None, [unseen(run)])
    if outcome.broke_limit:
        broken = [
            f"{SIGNALS[name].title} went {-limit.margin * SIGNALS[name].factor:.3g} {SIGNALS[name].unit} "
            "past its limit."
            for name, limit in outcome.limits.items()
            if limit.margin < 0
        ]
        return Answer("bad", "No, a limit was broken", [*broken, *fault, *doubts], source)
    nearest = max(shares, key=shares.__getitem__)
    used = f"{SIGNALS[nearest].title} came nearest, using {100 * shares[nearest]:.1f} % of its limit."
    held = f"No limit was {'seen ' if unseen(run) else ''}broken. {used}"
    if fault:
        return Answer("bad", "Cut short by a fault", [*fault, held, *filter(None, [unseen(run)])], source)
    if caveat := uncalibrated(run):
        return Answer("doubtful", "Not known", [caveat, used, *doubts], source)
    if doubts:
        return Answer("doubtful", "Yes, without the guarantee", [held, *doubts], source)
    stepped_in = sum(outcome.verdicts[verdict] for verdict in INTERVENTIONS)
    gate = f"stepped in on {stepped_in:,} of {len(run):,} ticks" if stepped_in else "never had to step in"
    details = [held, f"The guarantee's assumptions held, and the gate {gate}."]
    return Answer("good", "Yes", details if run.simulated else [*details, UNSEEN_ON_A_RIG], source)


def _better(ride: Ride, lqr: Ride) -> Answer:
    run = ride.run
    is_lqr = run.trial.policy.kind == "none" and run.config.lqr == lqr.run.config.lqr
    other, name = (Ride("", "", run, "passive"), "the passive car") if is_lqr else (lqr, "LQR")
    ours, theirs = ride.metrics, other.metrics
    source = ride.source if ride.source == other.source else f"{ride.source} against {other.source}"
    if not (ours and theirs.get("rms_body_accel_mps2")):
        return Answer("neutral", "Nothing to compare", ["The road did not move the car."], source)
    rms, peak = (ours[key] / theirs[key] for key in ("rms_body_accel_mps2", "peak_body_accel_mps2"))
    details = [
        f"RMS body acceleration was {rms:.2f} times {name}'s, and its peak {peak:.2f} times.",
        f"RMS force was {ours['rms_force_n']:.2f} N, against {theirs['rms_force_n']:.2f} N.",
    ]
    if is_lqr:
        return Answer("neutral", "This is LQR", details, source)
    if not lqr.is_baseline and (ticks := overridden_ticks(lqr.run)):
        details.append(f"The gate overrode that LQR on {ticks:,} ticks, which flatters this comparison.")
    if lqr.is_baseline:
        details += lqr.run.record.lqr_caveats
    withdrawn = why_withdrawn(run)
    if withdrawn or not_its_own(run):
        headline = "The policy was withdrawn" if withdrawn else "Not the policy's own result"
        return Answer("doubtful", headline, [*filter(None, (withdrawn, not_its_own(run))), *details], source)
    if not design_of(lqr.run.config).lqr_is_stable:
        return Answer("doubtful", "That LQR is unstable", details, source)
    yes, no = ("Yes", "No") if ride.source == other.source else ("Probably", "Probably not")
    if ride.source != other.source:
        details.append("To measure LQR on the rig too, use --compare.")
    if rms > 1 + SAME_WITHIN:
        rougher = f"{100 * (rms - 1):.0f} % rougher" if rms < 2 else f"{rms:.1f} times as rough"
        return Answer("bad", f"{no}, {rougher}", details, source)
    if rms > 1 - SAME_WITHIN:
        return Answer("neutral", "About the same", details, source)
    smoother = f"{100 * (1 - rms):.0f} % smoother"
    if peak > 1 + SAME_WITHIN:
        return Answer("doubtful", f"{smoother}, but a higher peak", details, source)
    return Answer("good", f"{yes}, {smoother}", details, source)


def _on_time(run: Run) -> Answer:
    timing, tick_us = run.outcome.timing, 1e6 / run.config.rate_hz
    compute_us, late_us, missed = timing.compute_us, timing.late_us, timing.missed_ticks
    if not compute_us:
        return Answer("neutral", "No record", [], "measured")
    deciding = f"A tick is {tick_us:,.0f} µs, and 99 % of decisions took under {compute_us.p99:,.0f} µs."
    if not late_us:
        flat_out = "The simulation ran flat out; --realtime paces it."
        return Answer("neutral", "Not paced", [deciding, flat_out], "measured")
    details = [deciding, f"At worst, a sample came {late_us.max:,.0f} µs late."]
    if missed:
        return Answer("bad", f"No, {missed:,} tick{'s' * (missed > 1)} missed", details, "measured")
    if max(late_us.max, compute_us.max) > tick_us:
        return Answer("doubtful", "No tick missed, but some late", details, "measured")
    return Answer("good", "Yes", ["No tick was missed.", *details], "measured")
