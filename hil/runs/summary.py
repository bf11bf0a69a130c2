"""A run's answer: how it ended, how it rode, and whether the guarantee's assumptions held."""

from typing import TYPE_CHECKING, Any

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from controller.envelope import envelope_ratio
from controller.model import OUTPUTS, output_bounds
from hil.road_plate import has_ideal_road
from hil.roads import coverage
from hil.runs.metrics import ride_metrics

if TYPE_CHECKING:
    from hil.runs.run import Run

KILLED: dict[str, Any] = {"ended": "killed", "fault": "the run was killed; its record was recovered"}


def summarise(run: "Run") -> dict[str, Any]:
    """The `summary` of run.json; docs/runs.md explains each key."""
    ending = next((event for event in run.events if event.get("event") == "ended"), KILLED)
    if (lost := ending.get("rows", 0) - len(run)) > 0 and not ending["fault"]:
        ending = ending | {"ended": "fault", "fault": f"the last {lost} rows never reached the disk"}
    safety = safety_figures(run)
    rides = {"this": run.outputs, **run.baselines} if run.ride.any() else {}
    summary = {
        "ok": not (ending["fault"] or safety["broke_limit"]),
        "ended": ending["ended"],
        "fault": ending["fault"],
        "source": "simulated" if run.simulated else "measured",
        "ticks": len(run),
        "duration_s": len(run.plate_m) / run.config.rate_hz,
        **safety,
        "policy_faults": int(run["policy_faults"].max(initial=0)),
        "policy_error": ending.get("policy_error"),
        "over_budget_ticks": int(run["over_budget"].sum()),
        "ride": {
            name: ride_metrics(outputs[run.ride], run.config.rate_hz, run.config.plant.tyre_spring_n_per_m)
            for name, outputs in rides.items()
        },
        "timing": {
            "missed_ticks": int(_missed_ticks(run).sum()),
            "compute_us": _spread(run["compute_us"]),
            "late_us": _spread(run["late_us"]) if run.info["realtime"] else None,
            "priority": ending.get("priority", False),
        },
    }
    return summary | {"certificate": _certificate(run, summary)}


def safety_figures(run: "Run") -> dict[str, Any]:
    """The part of the summary that follows exactly from the table, on any machine."""
    limits = _limits(run.outputs, run.config)
    counts = {each["values"]: each["counts"] for each in run.read(["verdict"])[0].value_counts().to_pylist()}
    return {
        "broke_limit": any(each["margin"] < 0 for each in limits.values()),
        "limits": limits,
        "verdicts": {name: counts.get(name, 0) for name in run.info["journal"]["labels"]["verdict"]},
    }


def _limits(outputs: Floats, config: Config) -> dict[str, dict[str, float]]:
    """Each output's extremes, and its least distance to a limit: negative where one was broken."""
    low, high = output_bounds(config.limits)
    lowest, highest = outputs.min(axis=0, initial=0.0), outputs.max(axis=0, initial=0.0)
    margins = np.minimum(lowest - low, high - highest)
    return {
        name: {
            "lowest": float(lowest[index]),
            "highest": float(highest[index]),
            "margin": float(margins[index]),
        }
        for index, name in enumerate(OUTPUTS)
    }


def _missed_ticks(run: "Run") -> np.ndarray:
    """How many before each row. Those that a paced simulation waited out count too: a rig would not wait."""
    waited = run["late_us"] * run.config.rate_hz // 1e6 if run.simulated and run.info["realtime"] else 0
    return np.asarray(run["elapsed_ticks"] - 1 + waited, dtype=int)


def _spread(values: Floats) -> dict[str, float] | None:
    if not len(values):
        return None
    percentiles = np.percentile(values, [50, 99, 99.9, 100]).round(1).tolist()
    return dict(zip(("median", "p99", "p999", "max"), percentiles, strict=True))


def _certificate(run: "Run", summary: dict[str, Any]) -> dict[str, Any]:
    """Every assumption of the guarantee that failed, in words."""
    time_s, reasons = run["time_s"], []
    if summary["verdicts"]["off"]:
        reasons.append("the gate was off")
    if run.info["uncertified"]:
        reasons.append(f"uncertified: {run.info['uncertified']}")

    if has_ideal_road(run.config):
        ratio, inside, outside = coverage(run.road, run.config, run.station)
    else:  # as the plate really moved, which the rehearsal could only predict
        ratio = float(envelope_ratio(run.config, run.plate_m)) if len(run) > 1 else 0.0
        inside, outside = ratio <= 1, f"the road plate used {100 * ratio:.1f} % of the envelope"
    if not inside:
        reasons.append(outside)

    if (missed := _missed_ticks(run)).any():
        reasons.append(f"ticks were missed: {missed.sum()}, the first at {time_s[missed > 0][0]:.3f} s")
    if late_ticks := run.info.get("late_ticks"):
        reasons.append(f"the gate's force reached the motor late, or not at all, on {late_ticks} ticks")
    if (failed := run["model_error"] > 1).any():
        withdrawn = ", and the policy was withdrawn" if run["model_failed"].any() else ""
        reasons.append(
            f"at {time_s[failed][0]:.3f} s the model's prediction error left the bounds that the sets assume "
            f"(it reached {run['model_error'].max():.1f} times them){withdrawn}"
        )
    if recovering := summary["verdicts"]["recover"]:
        first_s = time_s[run["verdict"] == "recover"][0]
        reasons.append(f"no certified plan stood on {recovering} ticks, the first at {first_s:.3f} s")
    if (clipped := run["applied_force_n"] != run["force_n"]).any():
        reasons.append(f"the force was clipped after the gate, first at {time_s[clipped][0]:.3f} s")
    if summary["fault"]:
        reasons.append("the run was cut short, which left the car without the gate")
    if summary["broke_limit"] and not reasons:
        reasons.append("a limit was broken, so the rig is not within the model's bounds")
    return {"held": not reasons, "reasons": reasons, "envelope_ratio": ratio}
