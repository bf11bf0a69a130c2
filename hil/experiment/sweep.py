"""An experiment with a trial for each value of a policy's arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from controller.config import Config, load_config
from controller.sweeps import Sweep, name_of, variants
from hil.experiment.trials import run_experiment
from hil.runs.run import Run
from hil.session.arguments import Arguments
from hil.views.caveats import overridden_ticks
from hil.views.comparison import Comparison, Score
from hil.views.intervals import mean_interval
from hil.views.loading import load_run
from hil.views.tradeoff import KEPT, Point, Tradeoff


@dataclass(frozen=True)
class SweepResult:
    comparison: Comparison
    tradeoff: Tradeoff

    @property
    def folder(self) -> Path:
        return self.comparison.folder

    @property
    def ok(self) -> bool:
        return self.comparison.ok


def run_sweep(
    config: str | Path | Config = "bench",
    *,
    sweep: Sweep,
    compare: Sequence[Any] = (),
    repeat: int = 1,
    **arguments: Unpack[Arguments],
) -> SweepResult:
    """`run_experiment` on `policy` with each value in `sweep`, such as {"gain": [10, 20]}, and on `compare`.

    LQR and the passive car are the trials' simulated baselines, unless `compare` has them driven.
    """
    policy = arguments.pop("policy", ...)
    policy = load_config(config).policy if policy is ... else policy
    swept = variants(policy, sweep)
    comparison = run_experiment(
        config, compare=[*(each.policy for each in swept), *compare], repeat=repeat, **arguments
    )
    runs = {trial.folder: load_run(comparison.folder / trial.folder) for trial in comparison.trials}

    points = []
    for index, name in enumerate(comparison.policies):
        variant = swept[index] if index < len(swept) else None
        label, values = (variant.label(name), variant.arguments) if variant else (comparison.title(name), {})
        points.append(_driven(comparison, runs, name, label, values))
    for name, key, label in ("none", "lqr", "LQR"), ("passive", "passive", "Passive"):
        if name not in comparison.policies:
            points.append(_baseline(comparison, runs, key, label))

    road = " or ".join(dict.fromkeys(run.trial.road.name for run in runs.values()))
    gate = "" if comparison.gated else ", with no gate"
    caption = f"On {road}{gate}. {comparison.caption()}"
    tradeoff = Tradeoff(name_of(policy), caption, points, comparison.cautions())
    tradeoff.save(comparison.folder)
    return SweepResult(comparison, tradeoff)


def _counted(comparison: Comparison, policy: str) -> list[Score]:
    """If not one round is whole, the values that were reached still stand."""
    if comparison.rounds:
        return list(comparison.counted(policy).values())
    return [
        trial for trial in comparison.trials if trial.policy == policy and trial.completed and trial.counted
    ]


def _driven(
    comparison: Comparison, runs: dict[str, Run], policy: str, label: str, arguments: dict[str, Any]
) -> Point:
    own, counted = (
        [runs[trial.folder] for trial in comparison.trials if trial.policy == policy],
        _counted(comparison, policy),
    )
    return Point(
        label,
        comparison.trials[0].source,
        {key: mean_interval([trial.metrics[key] for trial in counted]) for key in KEPT},
        arguments,
        gated=comparison.gated and policy != "passive",
        overridden=sum(map(overridden_ticks, own)) / max(sum(map(len, own)), 1),
        broke_limit=any(run.outcome.broke_limit for run in own) if own else None,
    )


def _baseline(comparison: Comparison, runs: dict[str, Run], key: str, label: str) -> Point:
    """From one trial of each round, as they share a road."""
    rounds = {trial.round: runs[trial.folder] for trial in comparison.trials if trial.completed}
    rides = [run.outcome.ride[key] for run in rounds.values()][: comparison.rounds or 1]
    return Point(
        label if comparison.trials[0].source == "simulated" else f"{label} (simulated)",
        "simulated",
        {metric: mean_interval([ride[metric] for ride in rides]) for metric in KEPT},
    )
