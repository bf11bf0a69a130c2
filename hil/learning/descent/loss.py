"""What gradient descent minimises: discomfort as a share of LQR's, and what that alone would overlook."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import linprog

from controller.arrays import Floats
from controller.config import Config
from controller.model import STATES
from controller.sets import SafetySets
from hil.learning.descent.surrogate import Trace
from hil.station.kinds import EncoderStation, ExactStation

PEAK_SHARE = 0.8
SETTLING_S, STILL_MPS = 1.0, 0.003
FENCE_EVERY_S = 0.004


class Weights(NamedTuple):
    force_rate: float  # its mean square, over LQR's
    travel: float  # its mean square, over its limit's
    unrest: float  # the travel and acceleration left once the road has been still for SETTLING_S
    peak: float  # acceleration beyond PEAK_SHARE of LQR's peak
    fence: float  # going beyond `fence_share` of the way to where the gate steps in
    fence_share: float


# A rig needs margin, and a motor that is spared; an exact model needs neither.
WEIGHTS = {
    EncoderStation: Weights(
        force_rate=0.008, travel=0.1, unrest=0.7, peak=1.0, fence=100.0, fence_share=0.92
    ),
    ExactStation: Weights(force_rate=0.0, travel=0.0, unrest=0.0, peak=0.0, fence=0.2, fence_share=1.0),
}


class Loss(NamedTuple):
    """The arrays after `fence` hold LQR's figures on each episode's road."""

    config: Config
    weights: Weights
    tyre_weight: float
    fence: Floats
    absolute: Floats  # 1 where discomfort is the mean of |acceleration|, and 0 where it is its RMS
    discomfort: Floats
    peak_mps2: Floats
    force_rate_n_per_s: Floats
    tyre_m: Floats

    def __call__(self, trace: Trace, road_mps: jax.Array) -> jax.Array:
        config, accel, weights = self.config, jnp.abs(trace.accel_mps2), self.weights
        discomfort = jnp.where(self.absolute, accel.mean(axis=0), jnp.sqrt((accel**2).mean(axis=0) + 1e-9))
        force_rate = jnp.diff(trace.force_n, axis=0) * config.rate_hz / self.force_rate_n_per_s
        travel = jnp.abs(trace.seen[:, STATES.index("travel_m")]) / np.abs(config.limits.travel_m).min()
        settled = still_for(road_mps, config.ticks(SETTLING_S))
        tyre = ((trace.seen[:, STATES.index("tyre_m")] / self.tyre_m) ** 2).mean(axis=0)
        return (
            jnp.sqrt((discomfort / self.discomfort) ** 2 + self.tyre_weight * tyre + 1e-18).mean()
            + weights.force_rate * (force_rate**2).mean()
            + weights.travel * (travel**2).mean()
            + weights.unrest * (settled * (travel + accel / self.discomfort)).sum() / (1 + settled.sum())
            + weights.peak * _beyond(accel.max(axis=0) / self.peak_mps2, PEAK_SHARE)
            + weights.fence * _beyond(self._reach(trace), weights.fence_share)
        )

    def _reach(self, trace: Trace) -> jax.Array:
        """How near each episode comes to the fence. Its tick is found first, which spares the gradient."""
        points = jnp.concatenate([trace.seen, trace.adjustment_n[:, None]], axis=1)
        points = points[:: self.config.ticks(FENCE_EVERY_S)].transpose(2, 0, 1)
        nearest = (jax.lax.stop_gradient(points) @ self.fence.T).max(axis=2).argmax(axis=1)
        return (points[jnp.arange(len(points)), nearest] @ self.fence.T).max(axis=1)


def fence(sets: SafetySets, lqr_gain: Floats, rays: Floats) -> Floats:
    """Rows [rays, 5] with row · (state, adjustment) ≤ 1 wherever the gate admits the adjustment.

    A gate that knows the road is taken to see a flat one ahead, since the policy sees none.
    Each touches that set where its ray leaves it: it is the dual of the LP that goes furthest along the ray.
    """
    now, later = np.hsplit(sets.rows, [5])
    now = now + np.outer(now[:, -1], [*(sets.gain - lqr_gain), 0])  # the rows' moves add to the backup law
    furthest = -np.eye(1 + later.shape[1])[0]
    rows = []
    for ray in rays:
        result = linprog(furthest, np.column_stack([now @ ray, later]), sets.bounds, bounds=(None, None))
        if result.success:
            rows.append(result.ineqlin.marginals @ now / (result.ineqlin.marginals @ sets.bounds))
    return np.unique(np.round(rows, 6), axis=0)


def _beyond(shares: jax.Array, allowed: float) -> jax.Array:
    return (jax.nn.relu(shares - allowed) ** 2).mean()


def still_for(road_mps: jax.Array, ticks: int) -> jax.Array:
    moves = jnp.cumsum(jnp.abs(road_mps) > STILL_MPS, axis=0)
    return moves == jnp.pad(moves, [(ticks, 0), (0, 0)], constant_values=-1)[: len(moves)]
