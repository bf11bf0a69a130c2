"""What a report leads with: was it safe, was it better than LQR, did it keep time, and is the match fair."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from controller.config import Lqr
from controller.design import design_of
from hil.runs.run import Run
from hil.views.caveats import (
    UNSEEN_ON_A_RIG,
    cut_off,
    first_breach_s,
    not_its_own,
    overridden_ticks,
    uncalibrated,
    unseen,
    why_withdrawn,
)
from hil.views.charts import INTERVENTIONS, SIGNALS
from hil.views.reports.rides import Lineup, Ride

QUESTIONS = ("Was it safe?", "Was it better than LQR?", "Did it keep time?")
SAME_WITHIN = 0.02
# The body swings about twice a second. A road that was cut off needs longer, as its start may be unlike it.
SHORTEST_RIDE_S, SHORTEST_CUT_RIDE_S = 1.0, 3.0
UNLIKE = {
    "road": "The roads differ",
    "car": "The cars or their limits differ",
    "simulated": "Measured runs are set beside simulated ones",
}

Tone = Literal["good", "doubtful", "bad", "neutral"]


class Answer(NamedTuple):
    tone: Tone
    headline: str
    details: list[str]
    source: str
    cost: str = ""  # what belongs beside the headline, wherever that is shown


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


def cautions(lineup: Lineup) -> list[str]:
    """What is wrong with an experiment, or else every way in which the runs are not like for like."""
    rides = lineup.driven
    if lineup.experiment:
        brief = any(_too_short(ride.run) for ride in rides if not cut_off(ride.run))
        return lineup.experiment.cautions() + ["The rides are too short to judge by."] * brief
    found = []
    for aspect, title in UNLIKE.items():
        groups: dict[object, list[str]] = {}
        for ride in rides:
            groups.setdefault(getattr(ride.conditions, aspect), []).append(ride.title)
        if len(groups) > 1:
            found.append(f"{title}: {' against '.join(map(', '.join, groups.values()))}.")
    if len({ride.conditions.early_end for ride in rides}) > 1:
        early = (f"{ride.title}, after {cut_off(ride.run)}" for ride in rides if cut_off(ride.run))
        found.append(f"Some ended before their road did: {'; '.join(early)}.")
    return found


def weights(lqr: Lqr) -> str:
    """Which LQR it is."""

    def listed(values: Sequence[float]) -> str:
        return ", ".join(f"{value:g}" for value in values)

    if lqr.gain:
        return f"K = [{listed(lqr.gain)}]"
    q = np.array(lqr.state_weights).tolist()
    q_text = f"diag({listed(q)})" if np.ndim(q) == 1 else f"[{'; '.join(map(listed, q))}]"
    return f"Q = {q_text} and R = {lqr.force_weight:g}"


def _is_lqr(run: Run) -> bool:
    return run.trial.policy.kind == "none" and not run.changes


def _lqr_for(ride: Ride, others: Sequence[Ride]) -> Ride:
    """The LQR to judge a ride by, which does not depend on the order of `others`.

    For a policy it has the weights of the policy's own config. Runs of LQR itself are judged by the one that
    was driven first. Where no like-for-like run fits, or the gate overrode a simulated one, it is a baseline.
    """
    run = ride.run
    candidates = [
        other
        for other in others
        if _is_lqr(other.run)
        and (other.key, other.conditions) == (ride.key, ride.conditions)
        and (_is_lqr(run) or other.run.config.lqr == run.config.lqr)
    ]

    def rank(other: Ride) -> tuple[object, ...]:  # an experiment's rounds each have a seed
        return other.run.trial.seed != run.trial.seed, other.run.trial.started, other.run.folder

    lqr = min(candidates, key=rank, default=None)
    if lqr and not (lqr.run.simulated and overridden_ticks(lqr.run)):
        return lqr
    twin = lqr.run if lqr else run
    return Ride(twin.record.lqr_title, "", twin, "lqr")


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
            f"past its limit, which it first broke at {first_breach_s(run, name):.3f} s."
            for name, limit in outcome.limits.items()
            if limit.margin < 0
        ]
        return Answer("bad", "No, a limit was broken", [*broken, *fault, *doubts], source)
    nearest = max(shares, key=shares.__getitem__)
    used = f"{SIGNALS[nearest].title} came nearest, using {100 * shares[nearest]:.1f} % of its limit."
    held = f"No limit was {'seen ' if unseen(run) else ''}broken. {used}"
    if fault:
        return Answer("bad", "Cut short by a fault", [*fault, held, *doubts], source)
    if caveat := uncalibrated(run):
        return Answer("doubtful", "Not known", [caveat, used, *doubts], source)
    if doubts:
        return Answer("doubtful", "Yes, without the guarantee", [held, *doubts], source)
    stepped_in = sum(outcome.verdicts[verdict] for verdict in INTERVENTIONS)
    gate = f"stepped in on {stepped_in:,} of {len(run):,} ticks" if stepped_in else "never had to step in"
    until = ", through Stop and the way home" if outcome.ended == "stopped" else ""
    details = [held, f"The guarantee's assumptions held{until}, and the gate {gate}."]
    return Answer("good", "Yes", details if run.simulated else [*details, UNSEEN_ON_A_RIG], source)


def _too_short(run: Run) -> str | None:
    ride_s = (run.ride.stop - run.ride.start) / run.config.rate_hz
    least_s = SHORTEST_CUT_RIDE_S if cut_off(run) else SHORTEST_RIDE_S
    return f"The figures cover {ride_s:g} s, and an answer needs {least_s:g} s." if ride_s < least_s else None


def _better(ride: Ride, lqr: Ride) -> Answer:
    run = ride.run
    is_lqr = _is_lqr(run) and run.config.lqr == lqr.run.config.lqr
    other, name = (Ride("", "", run, "passive"), "the passive car") if is_lqr else (lqr, "LQR")
    ours, theirs = ride.metrics, other.metrics
    source = ride.source if ride.source == other.source else f"{ride.source} against {other.source}"
    if not (ours and theirs.get("rms_body_accel_mps2")):
        return Answer("neutral", "Nothing to compare", ["The road did not move the car."], source)
    withdrawn = why_withdrawn(run)
    shared = [*filter(None, (withdrawn, not_its_own(run)))]
    shared_headline = "The policy was withdrawn" if withdrawn else "Not the policy's own result"
    which = "is simulated on the same road" if lqr.is_baseline else f"is the run {lqr.run.folder.name}"
    reference = f"{'It' if is_lqr else f'That LQR {which}, and'} has {weights(lqr.run.config.lqr)}."
    if brief := _too_short(run):
        if shared:
            return Answer("doubtful", shared_headline, [*shared, brief], source)
        return Answer("neutral", "Too short to judge", [brief, reference], source)

    keys = "rms_body_accel_mps2", "peak_body_accel_mps2", "rms_tyre_load_n"
    rms, peak, load = (ours[key] / theirs[key] for key in keys)
    details = [
        *shared,
        f"RMS body acceleration was {rms:.2f} times {name}'s, and its peak {peak:.2f} times.",
        f"RMS force was {ours['rms_force_n']:.2f} N, against {theirs['rms_force_n']:.2f} N.",
        reference,
    ]
    if part := cut_off(run):
        details.append(f"This covers only {part} of the road.")
    tone: Tone
    if is_lqr:
        tone, headline = "neutral", "This is LQR"
    elif shared:
        tone, headline = "doubtful", shared_headline
    elif not design_of(lqr.run.config).lqr_is_stable:
        tone, headline = "doubtful", "That LQR is unstable"
    else:
        tone, headline = _judged(rms, peak, sure=ride.source == other.source)
    if not is_lqr:
        details += _doubts_about(lqr, ride)
    return Answer(tone, headline, details, source, f"RMS tyre load {load:.2f} times {name}'s")


def _doubts_about(lqr: Ride, ride: Ride) -> list[str]:
    if lqr.is_baseline:
        advice = ["To measure LQR on the rig too, use --compare."] * (ride.source != lqr.source)
        return [*lqr.run.record.lqr_caveats, *advice]
    ticks = overridden_ticks(lqr.run)
    return (
        [f"The gate overrode that LQR on {ticks:,} ticks, which flatters this comparison."] if ticks else []
    )


def _judged(rms: float, peak: float, sure: bool) -> tuple[Tone, str]:
    """From the ratios of body acceleration to LQR's."""
    yes, no = ("Yes", "No") if sure else ("Probably", "Probably not")
    if rms > 1 + SAME_WITHIN:
        rougher = f"{100 * (rms - 1):.0f} % rougher" if rms < 2 else f"{rms:.1f} times as rough"
        return "bad", f"{no}, {rougher}"
    if rms > 1 - SAME_WITHIN:
        return "neutral", "About the same"
    smoother = f"{100 * (1 - rms):.0f} % smoother"
    if peak > 1 + SAME_WITHIN:
        return "doubtful", f"{smoother if sure else f'Probably {smoother}'}, but a higher peak"
    return "good", f"{yes}, {smoother}"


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
