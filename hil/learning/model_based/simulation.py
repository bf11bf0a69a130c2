"""MBPO or PETS in a Gymnasium environment, with or without the Sauté wrapper."""

from typing import Any, TypeVar

import gymnasium
import jax
import numpy as np

from controller.errors import InputError
from hil.learning.environment import SuspensionEnv
from hil.learning.model_based.mbpo import Mbpo
from hil.learning.model_based.pets import Pets
from hil.learning.model_based.task import Steps, Task
from hil.learning.saute import Saute

EPISODES = 6
DISCOUNT = 0.95
NOISE_N = 0.5

Env = gymnasium.Env[Any, Any]
Agent = TypeVar("Agent", Mbpo, Pets)


def train(kind: type[Agent], env: Env, episodes: int = EPISODES, seed: int = 0) -> Agent:
    """A new agent, which learns after each episode that it explores."""
    agent, random = kind(task_of(env), seed), np.random.default_rng(seed)
    for _ in range(episodes):
        agent.learn(_explore(agent, env, random), random)
    return agent


def task_of(env: Env) -> Task:
    """A low RMS acceleration, within the budget of any wrapper. A model needs that reward as a formula."""
    saute, bare = (env, env.env) if isinstance(env, Saute) else (None, env)
    if not isinstance(bare, SuspensionEnv):
        raise InputError("MBPO and PETS need a SuspensionEnv, bare or in one of the Sauté wrappers")
    design = bare.supervisor.design
    return Task(design, bare.inputs, bare.step_ticks, bare.action_n, 2 * NOISE_N, _comfort, DISCOUNT, saute)


def _comfort(inputs: jax.Array, accel_mps2: jax.Array, force_n: jax.Array) -> jax.Array:
    return -2 * accel_mps2**2  # about as steep as the environment's -|a| on a rough road, and smooth


def _explore(agent: Mbpo | Pets, env: Env, random: np.random.Generator) -> Steps:
    (before, _), inputs = env.reset(seed=int(random.integers(2**63))), slice(len(agent.task.inputs))
    rows, ended = [], False
    while not ended:
        after, _, _, ended, info = env.step(agent.propose(before[None]) + random.normal(0, NOISE_N))
        means = env.get_wrapper_attr("step_means")()[["body_accel_mps2", "force_n"]].item()
        rows.append((before[inputs], info["applied_n"], *means, after[inputs]))
        before = after
    return Steps(*map(np.array, zip(*rows, strict=True)))
