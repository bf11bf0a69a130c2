"""The gate: the only road to the suspension motor.

A plan is a state and the moves to add to LQR from there; the first move is this tick's action. A plan is
certified once it has been checked against every row of the safety set, and following it to its end keeps
every limit on any road inside the envelope. So the gate acts on a new plan if it can certify one, and on
the last one if it cannot.
"""

from collections.abc import Callable

import numpy as np
from numba import njit

from controller.arrays import Episodes, Floats, Indices
from controller.config import Config
from controller.errors import InputError
from controller.sets import SafetySets
from controller.solvers import Program
from controller.status import ADMITTED, BACKUP, CORRECTED, EFFORT, FORCE, PASS, PROPOSED, RECOVER, VERDICT

ROW_TOLERANCE = 1e-7  # of a limit; the sets back off a hundred times as much
SAME_ACTION_N = 1e-7
PRIORITY = 1e6  # makes one term of an LP's cost outrank the others
FARTHEST_PROPOSAL_N = 1e4  # all beyond has the same nearest action, and would only cost precision
LEAST_GIVE = 0.02  # in recovery, how far a row with no margin yields, against its margin for the others

_ACTION = 4  # a plan is the state, then the moves, then its age in ticks
_NO_PLAN = -1


class Gate:
    """Turns each episode's state and proposal in `status` into a force, a verdict and an effort.

    `explore`, if set, replaces a correction with another of its choice. It is given the rows on the moves,
    the room that they have, and the nearest plan's moves with the first counted from the proposal.
    """

    explore: Callable[[Floats, Floats, Floats], Floats] | None = None

    def __init__(self, config: Config, sets: SafetySets, status: Floats) -> None:
        self._sets, self._status = sets, status
        # One array for the kernels: each row's coefficients and then its bound, transposed.
        self._columns = np.ascontiguousarray(np.column_stack([sets.rows, sets.bounds]).T)
        self._law = np.array([*sets.gain, *config.limits.force_n])
        self._move_rows = sets.rows[:, _ACTION:]
        self._later_ticks = sets.move_ticks[1:].astype(float)
        self._plans = np.zeros((len(status), len(self._columns)))
        self._episodes = list(zip(status, self._plans, strict=True))
        self._room = np.zeros(len(sets.bounds))
        # Nearest to the proposal first, then least effort.
        self.nearest = Program(
            self._move_rows, np.array([PRIORITY, *self._later_ticks]), config.gate, len(status)
        )
        # The last variable eats into every row's margin, and then into its limit.
        self.least_breach = Program(
            np.column_stack([self._move_rows, -(sets.margins + LEAST_GIVE)]),
            np.array([*sets.move_ticks, PRIORITY]),
            config.gate,
            len(status),
        )
        self.reset(slice(None))

    def reset(self, episodes: Episodes) -> None:
        self._plans[episodes, -1] = _NO_PLAN
        self.nearest.reset(episodes)
        self.least_breach.reset(episodes)

    def decide(self, elapsed_ticks: int) -> None:
        episode, episodes = 0, len(self._episodes)
        while episode < episodes:
            episode = _pass(self._status, self._plans, self._columns, self._law, self._room, episode)
            if episode < episodes:
                self._resolve(episode, elapsed_ticks)
                episode += 1

    def admits(self, state: Floats, force_n: float, tolerance_n: float = 1e-6) -> bool:
        """Whether some plan from `state` starts with this total force. It moves the warm start on."""
        action_n = force_n + float(self._sets.gain @ state)
        _find_room(self._columns, np.array(state, dtype=float), action_n, self._room)
        moves = self.nearest.solve(self._room, 0)
        return moves is not None and abs(moves[0]) <= tolerance_n

    def _resolve(self, episode: int, elapsed_ticks: int) -> None:
        now, plan = self._episodes[episode]
        columns, law, room = self._columns, self._law, self._room

        moves = self.nearest.solve(room, episode)
        if moves is not None:
            if self.explore and abs(moves[0]) > SAME_ACTION_N:
                moves = self.explore(self._move_rows, room, moves)
            if _certify(now, plan, columns, law, self._later_ticks, moves):
                return

        if not np.isfinite(now[:4]).all():
            raise InputError(f"the state must be four finite numbers, not {now[:4].tolist()}")
        sets = self._sets
        if _follow(now, plan, law, sets.move_ticks, sets.step, sets.outputs, sets.allowance, elapsed_ticks):
            return

        plan[-1] = _NO_PLAN
        _find_room(columns, now, 0.0, room)
        moves = self.least_breach.solve(room, episode)
        _apply(now, law, 0.0 if moves is None else moves[0], RECOVER, 0.0)


@njit("void(f8[::1], f8[::1], f8, i8, f8)", cache=True)
def _apply(now: Floats, law: Floats, action_n: float, verdict: int, effort: float) -> None:
    force_n = action_n - (law[0] * now[0] + law[1] * now[1] + law[2] * now[2] + law[3] * now[3])
    now[FORCE] = 0.0 if np.isnan(force_n) else min(max(force_n, law[4]), law[5])
    now[VERDICT], now[EFFORT] = verdict, effort


@njit(inline="always")
def _within_reach(proposal_n: float) -> float:
    return min(max(proposal_n, -FARTHEST_PROPOSAL_N), FARTHEST_PROPOSAL_N)


@njit(inline="always")
def _breaches(columns: Floats, state: Floats, action_n: float, room: Floats) -> int:
    """Fill in the room that each row has with no later move, and count the rows that have none."""
    travel, body, tyre, wheel = state[0], state[1], state[2], state[3]
    breaches = 0
    for row in range(len(room)):
        used = columns[0, row] * travel + columns[1, row] * body + columns[2, row] * tyre
        room[row] = columns[-1, row] - used - columns[3, row] * wheel - columns[_ACTION, row] * action_n
        breaches += not room[row] >= -ROW_TOLERANCE  # written so that NaN is a breach
    return breaches


@njit("void(f8[:, ::1], f8[::1], f8, f8[::1])", cache=True)
def _find_room(columns: Floats, now: Floats, proposal_n: float, room: Floats) -> None:
    _breaches(columns, now, _within_reach(proposal_n), room)


@njit("i8(f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[::1], f8[::1], i8)", cache=True)
def _pass(status: Floats, plans: Floats, columns: Floats, law: Floats, room: Floats, first: int) -> int:
    """Pass proposals that need no later move, up to an episode that does. Return that, with its `room`."""
    for episode in range(first, len(status)):
        now, plan = status[episode], plans[episode]
        action_n = _within_reach(now[PROPOSED])
        if _breaches(columns, now, action_n, room) or action_n != now[PROPOSED]:
            return episode
        for index in range(len(plan)):
            plan[index] = now[index] if index < _ACTION else 0.0
        plan[_ACTION] = action_n
        _apply(now, law, action_n, PASS, 0.0)
    return len(status)


@njit("b1(f8[::1], f8[::1], f8[:, ::1], f8[::1], f8[::1], f8[::1])", cache=True)
def _certify(
    now: Floats, plan: Floats, columns: Floats, law: Floats, later_ticks: Floats, moves: Floats
) -> bool:
    """Check a solver's moves against every row, and only then store them and act on them."""
    action_n = _within_reach(now[PROPOSED]) + (moves[0] if not abs(moves[0]) <= SAME_ACTION_N else 0.0)
    room = np.empty(columns.shape[1])
    _breaches(columns, now, action_n, room)
    effort = 0.0
    for move in range(1, len(moves)):
        column, move_n = columns[_ACTION + move], moves[move]
        if move_n != 0:
            effort += later_ticks[move - 1] * abs(move_n)
            for row in range(len(room)):
                room[row] -= column[row] * move_n
    breaches = 0
    for row in range(len(room)):
        breaches += not room[row] >= -ROW_TOLERANCE
    if breaches:
        return False
    for index in range(len(plan) - 1):
        plan[index] = now[index] if index < _ACTION else moves[index - _ACTION]
    plan[_ACTION], plan[-1] = action_n, 0
    _apply(now, law, action_n, ADMITTED if action_n == now[PROPOSED] else CORRECTED, effort)
    return True


@njit(cache=True)
def _move_at(plan: Floats, move_ticks: Indices, age: int) -> float:
    for move in range(len(move_ticks)):
        age -= move_ticks[move]
        if age < 0:
            return plan[_ACTION + move]
    return 0.0


@njit("b1(f8[::1], f8[::1], f8[::1], i8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], i8)", cache=True)
def _follow(
    now: Floats,
    plan: Floats,
    law: Floats,
    move_ticks: Indices,
    step: Floats,
    outputs: Floats,
    allowance: Floats,
    elapsed_ticks: int,
) -> bool:
    """Take the stored plan's next move, unless the state has strayed beyond what the envelope allows."""
    age = int(plan[-1])
    if age == _NO_PLAN:
        return False
    for _ in range(elapsed_ticks):  # the plan's state moves on as it predicted
        before = (plan[0], plan[1], plan[2], plan[3], _move_at(plan, move_ticks, age))
        for row in range(4):
            plan[row] = 0.0
            for column in range(5):
                plan[row] += step[row, column] * before[column]
        age += 1
    plan[-1] = age
    for output in range(4):
        stray = 0.0
        for column in range(4):
            stray += outputs[output, column] * (now[column] - plan[column])
        if abs(stray) > allowance[min(age, len(allowance) - 1), output] + ROW_TOLERANCE:
            return False
    _apply(now, law, _move_at(plan, move_ticks, age), BACKUP, 0.0)
    return True
