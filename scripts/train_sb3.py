"""Train one of Stable-Baselines3's algorithms through the Sauté wrapper, and bring it in as an ONNX policy.

python scripts/train_sb3.py [--algorithms sac ppo trpo] [--steps N] [--out runs/sb3]
"""

import argparse
from functools import partial
from pathlib import Path

import gymnasium
import torch
from gymnasium.wrappers import TransformReward
from sb3_contrib import TRPO
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from controller.model import STATES
from hil.learning.environment import SuspensionEnv
from hil.learning.saute import SAFETY_INPUTS, RefillingSaute
from hil.learning.sb3 import export_sb3

ENVIRONMENTS = 32  # which share each call to the network
DISCOUNT = 0.9
NETWORK = {"net_arch": [64, 64], "activation_fn": torch.nn.ReLU}
ON_POLICY = {
    "n_steps": 64,
    "batch_size": 512,
    "gae_lambda": 0.7,
    "policy_kwargs": {**NETWORK, "log_std_init": -0.7},  # exploring spends the budget too
}
OFF_POLICY = {
    "n_steps": 3,
    "tau": 0.05,
    "gradient_steps": 2,
    "learning_rate": lambda left: 2e-3 * left,
    "policy_kwargs": NETWORK,
}
ALGORITHMS = {  # the class and its settings
    "sac": (SAC, {**OFF_POLICY, "ent_coef": "auto_0.005", "target_entropy": -1.0}),
    "ppo": (PPO, {**ON_POLICY, "learning_rate": lambda left: 3e-3 * left, "n_epochs": 6}),
    "trpo": (TRPO, {**ON_POLICY, "learning_rate": 2e-3, "target_kl": 0.02, "n_critic_updates": 5}),
}
STEPS = {"sac": 120_000, "ppo": 250_000, "trpo": 250_000}
STEPS_WITHOUT = {"sac": 60_000, "ppo": 125_000, "trpo": 250_000}  # there is no range of budgets to learn


def make_env(saute: bool, lowest_reward: float = -1.0, squared: bool = False) -> gymnasium.Env:
    env = SuspensionEnv("bench", road="iso-c", duration_s=4, action_n=4, penalty=None)
    if squared:
        env = TransformReward(env, lambda reward: -2 * reward**2)
    if not saute:
        return env
    return RefillingSaute(env, (0.8, 1.8), 500, lowest_reward, price=0.3, least_start=0.45)


def train(name: str, path: Path, saute: bool = True, steps: int | None = None) -> None:
    torch.set_num_threads(1)
    algorithm, settings = ALGORITHMS[name]
    # On -|acceleration|, SAC rides no better than LQR at the lowest budget.
    make = partial(make_env, saute, -2.0, squared=True) if algorithm is SAC else partial(make_env, saute)
    # Lengths here are millimetres in metres, so the usual epsilon would rival their variance.
    env = VecNormalize(DummyVecEnv([make] * ENVIRONMENTS), norm_reward=False, epsilon=1e-12)
    model = algorithm("MlpPolicy", env, gamma=DISCOUNT, seed=0, **settings)
    if algorithm is SAC:  # which has no setting for its first noise
        torch.nn.init.constant_(model.actor.log_std.bias, -2.0)
    model.learn(steps or (STEPS if saute else STEPS_WITHOUT)[name])
    export_sb3(model, path, "bench", (*STATES, *SAFETY_INPUTS) if saute else STATES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithms", nargs="+", choices=ALGORITHMS, default=list(ALGORITHMS))
    parser.add_argument("--steps", type=int)
    parser.add_argument("--out", type=Path, default=Path("runs/sb3"))
    arguments = parser.parse_args()
    for name in arguments.algorithms:
        train(name, path := arguments.out / f"{name}.onnx", steps=arguments.steps)
        print(f'Next: jounce dry-run --policy "{path}" --road iso-c --budget 1.2', flush=True)


if __name__ == "__main__":
    main()
