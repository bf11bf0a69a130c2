"""How far the real outputs can stray from the gate's prediction, at each look-ahead.

Plant, delay, filter and backup law together are one linear system, driven by the road's velocity w and by
inputs v that are known only to lie within ±v̄:

    s' = A s + Bw w + B v,    y = C s + D v

The gate predicts y from the estimate, with w = v = 0. By superposition, k ticks on it is wrong by

    Σ_j h(j) w(k - j)  +  Σ_j H(j) v(k - j)  +  C A^k e,    j = 0 ... k

where h and H are the impulse responses and e is the error already in the estimate. The margin bounds
each term:

    road       w̄ Σ |h(j)| over the worst stretch as long as a jump,  +  Φ⁻¹(β) σ √Σ h(j)²  for its noise
    coming     Σ_j |H(j)| v̄
    inherited  Σ_i |C A^k E A^i B| v̄, since e = E s, and s is the sum of all past inputs' responses
    offset     what the outputs already were when the encoders were zeroed
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from controller.arrays import Floats
from controller.config import Envelope, Uncertainty, ticks_covering
from controller.errors import InputError
from controller.kalman import Filter
from controller.model import BETWEEN_PLATES, OUTPUTS, Model, OutputBounds

SETTLED = 1e-12  # responses are followed until they have shrunk by this much, far below the sets' back-off
MAX_SETTLING_TICKS = 2**17
MIN_SLACK = 0.02  # the share of each limit that the margins must leave to the controller


class ClosedLoop(NamedTuple):
    """The system above. s is (state, estimate, queue, the road's last misreading, the last delay error)."""

    a: Floats
    b_road: Floats
    b: Floats
    c: Floats
    d: Floats
    bounds: Floats  # v̄
    residual: Floats  # the filter's next residual, on (s, v)
    error: Floats  # E: the part of s that the gate does not know
    known: Floats  # s from (state, queue) where the estimate is right, as it is under the road alone


class Margins(NamedTuple):
    """[look-ahead, outputs], from the tick of the measurement. The last row holds for ever."""

    per_jump_mps: Floats
    noise: Floats
    other: Floats
    jump_mps: float

    @property
    def road(self) -> Floats:
        return self.jump_mps * self.per_jump_mps + self.noise

    @property
    def total(self) -> Floats:
        return self.road + self.other


def closed_loop(filter: Filter, gain: Floats, uncertainty: Uncertainty, mistimed_n: float) -> ClosedLoop:
    """v is friction, a push on the body, one on the wheel, each encoder's error, and the delay error.

    That last is the part of a force, up to `mistimed_n`, that acts in a neighbouring tick. What one tick
    loses the next gains, so the plant feels only its change, which moves it far less than a push would.
    """
    model, plant = filter.model, filter.model.delayed
    n, q, mistimes = model.states, model.queue_length, int(mistimed_n > 0)
    size = 2 * n + q + 1 + mistimes
    # Each signal is written as the matrix that picks it out of (s, w, v).
    sizes = [n, n, q, 1, mistimes, 1, 1, 2, len(filter.errors_m), mistimes]
    state, estimate, queue, last_misread, last_mistimed, road, friction, pushes, errors, mistimed = np.split(
        np.eye(sum(sizes)), np.cumsum(sizes[:-1])
    )
    z, estimated_z = np.vstack([state, queue]), np.vstack([estimate, queue])
    force = -gain @ model.predictor @ estimated_z
    pushes = pushes + np.outer(BETWEEN_PLATES, friction)

    next_z = plant.a @ z + np.outer(plant.b, force) + np.outer(plant.b_road, road) + plant.b_push @ pushes
    next_z[:n] += np.outer(model.prompt.b, (last_mistimed - mistimed).sum(axis=0))
    output = plant.c @ z + np.outer(plant.d, force) + plant.d_push @ pushes

    misread, misread_road = np.vsplit(filter.misreading @ errors, [-1])
    read_road = road + (misread_road - last_misread) / model.tick_s
    filter_inputs = np.vstack([estimated_z, force, read_road, filter.c @ next_z[:n] + misread])
    next_estimate = filter.update[:n] @ filter_inputs

    step = np.vstack([next_z[:n], next_estimate, next_z[n:], misread_road, mistimed])
    (a, b_road, b), (c, _, d) = np.hsplit(step, [size, size + 1]), np.hsplit(output, [size, size + 1])
    between_n = uncertainty.friction_n + uncertainty.off_balance_n
    pushes_n = between_n, uncertainty.body_force_n, uncertainty.wheel_force_n
    return ClosedLoop(
        a,
        b_road.ravel(),
        b,
        c,
        d,
        bounds=np.array([*pushes_n, *filter.errors_m, *[mistimed_n] * mistimes]),
        residual=np.delete(filter.residual @ filter_inputs, size, axis=1),
        error=np.vstack([state - estimate, 0 * estimated_z, last_misread, last_mistimed])[:, :size],
        known=np.vstack([state + estimate, queue]).T[:size],
    )


def decay(a: Floats) -> Floats:
    """The powers of `a`, from the zeroth to one that has shrunk to SETTLED."""
    powers = np.eye(len(a))[None]
    while np.abs(powers[-1]).max() > SETTLED:
        if len(powers) >= MAX_SETTLING_TICKS or np.abs(powers[-1]).max() > 1 / SETTLED:
            raise InputError(
                f"the LQR loop does not settle within {MAX_SETTLING_TICKS} ticks; "
                "add damping with the `lqr` weights, or lower `rate_hz`"
            )
        powers = np.concatenate([powers, powers @ (powers[-1] @ a)])
    return powers[: np.flatnonzero(np.abs(powers).max(axis=(1, 2)) > SETTLED)[-1] + 2]


def find_margins(loop: ClosedLoop, envelope: Envelope, tick_s: float, offset: Floats) -> Margins:
    powers = decay(loop.a)
    free = loop.c @ powers  # C A^k, [look-ahead, output, s]
    h = np.concatenate([np.zeros((1, len(loop.c))), free @ loop.b_road])
    big_h = np.concatenate([loop.d[None], free @ loop.b])
    coming = np.cumsum(np.abs(big_h) @ loop.bounds, axis=0)
    free = np.concatenate([free, free[-1:]]).reshape(-1, len(loop.a))
    inherited = sum(np.abs(free @ error) for error in _past_errors(loop, powers))

    width = ticks_covering(envelope.jump_s, 1 / tick_s)
    swept = np.cumsum(np.abs(h), axis=0)
    swept[width:] -= swept[:-width].copy()
    return Margins(
        per_jump_mps=np.maximum.accumulate(swept) if envelope.at_any_time else swept,
        noise=NormalDist().inv_cdf(envelope.confidence)
        * envelope.noise_std_mps
        * np.sqrt(np.cumsum(h**2, axis=0)),
        other=coming + np.reshape(inherited, coming.shape) + offset,
        jump_mps=envelope.jump_mps,
    )


def zero_offset(plant: Model, off_balance_n: float) -> Floats:
    """|C A⁻¹ Bp p|: how far the outputs were from zero when the encoders were zeroed, held there by p."""
    return np.abs(plant.c @ np.linalg.solve(plant.a, plant.b_push @ BETWEEN_PLATES)) * off_balance_n


def _past_errors(loop: ClosedLoop, powers: Floats) -> Floats:
    """E A^i B v̄: the error now, from each input at full size on each past tick. [causes, s]."""
    errors = (loop.error @ powers @ loop.b * loop.bounds).transpose(0, 2, 1).reshape(-1, len(loop.a))
    size = np.abs(errors).max(axis=1)
    return np.vstack([errors[size > SETTLED * size.max()], np.zeros(len(loop.a))])


def largest_jump_mps(margins: Margins, limits: OutputBounds) -> Floats:
    """The largest jump that each of OUTPUTS leaves slack for, to four decimals."""
    slack = (1 - MIN_SLACK) * limits.nearest - margins.noise - margins.other
    if (slack <= 0).any():
        raise InputError(
            f"the safety set is empty on any road: `uncertainty`, sensing errors and the envelope's noise "
            f"alone break limits.{OUTPUTS[slack.min(axis=0).argmin()]}"
        )
    return np.floor((slack / np.maximum(margins.per_jump_mps, SETTLED)).min(axis=0) * 1e4) / 1e4


def require_slack(margins: Margins, limits: OutputBounds) -> None:
    """Refuse margins that would leave the safety sets empty, or as good as empty."""
    largest_mps = largest_jump_mps(margins, limits)
    tightest = int(largest_mps.argmin())
    if margins.jump_mps > largest_mps[tightest]:
        raise InputError(
            f"the safety set is empty: the envelope breaks limits.{OUTPUTS[tightest]}. The largest that fits "
            f"is `envelope: {{jump_mps: {largest_mps[tightest]:g}}}`; set that, or widen the limit"
        )


def residual_bounds(loop: ClosedLoop, smoothing: float) -> Floats:
    """The most that the filter's residuals can reach, once smoothed by r += smoothing (residual - r)."""
    from_state, from_input = np.hsplit(smoothing * loop.residual, [len(loop.a)])
    count = len(loop.residual)
    a = np.block([[loop.a, np.zeros((len(loop.a), count))], [from_state, (1 - smoothing) * np.eye(count)]])
    impulses = decay(a)[:, -count:] @ np.vstack([loop.b, from_input])
    return np.abs(impulses).sum(axis=0) @ loop.bounds
