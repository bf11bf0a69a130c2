"""The check: is this plan safe, and does the last one still stand? Nothing else may choose a force.

A plan is a state x and the moves to add to the backup law u = -K x from there; the first move is this
tick's action. It is certified once it has met every row of the safety set: rows · (x, moves) <= bounds.

`bounds` is [episodes, rows], or [1, rows] if the episodes share them.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from controller.arrays import Fields, Floats, Indices
from controller.kernels import copy, dot, inlined, kernel
from controller.signals import Records, Verdict

ROW_TOLERANCE = 1e-7  # of a limit; the sets back off a hundred times as much
SAME_ACTION_N = 1e-7
FARTHEST_ACTION_N = 1e4  # all beyond has the same nearest action, and would only cost precision
NO_PLAN = -1

_PASS, _ADMITTED, _CORRECTED = Verdict.PASS.code, Verdict.ADMITTED.code, Verdict.CORRECTED.code
_BACKUP, _RECOVER = Verdict.BACKUP.code, Verdict.RECOVER.code


class Rules(NamedTuple):
    """What a new plan is checked against."""

    columns: Floats  # [states + moves, rows]: the set's rows, transposed
    move_ticks: Floats
    gain: Floats  # K
    lowest_n: float
    highest_n: float


class Plans(NamedTuple):
    """Each episode's last certified plan."""

    points: Floats  # [episodes, states + moves]; the state moves on as the plan predicted
    age_ticks: Indices  # or NO_PLAN


@inlined
def _decide(rules: Rules, decision: np.void, force_n: float, verdict: int, effort: float) -> None:
    decision["force_n"] = 0.0 if np.isnan(force_n) else min(max(force_n, rules.lowest_n), rules.highest_n)
    decision["verdict"], decision["effort_n"] = verdict, effort


@inlined
def _within_reach(action_n: float) -> float:
    return min(max(action_n, -FARTHEST_ACTION_N), FARTHEST_ACTION_N)


@inlined
def _use(slack: Floats, column: Floats, amount: float) -> None:
    for row in range(len(slack)):
        slack[row] -= column[row] * amount


@inlined
def _breaches(slack: Floats) -> int:
    breaches = 0
    for row in range(len(slack)):
        breaches += not slack[row] >= -ROW_TOLERANCE  # written so that NaN is a breach
    return breaches


@kernel
def find_slack(rules: Rules, bounds: Floats, state: Floats, action_n: float, slack: Floats) -> None:
    """slack = bounds - rows · (state, action, no later move)."""
    for row in range(len(slack)):
        slack[row] = bounds[row] - rules.columns[len(state), row] * action_n
    for index in range(len(state)):
        _use(slack, rules.columns[index], state[index])


@inlined
def _store(plans: Plans, episode: int, state: Floats, action_n: float, later_n: Floats) -> None:
    point = plans.points[episode]
    copy(state, point)
    point[len(state)] = action_n
    for index in range(len(point) - len(state) - 1):
        point[len(state) + 1 + index] = later_n[index] if len(later_n) else 0.0
    plans.age_ticks[episode] = 0


@kernel
def pass_unaided(
    rule_fields: Fields,
    plan_fields: Fields,
    decisions: Records,
    bounds: Floats,
    states: Floats,
    proposals_n: Floats,
    slack: Floats,
    first: int,
) -> int:
    """Pass proposals that need no later move, up to an episode that does. Return that, with its `slack`."""
    rules, plans = Rules(*rule_fields), Plans(*plan_fields)
    for episode in range(first, len(states)):
        state = states[episode]
        action_n = proposals_n[episode] + dot(rules.gain, state)
        find_slack(rules, bounds[episode % len(bounds)], state, _within_reach(action_n), slack)
        if _breaches(slack) or action_n != _within_reach(action_n):
            return episode
        _store(plans, episode, state, action_n, slack[:0])
        _decide(rules, decisions[episode], proposals_n[episode], _PASS, 0.0)
    return len(states)


@kernel
def certify(
    rule_fields: Fields,
    plan_fields: Fields,
    decisions: Records,
    bounds: Floats,
    states: Floats,
    proposals_n: Floats,
    slack: Floats,
    moves_n: Floats,
    episode: int,
) -> bool:
    """Check a planner's moves against every row, and only then store them and act on them.

    The first of `moves_n` counts from the proposal. `slack` is only space to work in.
    """
    rules, plans = Rules(*rule_fields), Plans(*plan_fields)
    state, later_n = states[episode], moves_n[1:]
    feedback_n = dot(rules.gain, state)
    proposed_n = proposals_n[episode] + feedback_n
    action_n = _within_reach(proposed_n) + (moves_n[0] if not abs(moves_n[0]) <= SAME_ACTION_N else 0.0)
    effort = 0.0
    find_slack(rules, bounds[episode % len(bounds)], state, action_n, slack)
    for move in range(1, len(moves_n)):
        if moves_n[move] != 0:
            effort += rules.move_ticks[move] * abs(moves_n[move])
            _use(slack, rules.columns[len(state) + move], moves_n[move])
    if _breaches(slack):
        return False
    _store(plans, episode, state, action_n, later_n)
    if action_n == proposed_n:
        _decide(rules, decisions[episode], proposals_n[episode], _ADMITTED, effort)
    else:
        _decide(rules, decisions[episode], action_n - feedback_n, _CORRECTED, effort)
    return True


@inlined
def _move_at(moves_n: Floats, shapes: Floats, age_ticks: int) -> float:
    return dot(shapes[age_ticks], moves_n) if age_ticks < len(shapes) else 0.0


@njit(cache=True)
def follow(
    rules: Rules,
    plans: Plans,
    decisions: Records,
    shapes: Floats,
    step: Floats,
    outputs: Floats,
    allowance: Floats,
    state: Floats,
    elapsed_ticks: int,
    episode: int,
) -> bool:
    """Take the stored plan's next move, unless the state has strayed further than the margins allow."""
    age_ticks = plans.age_ticks[episode]
    if age_ticks == NO_PLAN:
        return False
    predicted, moves_n = plans.points[episode, : len(state)], plans.points[episode, len(state) :]
    for _ in range(elapsed_ticks):
        before, move_n = predicted.copy(), _move_at(moves_n, shapes, age_ticks)
        for row in range(len(state)):
            predicted[row] = dot(step[row], before) + step[row, -1] * move_n
        age_ticks += 1
    plans.age_ticks[episode] = age_ticks
    for output in range(len(outputs)):
        stray = dot(outputs[output], state) - dot(outputs[output], predicted)
        if abs(stray) > allowance[min(age_ticks, len(allowance) - 1), output] + ROW_TOLERANCE:
            return False
    move_n = _move_at(moves_n, shapes, age_ticks)
    _decide(rules, decisions[episode], move_n - dot(rules.gain, state), _BACKUP, 0.0)
    return True


@kernel
def recover(
    rules: Rules, plans: Plans, decisions: Records, state: Floats, action_n: float, episode: int
) -> None:
    """Act with no certified plan, and say so."""
    plans.age_ticks[episode] = NO_PLAN
    _decide(rules, decisions[episode], action_n - dot(rules.gain, state), _RECOVER, 0.0)
