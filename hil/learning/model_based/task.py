"""What is to be learnt, and imagined steps of it: the physical model, plus a draw from the ensemble."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from controller.arrays import Floats
from controller.design import Design
from controller.model import OUTPUTS, STATES
from hil.learning.model_based import ensemble
from hil.learning.model_based.ensemble import Ensemble
from hil.learning.saute import SAFETY_INPUTS, Saute

ROAD_VELOCITY, LAST_FORCE = "road_velocity_mps", "applied_force_n"
START_N = "start_n"  # what the policy that the learner adds to proposes, as an adjustment to LQR

_ACCEL = OUTPUTS.index("body_accel_mps2")


class Steps(NamedTuple):
    """Real experience, a row for each step. The acceleration and the force are means over it."""

    before: Floats  # [steps, inputs]
    action_n: Floats  # as the gate let it through
    accel_mps2: Floats
    force_n: Floats
    after: Floats

    @classmethod
    def none(cls, inputs: int) -> "Steps":
        rows, values = np.zeros((0, inputs)), np.zeros(0)
        return cls(rows, values, values, values, rows)

    def joined(self, more: "Steps") -> "Steps":
        return Steps(*map(np.concatenate, zip(self, more, strict=True)))


@dataclass(frozen=True, eq=False)
class Task:
    """An observation is `inputs`, and with `saute` its SAFETY_INPUTS too, whose changes need no learning."""

    design: Design
    inputs: tuple[str, ...]  # any of LAST_FORCE and its past stand newest first, a step apart
    step_ticks: int
    action_n: float
    noise_n: float  # on imagined actions, by which a critic tells their effect from the state's
    reward: Callable[[jax.Array, jax.Array, jax.Array], jax.Array]  # of the inputs, acceleration and force
    discount: float
    saute: Saute | None = None

    @property
    def observed(self) -> tuple[str, ...]:
        return self.inputs + (SAFETY_INPUTS if self.saute else ())

    @cached_property
    def physics(self) -> Floats:
        """From (inputs, action) to (acceleration, force, next inputs), by the config's model under LQR.

        An input that it says nothing of stays as it is.
        """
        model, causes = self.design.model.prompt, np.eye(len(self.inputs) + 1)
        named = dict(zip(self.inputs, causes, strict=False))
        nothing, after = np.zeros(len(causes)), causes[:-1].copy()
        state, means = np.array([named.get(name, nothing) for name in STATES]), np.zeros((2, len(causes)))
        for _ in range(self.step_ticks):
            force = causes[-1] + named.get(START_N, nothing) - self.design.lqr_gain @ state
            means += np.array([model.c[_ACCEL] @ state + model.d[_ACCEL] * force, force]) / self.step_ticks
            road = named.get(ROAD_VELOCITY, nothing)
            state = model.a @ state + np.outer(model.b, force) + np.outer(model.b_road, road)
        for row, name in enumerate(self.inputs):
            if name in STATES:
                after[row] = state[STATES.index(name)]
            elif name.startswith(LAST_FORCE):
                after[row] = force if name == LAST_FORCE else causes[row - 1]
        return np.vstack([means, after]).T

    def fit(self, steps: Steps, random: np.random.Generator) -> Ensemble:
        """The ensemble of what `physics` missed on these steps."""
        causes = np.column_stack([steps.before, steps.action_n])
        effects = np.column_stack([steps.accel_mps2, steps.force_n, steps.after])
        return ensemble.fit(causes, effects - causes @ self.physics, random)

    def chance(self, key: jax.Array, *shape: int) -> jax.Array:
        """The chance in imagined steps, as `imagine` takes it."""
        return jax.random.normal(key, (*shape, self.physics.shape[1]))

    def imagine(
        self, learnt: Ensemble, observation: jax.Array, action_n: jax.Array, noise: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """The next observations and the rewards. The first axis of each array is the ensemble's members."""
        inputs = observation[..., : len(self.inputs)]
        causes = jnp.concatenate([inputs, action_n[..., None]], axis=-1)
        effects = causes @ self.physics + learnt.sample(causes, noise)
        accel_mps2, force_n, after = effects[..., 0], effects[..., 1], effects[..., 2:]
        reward = self.reward(inputs, accel_mps2, force_n)
        if not self.saute:
            return after, reward
        left, budget_n = observation[..., -2], observation[..., -1]
        left, reward = self.saute.spend(left, budget_n, force_n**2 + 1e-9, reward, jnp)  # √0 has no slope
        return jnp.concatenate([after, jnp.stack([left.clip(0, 1), budget_n], axis=-1)], axis=-1), reward
