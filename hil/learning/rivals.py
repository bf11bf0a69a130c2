"""The baselines that `evaluate` tunes for a course, each with as much preview as a policy has."""

from collections.abc import Collection

from controller.config import Config
from controller.policies.base import Policy
from controller.policies.linear import Gains
from controller.policies.mpc import Mpc
from controller.sets import Progress
from hil.learning.baselines import hand_made_isolator, retuned_gain
from hil.learning.episodes import Course


def rivals(
    course: Course,
    told: Config,
    names: Collection[str],
    previews_s: Collection[float],
    gated: bool,
    notes: list[str],
    report: Progress,
) -> dict[str, Policy]:
    """By their titles. `told` is the config as the controller knows it, with no word of the true rig."""
    found: dict[str, Policy] = {}
    if {"retuned", "mpc"} & set(names):
        report("Retuning LQR", 0, 1)
        gain, cost = retuned_gain(course, gated)
        listed = ", ".join(f"{each:.4g}" for each in gain)
        notes.append(f"With the gate {'on' if gated else 'off'}, the retuned gain is [{listed}].")
    if "retuned" in names:
        found["retuned"] = Gains(course.design.lqr_gain - gain)
    for preview_s in sorted(previews_s):
        seeing: list[Policy] = [Mpc(course.design, gain, cost, preview_s)] if "mpc" in names else []
        if "isolator" in names:
            report("Tuning the isolator", 0, 1)
            seeing.append(hand_made_isolator(course, told, preview_s, gated))
        found |= {policy.titled(policy.name): policy for policy in seeing}
    return found
