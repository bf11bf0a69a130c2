"""The gate's rules on a known road, with a plant that does just what the model says.

CI also runs these uncompiled, for coverage, so they are kept to few ticks.
"""

import numpy as np
import pytest
from known_road import BENCH, edge_m

import controller
from controller.config import load_config
from controller.design import design_of
from controller.errors import InputError
from controller.gate.known.reference import BLOCK_TICKS, COLUMNS, Reference
from controller.signals import VERDICTS

FORCE, STATE = map(COLUMNS.index, ("force_n", "state"))
DESIGN = design_of(BENCH)
SETS, ROAD, STEP = DESIGN.sets, DESIGN.sets.road, DESIGN.model.prompt
FLAT = np.zeros(2000)
FOR_MARGINS = 0.7 * (1 - ROAD.room[0, 1]) ** 2


class Trial:
    def __init__(self, plate_m=FLAT):
        self.gate, self.plate_m, self.state, self.tick = DESIGN.known_road_gate(), plate_m, np.zeros(4), 0
        self.gate.ride(plate_m)
        self.force_n = self.accel_mps2 = 0.0
        self.deviation, self.asked_n, self.bounds = (each[0, ...] for each in self.gate._posed)

    def __call__(self, proposal_n, elapsed_ticks=1, off_m=0.0):
        """The verdict and the force. The plant then moves on a tick."""
        for _ in range(elapsed_ticks - 1):
            self._advance()
        road_m, proposal_n = np.array([self.plate_m[self.tick] + off_m]), np.array([float(proposal_n)])
        self.force_n, verdict, _ = self.gate.decide(
            self.state[None], road_m, proposal_n, elapsed_ticks
        ).item()
        self.accel_mps2 = STEP.c[1] @ self.state + STEP.d[1] * self.force_n
        self._advance()
        return VERDICTS[int(verdict)], round(self.force_n, 6)

    def _advance(self):
        rise_m, self.tick = self.plate_m[self.tick + 1] - self.plate_m[self.tick], self.tick + 1
        self.state = STEP.a @ self.state + STEP.b * self.force_n + DESIGN.backup.b_rise * rise_m

    def refuse_all_plans(self):
        self.gate.gate.quick_pivots, self.gate.gate.nearest.solve = 0, lambda bounds, episode: None


def test_a_proposal_that_needs_no_help_is_passed_to_the_last_bit_however_it_jumps():
    trial = Trial(edge_m())
    for proposal_n in np.random.default_rng(0).uniform(-5, 5, 20):
        assert trial(proposal_n)[0] in ("pass", "admitted")
        assert trial.force_n == proposal_n


def test_the_bounds_are_the_fixed_ones_less_the_road_ahead_and_the_recent_steps():
    trial, reference, tables = (
        Trial(edge_m()),
        Reference(ROAD, edge_m(), np.zeros(4), -1),
        [],
    )
    for block in range(6):
        reference.extend()
        tables.append(reference.table.take(np.arange(BLOCK_TICKS) + block * BLOCK_TICKS - 1, 0, mode="wrap"))
    table, tick, step_n = np.vstack(tables)[1:], -1, 0.0
    # The last is far enough on for the ring to have wrapped, and the reference to have grown twice.
    for proposal_n, elapsed_ticks, least_step_n in ((5, 1, 5), (5, 3, 2), (-1, 1, 6), (-1, 600, 2)):
        last_n, trial.state, tick = trial.force_n, np.zeros(4), tick + elapsed_ticks
        trial.gate.decide(np.zeros((1, 4)), edge_m()[[tick]], np.array([float(proposal_n)]), elapsed_ticks)
        trial.force_n, step_n = proposal_n, max(step_n * ROAD.step_memory**elapsed_ticks, least_step_n)
        limits = SETS.bounds - reference.set_aside - ROAD.per_step * step_n
        limits[ROAD.gentle] = np.minimum(limits[ROAD.gentle], 1.3 * 5 / 24.5 + FOR_MARGINS)
        expected = limits - ROAD.sign * table[tick + ROAD.look_ahead, ROAD.channel]
        window_n = np.array([max(proposal_n, last_n + 2), min(proposal_n, last_n - 2)])
        expected[:2] = (window_n - table[tick, FORCE]) * [1, -1] / 38.3
        assert trial.bounds == pytest.approx(expected, abs=1e-12)
        assert trial.deviation == pytest.approx(-table[tick, STATE:], abs=1e-12)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_steady_push_is_held_short_of_the_limit_with_no_step_and_no_chatter(side):
    trial, forces_n, travels_m = Trial(), [], []
    for tick in range(900):
        forces_n.append(trial(side * min(0.1 * tick, 25))[1])
        travels_m.append(side * trial.state[0])
    assert 0.016 < max(travels_m) < 0.017
    assert np.abs(np.diff(forces_n)).max() <= 2
    assert np.ptp(forces_n[-100:]) < 0.2
    assert travels_m[-1] == pytest.approx(0.017 * ROAD.room[0, 0], rel=0.02)
    wanted_n = trial.force_n - 3 * side
    assert trial(wanted_n) == ("pass", round(wanted_n, 6))


@pytest.mark.parametrize("side", [-1, 1])
def test_after_an_override_the_force_returns_to_the_proposal_by_its_own_change_and_the_slew(side):
    trial = Trial()
    solve = trial.gate.gate.nearest.solve
    trial.refuse_all_plans()
    assert trial(16 * side) == ("backup", 0)
    trial.gate.gate.nearest.solve = solve
    assert trial(3 * side) == ("corrected", 0.5 * side)
    assert trial(4 * side) == ("corrected", 2 * side)
    assert trial(4 * side, elapsed_ticks=3) == ("corrected", 3.5 * side)
    assert trial(4 * side) == ("pass", 4 * side)


def test_a_proposal_past_the_force_limit_is_corrected_and_steps_no_further_than_the_margins_allow_for():
    trial = Trial()
    assert trial(1e30)[0] == "corrected"
    assert 15 < trial.force_n < 24.5
    asked_n = [trial.asked_n.item()]
    for last_n in (15.0, -15.0):
        trial.gate.ride(FLAT)
        trial.state[:] = 0
        for proposal_n in last_n, -1e30 * last_n:
            trial(proposal_n)
            asked_n.append(trial.asked_n.item())
    assert asked_n == pytest.approx([38.3, 15, 15 - 49, -15, 49 - 15])


def test_after_a_step_that_no_margin_was_found_for_the_stored_plan_is_followed():
    trial = Trial()
    for step_n, verdict in ((49, "pass"), (49.1, "backup")):
        trial.gate._memory["step_n"] = step_n / ROAD.step_memory
        assert trial(0) == (verdict, 0)


@pytest.mark.parametrize("scale", [1, 1.3])
def test_corrections_are_little_harsher_than_the_backup_law_is_on_the_same_road(scale):
    trial, accels_mps2 = Trial(scale * edge_m()), []
    reference = Reference(ROAD, np.append(0, scale * edge_m()), np.zeros(4))
    reference.extend()
    reference.extend()
    gentle_mps2 = 10 * (np.abs(reference.table[:, 1]).max() + FOR_MARGINS)
    for _ in range(400):
        trial(-STEP.c[1] @ trial.state / STEP.d[1])  # no acceleration at all, so 20 mm of travel or more
        accels_mps2.append(abs(trial.accel_mps2))
        assert abs(trial.state[0]) < 0.017
    assert trial.gate._memory["gentle"] == pytest.approx(gentle_mps2 / 10)
    assert 0.85 < max(accels_mps2) / gentle_mps2 < 1.02


@pytest.mark.parametrize(
    ("force_n", "gentle"),
    [
        (0, 0.16 + FOR_MARGINS),
        (4, 1.3 * 5.8 / 24.5 + FOR_MARGINS),
        (12, 0.6 + FOR_MARGINS),
        (15, 1.05 * 16.8 / 24.5),
    ],
)
@pytest.mark.parametrize("side", [-1, 1])
def test_a_controller_may_be_as_harsh_as_it_likes_and_plans_then_may_too(side, force_n, gentle):
    trial = Trial()
    trial.state[:] = 0.002 * side, 0, 0, 0  # the spring adds 1.8 N
    assert trial(-force_n * side)[1] == -force_n * side
    assert trial.bounds[ROAD.gentle].max() == pytest.approx(gentle)


def test_there_is_a_plan_to_follow_from_the_first_tick_and_it_rides_the_road():
    trial, forces_n = Trial(edge_m()), []
    trial.refuse_all_plans()
    for _ in range(350):
        verdict, force_n = trial(30)
        assert verdict in ("backup", "corrected")
        assert abs(trial.state[0]) < 0.017
        forces_n.append(force_n)
        trial.gate._memory["overridden"] = 0  # so that it asks for all 30 N, for which there is no plan
    assert np.abs(np.diff(forces_n, prepend=0)).max() <= 0.5 < np.ptp(forces_n)


@pytest.mark.parametrize("side", [-1, 1])
def test_with_no_plan_left_the_force_keeps_its_limits(side):
    trial = Trial()
    trial.state[1] = 3 * side
    trial.gate.gate.least_breach.solve = lambda bounds, episode: None
    assert trial(0) == ("recover", -38.3 * side)


@pytest.mark.parametrize("side", [-1, 1])
def test_the_plate_is_watched_and_counted_up_to_its_bound(side):
    trial = Trial()
    for off_m, counted_m, failed in ((3e-4, 3e-4, 0), (4e-4, 4e-4, 0), (6e-4, 4e-4, 1), (0, 0, 1)):
        trial.state[:] = 0
        trial(0, off_m=side * off_m)
        assert trial.gate.tracking.item() == (pytest.approx(off_m / 4e-4), failed)
        assert trial.deviation == pytest.approx(-ROAD.b_tracking * side * counted_m)
    trial.gate.reset(0)
    assert trial.gate.tracking.item() == (0, 0)


def test_the_watch_on_the_plate_rests_only_after_a_gap_that_the_guarantee_does_not_cover():
    trial = Trial()
    trial(0, elapsed_ticks=4, off_m=2e-4)
    assert trial.gate.tracking["tracking_error"] == 0.5
    errors = []
    for elapsed_ticks in (5, *[1] * 51):
        trial(0, elapsed_ticks, off_m=2e-4)
        errors.append(trial.gate.tracking["tracking_error"][0])
    assert errors == [0] * 50 + [0.5] * 2


def test_an_ideal_road_has_no_tracking_error():
    trial = Trial()
    assert trial(1, off_m=np.nan) == ("pass", 1)
    assert trial.gate.tracking.item() == (0, 0)


def change(trial, plate_m, ticks):
    """What an attempt yields, over some ticks with no force."""
    trial(0)
    attempt, answers = trial.gate.change_road(plate_m), []
    while len(answers) < ticks and (answer := next(attempt, None)) is not None:
        answers.append(answer)
        decided = trial(0)
    return answers, decided


def test_a_new_road_is_prepared_over_some_ticks_and_then_used():
    trial = Trial()
    answers, _ = change(trial, edge_m(400), 30)
    assert answers == [False] * 2 + [True]
    assert np.abs(trial.deviation[0]) > 1e-6  # the reference has begun to move ahead of the edge
    trial.plate_m = edge_m(2000)
    trial(0, elapsed_ticks=300)
    trial.gate.decide(np.zeros((1, 4)), np.array([0.0198]), np.zeros(1), 50)
    assert trial.gate.tracking["tracking_error"] == 0 == trial.gate.tracking["tracking_failed"]


def test_a_road_that_the_backup_law_cannot_ride_is_taken_only_in_place_of_another_such():
    rough_m = edge_m(400) * 1.01 / DESIGN.road_share(edge_m(400))
    assert change(Trial(), rough_m, 30)[0] == [False] * 2
    assert change(Trial(), rough_m * 0.98, 30)[0][-1]
    assert change(Trial(rough_m * 0.98), rough_m, 30)[0] == [False] * 2
    assert change(Trial(rough_m), rough_m, 30)[0][-1]


def test_the_old_road_and_its_plan_stand_until_there_is_a_plan_for_the_new():
    trial = Trial()
    trial.refuse_all_plans()
    trial.gate.ride(FLAT)
    answers, decided = change(trial, edge_m(400), 12)
    assert (answers, decided) == ([False] * 12, ("pass", 0))
    assert not trial.deviation.any()
    assert trial(30) == ("backup", 0)


@pytest.mark.parametrize("cause", ["the plate is off its forecast", "no plan stands"])
def test_with_nothing_certified_a_new_road_is_taken_with_no_plan_and_the_old_plan_is_void(cause):
    trial = Trial()
    trial.refuse_all_plans()
    trial(0, off_m=1e-3 * (cause == "the plate is off its forecast"))
    if cause == "no plan stands":
        trial.gate.gate.reset(0)
    assert list(trial.gate.change_road(edge_m(400)))[-1]
    assert not trial.gate.gate.has_plan(0)
    assert trial(30)[0] == "recover"


def test_a_plate_that_is_off_its_forecast_latches_nothing_if_the_config_withdraws_nothing():
    gate = design_of(load_config(BENCH, gate={"withdraw_on_model_error": False})).known_road_gate()
    gate.decide(np.zeros((1, 4)), np.array([8e-4]), np.zeros(1), 1)
    assert gate.tracking.item() == (2, 0)


def test_a_road_may_start_at_any_height():
    assert Trial(FLAT + 0.01)(0) == ("pass", 0)


def test_a_plan_for_a_new_road_starts_with_the_force_that_was_written():
    trial = Trial()
    trial(3)
    decided = trial.gate.decisions.copy()
    trial.gate._seen = np.zeros((1, 4)), np.zeros(1)
    assert list(trial.gate.change_road(FLAT[:10]))[-1]
    assert trial.gate.decisions == decided
    trial.refuse_all_plans()
    assert trial(30) == ("backup", pytest.approx(3 - 0.1 - SETS.gain @ STEP.b * 3))


def test_episodes_of_a_batch_ride_their_own_roads():
    gate, alone = DESIGN.known_road_gate(3), Trial(edge_m())
    gate.ride(iter(np.array_split(edge_m(), 7)), episode=1)
    for elapsed_ticks in (1, 300):
        facts = np.zeros((3, 4)), np.zeros(3), np.array([30.0, 30, 1]), elapsed_ticks
        decisions = gate.decide(*facts)
        assert decisions[1] == alone.gate.decide(*(each[1:2] for each in facts[:3]), elapsed_ticks)[0]
        assert decisions["force_n"][2] == 1
        assert decisions[0] != decisions[1]


def test_a_supervisor_knows_the_road_only_if_its_caller_will_tell_it():
    assert controller.load(BENCH, None).config.gate.road == "envelope"
    supervisor = controller.load(BENCH, lambda state: 2.0, known_road=True)
    with pytest.raises(InputError, match="not told of the road"):
        supervisor.step([0, 0, 0, 0])
    supervisor.ride(FLAT)
    assert supervisor.tick([0, 0, 0], 0).proposed == 2
    supervisor.tick([0, 5e-4, 0], 2)
    assert (supervisor.tick([0, 0, 0], 0).proposed, supervisor["tracking_failed"]) == (0, 1)


@pytest.mark.parametrize("cause", [None, "stop", "model_failed", "tracking_failed"])
@pytest.mark.parametrize("sky_ns_per_m", [40, -40])
def test_only_an_unstable_lqr_gives_way_to_the_backup_law(sky_ns_per_m, cause):
    gain = np.array([0, sky_ns_per_m, 0, 0])
    supervisor = controller.load(load_config(BENCH, lqr={"gain": gain.tolist()}), None, known_road=True)
    if cause == "stop":
        supervisor.wind_down()
    elif cause:
        supervisor[cause][:] = 1
    supervisor.state[:] = state = np.array([0.001, 0.01, 0, 0])
    expected_n = -(SETS.gain if cause and sky_ns_per_m < 0 else gain) @ state
    assert supervisor.act(np.zeros(1))["force_n"] == pytest.approx([expected_n])


def test_a_new_gate_is_as_one_that_was_reset():
    gate = DESIGN.known_road_gate()
    fresh = gate._memory.copy()
    gate.reset(0)
    assert fresh == gate._memory


def test_no_plan_outlives_its_ride():
    trial = Trial()
    trial(3)
    trial.refuse_all_plans()
    trial.gate.ride(FLAT)
    assert not trial.gate.gate.has_plan(0)


def test_the_reference_is_extended_on_the_first_tick_that_would_look_past_it():
    gate = DESIGN.known_road_gate()
    reference = gate._references[0]
    end_tick = reference.next_tick
    for elapsed_ticks, next_tick in (end_tick - ROAD.horizon_ticks, end_tick), (1, end_tick + BLOCK_TICKS):
        gate.decide(np.zeros((1, 4)), np.zeros(1), np.zeros(1), elapsed_ticks)
        assert reference.next_tick == next_tick


@pytest.mark.parametrize(("row", "side"), [(0, 1), (1, -1)])
def test_the_window_on_this_ticks_force_never_widens_its_limit(row, side):
    trial = Trial(edge_m())
    trial(side * 1e3, elapsed_ticks=170)
    reference_n = trial.gate._memory["reference_n"][0]
    limit = trial.gate._fixed[0, row] - ROAD.per_step[row] * 38.3
    assert abs(reference_n) > 1
    assert trial.bounds[row] == pytest.approx(limit - side * reference_n / 38.3, abs=0.005)


def test_a_new_road_is_traced_three_blocks_to_a_tick(monkeypatch):
    trial, extended, extend = Trial(), [], Reference.extend
    trial(0)
    monkeypatch.setattr(Reference, "extend", lambda self: extended.append(extend(self)))
    assert [len(extended) for _ in trial.gate.change_road(edge_m(400))] == [3, 6, 8]


def test_a_plan_for_a_new_road_meets_that_roads_own_bounds_from_the_state_as_it_is():
    trial, asked, state = Trial(), [], np.array([[0.001, 0.01, 0, 0]])
    trial(0)
    trial.gate.gate.replan = lambda *facts: asked.extend(np.copy(each) for each in facts)
    reference = Reference(ROAD, edge_m(), np.zeros(4), ROAD.horizon_ticks - 3 * BLOCK_TICKS)
    trial.gate._plan_for(reference, state, np.zeros(1), 0)
    assert reference.next_tick == ROAD.horizon_ticks + BLOCK_TICKS  # it had ended one tick short
    expected = SETS.bounds - reference.set_aside - ROAD.sign * reference.table[ROAD.look_ahead, ROAD.channel]
    assert asked[0] == pytest.approx(state - reference.table[0, STATE:], abs=1e-12)
    assert asked[2][0, 2:] == pytest.approx(expected[2:], abs=1e-12)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_step_either_way_is_remembered(side):
    trial = Trial()
    trial(5 * side)
    assert trial.gate._memory["step_n"] == 5


def test_looking_ahead_spares_the_decision_the_tracing_and_changes_nothing(monkeypatch):
    lazy, eager, traced_at = Trial(edge_m()), Trial(edge_m()), []
    extend = eager.gate._references[0].extend
    monkeypatch.setattr(eager.gate._references[0], "extend", lambda: (traced_at.append(eager.tick), extend()))
    due_tick = int(eager.gate._memory["due_tick"][0])
    for _ in range(due_tick + 2):
        assert eager(12) == lazy(12)
        assert (eager.bounds == lazy.bounds).all()
        deciding = len(traced_at)
        eager.gate.look_ahead()
        assert len(traced_at) - deciding == (eager.tick == due_tick)
    assert traced_at == [due_tick]
