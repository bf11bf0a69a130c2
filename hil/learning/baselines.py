"""What a learned policy has to beat: the best that a fixed gain can do."""

from itertools import product

import numpy as np

from controller.arrays import Floats
from controller.policies.linear import Gains, comfort_gain
from hil.learning.episodes import TUNING_SEED, Course, Episodes

# With weight 1 on body acceleration squared, w⁴ on travel and v² on body velocity alone would put the
# body's poles near w and v rad/s.
TRAVEL_RAD_PER_S = (0.5, 1.5, 4, 6, 8, 11, 15)
VELOCITY_RAD_PER_S = (0, 5, 15, 40, 100, 250)
TYRE_RAD_PER_S = (0, 15)
TUNING_TICKS = 20_000  # for each candidate, on a random road
TUNING_CARS = 6  # at least, where they are scattered
BREACH_COST = 10.0  # breaking a limit in a tenth of the episodes counts as doubling the discomfort


def retuned_gain(course: Course, gated: bool = True) -> Floats:
    """The LQR gain, of a grid of weights and the config's own, that rides this course best."""
    weights = product(TRAVEL_RAD_PER_S, VELOCITY_RAD_PER_S, TYRE_RAD_PER_S)
    gains = np.array(
        [course.design.lqr_gain, *(comfort_gain(course.design.model.prompt, *each) for each in weights)]
    )
    ticks = len(course.prepared(TUNING_SEED).height_m)
    count = max(TUNING_CARS if course.scatter else 1, TUNING_TICKS // ticks) if course.varies else 1
    road_m, rigs, judged, _ = course.episodes(range(TUNING_SEED, TUNING_SEED + count))
    ticks = min(ticks, TUNING_TICKS)
    judged = slice(judged.start, min(judged.stop, ticks))
    together = Episodes(np.tile(road_m[:, :ticks], (len(gains), 1)), [*rigs] * len(gains), judged)
    measures = course.ride(Gains(np.repeat(course.design.lqr_gain - gains, count, axis=0)), together, gated)
    discomfort, broke = (
        measures[name].reshape(-1, count).mean(axis=1) for name in (course.discomfort, "broke_limit")
    )
    return gains[np.nanargmin(discomfort * (1 + BREACH_COST * broke))]
