"""Fixed gains as policies."""

import numpy as np
from scipy.linalg import solve_discrete_are

from controller.arrays import Floats
from controller.model import OUTPUTS, Model
from controller.policies.base import Policy

ACCEL = OUTPUTS.index("body_accel_mps2")


class Gains(Policy):
    """A fixed gain as an adjustment: the state times `extra`, which is [4] or [episodes, 4]."""

    name = "gain"

    def __init__(self, extra: Floats) -> None:
        self._extra = extra

    def propose(self, inputs: Floats) -> Floats:
        return np.vecdot(inputs, self._extra)


def comfort_cost(model: Model, travel: float, velocity: float, tyre: float) -> Floats:
    """P [4, 4] such that x' P x is the least sum of accel² + travel⁴ x₁² + velocity² x₂² + tyre⁴ x₃²."""
    # With the acceleration itself as the input, the cost has no cross term and is well conditioned.
    a, b = model.a - np.outer(model.b, model.c[ACCEL] / model.d[ACCEL]), model.b / model.d[ACCEL]
    return np.asarray(
        solve_discrete_are(a, b[:, None], np.diag([travel**4, velocity**2, tyre**4, 0.0]), [[1.0]])
    )


def comfort_gain(model: Model, travel: float, velocity: float, tyre: float) -> Floats:
    """K [4] such that u = -K x gives that least sum."""
    weighed, c, d = model.b @ comfort_cost(model, travel, velocity, tyre), model.c[ACCEL], model.d[ACCEL]
    return np.asarray((weighed @ model.a + d * c) / (weighed @ model.b + d**2))
