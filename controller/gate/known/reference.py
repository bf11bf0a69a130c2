"""The reference: the backup law's own motion over the plate's forecast, a block of ticks at a time."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np
from numba import njit

from controller.arrays import Floats, Stream, windows
from controller.model import OUTPUTS
from controller.sets import KnownRoad

BLOCK_TICKS = 256  # few enough to trace within a tick, and enough that under 1 % of ticks have to

# A row of a reference's table: each channel as a share of its limit, then the rest. The state comes last.
CHANNELS = (*(f"share_of_{name}" for name in OUTPUTS), "share_of_slew")
COLUMNS = (*CHANNELS, "force_n", "height_m", "state")

_CHANNELS = len(CHANNELS)
_FORCE_N, _HEIGHT_M, _STATE = map(COLUMNS.index, ("force_n", "height_m", "state"))
_UP, _DOWN, _BEND, _BOW = range(4)


class Reference:
    """Fills `table`, as a ring by tick, from `first_tick` on. After `plate_m` the plate stands still.

    It counts on each channel's peaks so far, so its memory does not grow with the road.
    """

    def __init__(self, road: KnownRoad, plate_m: Stream, state: Floats, first_tick: int = 0) -> None:
        self._road, self._state, self._first_tick = road, np.array(state), first_tick
        self.table = np.zeros((road.horizon_ticks + BLOCK_TICKS + 1, _STATE + len(state)))
        self.next_tick, self._moving_ticks = first_tick, np.inf
        self._peaks = np.zeros((4, _CHANNELS))
        lead_ticks = len(road.preview) + road.trace.shape[1]
        self._windows = windows(self._for_ever(plate_m), BLOCK_TICKS, after=lead_ticks)

    def extend(self) -> None:
        road, (heights_m, _) = self._road, next(self._windows)
        rises_m = np.diff(heights_m)
        fed_n = np.correlate(rises_m, road.preview)
        ticks = self._first_tick, self.next_tick
        _trace(road.trace, road.bows, heights_m, rises_m, fed_n, *ticks, self._state, self.table, self._peaks)
        self.next_tick += BLOCK_TICKS

    @property
    def peaks(self) -> Floats:
        """[channels]: the largest size so far."""
        return np.maximum(self._peaks[_UP], self._peaks[_DOWN])

    @property
    def set_aside(self) -> Floats:
        """[rows]: how far the reference may stray from a straight line between two rows."""
        road, peaks = self._road, self._peaks
        return road.per_bend * peaks[_BEND, road.channel] + peaks[_BOW, road.channel]

    @property
    def settled(self) -> bool:
        """Whether no higher peak can come: once the plate stands still, this is a plan with no moves."""
        return self.next_tick - self._first_tick > self._moving_ticks + self._road.horizon_ticks

    @property
    def shares(self) -> Floats:
        """[channels]: how much of its room the road has taken so far."""
        strays = np.zeros(_CHANNELS)
        np.maximum.at(strays, self._road.channel, self.set_aside)
        return ((self._peaks[[_UP, _DOWN]] + strays) / self._road.room).max(axis=0)

    def _for_ever(self, plate_m: Stream) -> Iterator[Floats]:
        ticks, last_m = 0, 0.0
        for piece_m in [plate_m] if isinstance(plate_m, np.ndarray) else plate_m:
            if not ticks:  # before tick 0, it stands where it starts
                yield np.full(max(-self._first_tick, 0), piece_m[0], dtype=float)
            for first in range(0, len(piece_m), BLOCK_TICKS):
                yield np.array(piece_m[first : first + BLOCK_TICKS], dtype=float)
                last_m = piece_m[-1]
            ticks += len(piece_m)
        self._moving_ticks = ticks
        yield from repeat(np.full(BLOCK_TICKS, last_m, dtype=float))


def road_shares(road: KnownRoad, plate_m: Stream) -> Floats:
    """[channels]: how much of its room a whole road takes. Up to 1, the backup law can ride it."""
    reference = Reference(road, plate_m, np.zeros(len(road.b_tracking)))
    while not reference.settled:
        reference.extend()
    return reference.shares


@njit(cache=True)
def _trace(
    trace: Floats,
    bows: Floats,
    heights_m: Floats,
    rises_m: Floats,
    fed_n: Floats,
    first_tick: int,
    next_tick: int,
    state: Floats,
    table: Floats,
    peaks: Floats,
) -> None:
    n = len(state)
    inputs, results = np.empty(trace.shape[1]), np.empty(len(trace))
    for offset in range(BLOCK_TICKS):
        tick = next_tick + offset
        row, last, before = (
            table[tick % len(table)],
            table[(tick - 1) % len(table)],
            table[(tick - 2) % len(table)],
        )
        for index in range(n):
            inputs[index] = row[_STATE + index] = state[index]
        inputs[n], inputs[n + 1] = fed_n[offset], fed_n[offset + 1]
        for index in range(n + 2, len(inputs)):
            inputs[index] = rises_m[offset + index - n - 2]
        for result in range(len(results)):
            results[result] = 0.0
            for index in range(len(inputs)):
                results[result] += trace[result, index] * inputs[index]
        for index in range(n):
            state[index] = (
                results[_FORCE_N + 1 + index] if abs(results[_FORCE_N + 1 + index]) > 1e-100 else 0.0
            )
        row[_FORCE_N], row[_HEIGHT_M] = results[_FORCE_N], heights_m[offset]

        for channel in range(_CHANNELS):
            value = row[channel] = results[channel]
            bend = abs(value - 2 * last[channel] + before[channel]) if tick >= first_tick + 2 else 0.0
            bow = 0.0
            for index in range(len(inputs)):
                bow += bows[channel, index] * abs(inputs[index])
            for kind, found in enumerate((value, -value, bend, bow)):
                peaks[kind, channel] = max(peaks[kind, channel], found)
