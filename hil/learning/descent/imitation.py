"""The network that descent starts from: a copy of a teacher."""

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from controller.arrays import Floats
from hil.learning.network import Actor, Layers, init_layers

HIDDEN = (32, 32)
STEPS, BATCH, LEARNING_RATE = 3000, 256, 2e-3


def imitate(visited: Floats, key: jax.Array) -> Actor:
    """An actor that proposes what the teacher did; `visited` [ticks, 5] holds states and proposals."""
    size = np.sqrt(np.mean(visited**2, axis=0))
    size[4] = max(size[4], 0.1)  # a teacher may propose nothing
    seen, wanted = np.hsplit(visited / size, [4])
    layers = _carrying(np.linalg.lstsq(seen, wanted[:, 0])[0], key)
    actor = Actor(layers, np.zeros(4), size[:4], (-float(size[4]), float(size[4])), bound=None)
    optimiser = optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, STEPS))

    def miss(layers: Layers, rows: jax.Array) -> jax.Array:
        proposed = quiet_at_rest(actor, layers).unit_action(jnp.asarray(seen)[rows])
        return optax.huber_loss(proposed, jnp.asarray(wanted)[rows, 0], delta=0.05).mean()

    def step(carried: tuple[Layers, Any], rows: jax.Array) -> tuple[Any, None]:
        layers, memory = carried
        change, memory = optimiser.update(jax.grad(miss)(layers, rows), memory)
        return (optax.apply_updates(layers, change), memory), None

    batches = jax.random.randint(key, (STEPS, BATCH), 0, len(seen))
    return replace(actor, layers=jax.lax.scan(step, (layers, optimiser.init(layers)), batches)[0][0])


def quiet_at_rest(actor: Actor, layers: Layers) -> Actor:
    """The actor with these layers, and the last bias that makes it propose nothing at rest."""
    weights, bias = layers[-1]
    at_rest = replace(actor, layers=layers).unit_action(jnp.zeros(len(actor.centre)))
    return replace(actor, layers=[*layers[:-1], (weights, bias - at_rest)])


def _carrying(gain: Floats, key: jax.Array) -> Layers:
    """Random layers, but for two units in each that carry a linear gain, as relu(z) - relu(-z)."""
    layers = [(np.array(weights), np.array(bias)) for weights, bias in init_layers(key, [4, *HIDDEN, 1])]
    both = np.array([1.0, -1.0])
    for weights, bias in layers[:-1]:
        weights[:, :2] = bias[:2] = 0
    layers[0][0][:, :2] = np.outer(gain, both)
    for weights, _ in layers[1:-1]:
        weights[:2, :2] = np.outer(both, both)
    layers[-1][0][:2, 0] = both
    return layers
