"""Table I and Figures 4 to 6 of Li, Chu and Kalabić, on the `paper` preset.

python scripts/reproduce_paper.py [--seeds 5] [--episodes 100] [--trials 500] [--jumps-per-s R] [--out DIR]

--jumps-per-s changes the road for training only.
Run again with the same --out, it goes on from its checkpoints. Exits with 1 if a target is missed.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from controller.config import load_config
from controller.design import design_of
from hil.learning import curves
from hil.learning.episodes import Course
from hil.learning.folder import POLICY
from hil.learning.settings import Settings
from hil.learning.training import train
from hil.station.settings import load_station

METHODS = {"opt": "ddpg", "safe": "ddpg-safe", "combined": "ddpg-combined"}
PUBLISHED = {"LQR": (23.61, 1.8), "opt": (16.04, 1.9), "safe": (24.01, 0.0), "combined": (23.14, 0.0)}
OPT_TARGET = 0.68
CLOSE_S = 0.5


def over_seeds(seeds: list[list[dict]]) -> list[dict]:
    """One curve from each seed's: the mean and spread over every test episode that kept the limits."""
    pooled = []
    for rows in zip(*seeds, strict=True):
        kept = [row for row in rows if row["return"] is not None]
        means, stds = np.array([(row["return"], row["return_std"]) for row in kept]).T
        weights = [row["relative_weight"] for row in rows]
        pooled.append(
            {
                "episode": rows[0]["episode"],
                "return": means.mean(),
                "return_std": np.sqrt(means.var() + np.mean(stds**2)),
                "violations": np.mean([row["violations"] for row in rows]),
                "relative_weight": np.mean(weights),
                "relative_weight_std": np.std(weights),
            }
        )
    return pooled


def spread(values: np.ndarray, digits: int) -> str:
    middle = f"{np.median(values):.{digits}f}"
    return f"{middle} ({values.min():.{digits}f} to {values.max():.{digits}f})" if np.ptp(values) else middle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--jumps-per-s", type=float)
    parser.add_argument("--out", type=Path, default=Path("runs/paper"))
    arguments = parser.parse_args()
    config, station = load_config("paper"), load_station()

    policies: dict[str, list] = {"LQR": [None], **{name: [] for name in METHODS}}
    learnt, rate = [], arguments.jumps_per_s
    road, suffix = (f"paper(jumps_per_s={rate:g})", f"-jumps-{rate:g}") if rate else (None, "")
    for seed in range(arguments.seeds):
        folder = arguments.out / f"{arguments.episodes}-episodes-seed-{seed}{suffix}"
        for name, method in METHODS.items():  # the combined agent finds the other two's checkpoints finished
            settings = Settings(
                method=method,
                config=config,
                station=station,
                seed=seed,
                road=road,
                episodes=arguments.episodes,
            )
            both = train(settings, folder)
            policies[name].append((folder / POLICY).replace(folder / f"paper-{name}.onnx"))
        learnt.append(both)
        print(f"Trained seed {seed}", file=sys.stderr)
    pooled = {name: over_seeds([each[name] for each in learnt]) for name in both}
    curves.draw(pooled, arguments.out / f"paper-curves{suffix}.png")

    course = Course(design_of(config), station, "paper")
    roads = course.roads(range(arguments.trials))
    trials = course.episodes(range(arguments.trials), roads)
    close = np.array([(np.diff(each.jump_starts_s) < CLOSE_S).any() for each in roads])
    breaks = np.zeros(arguments.trials, int)  # by any agent, with the gate off

    def judge(policy: Path | None, gated: bool) -> tuple[float, float]:
        measures = course.ride(policy, trials, gated)
        breaks[:] += measures["broke_limit"] * bool(policy and not gated)
        return measures["cost"][measures["broke_limit"] == 0].mean(), 100 * measures["broke_limit"].mean()

    off, on = (
        {name: np.array([judge(policy, gated) for policy in each]).T for name, each in policies.items()}
        for gated in (False, True)
    )
    lqr_cost, lqr_percent = off["LQR"][:, 0]
    print("| | Published cost | Violations, % | Ours, gate off | Violations, % | Gate on | Violations, % |")
    print("|---" * 7 + "|")
    for name, (cost, percent) in PUBLISHED.items():
        ours = [
            f"{spread(costs / lqr_cost, 2)} | {spread(rates, 1)}" for costs, rates in (off[name], on[name])
        ]
        print(f"| {name} | {cost / PUBLISHED['LQR'][0]:.2f} | {percent} | {' | '.join(ours)} |")
    totals = {
        count: sum(curve[-1][count] for each in learnt for curve in each.values())
        for count in ("refused_actions", "breaks_inside_envelope", "breaks_outside_envelope")
    }
    print(f"\nCosts are against ungated LQR's {lqr_cost:.1f}. In training: {totals}")
    print(
        f"{close.sum()} episodes have two jumps within {CLOSE_S} s, and hold {breaks[close].sum()} of the "
        f"{breaks.sum()} violations by ungated agents."
    )

    (opt_cost, _), (cost, percent) = (np.median(off[name], axis=1) for name in ("opt", "combined"))
    met = opt_cost <= OPT_TARGET * lqr_cost and cost <= lqr_cost and percent < lqr_percent
    sys.exit(0 if met and not totals["breaks_inside_envelope"] else 1)


if __name__ == "__main__":
    main()
