"""The reference's bookkeeping, on a made-up law that is small enough to work out with NumPy."""

from types import SimpleNamespace

import numpy as np
import pytest

from controller.gate.known.reference import BLOCK_TICKS, Reference, road_shares

CHANNELS = 5  # the four outputs and the slew
RANDOM = np.random.default_rng(0)
HORIZON_TICKS, START = 40, np.array([0.3, -0.2])
ROAD = SimpleNamespace(
    horizon_ticks=HORIZON_TICKS,
    preview=RANDOM.normal(size=3),
    trace=RANDOM.uniform(-0.4, 0.4, (CHANNELS + 3, 6)),
    bows=RANDOM.random((CHANNELS, 6)),
    channel=np.arange(2 * CHANNELS) % CHANNELS,
    per_bend=RANDOM.random(2 * CHANNELS),
    room=RANDOM.uniform(0.5, 1, (2, CHANNELS)),
    b_tracking=np.zeros(2),
)
PLATE_M = 1 + RANDOM.normal(0, 0.01, BLOCK_TICKS + 30)


def worked_out(plate_m, state, ticks):
    """The table, what is set aside, and the shares."""
    heights_m = np.pad(plate_m, (0, ticks + 10), mode="edge")
    rises_m, rows, bows = np.diff(heights_m), [], []
    for tick in range(ticks):
        fed_n = [ROAD.preview @ rises_m[each : each + 3] for each in (tick, tick + 1)]
        inputs = np.concatenate([state, fed_n, rises_m[tick : tick + 2]])
        results = ROAD.trace @ inputs
        rows.append([*results[:-2], heights_m[tick], *state])
        bows.append(ROAD.bows @ np.abs(inputs))
        state = results[-2:]
    channels = np.array(rows)[:, :CHANNELS]
    bends = np.abs(np.diff(channels, 2, axis=0)).max(axis=0)
    set_aside = ROAD.per_bend * bends[ROAD.channel] + np.max(bows, axis=0)[ROAD.channel]
    reach = np.maximum([channels.max(axis=0), -channels.min(axis=0)], 0)
    return np.array(rows), set_aside, ((reach + set_aside.reshape(2, -1).max(axis=0)) / ROAD.room).max(axis=0)


@pytest.mark.parametrize(("first_tick", "state"), [(0, START), (-1, 0 * START), (700, -START)])
def test_the_ring_holds_the_newest_ticks_and_the_peaks_are_those_of_all(first_tick, state):
    reference, given = Reference(ROAD, np.array_split(PLATE_M, 3), state, first_tick), state.copy()
    reference.extend()
    reference.extend()
    before = max(-first_tick, 0)
    table, set_aside, shares = worked_out(np.pad(PLATE_M, (before, 0), mode="edge"), given, 2 * BLOCK_TICKS)
    kept = np.arange(BLOCK_TICKS - HORIZON_TICKS - 1, 2 * BLOCK_TICKS)
    assert reference.next_tick == first_tick + 2 * BLOCK_TICKS
    assert reference.table.take(first_tick + kept, 0, mode="wrap") == pytest.approx(table[kept], abs=1e-12)
    assert reference.set_aside == pytest.approx(set_aside)
    assert reference.shares == pytest.approx(shares)
    assert reference.peaks == pytest.approx(np.abs(table[:, :CHANNELS]).max(axis=0))
    assert np.array_equal(state, given)


@pytest.mark.parametrize("first_tick", [0, 700])
@pytest.mark.parametrize(("spare_ticks", "settled"), [(1, True), (0, False)])
def test_it_has_settled_a_horizon_after_the_roads_end(first_tick, spare_ticks, settled):
    pieces_m = np.array_split(PLATE_M[: BLOCK_TICKS - HORIZON_TICKS - spare_ticks], 2)
    reference = Reference(ROAD, pieces_m, START, first_tick)
    assert not reference.settled
    reference.extend()
    assert reference.settled == settled


def test_a_roads_shares_are_from_rest_until_it_has_settled():
    plate_m = np.append(np.zeros(2 * BLOCK_TICKS), 0.01)
    assert road_shares(ROAD, plate_m) == pytest.approx(worked_out(plate_m, np.zeros(2), 600)[2])


def test_a_state_that_dies_away_becomes_zero_before_it_is_slow_to_compute_with():
    trace = np.zeros_like(ROAD.trace)
    trace[-2:, :2] = np.diag([0.1, 1])
    reference = Reference(SimpleNamespace(**vars(ROAD) | {"trace": trace}), np.zeros(1), START)
    reference.extend()
    assert reference.next_tick == BLOCK_TICKS
    states = np.abs(reference.table[:BLOCK_TICKS, -2:])
    assert 1e-100 < states[states > 0].min() < 1e-98
    assert states[-1].tolist() == [0, 0.2]


def test_with_no_road_the_plate_stands_at_home():
    reference = Reference(ROAD, [], np.zeros(2))
    reference.extend()
    assert not reference.table.any()
