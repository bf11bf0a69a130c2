"""A road as it was surveyed or logged, at its own size, and the checks that every file's road passes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from controller.arrays import Floats
from controller.errors import InputError

Axis = Literal["m", "s"]

MAX_ALTITUDE_M = 9000.0
MAX_LEAP_M = 1.0  # between neighbouring samples, beyond what the steepest grade explains
STEEPEST = {"m": 1.0, "s": 10.0}  # metres of height a metre, or a second
LONG_GAP_STEPS = 10  # a gap is long when it spans more usual steps than this, and more than LONG_GAP
LONG_GAP = {"m": 0.5, "s": 0.05}
LEVEL_M = 1e-6  # a long gap whose ends differ by less is a flat stretch that was drawn with two points
MAX_BRIDGED_SAMPLES = 5_000_000
# Averaging repeated stations is refused once it alters this share of them, or of the heights' RMS.
MOST_AVERAGED_STATIONS, MOST_AVERAGED_RMS = 0.25, 0.1
UNEVEN = 0.01  # steps that differ from their mean by a larger share are reported


@dataclass(frozen=True)
class Profile:
    """Finite heights at rising stations: distances in metres, or times in seconds."""

    name: str
    stations: Floats
    height_m: Floats
    axis: Axis
    notes: tuple[str, ...] = ()
    bridged_samples: int = 0  # how many the long gaps would hold at the usual step

    @property
    def span(self) -> float:
        return float(self.stations[-1] - self.stations[0])

    @property
    def step(self) -> float:
        """The mean step, since no single one can be trusted."""
        return self.span / (len(self.stations) + self.bridged_samples - 1)

    def even_height_m(self) -> Floats:
        """The heights at the mean step."""
        even = np.linspace(self.stations[0], self.stations[-1], len(self.stations) + self.bridged_samples)
        if not self.bridged_samples and np.abs(even - self.stations).max() <= 1e-6 * self.step:
            return self.height_m
        return np.interp(even, self.stations, self.height_m)


def checked_profile(name: str, stations: Floats, height_m: Floats, axis: Axis, *notes: str) -> Profile:
    """Bridges short or level gaps and merges repeated stations, saying so; refuses what cannot be a road."""
    rows = None  # which rows are left, once some have gone
    if not np.isfinite(stations.sum() + height_m.sum()):
        present = ~(np.isnan(stations) | np.isnan(height_m))
        if missing := np.count_nonzero(~present & ~(np.isnan(stations) & np.isnan(height_m))):
            notes += (f"Rows left out for a missing value: {missing}.",)
        rows, stations, height_m = np.flatnonzero(present), stations[present], height_m[present]

    def refuse(index: int | np.intp, problem: str) -> InputError:
        return InputError(f"data row {1 + (index if rows is None else rows[index])}: {problem}")

    if len(stations) < 2 or stations[0] == stations[-1] == stations.max():
        raise InputError("a road needs heights at two stations or more")
    lowest_m, highest_m = height_m.min(), height_m.max()
    if max(-lowest_m, highest_m) > MAX_ALTITUDE_M:
        at = np.abs(height_m).argmax()
        raise refuse(at, f"a height of {height_m[at]:g} m is absurd; check the value, or give --units")
    rises_m = np.diff(height_m)
    steep = np.flatnonzero(np.abs(rises_m, out=rises_m) > MAX_LEAP_M)
    steep_m = rises_m[steep]
    steps = np.subtract(stations[1:], stations[:-1], out=rises_m)  # on a long road, fresh memory is the cost
    shortest, longest = steps.min(), steps.max()
    if not np.isfinite(longest - shortest):
        raise refuse(np.abs(stations).argmax(), "the station is infinite")
    if shortest < 0:
        at = (steps < 0).argmax()
        raise refuse(
            at + 1,
            f"the stations go backwards, from {stations[at]:.10g} to {stations[at + 1]:.10g} {axis}; "
            "sort the rows, or split the file where a new drive begins",
        )
    if len(leaps := steep[steep_m > MAX_LEAP_M + STEEPEST[axis] * steps[steep]]):
        at = leaps[0]
        raise refuse(
            at + 1,
            f"a leap in height from {height_m[at]:g} to {height_m[at + 1]:g} m is absurd; "
            "check the value, or give --units",
        )
    moves = steps if shortest > 0 else steps[steps > 0]
    usual = np.median(moves[:: 1 + len(moves) // 10_000])
    long_gap, bridged_samples = max(LONG_GAP_STEPS * usual, LONG_GAP[axis]) * (1 + 1e-6), 0
    if longest > long_gap:
        gaps = np.flatnonzero(steps > long_gap)
        unknown = np.abs(height_m[gaps + 1] - height_m[gaps]) > LEVEL_M
        if rows is not None:  # heights that were lost need not have been level
            unknown |= rows[gaps + 1] - rows[gaps] > LONG_GAP_STEPS
        if unknown.any():
            at = gaps[unknown.argmax()]
            raise refuse(
                at + 1,
                f"a gap of {steps[at]:g} {axis} after {stations[at]:.10g} {axis} is too long to bridge, "
                f"where the usual step is {usual:g} {axis}; fill it, or split the file there",
            )
        notes += (f"Long gaps with level ends, taken as flat: {len(gaps)}.",)
        bridged_samples = round(min(steps[gaps].sum() / usual - len(gaps), MAX_BRIDGED_SAMPLES))
    if shortest == 0:
        firsts = np.flatnonzero(np.append(True, steps > 0))
        notes += (f"Repeated stations, averaged: {len(stations) - len(firsts)}.",)
        height_m, stations, shortest = _averaged(height_m, firsts), stations[firsts], moves.min()
    if longest - shortest > 2 * UNEVEN * usual:
        notes += (f"Steps run from {shortest:.3g} to {longest:.3g} {axis}; joined by straight lines.",)
    return Profile(name, stations, height_m, axis, notes, bridged_samples)


def _averaged(height_m: Floats, firsts: np.ndarray) -> Floats:
    """The mean of each run of rows that starts at one of `firsts`, unless that would lose the road."""
    counts = np.diff(firsts, append=len(height_m))
    means_m = np.add.reduceat(height_m, firsts) / counts
    lost_m = height_m - np.repeat(means_m, counts)
    altered = np.maximum.reduceat(lost_m, firsts) > LEVEL_M
    most_lost_m = max(MOST_AVERAGED_RMS * height_m.std(), LEVEL_M)
    if altered.mean() > MOST_AVERAGED_STATIONS or lost_m.std() > most_lost_m:
        raise InputError(
            f"its {len(height_m):,} rows share {len(firsts):,} stations, and averaging them would "
            "lose the road. If the clock or distance was rounded, give the true step with --spacing; "
            "otherwise give each row a station of its own"
        )
    return means_m
