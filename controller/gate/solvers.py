"""The gate's LP: minimise Σ cost[j] |z[j]| subject to rows z <= bounds, for `bounds` that change each tick.

Work is bounded by iterations and never by the clock, so that a run can be recomputed exactly. No answer
from here is trusted: the gate checks it against the rows.
"""

from collections.abc import Callable

import daqp
import numpy as np

from controller.arrays import Floats, Selection
from controller.config import GateSettings
from controller.gate import simplex

Solve = Callable[[Floats], Floats | None]

UNBOUNDED = 1e30
DAQP_ITERATIONS = 500
DAQP_LARGEST_COST = 1.5e6  # with more its answers fail the check, and with less they fall a little short
OSQP_ITERATIONS = 4000
OSQP_TOLERANCE = 1e-5
OSQP_BACK_OFF = 1e-4  # its answers are only nearly feasible
OSQP_LARGEST_COST = 300.0  # it does not converge on costs that differ by more


class Planner:
    """Each episode's last active set is repaired first; the solver takes over where that does not settle."""

    def __init__(self, rows: Floats, cost: Floats, settings: GateSettings, episodes: int) -> None:
        self._rows, self._cost, self._settings = rows, cost, settings
        self._columns = np.array(rows.T, order="C")
        self._solution, self._work = np.zeros(len(cost)), np.zeros(2 * len(cost) + len(rows))
        self._cold = simplex.cold_start(len(cost))
        self._active, self._basis = (np.repeat(part[None], episodes, axis=0) for part in self._cold)
        self._warm_starts = list(zip(self._active, self._basis, strict=True))
        self.fields = self._columns, cost, self._active, self._basis, self._solution, self._work
        self._max_pivots = settings.warm_pivots
        self._start_solver()

    def reset(self, episodes: Selection) -> None:
        self._active[episodes], self._basis[episodes] = self._cold
        if self.solver_calls:  # it remembers its last problem
            self._start_solver()

    def solve(self, bounds: Floats, episode: int) -> Floats | None:
        active, basis = self._warm_starts[episode]
        z = self._solution
        outcome = simplex.repair(
            self._columns, bounds, self._cost, active, basis, self._max_pivots, z, self._work
        )
        if outcome == simplex.SOLVED:
            return z
        if outcome == simplex.INFEASIBLE:
            return None
        self.solver_calls += 1
        return self._solver(bounds)

    def _start_solver(self) -> None:
        solver = SOLVERS[self._settings.solver]
        self._solver, self.solver_calls = solver(self._rows, self._cost, self._settings.max_iterations), 0


def daqp_solver(rows: Floats, cost: Floats, max_iterations: int | None = None) -> Solve:
    """DAQP, on z split into its positive and negative parts."""
    n = len(cost)
    upper = np.full(2 * n + len(rows), UNBOUNDED)
    lower = np.concatenate([np.zeros(2 * n), np.full(len(rows), -UNBOUNDED)])
    model = daqp.Model()
    model.settings = {"eps_prox": 1.0, "iter_limit": max_iterations or DAQP_ITERATIONS, "primal_tol": 1e-9}
    matrix = np.ascontiguousarray(np.hstack([rows, -rows]))
    costs = np.tile(np.minimum(cost, DAQP_LARGEST_COST), 2)
    model.setup(np.zeros((2 * n, 2 * n)), costs, matrix, upper, lower)

    def solve(bounds: Floats) -> Floats | None:
        upper[2 * n :] = bounds
        if model.update(bupper=upper, blower=lower) < 0:
            return None
        parts, _, flag, _ = model.solve()
        return parts[:n] - parts[n:] if flag == 1 else None

    return solve


def osqp_solver(rows: Floats, cost: Floats, max_iterations: int | None = None) -> Solve:
    """OSQP, on the same split. It suits QPs; on this LP it is slow and often runs out of iterations."""
    import osqp
    from scipy import sparse

    n = len(cost)
    upper = np.full(2 * n + len(rows), UNBOUNDED)
    lower = np.concatenate([np.zeros(2 * n), np.full(len(rows), -UNBOUNDED)])
    matrix = sparse.csc_matrix(np.vstack([np.eye(2 * n), np.hstack([rows, -rows])]))
    model = osqp.OSQP()
    model.setup(
        sparse.csc_matrix((2 * n, 2 * n)),
        np.tile(np.minimum(cost, OSQP_LARGEST_COST), 2),
        matrix,
        lower,
        upper,
        eps_abs=OSQP_TOLERANCE,
        eps_rel=OSQP_TOLERANCE,
        max_iter=max_iterations or OSQP_ITERATIONS,
        polishing=True,
        verbose=False,
    )

    def solve(bounds: Floats) -> Floats | None:
        upper[2 * n :] = np.clip(bounds - OSQP_BACK_OFF, -UNBOUNDED, UNBOUNDED)  # crossed bounds are ignored
        model.update(u=upper)
        result = model.solve(raise_error=False)
        if result.info.status_val == osqp.SolverStatus.OSQP_SIGINT:
            raise KeyboardInterrupt  # it swallows the signal
        solved = result.info.status_val == osqp.SolverStatus.OSQP_SOLVED
        return result.x[:n] - result.x[n:] if solved else None

    return solve


SOLVERS = {"daqp": daqp_solver, "osqp": osqp_solver}
