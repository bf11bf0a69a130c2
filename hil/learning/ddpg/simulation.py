"""Learning in simulation: an agent's environment, its exploring episodes and its tests."""

from collections.abc import Callable
from typing import Any

import numpy as np

from controller.arrays import Floats
from hil.learning.curves import Row
from hil.learning.ddpg.agent import Agent, Env
from hil.learning.ddpg.explorer import Explorer
from hil.learning.ddpg.recipes import Recipe
from hil.learning.environment import UNBOUNDED, SuspensionEnv
from hil.learning.saute import RefillingSaute
from hil.learning.settings import Settings

TEST_EPISODES = 5
SURVEY_EPISODES = 3
BUDGET_SHARES = (0.125, 0.5)  # of the action range
PRICE = 0.3


class Simulation:
    """As in the paper, exploring is gated and testing is not, so the curve shows what the agent knows."""

    def __init__(self, settings: Settings, recipe: Recipe) -> None:
        self._env = make_env(settings, recipe)
        self._test_env = make_env(settings, recipe, gated=False)

    def explore(self, agent: Agent, seed: int, pace: float) -> dict[str, int]:
        """Learn from one episode. Returns what to count."""
        start, *steps = agent.learn(self._env, seed, pace)
        where = "inside" if start["inside_envelope"] else "outside"
        return {
            "refused_actions": sum(step["refused"] for step in steps),
            f"breaks_{where}_envelope": any(step["broke_limit"] for step in steps),
        }

    def test(self, agent: Agent) -> Row:
        """Ride without noise, on the same roads each time."""
        episodes = [play(self._test_env, Explorer(agent.actor), seed) for seed in range(TEST_EPISODES)]
        returns = [
            rewards.sum() for _, rewards, steps in episodes if not any(step["broke_limit"] for step in steps)
        ]
        return {
            "return": float(np.mean(returns)) if returns else None,
            "return_std": float(np.std(returns)) if returns else None,
            "violations": TEST_EPISODES - len(returns),
        }


def make_env(settings: Settings, recipe: Recipe, gated: bool = True) -> Env:
    action_n = recipe.action_n(settings)
    env = SuspensionEnv(
        settings.config,
        station=settings.station,
        road=settings.road,
        duration_s=settings.episode_s,
        inputs=recipe.observed,
        action_n=action_n,
        effort_weight=recipe.effort_weight,
        penalty=None,  # it goes into the virtual experience
        gated=gated,
        explore=gated,
    )
    if not recipe.budgeted:
        return env
    budgets_n = settings.budgets_n or (BUDGET_SHARES[0] * action_n, BUDGET_SHARES[1] * action_n)
    window_steps = settings.config.ticks(settings.config.budget.window_s) / env.step_ticks
    return RefillingSaute(env, budgets_n, window_steps, lowest_reward=-recipe.tuning.penalty, price=PRICE)


def play(env: Env, policy: Callable[[Any], float], seed: int) -> tuple[Floats, Floats, list[dict[str, Any]]]:
    """An episode with no learning: its observations, rewards and infos."""
    observation, _ = env.reset(seed=seed)
    steps, ended = [], False
    while not ended:
        observation, reward, terminated, truncated, info = env.step(np.array([policy(observation)]))
        steps.append((observation, reward, info))
        ended = terminated or truncated
    observations, rewards, infos = zip(*steps, strict=True)
    return np.array(observations), np.array(rewards), list(infos)


def typical_range(env: Env, seed: int) -> Floats:
    """Each input's lowest and highest under uniform admissible actions, or its bounds where it has them."""
    random = np.random.default_rng(seed)
    actions: Any = env.action_space
    space: Any = env.observation_space

    def at_random(_: Any) -> float:
        return random.uniform(actions.low[0], actions.high[0])

    seen = np.vstack([play(env, at_random, int(random.integers(2**63)))[0] for _ in range(SURVEY_EPISODES)])
    return np.where(space.high < UNBOUNDED, [space.low, space.high], [seen.min(axis=0), seen.max(axis=0)])
