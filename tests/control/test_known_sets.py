"""The proof for a known road, piece by piece, against brute force and HiGHS."""

import itertools
import tracemalloc

import numpy as np
import pytest
from known_road import BENCH, SLICES, STIFF, edge_m
from oracle import INFINITY, linear_program, minimum
from scipy.linalg import expm

from controller.config import load_config, shipped
from controller.design import Design, design_of
from controller.errors import InputError
from controller.gate.known import flow
from controller.gate.known.errors import find_responses
from controller.gate.known.gaps import all_gaps, one_gap
from controller.gate.known.margins import find_margins
from controller.gate.known.reference import CHANNELS, COLUMNS, Reference
from controller.model import discretise
from controller.sets import SafetySets

FORCE, STATE = map(COLUMNS.index, ("force_n", "state"))


def test_the_bounds_on_a_flow_are_above_brute_force_and_near_it():
    plant, span_s = design_of(STIFF).model.continuous, 0.004
    times_s = np.linspace(0, span_s, 401)
    free = plant.c[:3] @ expm(np.multiply.outer(times_s, plant.a))
    kernel = np.abs(free @ plant.b_push)
    chord = free[0] + np.multiply.outer(times_s / span_s, free[-1] - free[0])
    for bound, true, slack in (
        (flow.peak(plant.c[:3], plant.a, plant.b_push, span_s), kernel.max(axis=0), 1.05),
        (flow.reach(plant.c[:3], plant.a, plant.b_push, span_s), np.trapezoid(kernel, times_s, axis=0), 1.05),
        (flow.free_bow(plant.c[:3], plant.a, span_s), np.abs(free - chord).max(axis=0), 2.5),
    ):
        assert (true <= bound).all()
        assert (bound.sum(axis=1) <= slack * true.sum(axis=1)).all()
    # An input at time s moves the middle by its response there, and the chord by half that at the end.
    response = free @ plant.b_road
    from_chord = np.vstack([response[200::-1], np.zeros((200, 3))]) - response[::-1] / 2
    bow = flow.forced_bow(plant.c[:3], plant.a, plant.b_road[:, None], span_s)[:, 0]
    assert (np.trapezoid(np.abs(from_chord), times_s, axis=0) <= bow).all()


def test_the_worst_gaps_are_those_that_trying_every_pattern_finds():
    effects, sizes, spacing = np.random.default_rng(0).random(17), np.array([1.0, 2.0]), 5
    patterns = (
        lags
        for count in range(1, 5)
        for lags in itertools.combinations(range(len(effects)), count)
        if (np.diff(lags) >= spacing).all()
    )
    worst = max(sum(effects[lag] + (2 * effects[lag - 1] if lag else 0) for lag in lags) for lags in patterns)
    assert all_gaps(one_gap(effects, sizes), spacing)[-1] == pytest.approx(worst)


def drive(design, forces_n, plate_m):
    """Outputs [ticks, slices, outputs] from each force's arrival on, by small steps of the plant."""
    step = discretise(design.model.continuous, design.model.tick_s / SLICES)
    delay = round(design.model.delay_ticks * SLICES)
    acting_n = np.append(np.zeros(delay), forces_n.repeat(SLICES))
    road_mps = np.append(np.diff(plate_m).repeat(SLICES) / design.model.tick_s, np.zeros(len(acting_n)))
    state, outputs = np.zeros(4), []
    for force_n, speed_mps in zip(acting_n, road_mps, strict=False):
        outputs.append(step.c @ state + step.d * force_n)
        state = step.a @ state + step.b * force_n + step.b_road * speed_mps
    return np.reshape(outputs[delay:], (len(forces_n), SLICES, -1))


def test_the_reference_is_what_its_forces_do_to_the_plant():
    design = design_of(load_config(STIFF, gate={"jitter_ticks": 0}))
    road = design.sets.road
    reference = Reference(road, edge_m(), np.zeros(4))
    reference.extend()
    reference.extend()
    table = reference.table[:512]
    outputs = drive(design, table[:, FORCE], edge_m())
    assert table[:, : len(CHANNELS) - 1] == pytest.approx(outputs[:, 0] / road.unit[:-1], abs=1e-9)
    assert table[:-1, len(CHANNELS) - 1] * road.unit[-1] == pytest.approx(np.diff(table[:, FORCE]), abs=1e-9)
    assert np.abs(table[:, STATE]).max() > 0.003


def test_the_backup_law_is_the_least_squares_optimum_over_a_road():
    design, ticks = design_of(BENCH), 1000
    law, step, unit = design.backup, design.model.prompt, design.limits.nearest
    rises_m = np.diff(edge_m(2000))

    def cost(forces_n=None):
        state, applied_n, total = np.zeros(4), [], 0.0
        for tick in range(ticks):
            own_n = law.preview @ rises_m[tick : tick + len(law.preview)] - law.gain @ state
            applied_n.append(own_n + (0 if forces_n is None else forces_n[tick]))
            total += (((step.c @ state + step.d * applied_n[-1]) / unit) ** 2).sum()
            state = step.a @ state + step.b * applied_n[-1] + law.b_rise * rises_m[tick]
        return total

    for centre in (50, 200, 300):
        nudge_n = 0.05 * np.exp(-(((np.arange(ticks) - centre) / 30) ** 2))
        assert cost() < min(cost(nudge_n), cost(-nudge_n))


@pytest.mark.parametrize("config", [BENCH, STIFF])
def test_a_plan_that_meets_the_rows_keeps_its_margin_on_every_tick(config):
    design, tick = design_of(config), 100
    sets, road, given = design.sets, design.sets.road, design.assumptions
    reference = Reference(road, edge_m(), np.zeros(4))
    whole = []
    for block in range(6):
        reference.extend()
        whole.append(reference.table.take(np.arange(256) + 256 * block, axis=0, mode="wrap"))
    ahead = np.vstack(whole)[tick:, : len(CHANNELS)]
    bounds = sets.bounds - reference.set_aside - road.sign * ahead[road.look_ahead, road.channel]
    solver = linear_program(sets.rows, bounds, -INFINITY)

    step, (rates, outputs) = design.model.prompt, given.held
    state, moves = np.split(np.eye(sets.rows.shape[1]), [4])
    met = []
    for move in np.pad(sets.shapes @ moves, ((0, 1200), (0, 0))):
        met.append(np.vstack([state, move - sets.gain @ state]))
        state = step.a @ state + np.outer(step.b, met[-1][4])
    met = np.array(met)
    earliest = outputs @ expm(rates * given.earliest_ticks * 1e-3)
    dense = np.hstack([earliest @ met[:-1], np.diff(met[:, 4:], axis=0)]) / road.unit[:, None]
    margin = (
        np.pad(find_margins(given, find_responses(given, sets.gain), 0).outputs, ((0, 0), (0, 1))) / road.unit
    )
    used = [
        sign * ahead[k, channel] - minimum(solver, -sign * dense[k, channel]) + margin[k, channel]
        for k in [*range(12), *range(13, 200, 7), *range(203, 1300, 37)]
        for channel, sign in itertools.product(range(len(CHANNELS)), (1, -1))
        if (channel, sign) != (2, 1)
    ]
    assert 0.99 < max(used) <= 1


def test_a_road_in_pieces_is_the_same_road_and_needs_no_more_memory_for_being_long():
    design, road_m = design_of(BENCH), np.concatenate([edge_m(), edge_m()[::-1]])
    share = design.road_share(road_m)
    assert design.road_share(np.array_split(road_m, 37)) == share
    assert design.road_share(2 * road_m) == pytest.approx(2 * share)
    assert design.road_share(np.zeros(1)) == 0
    tracemalloc.start()
    assert design.road_share(itertools.repeat(road_m, 100)) == pytest.approx(share, rel=0.1)
    assert tracemalloc.get_traced_memory()[1] < 20 * road_m.nbytes
    tracemalloc.stop()


def test_what_a_road_does_after_its_last_tick_counts_too():
    design = design_of(BENCH)
    assert design.road_share(edge_m(301)) == design.road_share(edge_m(3000))


def test_the_shipped_sets_are_the_ones_that_the_preset_gives(tmp_path):
    Design(BENCH).build_sets().save(tmp_path / "built.npz")
    stored, built = (
        SafetySets.load(shipped("models", "bench-known.npz")),
        SafetySets.load(tmp_path / "built.npz"),
    )
    assert stored.key == built.key
    assert stored.road.room == pytest.approx(built.road.room, abs=0.01)
    assert stored.road.trace == pytest.approx(built.road.trace, rel=1e-6, abs=1e-9)
    assert stored.allowance == pytest.approx(built.allowance, rel=1e-4)


def test_the_sets_owe_nothing_to_lqr_or_the_envelope():
    other = load_config(BENCH, lqr={"gain": [0, -50, 0, 0]}, envelope={"jump_mps": 5})
    assert design_of(other).key == design_of(BENCH).key
    assert design_of(BENCH).lqr_is_stable
    assert not design_of(other).lqr_is_stable
    for change in (
        {"missed_ticks": 2},
        {"jitter_ticks": 0.1},
        {"tracking_error_m": 1e-4},
        {"slew_n_per_tick": 1},
    ):
        assert design_of(load_config(BENCH, gate=change)).key != design_of(BENCH).key


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"uncertainty": {"friction_n": 12}}, "alone break limits"),
        ({"gate": {"missed_ticks": 20}}, "feed on themselves"),
        ({"gate": {"missed_ticks": 30}}, "too few ticks between gaps"),
    ],
)
def test_assumptions_that_leave_no_room_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Design(load_config(BENCH, **changes)).build_sets()


def test_the_longest_gap_grows_with_the_room_before_the_end_stops():
    gaps = [design_of(BENCH).longest_gap_ticks(stop_m) for stop_m in (0.017, 0.018, 0.019, 1.0)]
    assert gaps[0] == BENCH.gate.missed_ticks < gaps[1] < gaps[2] < gaps[3] == 24
    assert design_of(load_config(BENCH, gate={"road": "envelope"})).longest_gap_ticks(0.019) < 6
