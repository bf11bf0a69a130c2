"""Bounds on the forces that the identified model leaves out, for the safety sets and the model monitor."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from controller.arrays import Floats
from controller.config import Config, ShakeDownSettings, Uncertainty
from hil.identification.balance import LINEAR, balance
from hil.identification.fit import Fit
from hil.identification.log import Log
from hil.identification.parameters import Parameters
from hil.station.shake_down import LEFT_OF_GRIP, TIMES_GRIP

HEADROOM = 1.5  # a longer drive will pass the peak of a short experiment
FRICTION_HEADROOM = 1.1
NEAR_REST_M = 0.002  # plates that are let go stick within this travel
NEAR_THE_LIMIT = 0.6  # from this share of the travel on, a log shows how the spring bends
SLIDING_MPS = 0.012  # below this, friction may be anything up to its limit
# What each of these parameters multiplies.
TRAVEL, SPEED, FORCE = map(Parameters._fields.index, ("spring_n_per_m", "damper_ns_per_m", "force_gain"))


class Bounds(NamedTuple):
    uncertainty: Uncertainty
    shake_down: ShakeDownSettings


def travel_share(fit: Fit, config: Config) -> float:
    """How much of its limit the logged travel reached."""
    reached_m = max(np.abs(np.diff(log.plates_m)).max() for log in fit.logs)
    return float(reached_m / max(map(abs, config.limits.travel_m)))


def measure_bounds(fit: Fit, config: Config) -> Bounds:
    """For the model that has the fitted parameters and no friction.

    What the body lacks, beyond its guides' friction, acts between the plates. Such a force cancels in the
    sum over both plates, so what that sum lacks acts on the wheel alone.
    """
    found, noise = fit.parameters, fit.noise
    logs = map(_mended, fit.logs, fit.predicted_m)
    balances = [balance(log, fit.body_mass_kg, found.delay_s) for log in logs]
    on_body_n, on_wheel_n = np.concatenate([each.lacking_n(found) for each in balances]).T
    terms = np.concatenate([each.terms for each in balances])
    travel_m = terms[:, 0, TRAVEL]

    share, bend_n = min(travel_share(fit, config), 1), Polynomial([0.0])
    if share >= NEAR_THE_LIMIT:
        rubbing = np.concatenate([each.rubbing for each in balances])
        bend_n = _bend_n(travel_m, terms[:, 0, SPEED], rubbing, on_body_n)
    bent_n = np.abs(bend_n(np.linspace(*config.limits.travel_m))).max()

    sliding_n = FRICTION_HEADROOM * (found.friction_n + noise.friction_n)
    guide_n = FRICTION_HEADROOM * (found.guide_friction_n + noise.guide_friction_n)
    between_n = sliding_n + bent_n + _beyond_n(on_body_n - bend_n(travel_m), sliding_n + guide_n)
    at_rest_n = on_body_n[np.abs(travel_m) < NEAR_REST_M]
    grip_n = sliding_n + guide_n + _beyond_n(at_rest_n, sliding_n + guide_n)
    wheel_n = _beyond_n(on_body_n + on_wheel_n, 2 * guide_n)

    # Noise in a parameter acts in proportion to the motion, of which the logs showed only a share.
    peaks = np.abs([terms[:, 0], terms.sum(axis=1)]).max(axis=1)
    unseen = peaks * (1 / share - 1)
    unseen[0, FORCE] = max(max(map(abs, config.limits.force_n)) - peaks[0, FORCE], 0)
    unseen_between_n, unseen_wheel_n = np.linalg.norm(unseen * noise[LINEAR], axis=1)

    # The guides too may hold both plates as the encoders are zeroed: the spring bears the body's share of
    # that, and the tyre both.
    moving_wheel_n = guide_n + wheel_n + unseen_wheel_n
    return Bounds(
        Uncertainty(
            friction_n=_rounded_up(between_n + unseen_between_n),
            body_force_n=_rounded_up(guide_n),
            wheel_force_n=_rounded_up(moving_wheel_n + 2 * guide_n),
            off_balance_n=_rounded_up(grip_n),
        ),
        ShakeDownSettings(
            force_n=_rounded_up(TIMES_GRIP * grip_n / abs(found.force_gain)),
            off_balance_n=_rounded_up(max(LEFT_OF_GRIP * grip_n, HEADROOM * _left_off_balance_n(fit))),
            wheel_force_n=_rounded_up(moving_wheel_n + LEFT_OF_GRIP * 2 * guide_n),
        ),
    )


def _left_off_balance_n(fit: Fit) -> float:
    """What friction was in fact holding after a shake-down, where a log began with one."""
    starts_m = [log.plates_m[0] for log in fit.logs if log.bench and log.bench.shaken_down]
    return fit.parameters.spring_n_per_m * max((abs(body - wheel) for wheel, body in starts_m), default=0.0)


def _beyond_n(forces_n: Floats, explained_n: float) -> float:
    return HEADROOM * float(np.max(np.abs(forces_n) - explained_n, initial=0))


def _bend_n(travel_m: Floats, speed_mps: Floats, rubbing: Floats, lacking_n: Floats) -> Polynomial:
    """What the spring lacks, as a cubic in the travel. Friction is fitted beside it, or it would bend it."""
    sliding, unit_m = np.abs(speed_mps) > SLIDING_MPS, np.abs(travel_m).max()
    causes = np.column_stack([np.vander(travel_m / unit_m, 4, increasing=True), rubbing, speed_mps])
    return Polynomial(np.linalg.lstsq(causes[sliding], lacking_n[sliding])[0][:4], domain=[-unit_m, unit_m])


def _mended(log: Log, predicted_m: Floats) -> Log:
    """Gaps filled along the prediction: the corners of a straight bridge would pass for forces."""
    time_s, errors_m = log.time_s, (log.plates_m - predicted_m)[log.recorded]
    bridged_m = [np.interp(time_s, time_s[log.recorded], error_m) for error_m in errors_m.T]
    return replace(log, plates_m=predicted_m + np.column_stack(bridged_m))


def _rounded_up(force_n: float) -> float:
    return math.ceil(force_n * 1000) / 1000
