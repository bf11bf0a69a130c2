"""A differentiable likeness of hil.simulation for a Cell: car, delay, friction, wear and sensors.

Friction has the simulator's substeps, since a slip that is mistimed by half a tick shows in the ride.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from controller.config import Config
from controller.model import BETWEEN_PLATES, OUTPUTS, discretise, quarter_car, share_arrived
from controller.policies.cell import Cell
from hil.simulation.car import substeps_in

MOST_SUBSTEPS = 4

_ACCEL = OUTPUTS.index("body_accel_mps2")


class Cars(NamedTuple):
    """Every array here has the episodes on its first axis.

    The rows of `free` and `friction` are the next state, then the sliding speed as each substep ends, and
    then body acceleration as each begins.
    """

    free: Any  # from the state, the road's velocity, the pushes, and the forces written, newest first
    friction: Any  # what a newton of it adds in each substep
    friction_n: Any
    breakaway_share: Any
    breakaway_mps: Any
    guide_friction_n: Any
    guide_ns_per_m: (
        Any  # [episodes, plates]: until they slip, the guides are dampers as stiff as a tick allows
    )
    cogging_n: Any
    cogging_period_m: Any
    accel_noise_std_mps2: Any
    accel_bias_mps2: Any


class Motion(NamedTuple):
    state: Any
    forces_n: Any  # those written, newest first
    accel_mps2: Any  # as the last tick began
    memory: Any  # the cell's


class Trace(NamedTuple):
    """[ticks, episodes]."""

    travel_m: Any
    tyre_m: Any
    force_n: Any
    accel_mps2: Any  # [ticks, episodes, substeps]


def cars_of(rigs: Sequence[Config]) -> Cars:
    delays_ticks = [rig.simulated_delay_ticks + rig.simulation.amplifier_lag_ticks for rig in rigs]
    ages = 1 + max(1, math.ceil(max(delays_ticks)))
    cars = (_car(rig, delay_ticks, ages) for rig, delay_ticks in zip(rigs, delays_ticks, strict=True))
    return Cars(*(np.array(part, dtype=np.float32) for part in zip(*cars, strict=True)))


def at_rest(cars: Cars, cell: Cell) -> Motion:
    episodes, _, causes = cars.free.shape
    shapes = (4,), (causes - 8,), (), (cell.memory_size,)
    return Motion(*(jnp.zeros((episodes, *shape)) for shape in shapes))


def drive(
    config: Config,
    counts_m: Sequence[float],
    cell: Cell,
    cars: Cars,
    motion: Motion,
    plate_m: jax.Array,
    ahead_m: jax.Array,
    key: jax.Array,
) -> tuple[Motion, Trace]:
    """Go on from `motion`. `counts_m` are the steps of the travel, road and body encoders.

    `plate_m` [ticks + 2, episodes] runs from the tick before, and `ahead_m` is [ticks, episodes, taps].
    """
    substeps = cars.friction.shape[-1]
    read_m = _counted(plate_m, counts_m[1])
    noise = jax.random.normal(key, plate_m[2:].shape) * cars.accel_noise_std_mps2 + cars.accel_bias_mps2

    def tick(motion: Motion, given: tuple[jax.Array, ...]) -> tuple[Motion, Trace]:
        road_m, road_mps, read_m, read_mps, noise_mps2, ahead_m = given
        travel_m, body_mps, tyre_m, wheel_mps = motion.state.T
        encoders_m = (
            _counted(travel_m, counts_m[0]),
            read_m,
            _counted(road_m + tyre_m + travel_m, counts_m[2]),
        )
        sensed = *encoders_m, motion.accel_mps2 + noise_mps2, motion.forces_n[:, 0], read_mps
        force_n, memory = cell(jnp.column_stack([*sensed, ahead_m]), motion.memory, jnp)
        forces_n = jnp.column_stack([jnp.clip(force_n, *config.limits.force_n), motion.forces_n])

        most_n = cars.guide_friction_n[:, None]
        pushes_n = -jnp.clip(cars.guide_ns_per_m * motion.state[:, 1::2], -most_n, most_n)
        fixed_m, fixed_mps = jax.lax.stop_gradient((travel_m, body_mps - wheel_mps))
        cogging_n = cars.cogging_n * jnp.sin(2 * np.pi * fixed_m / cars.cogging_period_m)
        grip_n = cars.friction_n * (
            1 + cars.breakaway_share * jnp.exp(-((fixed_mps / cars.breakaway_mps) ** 2))
        )
        causes = jnp.column_stack(
            [motion.state, road_mps, pushes_n - cogging_n[:, None] * BETWEEN_PLATES, forces_n]
        )
        moved = (cars.free * causes[:, None]).sum(axis=-1)
        for index in range(substeps):
            stopping_n = -moved[:, 4 + index] / cars.friction[:, 4 + index, index]
            moved += cars.friction[..., index] * jnp.clip(stopping_n, -grip_n, grip_n)[:, None]
        accel_mps2 = moved[:, -substeps:]
        after = Motion(moved[:, :4], forces_n[:, :-1], accel_mps2[:, 0], memory)
        return after, Trace(travel_m, tyre_m, forces_n[:, 0], accel_mps2)

    road_mps, read_mps = (jnp.diff(each, axis=0) * config.rate_hz for each in (plate_m[1:], read_m[:-1]))
    return jax.lax.scan(tick, motion, (plate_m[1:-1], road_mps, read_m[1:-1], read_mps, noise, ahead_m))


def _counted(true_m: jax.Array, count_m: float) -> jax.Array:
    """Rounded, but with the gradient that it had."""
    return true_m + jax.lax.stop_gradient(jnp.round(true_m / count_m) * count_m - true_m)


def _car(rig: Config, delay_ticks: float, ages: int) -> Cars:
    plant, substeps = rig.simulated_plant, min(substeps_in(rig.tick_s), MOST_SUBSTEPS)
    step = discretise(quarter_car(plant), rig.tick_s / substeps)
    state, road, pushes, forces, frictions = np.split(np.eye(7 + ages + substeps), [4, 5, 7, 7 + ages])
    sliding, accel = [], []
    for index, friction in enumerate(frictions):
        arrived = [share_arrived(delay_ticks, age + index / substeps, 1 / substeps) for age in range(ages)]
        force, pushed = np.diff([0, *arrived]) @ forces, pushes + np.outer(BETWEEN_PLATES, friction)
        accel.append(step.c[_ACCEL] @ state + step.d[_ACCEL] * force + step.d_push[_ACCEL] @ pushed)
        state = step.a @ state + np.outer(step.b, force) + np.outer(step.b_road, road) + step.b_push @ pushed
        sliding.append(state[1] - state[3])
    free, friction = np.hsplit(np.vstack([state, sliding, accel]), [-substeps])
    guide_ns_per_m = np.array([plant.body_mass_kg, plant.wheel_mass_kg]) * rig.rate_hz
    own = {"free": free, "friction": friction, "guide_ns_per_m": guide_ns_per_m}
    return Cars(
        **{name: own[name] if name in own else getattr(rig.simulation, name) for name in Cars._fields}
    )
