"""A differentiable likeness of hil.simulation: car, friction, encoders, estimator and delay, with no gate.

It only gives gradients. What a policy is worth is always measured with the real supervisor.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from controller.arrays import Floats
from controller.config import Config
from controller.design import design_of
from controller.model import BETWEEN_PLATES, OUTPUTS, STATES, DiscreteModel, quarter_car

_ACCEL = OUTPUTS.index("body_accel_mps2")
_SLIDING = np.array([{"body_velocity_mps": 1.0, "wheel_velocity_mps": -1.0}.get(name, 0) for name in STATES])


class Cars(NamedTuple):
    """Every array here has the episodes on its last axis, which XLA vectorises.

    The rows of `free` and `friction` are the next state, and then body acceleration as the tick begins.
    """

    free: Any  # with no friction: from the road's velocity, the state, and the forces written, newest first
    friction: Any  # what a newton of it adds
    friction_n: Any


class Motion(NamedTuple):
    state: Any  # [states, episodes]
    estimate: Any
    queue: tuple[Any, ...]  # the forces on their way, for the true car or for the model; oldest first


class Trace(NamedTuple):
    """[ticks, ..., episodes]."""

    seen: jax.Array  # what the policy was given
    adjustment_n: jax.Array
    force_n: jax.Array
    accel_mps2: jax.Array


def cars_of(rigs: Sequence[Config]) -> Cars:
    models = [_true_model(rig) for rig in rigs]
    longest = max(model.queue_length for model in models)

    def car(rig: Config, model: DiscreteModel) -> Cars:
        delayed, states = model.delayed, model.states
        on_z = np.vstack([delayed.a[:states], delayed.c[_ACCEL]])
        on_force, on_road = (
            np.append(delayed.b[:states], delayed.d[_ACCEL]),
            np.append(delayed.b_road[:states], 0),
        )
        free = np.column_stack([on_road, on_z[:, :states], on_force, on_z[:, states:]])
        friction = np.vstack([delayed.b_push[:states], delayed.d_push[_ACCEL]]) @ BETWEEN_PLATES
        return Cars(
            np.pad(free, ((0, 0), (0, longest - model.queue_length))), friction, rig.simulation.friction_n
        )

    return Cars(*(np.stack(part, axis=-1) for part in zip(*map(car, rigs, models), strict=True)))


class Surrogate:
    """For cars whose delay is no longer than that of the config's own `simulation`."""

    def __init__(self, config: Config) -> None:
        self._config, self._design = config, design_of(config)
        self._queue_length = max(self._design.model.queue_length, _true_model(config).queue_length)

    def at_rest(self, episodes: int) -> Motion:
        zero = jnp.zeros((len(STATES), episodes))
        return Motion(zero, zero, (zero[0],) * self._queue_length)

    def drive(
        self,
        policy: Callable[[jax.Array], jax.Array],
        cars: Cars,
        motion: Motion,
        road_mps: jax.Array,
        key: jax.Array,
    ) -> tuple[Motion, Trace]:
        """Go on from `motion` over `road_mps` [ticks, episodes]. Rounding to counts is drawn as noise."""
        config, model, filter = self._config, self._design.model, self._design.filter
        shape = len(filter.errors_m), len(road_mps) + 1, road_mps.shape[1]
        noise = jax.random.uniform(key, shape, minval=-0.5, maxval=0.5)
        misread = jnp.einsum("me,etb->tmb", filter.misreading * filter.errors_m, noise)
        read_mps = road_mps + jnp.diff(misread[:, -1], axis=0) * config.rate_hz

        def tick(motion: Motion, inputs: tuple[jax.Array, ...]) -> tuple[Motion, Trace]:
            road_mps, read_mps, misread = inputs
            newest_first = motion.queue[::-1]
            z = *motion.estimate, *newest_first[: model.queue_length]
            seen = _times(model.predictor, *z)
            adjustment_n = policy(seen.T)
            lqr_n = -_times(self._design.lqr_gain, *seen)
            force_n = jnp.clip(lqr_n + adjustment_n, *config.limits.force_n)

            causes = (road_mps, *motion.state, force_n, *newest_first)[: cars.free.shape[1]]
            free: Any = sum(cars.free[:, index] * cause for index, cause in enumerate(causes))
            stopping_n = -_times(_SLIDING, *free[:-1]) / _times(_SLIDING, *cars.friction[:-1])
            moved = free + cars.friction * jnp.clip(stopping_n, -cars.friction_n, cars.friction_n)
            state, accel_mps2 = moved[:-1], moved[-1]

            measured = _times(filter.c, *state) + misread
            estimate = _times(filter.update[: model.states], *z, force_n, read_mps, *measured)
            queue = (*motion.queue, force_n)[1:]
            return Motion(state, estimate, queue), Trace(seen, adjustment_n, force_n, accel_mps2)

        return jax.lax.scan(tick, motion, (road_mps, read_mps, misread[1:, :-1]))


def _true_model(rig: Config) -> DiscreteModel:
    return DiscreteModel(quarter_car(rig.simulated_plant), rig.tick_s, rig.simulated_delay_ticks)


def _times(matrix: Floats, *vector: jax.Array) -> Any:
    """A constant matrix or row times a vector, spelt out so that XLA fuses it with its neighbours."""
    return sum(column[..., None] * x for column, x in zip(matrix.T, vector, strict=True) if column.any())
