"""What a learned policy has to beat: the best fixed gain, MPC, and the isolator as made by hand."""

from itertools import product

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from controller.design import design_of
from controller.policies.cell import CellPolicy
from controller.policies.guide import Guidance, Guide
from controller.policies.isolator import Isolator, Tuning
from controller.policies.linear import Gains, comfort_cost, comfort_gain
from hil.learning.episodes import TUNING_SEED, Course, Episodes, Measures
from hil.learning.side_by_side import ride_together

# With weight 1 on body acceleration squared, w⁴ on travel and v² on body velocity alone would put the
# body's poles near w and v rad/s.
TRAVEL_RAD_PER_S = (0.5, 1.5, 4, 6, 8, 11, 15)
VELOCITY_RAD_PER_S = (0, 5, 15, 40, 100, 250)
TYRE_RAD_PER_S = (0, 15)
FOLLOW_RAD_PER_S = (0.5, 1.5, 2.5, 4, 6, 9)  # for the isolator
TUNING_TICKS = 20_000  # for each candidate, on a random road
TUNING_CARS = 6  # at least, where they are scattered
BREACH_COST = 10.0  # breaking a limit in a tenth of the episodes counts as doubling the discomfort


def retuned_gain(course: Course, gated: bool = True) -> tuple[Floats, Floats | None]:
    """The LQR gain, of a grid of weights and the config's own, that rides this course best.

    With one from the grid comes its cost-to-go.
    """
    model, grid = course.design.model.prompt, [*product(TRAVEL_RAD_PER_S, VELOCITY_RAD_PER_S, TYRE_RAD_PER_S)]
    gains = np.array([course.design.lqr_gain, *(comfort_gain(model, *each) for each in grid)])
    road_m, rigs, judged, _ = _tuning_episodes(course)
    together = Episodes(np.tile(road_m, (len(gains), 1)), [*rigs] * len(gains), judged)
    extra = np.repeat(course.design.lqr_gain - gains, len(rigs), axis=0)
    charged = _charged(course, course.ride(Gains(extra), together, gated), len(rigs))
    best = int(np.nanargmin(charged))
    return gains[best], comfort_cost(model, *grid[best - 1]) if best else None


def hand_made_isolator(course: Course, told: Config, preview_s: float, gated: bool = True) -> CellPolicy:
    """For the rig that it is `told` of, with the one of FOLLOW_RAD_PER_S that rides this course best."""
    isolators = [Isolator(design_of(told), Guide(told.rate_hz, preview_s, each)) for each in FOLLOW_RAD_PER_S]
    policies = [CellPolicy("isolator", each.cell(Tuning(), Guidance()), each.inputs) for each in isolators]
    episodes = _tuning_episodes(course)
    ridden = ride_together(course, policies, episodes, gated, "total")
    return policies[np.nanargmin([_charged(course, each, len(episodes.rigs)) for each in ridden])]


def _tuning_episodes(course: Course) -> Episodes:
    ticks = len(course.prepared(TUNING_SEED).height_m)
    count = max(TUNING_CARS if course.scatter else 1, TUNING_TICKS // ticks) if course.varies else 1
    road_m, rigs, judged, command_m = course.episodes(range(TUNING_SEED, TUNING_SEED + count))
    ticks = min(ticks, TUNING_TICKS)
    return Episodes(road_m[:, :ticks], rigs, slice(judged.start, min(judged.stop, ticks)), command_m)


def _charged(course: Course, measures: Measures, count: int) -> Floats:
    """For each candidate, which has `count` episodes in a row."""
    discomfort, broke = (
        measures[name].reshape(-1, count).mean(axis=1) for name in (course.discomfort, "broke_limit")
    )
    return np.asarray(discomfort * (1 + BREACH_COST * broke))
