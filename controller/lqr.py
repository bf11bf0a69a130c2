"""The nominal controller."""

import numpy as np
from scipy.linalg import solve_discrete_are

from controller.arrays import Floats
from controller.config import Lqr
from controller.errors import InputError
from controller.model import Model

ROUNDING = 1e-6  # of a Q that was typed in


def lqr_gain(model: Model, lqr: Lqr) -> Floats:
    """The given K, or else the one for which u = -K x minimises the sum of x'Qx + R u² over ticks."""
    if lqr.gain:
        return np.array(lqr.gain)
    weights, r = np.array(lqr.state_weights), lqr.force_weight
    q = np.diag(weights) if weights.ndim == 1 else (weights + weights.T) / 2
    if np.linalg.eigvalsh(q).min() < -ROUNDING * np.abs(q).max():
        raise InputError("lqr.state_weights rewards some states: Q must be positive semidefinite")
    try:
        cost = solve_discrete_are(model.a, model.b[:, None], q, [[r]])
    except (np.linalg.LinAlgError, ValueError):
        raise InputError("no LQR gain stabilises this plant; check `plant` and the `lqr` weights") from None
    return model.b @ cost @ model.a / (r + model.b @ cost @ model.b)


def is_stable(model: Model, gain: Floats) -> bool:
    return bool(np.abs(np.linalg.eigvals(model.a - np.outer(model.b, gain))).max() < 1)
