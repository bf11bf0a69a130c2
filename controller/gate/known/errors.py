"""How each thing that a plan leaves out moves the loop that follows it.

Count the state from the plate's forecast height, so that its tracking error is one more input. Let e be the
filter's error, and z the estimate less the plan's own prediction. With P = exp(A delay),

    r  = C (Ad e + d) + n                       the filter's residual
    e' = Ad e + d - L r
    z' = (Ad - Bd K) z + Bd g + P (L r + m)

where d is what unknown inputs add to the true state over a tick, m what the measured road adds to the
filter's prediction, n the encoders' error, and g the force held in a gap less the one that was due.
The true state that a force meets is off by z + P e, and the force by -K z. At first z is zero, and e is
whatever all earlier inputs have left.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from controller.arrays import Floats
from controller.gate.known import flow
from controller.gate.known.assumptions import Assumptions
from controller.gate.known.gaps import all_gaps, convolved, one_gap, recent_max
from controller.gate.margins import decay

STEP_MEMORY = 16  # times the filter's own
LEAST_MEMORY = 0.97  # forgetting faster would only inflate the steps of a few ticks ago
RECENT_TICKS = 32
LOOK_AHEADS_AT_ONCE = 256


class Errors(NamedTuple):
    """Bounds on the errors that matter, each [look-ahead, ...]."""

    first: Floats  # the outputs, as a force begins to act at the earliest
    last: Floats  # and as it ends at the latest
    held: Floats  # the state and the force, at that beginning
    step: Floats  # the force's change since the tick before
    filter: Floats  # e
    estimate: Floats  # z


class Responses(NamedTuple):
    """[look-ahead, channel, ...] for each cause. The channels are those of Errors, side by side."""

    cuts: list[int]
    always: Floats  # pushes, the plate, the encoders and the zero, at their bounds
    past_steps: Floats  # for each newton of the latest steps, with older ones larger by 1 / `memory` a tick
    past_gaps: Floats  # for each metre of misreading, likewise
    next_step: Floats  # by lag, for each newton of a step to come
    next_gap: Floats  # by lag, for each metre of misreading and then each newton of slew in one gap
    older_gaps: Floats  # [states, measurements]: the e that is left of them as the next gap begins
    memory: float

    def split(self, channels: Floats) -> Errors:
        return Errors(*np.split(channels, self.cuts, axis=1))


class _Causes(NamedTuple):
    """Columns that are added to s = (e, z, the last force) as a tick ends."""

    always: Floats
    zero: Floats
    step: Floats


def unknown_inputs(given: Assumptions) -> Floats:
    """Columns of dx/dt at full size: the pushes, the plate's tracking error, and the zero's error."""
    plant = given.plant
    plate = plant.a @ plant.b_road * given.tracking_m
    return np.column_stack([plant.b_push @ given.pushes_n, plate, plant.b_push @ given.off_balance_n])


def find_responses(given: Assumptions, gain: Floats) -> Responses:
    model, plant, c_filter = given.model, given.plant, given.filter.c
    n, tick_s, a, b = model.states, model.tick_s, model.prompt.a, model.prompt.b
    ahead = expm(plant.a * model.delay_ticks * tick_s)
    # Each signal is written as the matrix that picks it out of s.
    e, z, last_force = np.split(np.eye(2 * n + 1), [n, 2 * n])
    force = -gain[None] @ z
    from_reading = (z.T @ ahead - e.T) @ given.filter.gain
    from_truth = e.T + from_reading @ c_filter
    step = from_truth @ a @ e + z.T @ (a @ z + b[:, None] * force) + last_force.T @ force

    rates, outputs = given.held
    met = np.vstack([z + ahead @ e, force])
    first, last = (expm(rates * each * tick_s) @ met for each in (given.earliest_ticks, given.latest_ticks))
    channels = Errors(outputs @ first, outputs @ last, first, force - last_force, e, z)
    seen = np.vstack(channels) @ decay(step)
    by_lag = np.concatenate([0 * seen[:1], seen[:-1]])
    causes = _causes(given, from_truth, z.T @ ahead, from_reading)

    # The zero's error is steady, and the true outputs count from balance, not from where the plates stuck.
    zero = (by_lag @ causes.zero)[..., 0].cumsum(axis=0)
    zero[:, : 2 * len(plant.c)] += np.tile(
        plant.c @ np.linalg.solve(plant.a, unknown_inputs(given)[:, -1]), 2
    )

    forget, missed, width = step[:n, :n], np.ones(given.missed_ticks), arrival_ticks(given)
    memory = max(np.abs(np.linalg.eigvals(forget)).max() ** (1 / STEP_MEMORY), LEAST_MEMORY)
    past, faded = decay(forget) @ e, decay(forget / memory) @ e
    inherited = partial(_inherited, seen[:, :, :n], overlap=width + len(missed))
    past_always = inherited(past @ np.hstack([causes.always, causes.zero]), lambda each: each.sum(axis=0))
    past_steps = inherited(faded @ causes.step, lambda each: recent_max(each, width).sum(axis=0))
    past_gaps = inherited(
        faded @ from_reading, lambda each: all_gaps(one_gap(each, missed), given.gap_spacing_ticks)[-1]
    )
    misread, held = np.abs(by_lag @ from_reading), np.abs(by_lag @ z.T @ b[:, None])
    return Responses(
        cuts=np.cumsum([len(each) for each in channels[:-1]]).tolist(),
        always=past_always.sum(axis=2)
        + np.abs(by_lag @ causes.always).sum(axis=2).cumsum(axis=0)
        + abs(zero),
        past_steps=past_steps.sum(axis=2) / memory**given.in_flight,
        past_gaps=past_gaps,
        # A step that falls due in a gap waits for its end.
        next_step=recent_max(np.abs(by_lag @ causes.step).sum(axis=2), width + len(missed)),
        next_gap=np.dstack([one_gap(misread, missed), one_gap(held, missed.cumsum())]),
        older_gaps=np.abs(faded @ from_reading)[given.gap_spacing_ticks - len(missed) - 1 :].sum(axis=0),
        memory=memory,
    )


def arrival_ticks(given: Assumptions) -> int:
    """How many ticks the arrival of one force may fall in."""
    return max(given.in_flight - math.floor(given.model.delay_ticks + given.earliest_ticks), 1)


def residual_per_step(given: Assumptions, smoothing: float) -> tuple[Floats, float]:
    """c and ρ, such that jitter adds at most c Σ ρ^age |step| to the filter's smoothed residuals."""
    a, c, memory = given.model.prompt.a, given.filter.c, max(1 - smoothing, 0.9)
    faded = decay((a - a @ given.filter.gain @ c) / memory)
    smoothed = convolved(
        c @ faded @ _impulse(given), smoothing * ((1 - smoothing) / memory) ** np.arange(len(faded))
    )
    return np.abs(smoothed).sum(axis=2).max(axis=0) / memory**given.in_flight, memory


def _impulse(given: Assumptions) -> Floats:
    """What a step of one newton adds to the state if it is mistimed: as at mid-tick, plus a boxed rest."""
    plant, tick_s = given.plant, given.model.tick_s
    at_middle = expm(plant.a * tick_s / 2) @ plant.b * given.jitter_ticks * tick_s
    return np.column_stack([at_middle, np.diag(flow.drift(plant.a, tick_s / 2) @ np.abs(at_middle))])


def _causes(given: Assumptions, from_truth: Floats, from_belief: Floats, from_reading: Floats) -> _Causes:
    """An input that varies within a tick acts as its mean would at mid-tick, plus a rest that is boxed."""
    plant, tick_s, filter = given.plant, given.model.tick_s, given.filter
    at_middle, spread = expm(plant.a * tick_s / 2) * tick_s, flow.drift(plant.a, tick_s / 2)
    means = at_middle @ unknown_inputs(given)
    pushes, plate, zero = np.hsplit(means, [-2, -1])
    rests = spread / 2 @ np.abs(means)
    # The road's misreading cancels: the filter is given it twice, as the road and in the measurement.
    misreading = filter.misreading[:-1] - np.outer(filter.c @ plant.b_road, filter.misreading[-1])
    always = [
        from_truth @ pushes,
        from_belief @ plate,  # the plate is off its forecast
        (from_truth - from_belief) @ plate,  # and off the line between its readings
        from_truth * rests.sum(axis=1),
        from_belief * 2 * rests[:, -2],
        from_reading @ misreading * filter.errors_m,
    ]
    return _Causes(np.hstack(always), from_truth @ zero, from_truth @ _impulse(given))


def _inherited(seen: Floats, left: Floats, total: Callable[[Floats], Floats], overlap: int) -> Floats:
    """[look-ahead, channel, cause]: what the past does through e, which is `left` [age, states, cause].

    `total` adds up the sizes of effects over ages, reaching across at most `overlap` of them. Old errors have
    all faded into much the same direction, so they are boxed.
    """
    recent, old = np.pad(left[:RECENT_TICKS], ((0, overlap), (0, 0), (0, 0))), left.copy()
    old[:RECENT_TICKS] = 0
    axes = np.linalg.eigh(np.einsum("aic,ajc->ij", old, old)).eigenvectors
    boxed = np.abs(seen @ axes) @ total(np.abs(axes.T @ old))
    pieces = np.array_split(seen, math.ceil(len(seen) / LOOK_AHEADS_AT_ONCE))
    return boxed + np.concatenate([total(np.abs(piece @ recent[:, None])) for piece in pieces])
