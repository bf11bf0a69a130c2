"""PETS (Chua and others, 2018): on every step, search for the actions that do best in imagination.

The search is the cross-entropy method: draw plans, keep the best few, and draw again around those. Each plan
is ridden once by every member of the ensemble, which is the paper's TS∞. It is too slow for the loop.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from controller.arrays import Floats, Selection
from controller.policies.base import Policy
from hil.learning.model_based.ensemble import MEMBERS, Ensemble
from hil.learning.model_based.task import Steps, Task

HORIZON = 14  # steps
KNOTS = (0, 1, 3, 5, 8, 13)  # a plan is changed at these steps, and in a straight line between them
PLANS, ELITES, ITERATIONS = 16, 4, 2
SPREAD_N = 0.4

_FROM_KNOTS = np.array([np.interp(range(HORIZON), KNOTS, knot) for knot in np.eye(len(KNOTS))])


class Pets(Policy):
    """For a batch of simulated episodes of any size. It proposes nothing until it has learnt."""

    name, output = "PETS", "adjustment"

    def __init__(self, task: Task, seed: int = 0) -> None:
        self.task, self.steps, self.inputs = task, Steps.none(len(task.inputs)), task.observed
        self.rate_hz = task.design.config.rate_hz / task.step_ticks
        self.learnt: Ensemble | None = None
        self._key, self._plans_n = jax.random.key(seed), jnp.zeros(HORIZON)

    def learn(self, steps: Steps, random: np.random.Generator) -> None:
        """From one more episode."""
        self.steps = self.steps.joined(steps)
        self.learnt = self.task.fit(self.steps, random)

    def propose(self, inputs: Floats) -> Floats:
        if self.learnt is None:
            return np.zeros(len(inputs))
        action_n, self._plans_n, self._key = _plan(self.task, self.learnt, inputs, self._plans_n, self._key)
        return np.asarray(action_n)

    def reset(self, episodes: Selection) -> None:
        self._plans_n = jnp.zeros(HORIZON)  # a plan is only where the next search starts


@partial(jax.jit, static_argnums=0)
def _plan(
    task: Task, learnt: Ensemble, observations: jax.Array, plans_n: jax.Array, key: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Each episode's action, the rest of its plan, and the next key."""
    episodes, (key, to_draw, to_imagine) = len(observations), jax.random.split(key, 3)
    # Every plan meets the same chance, so that none wins by luck.
    noise = task.chance(to_imagine, HORIZON, MEMBERS, 1)
    starts = jnp.broadcast_to(
        observations.repeat(PLANS, axis=0), (MEMBERS, episodes * PLANS, observations.shape[1])
    )

    def planned_n(changes_n: jax.Array) -> jax.Array:
        return (plans_n[..., None, :] + changes_n @ _FROM_KNOTS).clip(-task.action_n, task.action_n)

    def step(observation: jax.Array, given: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        action_n, noise = given
        return task.imagine(learnt, observation, jnp.broadcast_to(action_n, observation.shape[:-1]), noise)

    def narrow(search: tuple[jax.Array, jax.Array], draws: jax.Array) -> tuple[Any, None]:
        mean_n, spread_n = search
        changes_n = mean_n + spread_n * jnp.concatenate([draws, -draws], axis=1)
        _, rewards = jax.lax.scan(step, starts, (planned_n(changes_n).reshape(-1, HORIZON).T, noise))
        _, best = jax.lax.top_k(rewards.mean(axis=(0, 1)).reshape(episodes, PLANS), ELITES)
        elites_n = jnp.take_along_axis(changes_n, best[..., None], axis=1)
        return (elites_n.mean(axis=1, keepdims=True), elites_n.std(axis=1, keepdims=True)), None

    unchanged = jnp.zeros((episodes, 1, len(KNOTS)))
    draws = jax.random.normal(to_draw, (ITERATIONS, episodes, PLANS // 2, len(KNOTS)))
    (changes_n, _), _ = jax.lax.scan(narrow, (unchanged, unchanged + SPREAD_N), draws)
    best_n = planned_n(changes_n)[:, 0]
    return best_n[:, 0], jnp.pad(best_n[:, 1:], ((0, 0), (0, 1))), key
