"""Train Stable-Baselines3's SAC and PPO on the Sauté environment, and bring both in as ONNX policies.

python scripts/train_sb3.py [--algorithms sac ppo] [--steps N] [--out runs/sb3]
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from check_saute import BUDGETS_N, ride
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from controller.config import load_config
from controller.design import design_of
from controller.model import STATES
from hil.learning.environment import SuspensionEnv
from hil.learning.episodes import Course
from hil.learning.saute import SAFETY_INPUTS, RefillingSaute
from hil.learning.sb3 import export_sb3
from hil.station.settings import load_station

DISCOUNT = 0.95
TRIALS = 20
ALGORITHMS = {  # the class, its steps, and settings that keep exploring from spending the whole budget
    "sac": (SAC, 30_000, {"ent_coef": "auto_0.05", "target_entropy": -2.0, "learning_rate": 1e-3}, {}),
    "ppo": (PPO, 150_000, {"batch_size": 256, "learning_rate": 1e-3}, {"log_std_init": -1}),
}


def make_env() -> RefillingSaute:
    env = SuspensionEnv("bench", road="iso-c", duration_s=5, action_n=4)
    return RefillingSaute(env, budgets_n=(0.55, 2.0), window_steps=500, lowest_reward=-1.5, price=0.3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithms", nargs="+", choices=ALGORITHMS, default=list(ALGORITHMS))
    parser.add_argument("--steps", type=int)
    parser.add_argument("--out", type=Path, default=Path("runs/sb3"))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    config = load_config("bench")
    trials = Course(design_of(config), load_station(), "iso-c").episodes(range(TRIALS))

    for name in arguments.algorithms:
        algorithm, steps, settings, network = ALGORITHMS[name]
        # Lengths here are millimetres in metres, so the usual epsilon would rival their variance.
        env = VecNormalize(DummyVecEnv([make_env]), norm_reward=False, epsilon=1e-12)
        network = {"net_arch": [64, 64], **network}
        model = algorithm("MlpPolicy", env, gamma=DISCOUNT, policy_kwargs=network, seed=0, **settings)
        path = arguments.out / f"{name}.onnx"
        export_sb3(model.learn(arguments.steps or steps), path, config, (*STATES, *SAFETY_INPUTS))
        for budget_n in BUDGETS_N:
            accel, force, _, enforced = np.mean(ride(path, budget_n, trials), axis=0)
            print(
                f"{path} at {budget_n} N: {accel:.3f} m/s² and {force:.2f} N RMS, "
                f"enforced in {enforced:.0%} of {TRIALS} episodes",
                flush=True,
            )


if __name__ == "__main__":
    main()
