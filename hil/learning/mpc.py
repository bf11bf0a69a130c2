"""Constrained MPC on OSQP, as a baseline.

It minimises an LQR's own cost subject to the limits. Written as moves added to that LQR, the cost is their
sum of squares, so while LQR alone would keep the limits the answer is zero and no solver is called.
"""

import numpy as np

from controller.arrays import Episodes, Floats
from controller.config import Config
from controller.lqr import lqr_gain
from controller.model import STATES, discretise, output_bounds
from controller.policy import Policy

CHECKED_TICKS = 50  # at most, spread over the horizon
LIMIT_SHARE = 0.95  # it knows of no disturbance, and so aims a little inside
SLACK_WEIGHT = 1e4
TOLERANCE = 1e-4


class Mpc(Policy):
    """Over the gate's horizon and moves. It expects the road to keep its velocity for half a jump's time."""

    name, inputs = "mpc", (*STATES, "road_velocity_mps")

    def __init__(self, config: Config, gain: Floats) -> None:
        model, self.metadata = discretise(config.plant, config.tick_s), {}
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

    def reset(self, episodes: Episodes) -> None:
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

    def propose(self, status: Floats) -> None:
        self.output = status[:, :4] @ self._extra
        room = 1 - status[:, :5] @ self.known.T
        for episode in np.flatnonzero(room.min(axis=1) < 0):
            self.output[episode] += self._unit_n * self._first_move(room[episode])

    def _first_move(self, room: Floats) -> float:
        from osqp import SolverStatus as Status

        self._solver.update(u=room)
        result = self._solver.solve(raise_error=False)
        if result.info.status_val == Status.OSQP_SIGINT:
            raise KeyboardInterrupt  # it swallows the signal
        usable = Status.OSQP_SOLVED, Status.OSQP_SOLVED_INACCURATE, Status.OSQP_MAX_ITER_REACHED
        return result.x[0] if result.info.status_val in usable else 0.0
