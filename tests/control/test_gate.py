"""The gate's rules, on a set small enough to work by hand. CI also runs these uncompiled, for coverage."""

from dataclasses import replace

import numpy as np
import pytest

from controller.config import load_config
from controller.errors import InputError
from controller.gate.gate import Gate
from controller.sets import SafetySets
from controller.signals import VERDICTS

CONFIG = load_config("paper")  # forces within ±10 N
GAIN = np.array([0.5, 0.25, 0.125, 2.0])
WEIGHTS = np.array([1.0, 2.0, 3.0, 4.0])
REST = np.zeros(4)
# With s = WEIGHTS · state: |s + action + second + third| <= 1, |action| <= 5, |second| <= 1, |third| <= 2.
HALF = np.vstack([np.append(WEIGHTS, [1, 1, 1]), np.eye(7)[4:] / [[5], [1], [2]]])
SETS = SafetySets(
    key="by hand",
    rows=np.vstack([HALF, -HALF]),
    bounds=np.ones(8),
    margins=np.tile([0.48, 0, 0, 0], 2),
    move_ticks=np.array([1, 2, 3]),
    gain=GAIN,
    step=np.column_stack([np.eye(4), REST]),
    outputs=np.eye(4),
    allowance=np.full((1, 4), 100.0),
)
HOPELESS = np.array([9.5, 0, 0, 0])  # all the moves together take off only 8


class Trial:
    def __init__(self, episodes=1, **changes):
        self.sets = replace(SETS, **changes)
        self.gate = Gate(self.sets, CONFIG.limits.force_n, CONFIG.gate, episodes)

    def __call__(self, state, action, elapsed_ticks=1, bounds=None):
        """Verdict, action and effort."""
        state = np.array(state, dtype=float)
        proposal_n, bounds = np.array([action - GAIN @ state]), self.gate.bounds if bounds is None else bounds
        self.force_n, verdict, effort = self.gate.decide(
            state[None], proposal_n, bounds, elapsed_ticks
        ).item()
        return VERDICTS[int(verdict)], round(self.force_n + GAIN @ state, 9), round(effort, 9)


@pytest.mark.parametrize(
    ("proposal", "expected"),
    [
        (0.5, ("pass", 0.5, 0)),
        (-1, ("pass", -1, 0)),
        (1 + 5e-8, ("pass", 1.00000005, 0)),
        (1 + 1.5e-7, ("admitted", 1.00000015, 3e-7)),
        (1.5, ("admitted", 1.5, 1)),  # the second move is held for two ticks
        (-3, ("admitted", -3, 5)),  # it is spent before the third, held for three
        (4, ("admitted", 4, 8)),
        (4 + 5e-8, ("admitted", 4.00000005, 8)),
        (4 + 1.5e-7, ("corrected", 4, 8)),
        (4.5, ("corrected", 4, 8)),
        (1e30, ("corrected", 4, 8)),
        (-np.inf, ("corrected", -4, 8)),
    ],
)
def test_verdicts_at_rest(proposal, expected):
    assert Trial()(REST, proposal) == expected


def test_every_state_counts_in_the_rows_and_in_lqr():
    state = np.array([0.1, 0.2, 0.3, 0.4])  # s = 3
    assert Trial()(state, -2) == ("pass", -2, 0)
    assert Trial()(state, 0) == ("admitted", 0, 5)
    assert Trial()(state, 2) == ("corrected", 1, 8)


def test_backup_plays_the_stored_plan_to_its_end_and_ignores_the_policy():
    trial = Trial()
    trial(REST, 3.5)
    assert [trial(HOPELESS, 7) for _ in range(7)] == [
        ("backup", move, 0) for move in (-1, -1, -1.5, -1.5, -1.5, 0, 0)
    ]


def test_missed_ticks_age_the_plan():
    trial = Trial()
    trial(REST, 3.5)
    assert trial(HOPELESS, 0, elapsed_ticks=3) == ("backup", -1.5, 0)


@pytest.mark.parametrize(("proposal", "move"), [(0.5, 0), (1.5, -0.5)])
def test_a_new_plan_replaces_the_old_one(proposal, move):
    trial = Trial()
    trial(REST, 3.5)
    trial(HOPELESS, 0, elapsed_ticks=2)
    trial(REST, proposal)
    assert trial(HOPELESS, 0) == ("backup", move, 0)


@pytest.mark.parametrize("proposal", [-1.2, -3.0])  # passed, and admitted
@pytest.mark.parametrize("output", range(4))
def test_a_plan_stands_only_while_the_state_stays_near_its_prediction(proposal, output):
    random = np.random.default_rng(1)
    step, outputs = random.uniform(0.5, 1, (4, 5)) * [1, 1, 1, 1, -4], random.uniform(-1, 1, (4, 4))
    allowance = np.array([[0.0], [0.01], [0.02]]) * [1, 2, 3, 4]
    start = np.array([0.04, 0.05, 0.06, 0.07])
    for share, verdict in ((0.999, "backup"), (-0.999, "backup"), (1.001, "recover"), (-1.001, "recover")):
        for ticks in (1, 2, 3):
            trial = Trial(step=step, outputs=outputs, allowance=allowance)
            _, action, effort = trial(start, proposal)
            second, third = min(effort / 2, 1), max(effort - 2, 0) / 3
            predicted = start
            for move in (action, second, second, third)[:ticks]:
                predicted = step @ np.append(predicted, move)
            stray = np.linalg.solve(outputs, np.eye(4)[output] * share * allowance[min(ticks, 2)])
            assert trial(predicted + stray, 0, ticks)[0] == verdict


def test_rounding_does_not_void_a_plan():
    trial = Trial(allowance=np.array([[9.5, 0, 0, 0]]))
    trial(REST, 0)
    assert trial(HOPELESS + 5e-8, 0)[0] == "backup"


def test_recovery_spends_the_margins_first_and_ignores_the_policy():
    # Each row gives g × (margin + 0.02), so 10 - 8 (1 + 0.02 g) = 1 + 0.5 g.
    assert Trial()([0, 5, 0, 0], 7) == ("recover", pytest.approx(-5 * (1 + 0.02 / 0.66)), 0)


def test_a_void_plan_stays_void():
    trial = Trial(allowance=np.full((1, 4), 10.0))
    trial(REST, 0)
    assert [trial(HOPELESS * size, 0)[0] for size in (1, 2, 1)] == ["backup", "recover", "recover"]


def test_reset_forgets_the_plan_and_the_warm_start():
    trial, fresh = Trial(), Trial()
    trial(REST, 3.5)
    trial(HOPELESS * 20, 0)
    trial(REST, 3.5)
    trial.gate.reset(0)
    for program in ("nearest", "least_breach"):
        assert (getattr(trial.gate, program)._active == getattr(fresh.gate, program)._active).all()
    assert trial(HOPELESS, 0)[0] == "recover"


@pytest.mark.parametrize("side", [-1, 1])
def test_the_force_never_leaves_its_limits(side):
    trial = Trial()
    trial([0, 0, 0, 100 * side], 0)
    assert trial.force_n == -10 * side


def test_overflow_gives_no_force():
    trial = Trial(gain=np.array([1e10, -1e10, 0, 0]))
    with np.errstate(all="ignore"):
        trial([1e300, 1e300, 0, 0], 0)
    assert trial.force_n == 0


@pytest.mark.parametrize(
    "moves", [[0, 0, 0], [0, -1, -1.5 + 1.5e-7], [0, -2.5, 0], [np.nan, 0, 0], [0, np.nan, 0]]
)
def test_a_solver_that_lies_is_not_believed(moves):
    trial = Trial()
    trial(REST, 0)
    trial.gate.quick_pivots = 0
    trial.gate.nearest.solve = lambda room, episode: np.array(moves, dtype=float)
    assert trial(REST, 3.5) == ("backup", 0, 0)


def test_with_no_answer_from_any_solver_lqr_acts_alone():
    trial = Trial()
    trial.gate.quick_pivots = 0
    trial.gate.nearest.solve = trial.gate.least_breach.solve = lambda room, episode: None
    assert trial([0.1, 0, 0, 0], 3.5) == ("recover", 0, 0)


def test_exploration_replaces_corrections_only_and_is_checked_too():
    trial, seen = Trial(), []

    def explore(rows, room, moves):
        seen.append((rows.copy(), room.copy(), moves.copy()))
        return np.array([-4.0, 0, 0.25])

    trial.gate.explore = explore
    assert trial(REST, 1.5) == ("admitted", 1.5, 1)
    assert trial(REST, 4.5) == ("corrected", 0.5, 0.75)
    assert trial(REST, 6) == ("backup", 0, 0)
    rows, room, moves = seen[0]
    assert (rows == SETS.rows[:, 4:]).all()
    assert room == pytest.approx(1 - 4.5 * SETS.rows[:, 4])
    assert moves == pytest.approx([-0.5, -1, -2])


@pytest.mark.parametrize("index", range(4))
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_state_that_is_not_finite_is_refused(index, value):
    state = np.zeros(4)
    state[index] = value
    with (
        np.errstate(all="ignore"),
        pytest.raises(InputError, match=rf"finite numbers, not \[(0.0, ){{{index}}}{value}"),
    ):
        Trial()(state, 0)


def test_a_proposal_that_is_not_a_number_never_reaches_the_motor():
    trial = Trial()
    trial(REST, 0)
    with np.errstate(all="ignore"):
        assert trial(REST, np.nan) == ("backup", 0, 0)


def test_episodes_of_a_batch_are_decided_apart():
    gate, actions = Trial(episodes=4).gate, np.array([1.5, 0.5, 3.5, 9])
    assert gate.decide(np.zeros((4, 4)), actions, gate.bounds, 1)["force_n"] == pytest.approx(
        [1.5, 0.5, 3.5, 4]
    )
    forces_n = gate.decide(np.tile(HOPELESS, (4, 1)), actions, gate.bounds, 1)["force_n"]
    assert forces_n + GAIN @ HOPELESS == pytest.approx([-0.5, 0, -1, -1])


def test_what_the_warm_start_solves_never_comes_back_to_python(monkeypatch):
    gate, actions = Trial(episodes=4).gate, np.array([1.5, 0.5, 3.5, 9])
    monkeypatch.setattr(gate, "finish", lambda *_: pytest.fail("an episode was left"))
    decisions = gate.decide(np.zeros((4, 4)), actions, gate.bounds, 1)
    assert decisions["force_n"] == pytest.approx([1.5, 0.5, 3.5, 4])


def test_the_bounds_may_move_from_tick_to_tick():
    trial, halved = Trial(), np.full((1, 8), 0.5)
    assert [trial(REST, action, bounds=halved) for action in (0.5, 1, 3)] == [
        ("pass", 0.5, 0),
        ("admitted", 1, 1),
        ("corrected", 2, 4),
    ]
    assert trial(REST, 1) == ("pass", 1, 0)


def test_replanning_stores_a_plan_for_the_same_force_or_keeps_the_old_one():
    trial, state, halved = Trial(), np.array([[0.2, 0, 0, 0]]), np.full((1, 8), 0.5)
    trial(REST, 3.5)
    assert not trial.gate.replan(state, np.array([1.7 + 2e-7]), halved, 0)
    assert trial(HOPELESS, 0) == ("backup", -1, 0)
    assert trial.gate.replan(state, np.array([0.5]), halved, 0)
    assert trial.gate.decisions.item()[1:] == (VERDICTS.index("backup"), 0)
    assert not trial.gate.replan(HOPELESS[None], np.array([0.5]), halved, 0)
    assert trial(HOPELESS, 0) == ("backup", -0.3, 0)


def test_admits_judges_a_total_force():
    gate, state = Trial().gate, np.array([2.0, 0, 0, 0])  # actions from -5 to 2, and LQR gives -1
    assert [gate.admits(state, force) for force in (-6.1, -6, 1, 1 + 5e-7, 1 + 1.5e-6)] == [0, 1, 1, 1, 0]
    assert not gate.admits(HOPELESS, 0)


def test_a_new_gate_serves_one_episode_and_has_decided_nothing():
    assert Gate(SETS, CONFIG.limits.force_n, CONFIG.gate).decisions.tolist() == [(0, 0, 0)]
    assert not Trial(episodes=2).gate.has_plan(1)
