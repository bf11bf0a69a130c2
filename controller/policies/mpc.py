"""Linear MPC around a fixed gain, on OSQP."""

import numpy as np

from controller.arrays import Floats, Selection
from controller.design import Design
from controller.model import STATES
from controller.policies.base import Policy

CHECKED_TICKS = 50  # at most, spread over the horizon
LIMIT_SHARE = 0.95  # it knows of no disturbance, and so aims a little inside
SLACK_WEIGHT = 1e4
TOLERANCE = 1e-4


class Mpc(Policy):
    """Minimises `gain`'s own LQR cost subject to the limits, over the gate's horizon and moves, on OSQP.

    Written as moves added to that LQR, the cost is their sum of squares, so while LQR alone would keep the
    limits no solver is called. It expects the road to keep its velocity for half a jump's time.
    """

    name, inputs = "mpc", (*STATES, "road_velocity_mps")

    def __init__(self, design: Design, gain: Floats) -> None:
        config, model = design.config, design.model.prompt
        self._extra = design.lqr_gain - gain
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
        rows = np.vstack([checked / bounds[:, None] for bounds in design.limits])
        rows = rows.reshape(-1, rows.shape[-1]) / LIMIT_SHARE
        self.known, self.moves = np.hsplit(rows[rows.any(axis=1)], [5])  # each row may reach 1

    def reset(self, episodes: Selection) -> None:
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

    def _first_move(self, slack: Floats) -> float:
        from osqp import SolverStatus as Status

        self._solver.update(u=slack)
        result = self._solver.solve(raise_error=False)
        if result.info.status_val == Status.OSQP_SIGINT:
            raise KeyboardInterrupt  # it swallows the signal
        usable = Status.OSQP_SOLVED, Status.OSQP_SOLVED_INACCURATE, Status.OSQP_MAX_ITER_REACHED
        return result.x[0] if result.info.status_val in usable else 0.0
