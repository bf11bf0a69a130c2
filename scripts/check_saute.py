"""One Sauté policy under three budgets on `iso-c`, beside the same DDPG without Sauté.

python scripts/check_saute.py [--trials 1000] [--policy bench-saute.onnx] [--episodes 300]

Exits with 1 unless Sauté keeps every budget unaided and rides better as it grows, and the other overspends.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import controller
from controller.config import load_config
from controller.design import design_of
from hil.learning.ddpg.recipes import SAUTE
from hil.learning.ddpg.training import train_agent
from hil.learning.episodes import Course, Episodes
from hil.learning.export import export_policy
from hil.learning.settings import Settings
from hil.simulation.rollout import Rollout
from hil.station.settings import load_station

BUDGETS_N = (0.6, 1.0, 1.5)
BATCH = 250
FIRST_SEED = 10_000


def ride(policy: str | Path | None, budget_n: float, batch: Episodes) -> np.ndarray:
    """For each episode: RMS acceleration, RMS force, the least budget left, and whether it was enforced."""
    config = load_config("bench", budget={"force_rms_n": budget_n})
    supervisor = controller.load(config, policy, episodes=len(batch.rigs), known_road=True)
    rollout = Rollout(supervisor, batch.road_m)
    squares, least, enforced = 0.0, 1.0, 0.0
    for _ in range(rollout.ticks):
        outputs = rollout.step()
        squares = squares + np.column_stack([outputs["body_accel_mps2"], outputs["force_n"]]) ** 2
        least, enforced = np.minimum(least, supervisor["budget_left"]), enforced + supervisor["over_budget"]
    return np.column_stack([np.sqrt(squares / rollout.ticks), least, enforced > 0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--policy", default="bench-saute.onnx")
    parser.add_argument("--episodes", type=int, help="of training, for the agent without Sauté")
    arguments = parser.parse_args()
    config, station = load_config("bench"), load_station()
    course = Course(design_of(config), station, "iso-c")
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.trials)
    batches = [course.episodes(seeds[first : first + BATCH]) for first in range(0, len(seeds), BATCH)]

    settings = Settings(
        method="ddpg", config=config, station=station, road="iso-c", episodes=arguments.episodes
    )
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "plain.onnx")
        agent, _ = train_agent(settings, replace(SAUTE, budgeted=False), Path(folder), lambda *_: None)
        export_policy(agent.actor, plain, config, "the Sauté recipe without Sauté")
        cases = [("Sauté", arguments.policy, each) for each in BUDGETS_N]
        cases += [("Without", plain, each) for each in BUDGETS_N] + [("LQR", None, BUDGETS_N[-1])]
        print("| | Budget, N | RMS acceleration, m/s² | RMS force, N | Least z | Episodes enforced |")
        print("|---" * 6 + "|")
        results = []
        for name, policy, budget_n in cases:
            accel, force, least, enforced = np.vstack([ride(policy, budget_n, batch) for batch in batches]).T
            figures = f"{accel.mean():.3f} | {force.mean():.2f} | {least.min():.2f} | {enforced.sum():.0f}"
            print(f"| {name} | {budget_n} | {figures} |", flush=True)
            results.append((accel.mean(), enforced.sum()))
    (accel, enforced), (_, overspent) = np.transpose(results[:3]), np.transpose(results[3:6])
    sys.exit(0 if not enforced.any() and (np.diff(accel) < 0).all() and overspent.any() else 1)


if __name__ == "__main__":
    main()
