"""Runs that earlier releases stored. They are brought up to date in memory; their files never change."""

from typing import TYPE_CHECKING

from hil.runs.summary import policy_time, ride_of, unseen

if TYPE_CHECKING:
    from hil.runs.run import Run


def upgrade(run: "Run") -> None:
    """Format 1 had a gated LQR for its baseline, and did not say for how long the policy acted."""
    if run.info["format"] > 1:
        return
    summary = run.info["summary"]
    summary |= {"policy_time": policy_time(run), "unseen": unseen(run)}
    if run.baselines_sha256 == run.info.get("baselines_sha256"):
        run.info["lqr_baseline"] = "gated"
    elif summary["ride"]:  # they must be simulated again, which gives the plain one
        summary["ride"]["lqr"] = ride_of(run, "lqr")
