"""The best that a fixed gain can do: the baseline that any learned policy has to beat."""

from itertools import product

import numpy as np
from scipy.linalg import solve_discrete_are

from controller.arrays import Floats
from controller.config import Config
from controller.model import STATES, discretise
from controller.policy import Policy
from hil.learning.course import TUNING_SEED, Course, Episodes

# With weight 1 on body acceleration squared, w⁴ on travel and v² on body velocity alone would put the
# body's poles near w and v rad/s.
TRAVEL_RAD_PER_S = (0.5, 1.5, 4, 6, 8, 11, 15)
VELOCITY_RAD_PER_S = (0, 5, 15, 40, 100, 250)
TYRE_RAD_PER_S = (0, 15)
TUNING_TICKS = 20_000  # for each candidate, on a random road
TUNING_CARS = 6  # at least, where they are scattered
BREACH_COST = 10.0  # breaking a limit in a tenth of the episodes counts as doubling the discomfort


class Gains(Policy):
    """A fixed gain as an adjustment: the state times `extra`, which is [4] or [episodes, 4]."""

    name, inputs = "gain", STATES

    def __init__(self, extra: Floats) -> None:
        self._extra, self.metadata = extra, {}

    def propose(self, status: Floats) -> None:
        self.output = np.vecdot(status[:, :4], self._extra)


def comfort_gain(config: Config, travel: float, velocity: float, tyre: float) -> Floats:
    """K [4] such that u = -K x minimises the sum of accel² + travel⁴ x₁² + velocity² x₂² + tyre⁴ x₃²."""
    model = discretise(config.plant, config.tick_s)
    # With the acceleration itself as the input, the cost has no cross term and is well conditioned.
    cancel, b = model.c[1] / model.d[1], model.b / model.d[1]
    a = model.a - np.outer(model.b, cancel)
    cost = solve_discrete_are(a, b[:, None], np.diag([travel**4, velocity**2, tyre**4, 0.0]), [[1.0]])
    return cancel + b @ cost @ a / (1 + b @ cost @ b) / model.d[1]


def retuned_gain(course: Course, gated: bool = True) -> Floats:
    """The LQR gain, of a grid of weights and the config's own, that rides this course best."""
    weights = product(TRAVEL_RAD_PER_S, VELOCITY_RAD_PER_S, TYRE_RAD_PER_S)
    gains = np.array([course.sets.gain, *(comfort_gain(course.config, *each) for each in weights)])
    ticks = len(course.prepared(TUNING_SEED).height_m)
    count = max(TUNING_CARS if course.scatter else 1, TUNING_TICKS // ticks) if course.varies else 1
    road_m, rigs, judged = course.episodes(range(TUNING_SEED, TUNING_SEED + count))
    ticks = min(ticks, TUNING_TICKS)
    judged = slice(judged.start, min(judged.stop, ticks))
    together = Episodes(np.tile(road_m[:, :ticks], (len(gains), 1)), [*rigs] * len(gains), judged)
    measures = course.ride(Gains(np.repeat(course.sets.gain - gains, count, axis=0)), together, gated)
    discomfort, broke = (
        measures[name].reshape(-1, count).mean(axis=1) for name in (course.discomfort, "broke_limit")
    )
    return gains[np.nanargmin(discomfort * (1 + BREACH_COST * broke))]
