"""Five algorithms under three budgets on `iso-c`, each with Sauté and without.

python scripts/check_saute.py [--algorithms sac ppo trpo mbpo pets] [--trials 300] [--out runs/saute]

An agent that is already in --out is not trained again. An episode of 12 s starts with a full store, which
hides slow overspending, so a few long rides follow. Exits with 1 unless, at every budget:

- each Sauté agent needs no enforcement in 99 % of episodes, nor on any long ride;
- it rides better than LQR, and spends more of a larger budget and rides better for it;
- the same algorithm without Sauté is enforced on every long ride.
"""

import argparse
import sys
from functools import cache
from pathlib import Path

import numpy as np
import train_sb3

from controller.config import load_config
from controller.design import design_of
from controller.policies.loading import PolicySource
from hil.learning.checkpoint import load_checkpoint, save_checkpoint
from hil.learning.episodes import Course, Episodes, Measures
from hil.learning.export import export_policy
from hil.learning.model_based.mbpo import Mbpo
from hil.learning.model_based.pets import Pets
from hil.learning.model_based.simulation import task_of, train
from hil.station.settings import load_station

ALGORITHMS = (*train_sb3.ALGORITHMS, "mbpo", "pets")
BUDGETS_N = (1.0, 1.25, 1.5)
FIRST_SEED, BATCH = 10_000, 25
TRIALS_WITHOUT = 25  # overspending is no rare event
LONG_S, LONG_RIDES = 60.0, 3
LOWEST_REWARD = -4.0  # spending is free below this, which a model could exploit
SHOWN = ("rms_body_accel_mps2", "rms_tyre_load_n", "rms_force_n")


def agent(name: str, saute: bool, folder: Path) -> PolicySource:
    path = folder / f"{name}{'' if saute else '-without'}.{'npz' if name == 'pets' else 'onnx'}"
    if name in train_sb3.ALGORITHMS:
        if not path.exists():
            train_sb3.train(name, path, saute)
        return path
    env = train_sb3.make_env(saute, lowest_reward=LOWEST_REWARD)
    if name == "mbpo":
        if not path.exists():
            mbpo = train(Mbpo, env)
            export_policy(mbpo.actor, path, load_config(), "check_saute.py, by MBPO", mbpo.task.observed)
        return path
    pets = Pets(task_of(env))
    if not path.exists():
        save_checkpoint(path, train(Pets, env).steps, {})
    pets.learn(load_checkpoint(path, like=pets.steps)[0], np.random.default_rng(0))
    return pets


def course(budget_n: float | None, duration_s: float | None = None) -> Course:
    design = design_of(load_config(budget={"force_rms_n": budget_n}))
    return Course(design, load_station(), "iso-c", duration_s)


@cache
def batch(first: int) -> Episodes:
    return course(None).episodes(range(FIRST_SEED + first, FIRST_SEED + first + BATCH))


@cache
def ride_batch(policy: PolicySource, budget_n: float | None, first: int) -> Measures:
    return course(budget_n).ride(policy, batch(first))


def ride(policy: PolicySource, budget_n: float | None, trials: int) -> Measures:
    """With the gate on, and the budget enforced as the loop enforces it."""
    batches = [ride_batch(policy, budget_n, first) for first in range(0, trials, BATCH)]
    return {key: np.concatenate([each[key] for each in batches])[:trials] for key in batches[0]}


def long_rides(policy: PolicySource, budget_n: float) -> np.ndarray:
    """Whether each was enforced."""
    long = course(budget_n, LONG_S)
    return long.ride(policy, long.episodes(range(FIRST_SEED, FIRST_SEED + LONG_RIDES)))["held_back"]


def check(name: str, trials: int, folder: Path) -> bool:
    """Print its rows."""
    with_saute, without = (agent(name, saute, folder) for saute in (True, False))
    lqr, rows, met = ride(None, None, trials), [], True
    for budget_n in BUDGETS_N:
        ours, theirs = (
            ride(with_saute, budget_n, trials),
            ride(without, budget_n, min(trials, TRIALS_WITHOUT)),
        )
        ours_long, theirs_long = long_rides(with_saute, budget_n), long_rides(without, budget_n)
        accel, tyre, _ = (ours[key].mean() / lqr[key].mean() for key in SHOWN)
        rows.append((accel, force_n := ours["rms_force_n"].mean()))
        enforced = ours["held_back"], ours_long, theirs["held_back"], theirs_long
        counts = " | ".join(f"{each.sum()} of {len(each)}" for each in enforced)
        print(
            f"| {name.upper()} | {budget_n:g} | {force_n:.2f} | {accel:.2f} | {tyre:.2f} | {counts} |",
            flush=True,
        )
        met &= ours["held_back"].mean() <= 0.01 and not ours_long.any() and theirs_long.all()
        met &= not ours["broke_limit"].any()
    accel, force_n = np.transpose(rows)
    return met and (np.diff([1, *accel]) < 0).all() and (np.diff(force_n) > 0).all()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithms", nargs="+", choices=ALGORITHMS, default=ALGORITHMS)
    parser.add_argument("--trials", type=int, default=300, help="PETS, which is slow, rides a third as many")
    parser.add_argument("--out", type=Path, default=Path("runs/saute"))
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    lqr = ride(None, None, given.trials)
    print("LQR:", ", ".join(f"{key} {lqr[key].mean():.3f}" for key in SHOWN), end="\n\n")
    print(
        "| | Budget, N | RMS force, N | Acceleration | Tyre load | Enforced | Long | Without Sauté | Long |"
    )
    print("|---" * 9 + "|")
    trials = {
        name: max(given.trials // 3, 1) if name == "pets" else given.trials for name in given.algorithms
    }
    missed = [name for name in trials if not check(name, trials[name], given.out)]
    sys.exit(f"Missed by {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
