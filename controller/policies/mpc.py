"""Linear MPC around a fixed gain, on OSQP."""

import numpy as np

from controller.arrays import Floats, Indices, Selection
from controller.design import Design
from controller.model import STATES, Model
from controller.policies.base import Policy
from controller.policies.linear import ACCEL
from controller.policies.naming import ROAD

CHECKED_TICKS = 50  # at most, spread over the horizon
FAR_MOVES, ROAD_SPANS = 10, 100  # over a preview
LIMIT_SHARE = 0.95  # it knows of no disturbance, and so aims a little inside
SLACK_WEIGHT = 1e4
TOLERANCE = 1e-4


class Mpc(Policy):
    """Minimises `gain`'s own LQR cost subject to the limits, over the gate's horizon and moves, on OSQP.

    Written as moves added to that LQR, the cost is their sum of squares, so while LQR alone would keep the
    limits no solver is called. It expects the road to keep its velocity for half a jump's time.

    With a preview it knows the road instead, and its horizon reaches as far. Given the gain's `cost`, as
    from `comfort_cost`, it then also feeds forward what that makes of the road ahead.
    """

    name = "mpc"

    def __init__(
        self, design: Design, gain: Floats, cost: Floats | None = None, preview_s: float = 0.0
    ) -> None:
        config, model = design.config, design.model.prompt
        self._unit_n, seen_ticks = np.abs(config.limits.force_n).min(), round(preview_s * config.rate_hz)
        beyond = max(seen_ticks - sum(config.move_ticks), 0)
        move_ticks = np.array([*config.move_ticks, *filter(None, _even_spans(beyond, FAR_MOVES))])
        self.weights = move_ticks / move_ticks.sum()
        names, road_mps = _road_ahead(design, seen_ticks, move_ticks.sum())
        self.inputs = (*STATES, *names)

        # All is a matrix on (state, what is seen of the road, moves in units of the force limit).
        state, seen, moves = np.split(np.eye(len(self.inputs) + len(move_ticks)), [4, len(self.inputs)])
        road_mps = road_mps @ seen
        fed_n = _fed_forward(model, gain, cost, road_mps) if seen_ticks and cost is not None else 0 * road_mps
        self._extra = ((design.lqr_gain - gain) @ state + fed_n[0])[: len(self.inputs)]
        outputs = []
        for tick, move in enumerate(np.repeat(moves, move_ticks, axis=0)):
            force = self._unit_n * move + fed_n[tick] - gain @ state
            outputs.append(model.c @ state + np.outer(model.d, force))
            state = model.a @ state + np.outer(model.b, force) + np.outer(model.b_road, road_mps[tick])
        checked = np.array(outputs[:: -(-len(outputs) // CHECKED_TICKS)])
        rows = np.vstack([checked / bounds[:, None] for bounds in design.limits])
        rows = rows.reshape(-1, rows.shape[-1]) / LIMIT_SHARE
        self.known, self.moves = np.hsplit(rows[rows.any(axis=1)], [len(self.inputs)])  # each row may reach 1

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
        adjustment_n = inputs @ self._extra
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


def _even_spans(ticks: int, count: int) -> Indices:
    return np.diff(np.arange(count + 1) * ticks // count)


def _road_ahead(design: Design, seen_ticks: int, ticks: int) -> tuple[list[str], Floats]:
    """What to ask for, and from that the road's velocity [ticks, inputs]."""
    config = design.config
    if not seen_ticks:
        moving = np.arange(ticks) < config.ticks(config.envelope.jump_s / 2)
        return ["road_velocity_mps"], moving[:, None].astype(float)
    spans = _even_spans(seen_ticks, min(ROAD_SPANS, seen_ticks))
    slopes = np.diff(np.eye(len(spans) + 1), axis=0) / spans[:, None] * config.rate_hz
    names = [f"{ROAD}@{tick * config.tick_s:.12g}" for tick in (0, *spans.cumsum())]
    return names, np.pad(np.repeat(slopes, spans, axis=0), ((0, ticks - seen_ticks), (0, 0)))


def _fed_forward(model: Model, gain: Floats, cost: Floats, road_mps: Floats) -> Floats:
    """LQR's force for a known road, on each tick: the slope of the cost still to come, worked backwards."""
    closed, weight = model.a - np.outer(model.b, gain), model.d[ACCEL] ** 2 + model.b @ cost @ model.b
    slope, forces_n = np.zeros((len(closed), road_mps.shape[1])), []
    for each_mps in road_mps[::-1]:
        slope = closed.T @ slope + np.outer(cost @ model.b_road, each_mps)
        forces_n.append(-model.b @ slope / weight)
    return np.array(forces_n[::-1])
