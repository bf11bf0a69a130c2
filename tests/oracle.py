"""Independent answers for the gate, from HiGHS, and the cases to ask them on."""

import highspy
import numpy as np

from controller.signals import VERDICTS

INFINITY = highspy.kHighsInf
# Nearer to the boundary than this, both answers about admissibility are right within solver tolerances.
UNDECIDED_N = 1e-3


def linear_program(rows, upper, lowest):
    count, width = rows.shape
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    solver.setOptionValue("primal_feasibility_tolerance", 1e-9)
    solver.addVars(width, np.full(width, lowest), np.full(width, INFINITY))
    starts, columns = np.arange(count) * width, np.tile(np.arange(width), count)
    solver.addRows(count, np.full(count, -INFINITY), upper, rows.size, starts, columns, rows.ravel())
    return solver


def minimum(solver, cost):
    solver.changeColsCost(len(cost), np.arange(len(cost)), cost)
    solver.run()
    if solver.getModelStatus() not in (
        highspy.HighsModelStatus.kOptimal,
        highspy.HighsModelStatus.kInfeasible,
    ):
        solver.clearSolver()
        solver.run()
    solved = solver.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return solver.getObjectiveValue() if solved else None


class Oracle:
    """The paper's LP (10) and the interval of admissible actions, over (state, action, later moves ±)."""

    def __init__(self, sets):
        later = sets.rows[:, 5:]
        self.solver = linear_program(np.hstack([sets.rows, -later]), sets.bounds, 0.0)
        self.effort_cost = np.concatenate([np.zeros(5), sets.move_ticks[1:], sets.move_ticks[1:]])
        self.action_cost = np.eye(len(self.effort_cost))[4]

    def _fix(self, state, low, high):
        self.solver.changeColsBounds(5, np.arange(5), np.append(state, low), np.append(state, high))

    def interval(self, state):
        self._fix(state, -INFINITY, INFINITY)
        low = minimum(self.solver, self.action_cost)
        high = None if low is None else minimum(self.solver, -self.action_cost)
        return None if high is None else (low, -high)

    def effort(self, state, action):
        self._fix(state, action, action)
        return minimum(self.solver, self.effort_cost)


def cases(sets, count, seed, per_state=10):
    """(state, proposal, interval, effort): states in and beyond the set, half the proposals at its edge."""
    random, oracle = np.random.default_rng(seed), Oracle(sets)
    usage = sets.rows[:, :4] / sets.bounds[:, None]
    for _ in range(count // per_state):
        direction = random.normal(size=4) / np.abs(usage).max(axis=0)
        state = direction / (usage @ direction).max() * np.exp(random.uniform(-0.7, 2.3))
        interval = oracle.interval(state)
        for index in range(per_state):
            low, high = interval or (-10, 10)
            if index % 2:
                proposal = random.choice([low, high]) + random.choice([-1, 1]) * 10 ** random.uniform(-6, -1)
            else:
                proposal = random.uniform(low - 5, high + 5)
            inside = interval and low + UNDECIDED_N < proposal < high - UNDECIDED_N
            yield state, proposal, interval, oracle.effort(state, proposal) if inside else None


def compare(supervisor, all_cases):
    """How the gate's answers stand to HiGHS's. `unsafe`, `refused`, `far` and `effort` count faults."""
    gate, gain = supervisor.gate, supervisor.design.sets.gain
    counts = dict.fromkeys(["cases", "certified", "unsafe", "refused", "far", "effort"], 0)
    for state, proposal, interval, effort in all_cases:
        (now,) = gate.decide(state[None], np.array([proposal - gain @ state]), gate.bounds, 1)
        verdict = VERDICTS[int(now["verdict"])]
        counts["cases"] += 1
        if verdict not in ("pass", "admitted", "corrected"):
            counts["refused"] += bool(interval and interval[1] - interval[0] > UNDECIDED_N)
            continue
        counts["certified"] += 1
        action = now["force_n"] + gain @ state
        if interval is None or not interval[0] - UNDECIDED_N <= action <= interval[1] + UNDECIDED_N:
            counts["unsafe"] += 1
            continue
        counts["far"] += bool(abs(action - np.clip(proposal, *interval)) > UNDECIDED_N)
        if effort is not None:
            counts["refused"] += bool(verdict == "corrected")
            counts["effort"] += not np.isclose(now["effort_n"], effort, rtol=1e-4, atol=1e-3)
    return counts
