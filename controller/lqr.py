"""The nominal controller."""

import numpy as np
from scipy.linalg import solve_discrete_are

from controller.arrays import Floats
from controller.config import Lqr
from controller.errors import InputError
from controller.model import Model


def lqr_gain(model: Model, weights: Lqr) -> Floats:
    """K [states] such that u = -K x minimises the sum of x'Qx + R u² over ticks."""
    q, r = np.diag(weights.state_weights), weights.force_weight
    try:
        cost = solve_discrete_are(model.a, model.b[:, None], q, [[r]])
    except (np.linalg.LinAlgError, ValueError):
        raise InputError("no LQR gain stabilises this plant; check `plant` and the `lqr` weights") from None
    return model.b @ cost @ model.a / (r + model.b @ cost @ model.b)
