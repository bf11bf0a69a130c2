"""Steps a second of safe DDPG, gate on, beside Stable-Baselines3's DDPG, gate off, on `paper`.

python scripts/benchmark_training.py [--episodes 10] [--repeats 3]

Both have two hidden layers of 64, batches of 64 and one update a step, run in bursts of 50. Each first trains
for an episode untimed, which compiles and fills the buffer. For one core each, start it with `taskset -c 0`.
"""

import argparse
import time
from collections.abc import Callable

import jax
import numpy as np
import torch
from stable_baselines3 import DDPG
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise

from hil.learning.ddpg.agent import BATCH, BURST, HIDDEN, Agent, Tuning
from hil.learning.ddpg.simulation import typical_range
from hil.learning.environment import SuspensionEnv

STEPS = 500  # in an episode


def ours() -> Callable[[int], object]:
    env = SuspensionEnv("paper", penalty=None, explore=True)
    agent, seeds = Agent(typical_range(env, 0), env.action_n, Tuning(), 0), iter(range(10**9))

    def train(episodes: int) -> None:
        for _ in range(episodes):
            agent.learn(env, next(seeds))
        jax.block_until_ready(agent.learner)

    return train


def theirs() -> Callable[[int], object]:
    torch.set_num_threads(1)
    model = DDPG(
        "MlpPolicy",
        SuspensionEnv("paper", gated=False),
        batch_size=BATCH,
        train_freq=BURST,
        gradient_steps=BURST,
        learning_starts=0,
        action_noise=OrnsteinUhlenbeckActionNoise(np.zeros(1), np.full(1, Tuning.noise), dt=1),
        policy_kwargs={"net_arch": list(HIDDEN)},
        device="cpu",
        seed=0,
    )
    return lambda episodes: model.learn(episodes * STEPS, reset_num_timesteps=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    trainers = {"Jounce": ours(), "Stable-Baselines3": theirs()}
    seconds: dict[str, list] = {name: [] for name in trainers}
    for train in trainers.values():
        train(1)
    for _ in range(arguments.repeats):
        for name, train in trainers.items():
            start = np.array([time.perf_counter(), time.process_time()])
            train(arguments.episodes)
            seconds[name].append([time.perf_counter(), time.process_time()] - start)
    rates = {name: arguments.episodes * STEPS / np.median(each, axis=0) for name, each in seconds.items()}
    print(f"{'Steps a second':18}{'by the clock':>14}{'of CPU time':>14}")
    for name, (wall, cpu) in {**rates, "Ratio": np.divide(*rates.values())}.items():
        print(f"{name:18}{wall:14.1f}{cpu:14.1f}")


if __name__ == "__main__":
    main()
