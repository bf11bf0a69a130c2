"""An actor with Ornstein-Uhlenbeck noise, in NumPy: one state at a time is too little work for JAX."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from hil.learning.network import Actor

REVERSION = 0.15  # θ, a step


class Explorer:
    """Equation 15 of Li, Chu and Kalabić, as a policy. `noise` is σ, as a share of the action range.

    The noise moves on once in `step_ticks` calls, and the action is held between.
    """

    def __init__(self, actor: "Actor", noise: float = 0.0, seed: int = 0, step_ticks: int = 1) -> None:
        self._centre, self._spread, self._clip = actor.centre, actor.spread, actor.clip or np.inf
        self._action_n = actor.range_n[1]
        self._noise, self._seed, self._step_ticks = noise, seed, step_ticks
        self.follow(actor)
        self.reset()

    def follow(self, actor: "Actor") -> None:
        """Take an actor's newer weights."""
        *self._hidden, self._last = [tuple(map(np.array, layer)) for layer in actor.layers]

    def reset(self) -> None:
        self._random = np.random.default_rng(self._seed)
        self._calls, self._drift, self._held_n = 0, 0.0, 0.0

    def __call__(self, inputs: NDArray[np.floating]) -> float:
        if self._calls % self._step_ticks == 0:
            x = np.minimum(np.maximum((inputs - self._centre) / self._spread, -self._clip), self._clip)
            for weights, biases in self._hidden:
                x = np.maximum(x @ weights + biases, 0)
            action = np.tanh((x @ self._last[0] + self._last[1]).item())
            self._drift += self._noise * self._random.standard_normal() - REVERSION * self._drift
            self._held_n = self._action_n * min(max(float(action) + self._drift, -1.0), 1.0)
        self._calls += 1
        return self._held_n
