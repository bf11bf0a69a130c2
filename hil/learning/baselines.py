"""What a learned policy has to beat: the best that a fixed gain can do, and MPC around that gain."""

from itertools import product

import numpy as np
from scipy.linalg import solve_discrete_are

from controller import arrays
from controller.arrays import Floats
from controller.config import Config
from controller.lqr import lqr_gain
from controller.model import STATES, discretise, output_bounds
from controller.policy import Policy
from hil.learning.episodes import TUNING_SEED, Course, Episodes

# With weight 1 on body acceleration squared, w⁴ on travel and v² on body velocity alone would put the
# body's poles near w and v rad/s.
TRAVEL_RAD_PER_S = (0.5, 1.5, 4, 6, 8, 11, 15)
VELOCITY_RAD_PER_S = (0, 5, 15, 40, 100, 250)
TYRE_RAD_PER_S = (0, 15)
TUNING_TICKS = 20_000  # for each candidate, on a random road
TUNING_CARS = 6  # at least, where they are scattered
BREACH_COST = 10.0  # breaking a limit in a tenth of the episodes counts as doubling the discomfort

# MPC
CHECKED_TICKS = 50  # at most, spread over the horizon
LIMIT_SHARE = 0.95  # it knows of no disturbance, and so aims a little inside
SLACK_WEIGHT = 1e4
TOLERANCE = 1e-4


class Gains(Policy):
    """A fixed gain as an adjustment: the state times `extra`, which is [4] or [episodes, 4]."""

    name = "gain"

    def __init__(self, extra: Floats) -> None:
        self._extra = extra

    def propose(self, inputs: Floats) -> Floats:
        return np.vecdot(inputs, self._extra)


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


class Mpc(Policy):
    """Minimises `gain`'s own LQR cost subject to the limits, over the gate's horizon and moves, on OSQP.

    Written as moves added to that LQR, the cost is their sum of squares, so while LQR alone would keep the
    limits no solver is called. It expects the road to keep its velocity for half a jump's time.
    """

    name, inputs = "mpc", (*STATES, "road_velocity_mps")

    def __init__(self, config: Config, gain: Floats) -> None:
        model = discretise(config.plant, config.tick_s)
        self._extra = lqr_gain(config) - gain
        self._unit_n = np.abs(config.limits.force_n).min()
        self.weights = np.array(config.move_ticks) / sum(config.move_ticks)

        # The outputs on each tick, as matrices on (state, road velocity, moves in units of the force limit).
        state, (road,), moves = np.split(np.eye(5 + len(self.weights)), [4, 5])
        outputs = []
        for tick, move in enumerate(np.repeat(moves, config.move_ticks, axis=0)):
            force = self._unit_n * move - gain @ state
            outputs.append(model.c @ state + np.outer(model.d, force))
            moving = tick < config.ticks(config.envelope.jump_s / 2)
            state = model.a @ state + np.outer(model.b, force) + moving * np.outer(model.b_road, road)
        checked = np.array(outputs[:: -(-len(outputs) // CHECKED_TICKS)])
        rows = np.vstack([checked / bounds[:, None] for bounds in output_bounds(config.limits)])
        rows = rows.reshape(-1, rows.shape[-1]) / LIMIT_SHARE
        self.known, self.moves = np.hsplit(rows[rows.any(axis=1)], [5])  # each row may reach 1

    def reset(self, episodes: arrays.Episodes) -> None:
        import osqp
        from scipy import sparse

        count = len(self.moves)
        self._solver = osqp.OSQP()
        self._solver.setup(
            sparse.diags([*self.weights, SLACK_WEIGHT], format="csc"),
            np.zeros(len(self.weights) + 1),
            sparse.csc_matrix(np.column_stack([self.moves, -np.ones(count)])),
            np.full(count, -np.inf),
            np.ones(count),
            eps_abs=TOLERANCE,
            eps_rel=TOLERANCE,
            verbose=False,
        )

    def propose(self, inputs: Floats) -> Floats:
        adjustment_n = inputs[:, : len(STATES)] @ self._extra
        slack = 1 - inputs @ self.known.T
        for episode in np.flatnonzero(slack.min(axis=1) < 0):
            adjustment_n[episode] += self._unit_n * self._first_move(slack[episode])
        return adjustment_n

    def _first_move(self, room: Floats) -> float:
        from osqp import SolverStatus as Status

        self._solver.update(u=room)
        result = self._solver.solve(raise_error=False)
        if result.info.status_val == Status.OSQP_SIGINT:
            raise KeyboardInterrupt  # it swallows the signal
        usable = Status.OSQP_SOLVED, Status.OSQP_SOLVED_INACCURATE, Status.OSQP_MAX_ITER_REACHED
        return result.x[0] if result.info.status_val in usable else 0.0
