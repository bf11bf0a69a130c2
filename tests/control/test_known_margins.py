"""The margins on a known road, against the worst that the real filter can be made to do through gaps.

Each episode gets one input, on one tick. For a given pattern of gaps the loop is linear, so the worst that
all inputs can do together is the sum of the sizes of what each does alone.
"""

import numpy as np
import pytest
from known_road import BENCH, SLICES, STIFF

from controller.design import design_of
from controller.gate.known.errors import find_responses
from controller.gate.known.margins import find_margins
from controller.model import discretise

TICKS, PLANNED, PAST_STEP_N = 170, 25, 20.0
KINDS = ("friction", "body", "wheel", "plate", "travel encoder", "body encoder", "jitter", "slew")
EPISODES = len(KINDS) * TICKS + 1
OFF_BALANCE = np.arange(EPISODES) == EPISODES - 1


def only(kind, tick):
    return (np.arange(EPISODES) == KINDS.index(kind) * TICKS + tick) * (tick > 0)


def follow_a_plan(design, missed):
    """The true outputs less the plan's [time, episodes, outputs], from its first force's arrival on."""
    given, road, plant = design.assumptions, design.sets.road, design.model.continuous
    step, delay = discretise(plant, 1e-3 / SLICES), round(design.model.delay_ticks * SLICES)
    stuck = np.outer(OFF_BALANCE, -np.linalg.solve(plant.a, plant.b_push @ given.off_balance_n))
    estimator, state, plate_m = design.estimator(EPISODES), stuck.copy(), np.zeros(EPISODES)
    applied_n, planned_n = np.zeros((2, TICKS, EPISODES))
    measured, strays, predicted, on_plan = -1, [], 0 * state, 0 * state
    for tick in range(TICKS):
        if not missed[tick]:
            travel_m, body_m = (state - stuck)[:, 0], (state - stuck)[:, [0, 2]].sum(axis=1) + plate_m
            errors_m = 1e-5 * only("travel encoder", tick), 0 * plate_m, 5e-6 * only("body encoder", tick)
            readings_m = np.column_stack([travel_m, plate_m, body_m]) + np.column_stack(errors_m)
            estimator.update(readings_m, applied_n[tick - 1], tick - measured)
            measured, seen = tick, estimator.state - np.outer(plate_m, road.b_tracking)
        if tick == PLANNED:
            predicted, on_plan = seen.copy(), seen.copy()
        if tick > PLANNED:  # any force that keeps to the slew will do for a plan
            planned_n[tick] = planned_n[tick - 1] + given.slew_n * only("slew", tick)
            feedback_n = (predicted - seen) @ design.sets.gain
            applied_n[tick] = applied_n[tick - 1] if missed[tick] else planned_n[tick] + feedback_n
        predicted = predicted @ design.model.prompt.a.T + np.outer(planned_n[tick], design.model.prompt.b)

        pushes_n = np.column_stack([only(kind, tick) for kind in KINDS[:3]]) @ given.pushes_n.T
        next_plate_m = given.tracking_m * only("plate", tick + 1) * (not missed[(tick + 1) % TICKS])
        road_mps, plate_m = (next_plate_m - plate_m) / 1e-3, next_plate_m
        for moment in range(tick * SLICES - delay, (tick + 1) * SLICES - delay):
            acting, since = max(moment, 0) // SLICES, moment % SLICES
            step_n = PAST_STEP_N if acting <= PLANNED else given.slew_n
            late_n = step_n * only("jitter", acting) * (since < given.jitter_ticks * SLICES)
            if acting >= PLANNED:
                stale_n = applied_n[acting] - planned_n[acting] + late_n * (acting > PLANNED)
                strays.append(
                    (state - on_plan) @ step.c.T + np.outer(stale_n, step.d) + pushes_n @ step.d_push.T
                )
                # A force that is held keeps the margin of the tick on which it was written.
                written = acting - np.argmin(missed[acting::-1])
                strays[-1][:, -1] = applied_n[written] - planned_n[written]
                on_plan = on_plan @ step.a.T + np.outer(planned_n[acting], step.b)
            state = state @ step.a.T + np.outer(applied_n[acting] + late_n, step.b)
            state += pushes_n @ step.b_push.T + np.outer(road_mps, step.b_road)
    return np.array(strays)


@pytest.mark.parametrize("config", [BENCH, STIFF])
@pytest.mark.parametrize("first_gap", [PLANNED - 3, PLANNED + 1, PLANNED + 20])
def test_the_margins_cover_the_worst_case_and_are_not_far_above_it(config, first_gap):
    design, ticks = design_of(config), np.arange(TICKS)
    worst = np.abs(follow_a_plan(design, (ticks >= first_gap) & ((ticks - first_gap) % 50 < 3))).sum(axis=1)
    given = design.assumptions
    margins = find_margins(given, find_responses(given, design.sets.gain), PAST_STEP_N).outputs
    times = np.arange(len(worst)) / SLICES - given.earliest_ticks
    shares = worst / np.column_stack([np.interp(times, np.arange(len(each)), each) for each in margins.T])
    assert (shares <= 1).all()
    assert (shares.max(axis=0) > 0.4).all()
