"""A probabilistic ensemble (Chua and others, 2018): networks that each give a mean and a variance.

A member's variance is what nothing could predict, such as the road to come. Members disagree where the
experience is thin, because each starts from other weights and is fitted to another part of it.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from controller.arrays import Floats
from hil.learning.model_based.whitening import Whitening
from hil.learning.network import Layers, init_layers, mlp

MEMBERS = 4
HIDDEN = (32, 32)
CHECKS, UPDATES_PER_CHECK, BATCH, LEARNING_RATE = 60, 50, 128, 5e-3
BLOCKS, CHECKED_ROWS = 40, 1024  # neighbouring steps are alike, so whole blocks of them are held out
LEAST_STD, MOST_STD = 0.02, 3.0  # against that of all the experience

Rows = tuple[Any, Any]  # causes and effects


class Ensemble(NamedTuple):
    layers: Layers  # with the members on the first axis
    causes: Whitening
    effects: Whitening

    def sample(self, causes: jax.Array, noise: jax.Array) -> jax.Array:
        """Effects [MEMBERS, rows, effects], each by its own member. `noise` is standard normal."""
        mean, std = _predict(self.layers, self.causes(causes))
        return self.effects.undo(mean + std * noise)


def fit(causes: Floats, effects: Floats, random: np.random.Generator) -> Ensemble:
    """From rows of each. It starts afresh, which is quick and leaves nothing to keep in a checkpoint."""
    of_causes, of_effects = Whitening.of(causes), Whitening.of(effects)
    holder = np.arange(len(causes)) * BLOCKS // len(causes) % MEMBERS

    def drawn(held_out: bool, *shape: int) -> tuple[Floats, Floats]:
        own = [random.choice(np.flatnonzero((holder == each) == held_out), shape) for each in range(MEMBERS)]
        rows = np.stack(own, axis=-2)
        return of_causes(causes).astype(np.float32)[rows], of_effects(effects).astype(np.float32)[rows]

    key = jax.random.key(random.integers(2**32))
    layers = _fitted(key, drawn(False, CHECKS, UPDATES_PER_CHECK, BATCH), drawn(True, CHECKED_ROWS))
    return Ensemble(layers, of_causes, of_effects)


def _predict(layers: Layers, causes: jax.Array) -> tuple[jax.Array, jax.Array]:
    """With tanh it levels off far from the experience, and there the physical model's slopes remain."""
    mean, doubt = jnp.split(jax.vmap(lambda own, x: mlp(own, x, "tanh"))(layers, causes), 2, axis=-1)
    return mean, LEAST_STD + (MOST_STD - LEAST_STD) * jax.nn.sigmoid(doubt)


@jax.jit
def _fitted(key: jax.Array, batches: Rows, held_out: Rows) -> Layers:
    """Each member as it was when it best predicted what it was not fitted to."""
    causes, effects = held_out
    sizes = causes.shape[-1], *HIDDEN, 2 * effects.shape[-1]
    layers = jax.vmap(lambda key: init_layers(key, sizes))(jax.random.split(key, MEMBERS))
    adam = optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, CHECKS * UPDATES_PER_CHECK))

    def loss(layers: Layers, causes: jax.Array, effects: jax.Array) -> jax.Array:
        """The likelihood, weighted by σ: or else it gives up on the mean where that is hardest."""
        mean, std = _predict(layers, causes)
        return (jax.lax.stop_gradient(std) * (((effects - mean) / std) ** 2 / 2 + jnp.log(std))).mean()

    def update(carried: tuple[Layers, Any], batch: Rows) -> tuple[Any, None]:
        layers, optimiser = carried
        change, optimiser = adam.update(jax.grad(loss)(layers, *batch), optimiser)
        return (optax.apply_updates(layers, change), optimiser), None

    def until_check(carried: tuple[Layers, Any], batches: Rows) -> tuple[Any, Any]:
        layers, optimiser = jax.lax.scan(update, carried, batches)[0]
        misses = ((_predict(layers, causes)[0] - effects) ** 2).mean(axis=(1, 2))
        return (layers, optimiser), (layers, misses)

    checked, misses = jax.lax.scan(until_check, (layers, adam.init(layers)), batches)[1]
    return jax.tree.map(lambda each: each[misses.argmin(axis=0), jnp.arange(MEMBERS)], checked)
