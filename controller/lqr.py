"""The nominal controller."""

import numpy as np
from scipy.linalg import solve_discrete_are

from controller.arrays import Floats
from controller.config import Config
from controller.errors import InputError
from controller.model import discretise


def lqr_gain(config: Config) -> Floats:
    """K [4] such that u = -K x minimises the sum of x'Qx + R u² over ticks."""
    model = discretise(config.plant, config.tick_s)
    q, r = np.diag(config.lqr.state_weights), config.lqr.force_weight
    try:
        cost = solve_discrete_are(model.a, model.b[:, None], q, [[r]])
    except (np.linalg.LinAlgError, ValueError):
        raise InputError("no LQR gain stabilises this plant; check `plant` and the `lqr` weights") from None
    return model.b @ cost @ model.a / (r + model.b @ cost @ model.b)
