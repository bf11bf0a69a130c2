"""From the emulator's `worn` rig to a policy trained on it, by the commands that a lab types.

python scripts/check_rig_training.py [--method mbpo] [--episodes 8] [--trials 3] [--seed 0] [--from FILE]

Ride and limits are judged on the true values in the emulator's log. Exits with 1 unless the policy reaches
0.3 of LQR's RMS acceleration on roads that it has not met, and no limit is broken.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from pyarrow import csv

import hil
from controller.config import load_config
from controller.model import OUTPUTS, output_bounds
from controller.signals import OVERRIDES
from hil.runs.run import Run
from hil.simulation.reference_rigs import REFERENCE_RIGS

JOUNCE = sys.executable, "-c", "from hil.cli.main import main; main()"
RIG = "worn"
TARGET = 0.3
FIRST_SEED = 1000


def drive(folder: Path, training: list[object], trials: int) -> list[Run]:
    """Check, identify and train. Returns LQR's runs on new roads, and then the policy's on the same."""
    place = {"cwd": folder, "env": os.environ | {"JOUNCE_HOME": str(folder)}, "stdout": subprocess.PIPE}
    emulator = subprocess.Popen(
        [*JOUNCE, "emulate", "--lock-step", "--rig", RIG, "--log", "true.csv"], **place
    )
    rig = "--driver", "serial", "--port", emulator.stdout.readline().decode().strip(), "--yes", "--json"

    def jounce(*arguments: object) -> dict:
        return json.loads(subprocess.run([*JOUNCE, *map(str, arguments), *rig], check=True, **place).stdout)

    def ride(name: str, policy: str, seed: int) -> Run:
        out = folder / f"{name}-{seed}"
        jounce("run", *lab, "--policy", policy, "--duration", 8, "--seed", seed, "--out", out)
        return hil.load_run(out)

    try:
        jounce("check")
        body_kg = REFERENCE_RIGS[RIG].plant.body_mass_kg
        lab = (
            "--config",
            jounce("identify", "--body-mass", body_kg, "--duration", 10)["config"],
            "--road",
            "iso-c",
        )
        policies = {"lqr": "none", "trained": jounce("train", *lab, *training)["policy"]}
        return [ride(*each, FIRST_SEED + trial) for each in policies.items() for trial in range(trials)]
    finally:
        emulator.terminate()
        emulator.communicate()


def judge(log: Path, runs: list[Run]) -> bool:
    table = csv.read_csv(log)
    true = {name: table[name].to_numpy() for name in (*OUTPUTS, "enabled")}
    # The amplifiers are on for just a run's rows, and these runs came last.
    starts = 1 + np.flatnonzero(np.diff(true["enabled"]) > 0)[-len(runs) :]

    def figures(run: Run, start: int) -> list[float]:
        accel_mps2, tyre_m, force_n = (
            true[name][start + run["tick"][run.ride]] for name in ("body_accel_mps2", "tyre_m", "force_n")
        )
        rate_n_per_s = np.diff(force_n) * run.config.rate_hz
        rms = [np.sqrt(np.mean(each**2)) for each in (accel_mps2, 1e3 * tyre_m, rate_n_per_s)]
        return [*rms, np.abs(accel_mps2).max(), run.labelled("verdict", *OVERRIDES).sum()]

    lqr, trained = np.split(np.array(list(map(figures, runs, starts))), 2)
    print("| | RMS acceleration, m/s² | Tyre deflection, mm | Force rate, N/s | Peak, m/s² | Overridden |")
    print("|---" * 6 + "|")
    for name, each in (("LQR", lqr), ("Trained", trained)):
        print("| {} | {:.3f} | {:.2f} | {:.0f} | {:.2f} | {:.0f} |".format(name, *each.mean(axis=0)))

    low, high = output_bounds(load_config().limits)
    outputs = np.column_stack([true[name] for name in OUTPUTS])
    broken = ((outputs < low) | (outputs > high)).any(axis=1).sum()
    ratios = trained[:, 0] / lqr[:, 0]
    print(f"\nAgainst LQR: {ratios.mean():.3f}, and by road {ratios.round(3)}.")
    print(f"Ticks outside a limit: {broken} of {true['enabled'].sum()} with the amplifiers on.")
    return ratios.mean() <= TARGET and not broken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", choices=("mbpo", "ddpg"), default="mbpo")
    parser.add_argument("--episodes", type=int, default=8)
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--from", dest="start", type=Path, help="a policy that is adapted to this rig")
    parser.add_argument("--out", type=Path, help="a new folder that keeps the runs")
    given = parser.parse_args()
    training = ["--method", given.method, "--episodes", given.episodes, "--seed", given.seed]
    training += ["--from", given.start.resolve()] if given.start else []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(given.out or scratch).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        sys.exit(0 if judge(folder / "true.csv", drive(folder, training, given.trials)) else 1)


if __name__ == "__main__":
    main()
