"""Fixed gains as policies."""

import numpy as np
from scipy.linalg import solve_discrete_are

from controller.arrays import Floats
from controller.model import OUTPUTS, Model
from controller.policies.base import Policy


class Gains(Policy):
    """A fixed gain as an adjustment: the state times `extra`, which is [4] or [episodes, 4]."""

    name = "gain"

    def __init__(self, extra: Floats) -> None:
        self._extra = extra

    def propose(self, inputs: Floats) -> Floats:
        return np.vecdot(inputs, self._extra)


def comfort_gain(model: Model, travel: float, velocity: float, tyre: float) -> Floats:
    """K [4] such that u = -K x minimises the sum of accel² + travel⁴ x₁² + velocity² x₂² + tyre⁴ x₃²."""
    accel = OUTPUTS.index("body_accel_mps2")
    # With the acceleration itself as the input, the cost has no cross term and is well conditioned.
    cancel, b = model.c[accel] / model.d[accel], model.b / model.d[accel]
    a = model.a - np.outer(model.b, cancel)
    cost = solve_discrete_are(a, b[:, None], np.diag([travel**4, velocity**2, tyre**4, 0.0]), [[1.0]])
    return cancel + b @ cost @ a / (1 + b @ cost @ b) / model.d[accel]
