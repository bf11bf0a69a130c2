"""A differentiable likeness of hil.simulation: car, friction, encoders, estimator and delay, with no gate.

It only gives gradients. What a policy is worth is always measured with the real supervisor.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from controller.config import Config
from controller.design import design_of
from controller.kalman import ENCODER_C
from controller.model import BETWEEN_PLATES, discretise, quarter_car


class Cars(NamedTuple):
    """Every array here has the episodes on its last axis, which XLA vectorises."""

    step: Any  # [4, 6, episodes]: the next state from the state, the force between the plates and the road
    accel: Any  # [5, episodes]: body acceleration from the state and that force
    force_gain: Any
    friction_n: Any


class Motion(NamedTuple):
    state: Any  # [4, episodes]
    estimate: Any
    queue: tuple[Any, ...]  # the forces on their way to the motor, oldest first


class Trace(NamedTuple):
    """[ticks, ..., episodes]."""

    seen: jax.Array  # what the policy was given
    adjustment_n: jax.Array
    force_n: jax.Array
    accel_mps2: jax.Array


def cars_of(rigs: Sequence[Config]) -> Cars:
    def car(rig: Config) -> Cars:
        model = discretise(quarter_car(rig.simulated_plant), rig.tick_s)
        return Cars(
            np.column_stack([model.a, model.b_push @ BETWEEN_PLATES, model.b_road]),
            np.append(model.c[1], model.d_push[1] @ BETWEEN_PLATES),
            rig.simulated_plant.force_gain,
            rig.simulation.friction_n,
        )

    return Cars(*(np.stack(part, axis=-1) for part in zip(*map(car, rigs), strict=True)))


class Surrogate:
    def __init__(self, config: Config) -> None:
        model, sensing = design_of(config).model.prompt, config.sensing
        self._config, self._gain = config, design_of(config).lqr_gain
        self._exact = sensing.kind == "exact"
        self._predict = np.column_stack([model.a, model.b, model.b_road])[..., None]
        self._filter = design_of(config).filter.gain[..., None]
        self._count_m = np.array([sensing.travel_error_m, sensing.road_error_m, sensing.body_error_m])

    def at_rest(self, episodes: int) -> Motion:
        zero = jnp.zeros((4, episodes))
        return Motion(zero, zero, (zero[0],) * self._config.sensing.delay_ticks)

    def drive(
        self,
        policy: Callable[[jax.Array], jax.Array],
        cars: Cars,
        motion: Motion,
        road_mps: jax.Array,
        key: jax.Array,
    ) -> tuple[Motion, Trace]:
        """Go on from `motion` over `road_mps` [ticks, episodes]. Rounding to counts is drawn as noise."""
        noise = jax.random.uniform(key, (3, len(road_mps) + 1, road_mps.shape[1]), minval=-0.5, maxval=0.5)
        travel_m, road_m, body_m = noise * self._count_m[:, None, None]
        misread_m = jnp.stack([travel_m, body_m - road_m], axis=1)[1:]
        read_mps = road_mps + jnp.diff(road_m, axis=0) * self._config.rate_hz

        def tick(motion: Motion, inputs: tuple[jax.Array, ...]) -> tuple[Motion, Trace]:
            road_mps, read_mps, misread_m = inputs
            seen = motion.estimate
            for force_n in () if self._exact else motion.queue:
                seen = _times(self._predict, *seen, force_n)
            adjustment_n = policy(seen.T)
            force_n = jnp.clip(adjustment_n - _times(self._gain, *seen), *self._config.limits.force_n)
            acting_n, *queue = *motion.queue, force_n

            push_n, between = cars.force_gain * acting_n, cars.step[:, 4]
            free = _times(cars.step, *motion.state, push_n, road_mps)
            stopping_n = (free[3] - free[1]) / (between[1] - between[3])
            friction_n = jnp.clip(stopping_n, -cars.friction_n, cars.friction_n)
            estimate = state = free + between * friction_n
            accel_mps2 = _times(cars.accel[None], *motion.state, push_n + friction_n)[0]
            if not self._exact:
                predicted = _times(self._predict, *motion.estimate, acting_n, read_mps)
                miss_m = _times(ENCODER_C[..., None], *(state - predicted)) + misread_m
                estimate = predicted + _times(self._filter, *miss_m)
            return Motion(state, estimate, tuple(queue)), Trace(seen, adjustment_n, force_n, accel_mps2)

        return jax.lax.scan(tick, motion, (road_mps, read_mps, misread_m))


def _times(matrix: Any, *columns: jax.Array) -> Any:
    """A matrix times a vector, spelt out so that XLA fuses it with its neighbours."""
    return sum(
        (matrix[:, index] if matrix.ndim > 1 else matrix[index]) * x for index, x in enumerate(columns)
    )
