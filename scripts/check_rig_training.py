"""From an emulated rig unlike the data sheet to a policy trained on it, by the commands that a lab types.

python scripts/check_rig_training.py [--episodes 8] [--trials 3]

Exits with 1 unless the policy rides better than LQR on every new road, and no run breaks a limit.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import hil

JOUNCE = sys.executable, "-c", "from hil.cli.main import main; main()"
RIG = """
extends: bench
simulation:
  plant: {wheel_mass_kg: 1.2, spring_n_per_m: 1300, tyre_spring_n_per_m: 3200, force_gain: 0.85}
  friction_n: 0.3
"""


def check(folder: Path, episodes: int, trials: int) -> bool:
    place = {"cwd": folder, "env": os.environ | {"JOUNCE_HOME": str(folder)}, "stdout": subprocess.PIPE}
    (folder / "rig.yaml").write_text(RIG)
    emulator = subprocess.Popen([*JOUNCE, "emulate", "--lock-step", "--config", "rig.yaml"], **place)
    rig = "--driver", "serial", "--port", emulator.stdout.readline().decode().strip(), "--yes", "--json"

    def jounce(*arguments: object) -> dict:
        return json.loads(subprocess.run([*JOUNCE, *map(str, arguments), *rig], check=True, **place).stdout)

    def rms_mps2(name: str, policy: str, seed: int) -> float:
        out = folder / f"{name}-{seed}"
        jounce("run", *lab, "--policy", policy, "--duration", 5, "--seed", seed, "--out", out)
        run = hil.load_run(out)
        return np.sqrt(np.mean(run["body_accel_mps2"][run.ride] ** 2))

    try:
        jounce("check")
        lab = "--config", jounce("identify", "--duration", 10)["config"], "--road", "iso-c"
        policy = jounce("train", *lab, "--episodes", episodes)["policy"]
        lqr, trained = (
            np.array([rms_mps2(name, source, seed) for seed in range(1, trials + 1)])
            for name, source in (("lqr", "none"), ("trained", policy))
        )
    finally:
        emulator.terminate()
        emulator.communicate()
    broken = [hil.load_run(path.parent).summary["broke_limit"] for path in folder.rglob("run.json")]
    print(f"RMS on the accelerometer, m/s²: LQR {lqr.round(3)}, trained {trained.round(3)}")
    print(f"Ratio {trained.mean() / lqr.mean():.2f}. {sum(broken)} of {len(broken)} runs broke a limit.")
    return (trained < lqr).all() and not any(broken)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=8)
    parser.add_argument("--trials", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if check(Path(folder), arguments.episodes, arguments.trials) else 1)


if __name__ == "__main__":
    main()
