"""What a reader must know before trusting a run's figures, in the same words wherever they are shown."""

import math
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from controller.model import OUTPUTS, output_bounds
from controller.signals import BOUNDED, OVERRIDES
from hil.runs.rows import Piece
from hil.runs.run import Run
from hil.views.charts import MONITORS, SIGNALS, WITHDRAWALS, policy_title

UNSEEN_ON_A_RIG = "That is as far as a rig shows them: not jitter of under a tick, nor a small model error."
UNMEASURED_SCALE = 1.4  # `check` passes two encoders that are each 15 % off the third, in opposite ways


def interferences(run: Run) -> dict[str, float]:
    """For how many seconds of the road LQR drove in the policy's place, by cause."""
    if not (time := run.outcome.policy_time):
        return {}
    causes = {
        "turned off": time.turned_off_s,
        "withdrawn": time.withdrawn_s,
        "held back by its budget": time.held_back_s,
    }
    return {cause: seconds for cause, seconds in causes.items() if seconds}


class Withdrawal(NamedTuple):
    time_s: float
    why: str


def withdrawal(run: Run) -> Withdrawal | None:
    """When and why LQR took over from the policy for good, if it did."""
    found = []
    for name, why in WITHDRAWALS.items() if run.trial.policy.output else ():
        # An earlier release had fewer monitors.
        if name in run and (time_s := run.first_s(itemgetter(name))) is not None:
            found.append(
                Withdrawal(time_s, why if name in MONITORS else f"{why}: {run.outcome.policy_error}")
            )
    return min(found, default=None)


def why_withdrawn(run: Run) -> str | None:
    found = withdrawal(run)
    return f"At {found.time_s:.2f} s {found.why}." if found else None


def first_breach_s(run: Run, name: str) -> float | None:
    """When an output first left its limits, if it did."""
    if run.outcome.limits[name].margin >= 0:
        return None
    low, high = (bounds[OUTPUTS.index(name)] for bounds in output_bounds(run.judged_limits))

    def outside(piece: Piece) -> np.ndarray:
        lowest, highest = piece.sides(name)
        return (lowest < low) | (highest > high)

    return run.first_s(outside)


def cut_off(run: Run) -> str | None:
    """How much of its road a run drove, if not all."""
    return None if run.outcome.ended == "completed" else f"{run.driven_s:g} of {run.planned_s:g} s"


def title_of(run: Run) -> str:
    """The policy's name, which stands alone only if the whole ride was its own."""
    title = policy_title(run.trial.policy.name, run.trial.gated)
    title = f"{title}, retuned during the run" if run.changes else title
    return f"{title} (acted for {_acted(run)})" if interferences(run) else title


def not_its_own(run: Run) -> str | None:
    if not (causes := interferences(run)):
        return None
    why = " and ".join(f"{cause} for {seconds:g} s" for cause, seconds in causes.items())
    return f"The policy acted for {_acted(run)}, and was {why}. The figures are partly LQR's."


def overridden_ticks(run: Run) -> int:
    return sum(run.outcome.verdicts[verdict] for verdict in OVERRIDES)


def unseen(run: Run) -> str | None:
    gaps = run.outcome.unseen
    if not gaps.ticks:
        return None
    longest_ms = 1000 * gaps.longest_gap / run.config.rate_hz
    return f"Limits were not seen on {gaps.ticks:,} missed ticks; the longest gap was {longest_ms:g} ms."


def uncalibrated(run: Run) -> str | None:
    """If encoders that `check` passes, and that nothing has measured, could hide a broken limit."""
    if run.simulated or run.config.calibration.scale_error:
        return None
    for name in BOUNDED.names:
        seen, (low, high) = run.outcome.limits[name], getattr(run.config.limits, name)
        if max(seen.lowest / (low or -math.inf), seen.highest / (high or math.inf)) > 1 / UNMEASURED_SCALE:
            return (
                f"{SIGNALS[name].title} came so near its limit that an encoder which reads short could hide "
                "a breach. `jounce identify` measures their scales."
            )
    return None


def _acted(run: Run) -> str:
    time = run.outcome.policy_time
    assert time
    return f"{time.acted_s:g} of {time.road_s:g} s"
