"""A car whose body does just what the guide wants. It is cheap enough for whole laps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from controller.config import Config
from controller.policies.guide import Guidance, Guide
from hil.learning.bound import isolated_car
from hil.learning.descent.memory.surrogate import Trace

STEP_S = 0.008  # holding for so long delays the force about as much as the isolator does


class Cars(NamedTuple):
    step: Any  # [episodes, the next state and this force, the state and acceleration and road's velocity]


def stride_ticks(config: Config) -> int:
    return max(1, round(STEP_S * config.rate_hz))


def cars_of(rigs: Sequence[Config]) -> Cars:
    cars = (isolated_car(rig, stride_ticks(rig) * rig.tick_s) for rig in rigs)
    steps = [[*np.column_stack([car.a, car.b, car.b_road]), [*car.c, car.d, 0]] for car in cars]
    return Cars(np.array(steps, np.float32))


def drive(
    config: Config, guide: Guide, guidance: Guidance, cars: Cars, plate_m: Any, command_m: Any
) -> Trace:
    """From rest. The heights are [steps, episodes]."""
    step_s = stride_ticks(config) * config.tick_s
    cell, road_mps = guide.cell(guidance, step_s, jnp), jnp.diff(plate_m, axis=0) / step_s
    taps = np.arange(len(road_mps))[:, None] + np.rint(guide.ahead_s / step_s).astype(int)
    rises_m = (command_m[taps] - plate_m[:-1, None]).transpose(0, 2, 1)
    seen_mps = jnp.pad(road_mps, ((1, 0), (0, 0)))[:-1]

    def step(carried: Any, given: Any) -> tuple[Any, Trace]:
        (state, memory), (road_mps, seen_mps, rises_m) = carried, given
        accel_mps2, memory = cell(jnp.column_stack([state, seen_mps, rises_m]), memory, jnp)
        moved = (cars.step * jnp.column_stack([state, accel_mps2, road_mps])[:, None]).sum(axis=-1)
        return (moved[:, :4], memory), Trace(state[:, 0], state[:, 2], moved[:, 4], accel_mps2[:, None])

    at_rest = tuple(jnp.zeros((len(cars.step), size)) for size in (4, cell.memory_size))
    return jax.lax.scan(step, at_rest, (road_mps, seen_mps, rises_m))[1]
