"""One tick's results, as a row of numbers that each stage of the supervisor fills in.

Compiled kernels bake these column numbers in: after changing them, delete the `__pycache__` folders.
"""

from enum import StrEnum
from typing import NamedTuple


class Verdict(StrEnum):
    PASS = "pass"
    ADMITTED = "admitted"
    CORRECTED = "corrected"
    BACKUP = "backup"
    RECOVER = "recover"
    OFF = "off"  # not gated: the motor is off, or a simulation asked for no gate


class Decision(NamedTuple):
    force: float  # total, in newtons
    verdict: Verdict
    proposed: float  # the adjustment before the gate, in newtons
    effort: float  # the 1-norm of the later moves that keep it safe, in newton ticks


VERDICTS = tuple(Verdict)
PASS, ADMITTED, CORRECTED, BACKUP, RECOVER, OFF = range(len(VERDICTS))

COLUMNS = (
    "est_travel_m",
    "est_body_velocity_mps",
    "est_tyre_m",
    "est_wheel_velocity_mps",
    "road_velocity_mps",  # over the last tick
    "jump",  # 1 while that is over half the envelope's jump
    "budget_left",  # Sauté's safety state: 1 is full and 0 is spent
    "budget_n",
    "force_n",
    "verdict",  # an index into VERDICTS
    "proposed_n",
    "effort_n",
    "authority",
    "policy_faults",  # non-finite outputs and exceptions so far
    "over_budget",
    "model_error",  # above 1, the prediction error has left the bounds that the sets assumed
    "model_failed",  # latched
)
(
    ROAD_VELOCITY,
    JUMP,
    BUDGET_LEFT,
    BUDGET,
    FORCE,
    VERDICT,
    PROPOSED,
    EFFORT,
    AUTHORITY,
    POLICY_FAULTS,
    OVER_BUDGET,
    MODEL_ERROR,
    MODEL_FAILED,
) = range(4, len(COLUMNS))

# What a policy may ask to see. Each name's place here is its column.
POLICY_INPUTS = tuple(name.removeprefix("est_") for name in COLUMNS[:FORCE])
