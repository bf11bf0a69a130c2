"""Whether a road is one that the safety sets allow for."""

import numpy as np
from numba import njit

from controller.arrays import Floats, Stream, windows
from controller.gate.margins import ClosedLoop, decay

STARTS_AT_ONCE = 65_536
LOOK_AHEAD_BLOCK = 64
NEGLIGIBLE = 1e-12


def envelope_ratio(loop: ClosedLoop, road_margin: Floats, tick_s: float, road_m: Stream) -> float:
    """The largest share of the road margin that a road uses; at most 1 is inside the envelope.

    From every start tick, the LQR loop's response from rest to the rest of the road is compared with the
    margin at each look-ahead. `road_m` is the plate's height on each tick; after its end it stands still.
    """
    # The road is measured, so under it alone the estimate equals the state and need not be carried.
    reduce = np.linalg.pinv(loop.known)
    a, b_road = reduce @ loop.a @ loop.known, reduce @ loop.b_road
    free = loop.c @ decay(loop.a) @ loop.known
    per_margin = 1 / np.maximum(road_margin[: len(free)], NEGLIGIBLE)
    # Bounds over all later look-aheads, which let a start tick be dropped early.
    later_free = np.maximum.accumulate(np.abs(free)[::-1])[::-1].copy()
    later_per_margin = np.maximum.accumulate(per_margin[::-1])[::-1].copy()
    by_look_ahead = free.transpose(1, 2, 0).copy(), per_margin.T.copy(), later_free, later_per_margin
    largest = 0.0
    for window_m, starts in windows(road_m, STARTS_AT_ONCE, after=len(free)):
        road_mps = np.diff(window_m) / tick_s
        states, outputs = _respond(a, b_road, free[0], road_mps, len(free))
        largest = _largest_ratio(largest, states[starts], outputs, *by_look_ahead)
    return largest


@njit(cache=True)
def _respond(a: Floats, b: Floats, c: Floats, road_mps: Floats, tail: int) -> tuple[Floats, Floats]:
    """The loop's states [ticks, n] and outputs [outputs, ticks + tail] over a stretch of road."""
    states = np.zeros((len(road_mps), len(a)))
    outputs = np.zeros((len(c), len(road_mps) + tail))
    state, after = np.zeros(len(a)), np.zeros(len(a))
    for tick in range(outputs.shape[1]):
        after[:] = 0
        if tick < len(road_mps):
            for row in range(len(a)):
                states[tick, row], after[row] = state[row], b[row] * road_mps[tick]
        for column in range(len(a)):
            if abs(state[column]) > 1e-100:  # subnormal numbers are slow
                for row in range(len(a)):
                    after[row] += a[row, column] * state[column]
                for row in range(len(c)):
                    outputs[row, tick] += c[row, column] * state[column]
        state, after = after, state
    return states, outputs


@njit(cache=True)
def _largest_ratio(
    largest: float,
    states: Floats,
    outputs: Floats,
    free: Floats,
    per_margin: Floats,
    later_free: Floats,
    later_per_margin: Floats,
) -> float:
    """The response from a later start is the whole response, less the free motion from the state there."""
    peaks = np.array([np.abs(output).max() for output in outputs])
    response = np.empty(LOOK_AHEAD_BLOCK)
    look_aheads = free.shape[2]
    for first in range(0, look_aheads, LOOK_AHEAD_BLOCK):
        width = min(LOOK_AHEAD_BLOCK, look_aheads - first)
        searched = False
        for start in range(len(states)):
            for output in range(len(outputs)):
                bound = peaks[output]
                for column in range(states.shape[1]):
                    bound += later_free[first, output, column] * abs(states[start, column])
                if bound * later_per_margin[first, output] <= largest * (1 + 1e-6):
                    continue
                searched = True
                whole = outputs[output, start + first :]
                for ahead in range(width):
                    response[ahead] = whole[ahead]
                for column in range(states.shape[1]):
                    decaying, value = free[output, column, first:], states[start, column]
                    for ahead in range(width):
                        response[ahead] -= decaying[ahead] * value
                share = per_margin[output, first:]
                for ahead in range(width):
                    if abs(response[ahead]) * share[ahead] > largest:
                        largest = abs(response[ahead]) * share[ahead]
        if not searched:
            break
    return largest
