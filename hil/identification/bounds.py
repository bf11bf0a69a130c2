"""Bounds on the forces that the identified model leaves out, for the safety sets and the model monitor."""

import math
from dataclasses import replace

import numpy as np

from controller.arrays import Floats
from controller.config import Config, Uncertainty
from controller.model import BETWEEN_PLATES
from hil.identification.balance import LINEAR, balance
from hil.identification.fit import Fit
from hil.identification.log import Log
from hil.identification.parameters import Parameters

HEADROOM = 1.5  # a longer drive will pass the peak of a short experiment
FRICTION_HEADROOM = 1.1
TRAVEL, FORCE = (
    Parameters._fields.index("spring_n_per_m"),
    Parameters._fields.index("force_gain"),
)  # what each multiplies


def measure_uncertainty(fit: Fit, config: Config) -> Uncertainty:
    """For the model that has the fitted parameters and no friction."""
    logs = map(_mended, fit.logs, fit.predicted_m)
    balances = [balance(log, fit.body_mass_kg, fit.parameters.delay_s) for log in logs]
    terms = np.abs(np.concatenate([each.terms for each in balances]))

    friction_n = FRICTION_HEADROOM * (fit.parameters.friction_n + fit.error.friction_n)
    unexplained_n = np.max(
        [_unexplained_n(each.lacking_n(fit.parameters), friction_n) for each in balances], 0
    )

    # A parameter's error acts in proportion to the motion, so stretch the logged motion to the limits.
    travel_m, force_n = (min(map(abs, limit)) for limit in (config.limits.travel_m, config.limits.force_n))
    peaks = terms.max(axis=0)
    peaks *= max(1, travel_m / peaks[0, TRAVEL])
    peaks[:, FORCE] = force_n
    body_n, wheel_n = HEADROOM * unexplained_n + peaks @ np.array(fit.error[LINEAR])
    return Uncertainty(
        friction_n=_rounded_up(friction_n),
        body_force_n=_rounded_up(body_n),
        wheel_force_n=_rounded_up(wheel_n),
        off_balance_n=_rounded_up(friction_n),
    )


def _unexplained_n(lacking_n: Floats, friction_n: float) -> Floats:
    """The most on each plate in one log, beyond friction and the steady force of a zero off balance."""
    between_n = lacking_n @ BETWEEN_PLATES / 2
    off_balance_n = np.clip((between_n.max() + between_n.min()) / 2, -friction_n, friction_n)
    explained_n = np.clip(between_n, off_balance_n - friction_n, off_balance_n + friction_n)
    return np.asarray(np.abs(lacking_n - np.outer(explained_n, BETWEEN_PLATES)).max(axis=0))


def _mended(log: Log, predicted_m: Floats) -> Log:
    """Gaps filled along the prediction: the corners of a straight bridge would pass for forces."""
    time_s, errors_m = log.time_s, (log.plates_m - predicted_m)[log.recorded]
    bridged_m = [np.interp(time_s, time_s[log.recorded], error_m) for error_m in errors_m.T]
    return replace(log, plates_m=predicted_m + np.column_stack(bridged_m))


def _rounded_up(force_n: float) -> float:
    return math.ceil(force_n * 1000) / 1000
