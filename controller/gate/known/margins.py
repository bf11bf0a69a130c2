"""How far the true outputs can stray from a plan's, at every instant while it is followed.

Most causes have bounds of their own. Three do not, since errors help to make them:

    steps       what jitter turns into impulses: a plan's slew, plus the feedback's
    holds       the steps that fall due in a gap, summed
    misreading  how far the readings that the filter fills in for missed ticks are off

Any bounds on these that lead to errors which keep them within those bounds hold for ever, by induction
over ticks. Such bounds are found by iteration, and the last round is the check.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from controller.arrays import Floats
from controller.errors import InputError
from controller.gate.known import flow
from controller.gate.known.assumptions import Assumptions
from controller.gate.known.errors import Errors, Responses, arrival_ticks, unknown_inputs
from controller.gate.known.gaps import all_gaps, convolved, recent_max

MAX_ROUNDS = 100
OVERSHOOT = 1.01  # lets the iteration, which rises, pass its fixed point


class Margins(NamedTuple):
    """[look-ahead, ...]. The last row holds for ever."""

    outputs: Floats  # a straight line between two look-aheads covers the time between them
    estimate: Floats


class _Bounds(NamedTuple):
    step_n: Floats  # [look-ahead]
    past_misreading: Floats
    first_gap: Floats  # the misreading, then the step
    later_gaps: Floats


def find_margins(given: Assumptions, responses: Responses, past_step_n: float) -> Margins:
    """For a plan whose own first step, and the steps before it, are within `past_step_n`."""
    errors, steps_n = _find_errors(given, responses, past_step_n)
    plant, tick_s, missed, slew_n = given.plant, given.model.tick_s, given.missed_ticks, given.slew_n
    look_ahead = np.arange(len(errors.first))

    # While one force acts, the error lies near the chord from `first` to `last`.
    rates, outputs = given.held
    acting_ticks = given.latest_ticks - given.earliest_ticks
    bow = errors.held @ flow.free_bow(outputs, rates, acting_ticks * tick_s).T

    # To that comes all that happens after the force's own measurement.
    since_s = (given.model.delay_ticks + given.latest_ticks) * tick_s
    inputs = (
        np.abs(plant.d_push @ given.pushes_n).sum(axis=1)
        + np.abs(plant.c @ plant.b_road) * given.tracking_m
        + flow.reach(plant.c, plant.a, unknown_inputs(given), since_s).sum(axis=1)
    )
    unarrived_n = np.convolve(steps_n, np.ones(given.in_flight + missed))[look_ahead + given.in_flight - 1]
    stale_n = slew_n * (missed * (missed + 1) / 2 + (missed + 2) * given.jitter_ticks)
    early_s = given.earliest_ticks * tick_s
    per_impulse = flow.peak(plant.c @ expm(plant.a * early_s), plant.a, plant.b[:, None], since_s - early_s)
    impulses = np.outer((given.jitter_ticks * unarrived_n + stale_n) * tick_s, per_impulse)

    # The force that acts may be some ticks old, and the plan's has moved on since. The force itself was
    # within its limits then, so this matters only where it meets a newer state.
    worst = np.maximum(errors.first, errors.last) + bow + inputs + impulses
    age_ticks = np.where(look_ahead <= missed, look_ahead, acting_ticks)
    moved_on = np.outer(age_ticks * slew_n, np.abs(plant.d) * plant.c.any(axis=1))
    return Margins(recent_max(worst, math.ceil(acting_ticks) + 2) + moved_on, errors.estimate)


def _find_errors(given: Assumptions, responses: Responses, past_step_n: float) -> tuple[Errors, Floats]:
    """The errors, and the steps from the oldest that is in flight on."""
    ticks, measurements, spacing = len(responses.always), len(given.filter.c), given.gap_spacing_ticks
    in_flight_n = np.full(given.in_flight, past_step_n / responses.memory**given.in_flight)
    every_gap, first_gap = all_gaps(responses.next_gap, spacing), recent_max(responses.next_gap, spacing + 1)
    misreading, early = _Misreading(given), arrival_ticks(given) - 1

    bounds = _Bounds(np.zeros(ticks), np.zeros(measurements), *np.zeros((2, measurements + 1)))
    for _ in range(MAX_ROUNDS):
        steps_n = np.concatenate([in_flight_n, bounds.step_n[1:]])
        without_gaps = (
            responses.always
            + responses.past_steps * past_step_n
            + convolved(responses.next_step, steps_n)[early : early + ticks]
        )
        errors = responses.split(
            without_gaps
            + responses.past_gaps @ bounds.past_misreading
            + every_gap @ bounds.later_gaps
            + first_gap @ np.maximum(bounds.first_gap - bounds.later_gaps, 0)
        )

        step_n = given.slew_n + errors.step[:, 0]
        left = responses.older_gaps @ np.maximum(bounds.past_misreading, bounds.first_gap[:-1])
        before_gap = responses.split(without_gaps).filter + left
        past = misreading(before_gap[0], in_flight_n[0]) / responses.memory ** (given.missed_ticks + 1)
        gaps = (
            np.append(misreading(before_gap[tick:].max(axis=0), steps_n[tick:].max()), step_n[tick:].max())
            for tick in (0, min(spacing, ticks) - 1)
        )
        caused = _Bounds(step_n, past, *gaps)
        if step_n.max() > given.largest_step_n:
            break
        if all((new <= old).all() for new, old in zip(caused, bounds, strict=True)):
            return errors, steps_n
        bounds = _Bounds(*(OVERSHOOT * each for each in caused))
    raise InputError(
        "the safety set is empty on any road: the errors that gaps and jitter cause feed on themselves. "
        "Lower gate.missed_ticks, gate.jitter_ticks or gate.slew_n_per_tick, or the errors in `sensing`"
    )


class _Misreading:
    """The filter fills in a gap along the chord of what its prediction misses. This is that chord's bow."""

    def __init__(self, given: Assumptions) -> None:
        a, b, c, tick_s = given.plant.a, given.plant.b[:, None], given.filter.c, given.model.tick_s
        span_s = (given.missed_ticks + 1) * tick_s
        self._per_error = flow.free_bow(c, a, span_s)
        self._inputs = flow.forced_bow(c, a, unknown_inputs(given), span_s).sum(axis=1)
        turn = np.abs(c @ a @ b) + flow.reach(c @ a @ a, a, b, span_s)
        per_impulse = (np.abs(c @ b) + span_s / 4 * turn)[:, 0]
        self._per_step = per_impulse * given.in_flight * given.jitter_ticks * tick_s

    def __call__(self, filter_error: Floats, step_n: float) -> Floats:
        return self._per_error @ filter_error + self._inputs + self._per_step * step_n
