"""The gate acts on a new plan if the check certifies one, and on the last certified plan if not.

Following a certified plan to its end keeps every limit, under any disturbance that the margins allow for.
"""

from collections.abc import Callable

import numpy as np

from controller.arrays import Fields, Floats, Selection
from controller.config import GateSettings
from controller.errors import InputError
from controller.gate import check, simplex
from controller.gate.solvers import Planner
from controller.kernels import kernel
from controller.sets import SafetySets
from controller.signals import DECISION, Records

PRIORITY = 1e8  # makes one term of an LP's cost outrank the others
LEAST_GIVE = 0.02  # in recovery, how far a row with no margin yields, against its margin for the others


class Gate:
    """For a batch of episodes of any linear plant: its sizes are those of the sets' matrices.

    `explore`, if set, replaces a correction with another of its choice. It is given the rows on the moves,
    their slack, and the nearest plan's moves with the first counted from the proposal.
    """

    explore: Callable[[Floats, Floats, Floats], Floats] | None = None

    def __init__(
        self, sets: SafetySets, force_limits_n: tuple[float, float], settings: GateSettings, episodes: int = 1
    ) -> None:
        self.bounds, self.decisions = np.array([sets.bounds]), DECISION.zeros(episodes)
        lowest_n, highest_n = map(float, force_limits_n)
        columns = np.array(sets.rows.T, order="C")
        self._rules = check.Rules(
            columns, sets.move_ticks.astype(float), np.array(sets.gain), lowest_n, highest_n
        )
        self._plans = check.Plans(np.zeros((episodes, len(columns))), np.zeros(episodes, np.int64))
        self._fields = tuple(self._rules), tuple(self._plans)
        self._backup = (
            np.array(sets.shapes),
            np.array(sets.step),
            np.array(sets.outputs),
            np.array(sets.allowance),
        )
        self._slack = np.zeros(len(sets.bounds))
        self._move_rows = sets.rows[:, len(sets.gain) :]
        # Nearest to the proposal first, then least effort.
        self.nearest = Planner(
            self._move_rows, np.array([PRIORITY, *sets.move_ticks[1:]]), settings, episodes
        )
        # The last variable eats into every row's margin, and then into its limit.
        yielding = np.column_stack([self._move_rows, -(sets.margins + LEAST_GIVE)])
        self.least_breach = Planner(yielding, np.array([*sets.move_ticks, PRIORITY]), settings, episodes)
        self.quick_pivots = settings.warm_pivots
        self.fields = *self._fields, self.nearest.fields, self.decisions, self._slack
        self._load_kernels()
        self.reset(slice(None))

    def reset(self, episodes: Selection) -> None:
        self._plans.age_ticks[episodes], self.decisions[episodes] = check.NO_PLAN, 0
        self.nearest.reset(episodes)
        self.least_breach.reset(episodes)

    def decide(self, state: Floats, proposal_n: Floats, bounds: Floats, elapsed_ticks: int) -> Records:
        """Each episode's force, verdict and effort, as DECISION lays them out. The next call reuses them.

        `state` is [episodes, states], and `proposal_n` the total force wanted. `bounds` is the right-hand
        side of the rows, [episodes or 1, rows], which for fixed sets is `self.bounds`.
        """
        episode = decide_quickly(self.fields, bounds, state, proposal_n, self.pivots, 0)
        if episode < len(state):
            self.finish(state, proposal_n, bounds, elapsed_ticks, episode)
        return self.decisions

    @property
    def pivots(self) -> int:
        """For `decide_quickly`, which must leave corrections to `explore`."""
        return 0 if self.explore else self.quick_pivots

    def finish(
        self, state: Floats, proposal_n: Floats, bounds: Floats, elapsed_ticks: int, episode: int
    ) -> None:
        """Decide the episode at which `decide_quickly` stopped, and all after it."""
        facts = *self._fields, self.decisions, bounds, state, proposal_n, self._slack
        while episode < len(state):
            moves_n = self._plan(episode)
            if moves_n is None or not check.certify(*facts, moves_n, episode):
                self._fall_back(state[episode], bounds[episode % len(bounds)], elapsed_ticks, episode)
            episode = decide_quickly(self.fields, bounds, state, proposal_n, self.pivots, episode + 1)

    def has_plan(self, episode: int) -> bool:
        return bool(self._plans.age_ticks[episode] != check.NO_PLAN)

    def replan(self, state: Floats, force_n: Floats, bounds: Floats, episode: int) -> bool:
        """Store a plan for other `bounds` in place of this tick's, if one starts with the same force."""
        action_n = force_n[episode] + float(self._rules.gain @ state[episode])
        check.find_slack(self._rules, bounds[episode], state[episode], action_n, self._slack)
        moves_n = self.nearest.solve(self._slack, episode)
        if moves_n is None or abs(moves_n[0]) > check.SAME_ACTION_N:
            return False
        facts = *self._fields, self.decisions.copy(), bounds, state, force_n, self._slack
        return check.certify(*facts, moves_n, episode)

    def admits(self, state: Floats, force_n: float, tolerance_n: float = 1e-6) -> bool:
        """Whether some plan from `state` starts with this total force. It moves the warm start on."""
        action_n = force_n + float(self._rules.gain @ state)
        check.find_slack(self._rules, self.bounds[0], np.array(state, dtype=float), action_n, self._slack)
        moves_n = self.nearest.solve(self._slack, 0)
        return moves_n is not None and abs(moves_n[0]) <= tolerance_n

    def _plan(self, episode: int) -> Floats | None:
        moves_n = self.nearest.solve(self._slack, episode)
        if moves_n is not None and self.explore and abs(moves_n[0]) > check.SAME_ACTION_N:
            return self.explore(self._move_rows, self._slack, moves_n)
        return moves_n

    def _fall_back(self, state: Floats, bounds: Floats, elapsed_ticks: int, episode: int) -> None:
        if not np.isfinite(state).all():
            raise InputError(f"the state must be finite numbers, not {state.tolist()}")
        facts = self._rules, self._plans, self.decisions
        if not check.follow(*facts, *self._backup, state, elapsed_ticks, episode):
            check.find_slack(self._rules, bounds, state, 0.0, self._slack)
            moves_n = self.least_breach.solve(self._slack, episode)
            check.recover(*facts, state, 0.0 if moves_n is None else moves_n[0], episode)

    def _load_kernels(self) -> None:
        """A first call loads compiled code, which must not happen in the middle of a run."""
        facts, rest = (self._rules, self._plans, self.decisions), np.zeros((1, len(self._rules.gain)))
        check.find_slack(self._rules, self.bounds[0], rest[0], 0.0, self._slack)
        no_force_n, no_moves_n = np.zeros(1), np.zeros(len(self._rules.move_ticks))
        check.certify(
            *self._fields, self.decisions, self.bounds, rest, no_force_n, self._slack, no_moves_n, 0
        )
        self.nearest.solve(self._slack, 0)
        decide_quickly(self.fields, self.bounds, rest, no_force_n, 0, 0)
        check.follow(*facts, *self._backup, rest[0], 1, 0)
        check.recover(*facts, rest[0], 0.0, 0)


@kernel
def decide_quickly(
    fields: Fields, bounds: Floats, states: Floats, proposals_n: Floats, pivots: int, first: int
) -> int:
    """Decide from `first` on, as far as the check and the warm start can. Returns the episode that is left.

    That is nearly always none, so a tick seldom comes back to Python.
    """
    rules, plans, (columns, cost, active, basis, moves_n, work), decisions, slack = fields
    facts = rules, plans, decisions, bounds, states, proposals_n, slack
    episode = check.pass_unaided(*facts, first)
    while episode < len(states):
        outcome = simplex.repair(columns, slack, cost, active[episode], basis[episode], pivots, moves_n, work)
        if outcome != simplex.SOLVED or not check.certify(*facts, moves_n, episode):
            break
        episode = check.pass_unaided(*facts, episode + 1)
    return episode
