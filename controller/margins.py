"""How far the real outputs can stray from the gate's prediction, at each look-ahead.

The gate predicts from the estimate with a flat road. The loop is linear, so what really happens is that
prediction plus the loop's response to everything that it left out: the road, unmodelled forces, encoder
errors, a force that comes early or late, and the error already in the estimate. Each is bounded here from
its impulse response.
"""

from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from controller.errors import InputError
from controller.kalman import kalman_filter
from controller.lqr import lqr_gain
from controller.model import BETWEEN_PLATES, OUTPUTS, discretise, output_bounds, quarter_car
from controller.settings import changed

SETTLED = 1e-12  # responses are followed until they have shrunk by this much, far below the sets' back-off
MAX_SETTLING_TICKS = 2**17
MIN_ROOM = 0.02  # the share of each limit that the margins must leave to the controller


class ClosedLoop(NamedTuple):
    """Plant, estimator, delay and LQR as one system: s' = a s + b v, y = c s + d v.

    v is road velocity, then the bounded inputs: friction, a push on the body, one on the wheel, the
    errors of the travel, road and body encoders, and the slip. y is OUTPUTS. s is the plant's state, the
    estimate, the road encoder's last error, the forces on their way to the motor, and the last slip if any.

    The slip is the share of a force that acts in a neighbouring tick. What one tick loses the next gains, so
    the plant feels only the slip's change, which moves it far less than a push of that size would.
    """

    a: Floats
    b: Floats
    c: Floats
    d: Floats
    bounds: Floats  # of the bounded inputs
    residual: Floats  # [measurements, len(s) + len(v)]: what the filter's next prediction misses by


class Margins(NamedTuple):
    """[look-ahead, 4] for each of OUTPUTS, from the tick of the measurement. The last row holds for ever."""

    road: Floats
    other: Floats

    @property
    def total(self) -> Floats:
        return self.road + self.other


def closed_loop(config: Config) -> ClosedLoop:
    model = discretise(config.plant, config.tick_s)
    sees, gain = kalman_filter(config, model)
    sensing, uncertainty, delay = config.sensing, config.uncertainty, config.sensing.delay_ticks
    slips = int(sensing.delay_error_ticks > 0)
    size = 9 + delay + slips
    # Each signal is written as the matrix that picks it out of (s, v).
    state, estimate, last_road_error, queue, last_slip, road, friction, pushes, errors, slip = np.split(
        np.eye(size + 7 + slips), np.cumsum([4, 4, 1, delay, slips, 1, 1, 2, 3])
    )
    if sensing.kind == "exact":
        errors, misread = 0 * errors, 0 * state
    else:
        misread = np.array([errors[0], errors[2] - errors[1]])
    ahead = estimate
    for force in queue:
        ahead = model.a @ ahead + np.outer(model.b, force)
    forces = np.vstack([queue, -lqr_gain(config) @ ahead])
    pushes = pushes + np.outer(BETWEEN_PLATES, friction)
    driven = np.outer(model.b, forces[0]) + np.outer(model.b_road, road)
    slipped = np.outer(model.b, (last_slip - slip).sum(axis=0))
    next_state = model.a @ state + driven + slipped + model.b_push @ pushes
    predicted = (
        model.a @ estimate + driven + np.outer(model.b_road, errors[1] - last_road_error) / config.tick_s
    )
    residual = sees @ (next_state - predicted) + misread
    step = np.vstack([next_state, predicted + gain @ residual, errors[1], forces[1:], slip])
    output = model.c @ state + np.outer(model.d, forces[0]) + model.d_push @ pushes
    bounds = [uncertainty.friction_n, uncertainty.body_force_n, uncertainty.wheel_force_n]
    bounds += [sensing.travel_error_m, sensing.road_error_m, sensing.body_error_m]
    bounds += [sensing.delay_error_ticks * max(map(abs, config.limits.force_n))] * slips
    (a, b), (c, d) = np.hsplit(step, [size]), np.hsplit(output, [size])
    return ClosedLoop(a, b, c, d, np.array(bounds), residual)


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


@lru_cache(maxsize=8)
def margins(config: Config) -> Margins:
    loop = closed_loop(config)
    powers = decay(loop.a)
    seen = loop.c @ powers  # [look-ahead, output, s]
    impulses = np.concatenate([loop.d[None], seen @ loop.b])
    seen = np.concatenate([seen, seen[-1:]])
    coming = np.cumsum(np.abs(impulses[:, :, 1:]) @ loop.bounds, axis=0)
    past_errors = _past_errors(loop, powers, config.sensing.delay_ticks)
    inherited = sum(np.abs(seen.reshape(-1, len(loop.a)) @ past) for past in past_errors)
    other = coming + np.reshape(inherited, (-1, 4))
    if config.sensing.delay_error_ticks:
        other[:, OUTPUTS.index("body_accel_mps2")] += _accel_drift_mps2(config)
    return Margins(_road_margin(config, impulses[:, :, 0]), other)


def _accel_drift_mps2(config: Config) -> float:
    """How far spring and damper move the body's acceleration in a tick, as a late force is still on then.

    An estimate from above, not a bound: the fastest mode swings through the whole travel, at full force.
    """
    model = quarter_car(config.plant)
    travel_m, force_n = (max(map(abs, limit)) for limit in (config.limits.travel_m, config.limits.force_n))
    fastest_per_s = np.abs(np.linalg.eigvals(model.a)).max()
    travel_mps = fastest_per_s * travel_m
    travel_mps2 = fastest_per_s * travel_mps + (model.b[1] - model.b[3]) * force_n
    return float(config.tick_s * np.abs(model.a[1, :2]) @ [travel_mps, travel_mps2])


def _road_margin(config: Config, impulse: Floats) -> Floats:
    envelope = config.envelope
    width = config.ticks(envelope.jump_s)
    impulse = np.vstack([impulse, np.zeros((width, 4))])
    swept = np.cumsum(np.abs(impulse), axis=0)
    swept[width:] -= swept[:-width].copy()
    jump = envelope.jump_mps * (np.maximum.accumulate(swept) if envelope.at_any_time else swept)
    noise_std = envelope.noise_std_mps * np.sqrt(np.cumsum(impulse**2, axis=0))
    return (jump + NormalDist().inv_cdf(envelope.confidence) * noise_std)[:-width]


def _past_errors(loop: ClosedLoop, powers: Floats, delay_ticks: int) -> Floats:
    """The estimator's error now, from each bounded input at full size on each past tick: [causes, s]."""
    past = (powers @ loop.b[:, 1:] * loop.bounds).transpose(0, 2, 1).reshape(-1, len(loop.a))
    errors = past.copy()
    errors[:, :4] -= past[:, 4:8]
    errors[:, 4:8] = errors[:, 9 : 9 + delay_ticks] = 0  # the gate knows the estimate and the forces
    size = np.abs(errors).max(axis=1)
    return np.vstack([errors[size > SETTLED * size.max()], np.zeros(len(loop.a))])


def largest_envelope(config: Config) -> Config:
    """`config`, with its jump cut if need be to the largest that the limits leave room for."""
    return changed(
        config, envelope={"jump_mps": min(config.envelope.jump_mps, float(largest_jump_mps(config).min()))}
    )


def require_room(config: Config) -> None:
    """Refuse a config whose safety sets would be empty, or as good as empty."""
    largest_mps = largest_jump_mps(config)
    tightest = int(largest_mps.argmin())
    if config.envelope.jump_mps > largest_mps[tightest]:
        raise InputError(
            f"the safety set is empty: the envelope breaks limits.{OUTPUTS[tightest]}. The largest that fits "
            f"is `envelope: {{jump_mps: {largest_mps[tightest]:g}}}`; set that, or widen the limit"
        )


def largest_jump_mps(config: Config) -> Floats:
    """The largest jump that each of OUTPUTS leaves room for, to four decimals."""
    low, high = output_bounds(config.limits)
    without = margins(changed(config, envelope={"jump_mps": 0.0})).total
    per_mps = margins(changed(config, envelope={"jump_mps": 1.0})).total - without
    room = (1 - MIN_ROOM) * np.minimum(-low, high) - without
    if (room <= 0).any():
        raise InputError(
            f"the safety set is empty on any road: `uncertainty`, sensing errors and the envelope's noise "
            f"alone break limits.{OUTPUTS[room.min(axis=0).argmin()]}"
        )
    return np.floor((room / np.maximum(per_mps, SETTLED)).min(axis=0) * 1e4) / 1e4


def residual_bounds(config: Config, smoothing: float) -> Floats:
    """The most that the filter's residuals can reach, once smoothed by r += smoothing (residual - r)."""
    loop = closed_loop(config)
    from_state, from_input = np.hsplit(smoothing * loop.residual, [len(loop.a)])
    count = len(loop.residual)
    a = np.block([[loop.a, np.zeros((len(loop.a), count))], [from_state, (1 - smoothing) * np.eye(count)]])
    impulses = decay(a)[:, -count:] @ np.vstack([loop.b, from_input])[:, 1:]
    return np.abs(impulses).sum(axis=0) @ loop.bounds
