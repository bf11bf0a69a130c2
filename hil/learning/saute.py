"""Sauté RL (Sootla and others, 2022): a budget becomes part of the state, so any algorithm can keep it."""

from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from controller.budget import next_safety_state
from controller.errors import InputError
from hil.learning.environment import Observation

SAFETY_INPUTS = ("budget_left", "budget_n")


class Saute(gymnasium.Wrapper[Observation, Any, Observation, Any]):
    """The published form: z starts at 1, z ← (z - cost / store) / `discount`, and is exhausted below zero.

    `env` gives each step's squared force as `info["cost"]`. Every episode draws an RMS force between the two
    `budgets_n`, and its store holds `window_steps` of that. The observation gains z, cut to [0, 1], and the
    budget. Ordinary rewards are held above `lowest_reward`, so that an exhausted step is worse than any.
    `reset` takes the options `budget_n` and `budget_left`.

    `price` is not in the paper. It takes price × (1 - z) from the reward for spending exactly on budget,
    which warns an algorithm whose horizon is much shorter than the window.
    """

    reserve = 0.0

    def __init__(
        self,
        env: gymnasium.Env[Observation, Any],
        budgets_n: tuple[float, float],
        window_steps: float,
        lowest_reward: float = -1.0,
        discount: float = 1.0,
        price: float = 0.0,
    ) -> None:
        super().__init__(env)
        if not 0 < budgets_n[0] <= budgets_n[1] < np.inf:
            raise InputError(f"give the lowest budget and then the highest, above zero; not {budgets_n}")
        self.budgets_n, self.window_steps = budgets_n, window_steps
        self.lowest_reward, self.discount, self.price = lowest_reward, discount, price
        space: Any = env.observation_space
        low, high = np.array([[*space.low, 0, 0], [*space.high, 1, budgets_n[1]]], dtype=np.float32)
        self.observation_space = gymnasium.spaces.Box(low, high)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        drawn = {
            "budget_n": np.exp(self.np_random.uniform(*np.log(self.budgets_n))),
            "budget_left": self._first_state(),
        }
        self.budget_left, self.budget_n = (float((drawn | (options or {}))[name]) for name in SAFETY_INPUTS)
        return self._augmented(observation), info

    def step(self, action: Any) -> tuple[Observation, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        spending = info["cost"] / self.budget_n**2  # 1 is exactly on budget
        self.budget_left = self._next_state(spending)
        if self.budget_left < self.reserve:
            reward = self._exhausted_reward(spending)
        else:
            reward = max(
                float(reward) - self.price * max(1 - self.budget_left, 0) * spending, self.lowest_reward
            )
        info = {**info, "budget_left": self.budget_left}
        return self._augmented(observation), reward, terminated, truncated, info

    def _first_state(self) -> float:
        return 1.0

    def _next_state(self, spending: float) -> float:
        return (self.budget_left - spending / self.window_steps) / self.discount

    def _exhausted_reward(self, spending: float) -> float:
        return self.lowest_reward - 1

    def _augmented(self, observation: Observation) -> Observation:
        return np.array([*observation, min(max(self.budget_left, 0), 1), self.budget_n], dtype=np.float32)


class RefillingSaute(Saute):
    """The form that the loop runs, which has no last step: z ← min(1, z + (refill - cost) / store).

    Episodes start anywhere from empty to full. The budget counts as exhausted below `reserve`, well
    above where the loop would step in. There is a way back from there, so spending still lowers the reward.
    """

    reserve = 0.35

    def _first_state(self) -> float:
        return self.np_random.uniform()

    def _next_state(self, spending: float) -> float:
        return next_safety_state(self.budget_left, spending, 1.0, self.window_steps)

    def _exhausted_reward(self, spending: float) -> float:
        return self.lowest_reward - 0.01 - 0.5 * spending**0.5
