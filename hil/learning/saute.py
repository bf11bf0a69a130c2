"""Sauté RL (Sootla and others, 2022): a budget becomes part of the state, so any algorithm can keep it."""

from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from controller.errors import InputError
from controller.policies.base import checked_number
from hil.learning.environment import Observation

SAFETY_INPUTS = ("budget_left", "budget_n")


class Saute(gymnasium.Wrapper[Observation, Any, Observation, Any]):
    """The published form: z starts at 1, z ← (z - cost / store) / `discount`, and is exhausted below zero.

    `env` gives each step's squared force as `info["cost"]`. Every episode draws an RMS force between the two
    `budgets_n`, and its store holds `window_steps` of that. The observation gains z, cut to [0, 1], and the
    budget. Ordinary rewards are held above `lowest_reward`, so that an exhausted step is worse than any.
    `reset` takes the options `budget_n` and `budget_left`.

    `price` is not in the paper. It takes price × (1 - z) from the reward for spending exactly on budget,
    which warns an algorithm whose horizon is much shorter than the window. With `least_start`, episodes
    start with z anywhere from that to 1.
    """

    reserve = 0.0
    least_start = 1.0

    def __init__(
        self,
        env: gymnasium.Env[Observation, Any],
        budgets_n: tuple[float, float],
        window_steps: float,
        lowest_reward: float = -1.0,
        discount: float = 1.0,
        price: float = 0.0,
        least_start: float | None = None,
    ) -> None:
        super().__init__(env)
        if not 0 < budgets_n[0] <= budgets_n[1] < np.inf:
            raise InputError(f"give the lowest budget and then the highest, above zero; not {budgets_n}")
        if least_start is not None:
            self.least_start = checked_number(least_start, "least_start", 0, 1)
        self.budgets_n, self.window_steps = budgets_n, window_steps
        self.lowest_reward, self.discount, self.price = lowest_reward, discount, price
        space: Any = env.observation_space
        low, high = np.array([[*space.low, 0, 0], [*space.high, 1, budgets_n[1]]], dtype=np.float32)
        self.observation_space = gymnasium.spaces.Box(low, high)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        chosen = dict(zip(SAFETY_INPUTS, self.draw(self.np_random), strict=True)) | (options or {})
        self.budget_left, self.budget_n = (float(chosen[name]) for name in SAFETY_INPUTS)
        return self._augmented(observation), info

    def step(self, action: Any) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.budget_left, reward = map(
            float, self.spend(self.budget_left, self.budget_n, info["cost"], reward)
        )
        info = {**info, "budget_left": self.budget_left}
        return self._augmented(observation), reward, terminated, truncated, info

    def draw(self, random: np.random.Generator, count: int | None = None) -> tuple[Any, Any]:
        """z and the budget, as an episode starts with them; or `count` of each."""
        low, high = np.log(self.budgets_n)
        budget_n = np.exp(random.uniform(low, high, count))
        return random.uniform(self.least_start, 1, count), budget_n

    def spend(self, left: Any, budget_n: Any, cost: Any, reward: Any, xp: Any = np) -> tuple[Any, Any]:
        """The next z and the reshaped reward. Imagined steps give it arrays, and JAX as `xp`."""
        spending = cost / budget_n**2  # 1 is exactly on budget
        left = self._next_state(left, spending, xp)
        priced = xp.maximum(reward - self.price * xp.maximum(1 - left, 0) * spending, self.lowest_reward)
        return left, xp.where(left < self.reserve, self._exhausted_reward(spending), priced)

    def _next_state(self, left: Any, spending: Any, xp: Any) -> Any:
        return (left - spending / self.window_steps) / self.discount

    def _exhausted_reward(self, spending: Any) -> Any:
        return self.lowest_reward - 1

    def _augmented(self, observation: Observation) -> Observation:
        return np.array([*observation, min(max(self.budget_left, 0), 1), self.budget_n], dtype=np.float32)


class RefillingSaute(Saute):
    """The form that the loop runs, which has no last step: z ← min(1, z + (refill - cost) / store).

    By default episodes start anywhere from empty to full. The budget counts as exhausted below `reserve`,
    well above where the loop would step in. There is a way back, so spending still lowers the reward.
    """

    reserve = 0.35
    least_start = 0.0

    def _next_state(self, left: Any, spending: Any, xp: Any) -> Any:
        return xp.minimum(1.0, left + (1 - spending) / self.window_steps)

    def _exhausted_reward(self, spending: Any) -> Any:
        return self.lowest_reward - 0.01 - 0.5 * spending**0.5
