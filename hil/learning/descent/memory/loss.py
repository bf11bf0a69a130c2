"""What a policy with memory is trained to minimise, and its marks. All sizes are shares of LQR's."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from controller.config import Config
from controller.design import design_of
from controller.model import OUTPUTS
from hil.learning.baselines import BREACH_COST
from hil.learning.curves import MARKS, Row
from hil.learning.descent.loss import still_for
from hil.learning.descent.memory.curriculum import Kind, Ride
from hil.learning.descent.memory.ideal import stride_ticks
from hil.learning.descent.memory.surrogate import Trace
from hil.learning.episodes import Measures

RMS, PEAK, TYRE = "rms_body_accel_mps2", "peak_body_accel_mps2", "rms_tyre_m"
LEFT_BY_ISOLATOR = 0.06  # about the discomfort that no guide can remove
LOOK_AHEAD_S = 0.1  # the gate's margin grows with this; beyond it, a plan can brake in time
UNKNOWN_ROAD_SHARE = 0.8  # of the travel, where the gate is not told of the road
SETTLING_S = 4.0
FORCE_RATE_N_PER_S = 150.0
# Beyond these shares the loss charges for travel, of what the gate allows, and for peaks.
TRAVEL_SHARE, PEAK_SHARE = 0.96, 0.8
TRAVEL_WEIGHT, PEAK_WEIGHT, UNREST_WEIGHT, RATE_WEIGHT, HIGH_RATE_WEIGHT = 200.0, 20.0, 3.0, 0.1, 3.0
# In a score, each of these counts as doubling the discomfort: an override in one lap of ten, and force
# rates that are on average a tenth over their most.
OVERRIDE_COST, HIGH_RATE_COST, MOST_RATE_N_PER_S = 10.0, 10.0, 200.0


class Loss:
    def __init__(self, config: Config, kinds: Sequence[Kind], tyre_weight: float) -> None:
        self._config, self._kinds, self._tyre_weight = config, kinds, tyre_weight
        self._step_s, self._travel_m = stride_ticks(config) * config.tick_s, _allowed_travel_m(config)

    def of_guide(self, trace: Trace, ride: Ride, kinds: Any) -> jax.Array:
        accel, lqr, step_s = jnp.abs(trace.accel_mps2[..., 0]), ride.lqr, self._step_s
        counts = step_s * np.arange(len(accel))[:, None] >= [self._kinds[kind].lead_in_s for kind in kinds]
        comfort = (counts * accel**2).mean(axis=0) / lqr[RMS] ** 2 + LEFT_BY_ISOLATOR**2
        tyre = (trace.tyre_m**2).mean(axis=0) / lqr[TYRE] ** 2
        travel = jnp.abs(trace.travel_m) / self._travel_m
        settled = still_for(jnp.diff(ride.plate_m, axis=0) / step_s, round(SETTLING_S / step_s))
        return (
            self._typical(comfort + self._tyre_weight * tyre, kinds)
            + RATE_WEIGHT * _rate(trace, step_s).mean()
            + UNREST_WEIGHT * (settled * travel**2).sum() / (1 + settled.sum())
            + TRAVEL_WEIGHT * _beyond(travel.max(axis=0), TRAVEL_SHARE).mean()
            + PEAK_WEIGHT * _beyond(accel.max(axis=0) / lqr[PEAK], PEAK_SHARE).mean()
        )

    def of_isolator(self, trace: Trace, lqr: Measures) -> jax.Array:
        """Each lane's logarithm, so that those in which the guide is at work do not drown the rest."""
        comfort = (trace.accel_mps2**2).mean(axis=(0, 2)) / lqr[RMS] ** 2
        rate = _rate(trace, self._config.tick_s)
        return (
            jnp.log(comfort + (2 * LEFT_BY_ISOLATOR) ** 2).mean()
            + RATE_WEIGHT * rate.mean()
            + HIGH_RATE_WEIGHT * _beyond(jnp.sqrt(rate.mean()), 1)
        )

    def marks(self, ours: Measures, lqr: Measures, kinds: Any) -> Row:
        comfort, tyre = ((ours[name] / np.maximum(lqr[name], 1e-9)) ** 2 for name in (RMS, TYRE))
        squares = comfort + self._tyre_weight * tyre, comfort, tyre
        cost, discomfort, tyre_load = np.exp([self._typical(each, kinds) for each in squares]).tolist()
        too_fast = np.maximum(ours["rms_force_rate_n_per_s"] / MOST_RATE_N_PER_S - 1, 0)
        charges = (
            OVERRIDE_COST * ours["interfered"] + HIGH_RATE_COST * too_fast + BREACH_COST * ours["broke_limit"]
        )
        marks = cost * (1 + charges.mean()), discomfort, tyre_load, ours["overridden"].mean()
        return dict(zip(MARKS, map(float, marks), strict=True))

    def _typical(self, squares: Any, kinds: Any) -> jax.Array:
        """The logarithm of each kind's RMS, averaged: halving counts the same on every kind of road."""
        members = kinds == np.arange(len(self._kinds))[:, None]
        logarithms = jnp.log(members @ squares / members.sum(axis=1)) / 2
        return jnp.average(logarithms, weights=np.array([kind.weight for kind in self._kinds]))


def _allowed_travel_m(config: Config) -> float:
    design, travel = design_of(config), OUTPUTS.index("travel_m")
    share = UNKNOWN_ROAD_SHARE
    if road := design.sets.road:
        share = design.sets.bounds[
            (road.channel == travel) & (road.look_ahead <= config.ticks(LOOK_AHEAD_S))
        ].min()
    return float(share * design.limits.nearest[travel])


def _rate(trace: Trace, step_s: float) -> jax.Array:
    return ((jnp.diff(trace.force_n, axis=0) / step_s / FORCE_RATE_N_PER_S) ** 2).mean(axis=0)


def _beyond(shares: jax.Array, allowed: float) -> jax.Array:
    """Grows as the square of the excess at first, and then evenly, so that no one lane rules an update."""
    excess = jax.nn.relu(shares - allowed)
    return excess**2 / (1 + 10 * excess)
