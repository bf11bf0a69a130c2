"""The one network that every policy here is made of."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

Layers = list[tuple[Any, Any]]  # weights [inputs, outputs] and biases [outputs]
Activation = Literal["relu", "tanh"]

_STATIC = {"static": True}


def init_layers(key: jax.Array, sizes: Sequence[int], last_scale: float = 3e-3) -> Layers:
    """Uniform within 1/√inputs, and the last layer within `last_scale`, so that it starts near zero."""
    shapes = list(pairwise(sizes))
    scales = [*(inputs**-0.5 for inputs, _ in shapes[:-1]), last_scale]
    keys = jax.random.split(key, len(shapes))
    drawn = [
        jax.random.uniform(part, (inputs + 1, outputs), minval=-scale, maxval=scale)
        for part, (inputs, outputs), scale in zip(keys, shapes, scales, strict=True)
    ]
    return [(each[:-1], each[-1]) for each in drawn]


def mlp(layers: Layers, x: jax.Array, activation: Activation = "relu") -> jax.Array:
    """[..., inputs] to [..., outputs]. The last layer is linear."""
    for weights, biases in layers[:-1]:
        x = getattr(jax.nn, activation)(x @ weights + biases)
    weights, biases = layers[-1]
    return x @ weights + biases


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Actor:
    """From inputs in SI units to newtons. Only `layers` is meant to be trained.

    The network sees (input - centre) / spread, cut to ±clip. Its output, once `bound` has brought it within
    ±1, is mapped linearly onto `range_n`; with no bound it may leave that range.
    """

    layers: Layers
    centre: Any  # [inputs]
    spread: Any  # [inputs]
    range_n: tuple[float, float] = field(metadata=_STATIC)
    clip: float | None = field(default=None, metadata=_STATIC)
    activation: Activation = field(default="relu", metadata=_STATIC)
    bound: Literal["tanh", "clip"] | None = field(default="tanh", metadata=_STATIC)

    def __call__(self, inputs: ArrayLike) -> jax.Array:
        """[..., inputs] to newtons [...]."""
        low_n, high_n = self.range_n
        return (high_n + low_n) / 2 + (high_n - low_n) / 2 * self.unit_action(self.normalise(inputs))

    def normalise(self, inputs: ArrayLike) -> jax.Array:
        seen = (jnp.asarray(inputs) - self.centre) / self.spread
        return seen if self.clip is None else jnp.clip(seen, -self.clip, self.clip)

    def unit_action(self, normalised: jax.Array) -> jax.Array:
        action = mlp(self.layers, normalised, self.activation)[..., 0]
        if self.bound is None:
            return action
        return jnp.tanh(action) if self.bound == "tanh" else jnp.clip(action, -1, 1)
