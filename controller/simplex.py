"""The gate's warm start: carry the last active set to this tick's LP, a few exchanges at a time.

The LP is: minimise Σ cost[j] |z[j]| subject to rows z <= room. Only `room` changes between ticks, so an
active set that was optimal stays dual feasible, and the dual simplex method repairs it in a few pivots.

A vertex is fixed by n active constraints, one in each slot. Constraint j < n pins z[j] = 0 and has a
multiplier within ±cost[j]; constraint n + i holds row i tight and has a multiplier of zero or more.
`basis[j, slot]` is the inverse of the active normals. Its last row holds the sign of each free variable.
"""

import numpy as np
from numba import njit

from controller.arrays import Floats, Indices

SOLVED, INFEASIBLE, UNSETTLED = range(3)

FEASIBLE = 1e-9
SMALLEST_PIVOT = 1e-9
LARGEST_DRIFT = 1e-8

_SLACK, _MULTIPLIER, _RATE = range(3)  # the rows of the scratch array

_part = njit(inline="always", error_model="numpy")


def cold_start(variables: int) -> tuple[Indices, Floats]:
    """The active set and the basis with every variable pinned."""
    return np.arange(variables, dtype=np.int64), np.eye(variables + 1, variables)


@_part
def _find_vertex(room: Floats, cost: Floats, active: Indices, basis: Floats, z: Floats, work: Floats) -> None:
    n = len(z)
    for slot in range(n):
        work[_MULTIPLIER, slot] = 0.0
    for j in range(n):
        z[j] = 0.0
        if basis[n, j] != 0:
            for slot in range(n):
                work[_MULTIPLIER, slot] -= basis[j, slot] * basis[n, j] * cost[j]
                if active[slot] >= n:
                    z[j] += basis[j, slot] * room[active[slot] - n]


@_part
def _most_violated(columns: Floats, room: Floats, basis: Floats, z: Floats, work: Floats) -> int:
    """A variable that has crossed zero, or else the worst row; -1 at the optimum."""
    n = len(z)
    for j in range(n):
        if basis[n, j] * z[j] < -FEASIBLE:
            return j
    for i in range(len(room)):
        work[_SLACK, i] = room[i]
    for j in range(n):
        value = z[j]
        if value != 0:
            for i in range(len(room)):
                work[_SLACK, i] -= columns[j, i] * value
    worst, least = -1, -FEASIBLE
    for i in range(len(room)):
        if work[_SLACK, i] < least:
            worst, least = n + i, work[_SLACK, i]
    return worst


@_part
def _first_to_leave(
    columns: Floats, cost: Floats, active: Indices, basis: Floats, entering: int, way: float, work: Floats
) -> tuple[int, float]:
    """Move the entering multiplier until another reaches its bound: that one's slot or -1, and the step."""
    n = len(cost)
    for slot in range(n):
        work[_RATE, slot] = basis[entering, slot] if entering < n else 0.0
    if entering >= n:
        for j in range(n):
            normal = columns[j, entering - n]
            if normal != 0:
                for slot in range(n):
                    work[_RATE, slot] += basis[j, slot] * normal
    leaving, step = -1, 2 * cost[entering] if entering < n else np.inf
    for slot in range(n):
        falls, left = way * work[_RATE, slot], work[_MULTIPLIER, slot]
        if active[slot] < n:
            falls, left = abs(falls), cost[active[slot]] + (left if falls > 0 else -left)
        if falls > SMALLEST_PIVOT and left < step * falls:
            leaving, step = slot, left / falls
    return leaving, step


@_part
def _exchange(
    active: Indices, basis: Floats, entering: int, leaving: int, gap: float, z: Floats, work: Floats
) -> None:
    """Put `entering` in the slot `leaving`, and move to the vertex that closes its `gap`."""
    n, per_rate = len(z), 1 / work[_RATE, leaving]
    active[leaving] = entering
    for j in range(n):
        share = basis[j, leaving] * per_rate
        if share != 0:
            for slot in range(n):
                basis[j, slot] -= work[_RATE, slot] * share
            basis[j, leaving] = share
        z[j] = z[j] + share * gap if basis[n, j] != 0 else 0.0


@njit("i8(f8[:, ::1], f8[::1], f8[::1], i8[::1], f8[:, ::1], i8, f8[::1])", cache=True, error_model="numpy")
def repair(
    columns: Floats, room: Floats, cost: Floats, active: Indices, basis: Floats, max_pivots: int, z: Floats
) -> int:
    """Update `active` and `basis` and leave the optimum in `z`. `columns` is the rows, transposed."""
    n = len(cost)
    work = np.empty((3, max(n, len(room))))
    _find_vertex(room, cost, active, basis, z, work)
    for _ in range(max_pivots):
        entering = _most_violated(columns, room, basis, z, work)
        drifted = False
        if not 0 <= entering < n:
            for slot in range(n):
                drifted |= active[slot] >= n and not abs(work[_SLACK, active[slot] - n]) <= LARGEST_DRIFT
        if drifted:  # rounding has built up in the inverse
            basis[:] = 0
            for j in range(n):
                active[j], basis[j, j] = j, 1
            _find_vertex(room, cost, active, basis, z, work)
            continue
        if entering < 0:
            return SOLVED

        way, gap = (-basis[n, entering], -z[entering]) if entering < n else (1.0, work[_SLACK, entering - n])
        leaving, step = _first_to_leave(columns, cost, active, basis, entering, way, work)
        if step == np.inf:
            return INFEASIBLE
        for slot in range(n):
            work[_MULTIPLIER, slot] -= way * step * work[_RATE, slot]
        if leaving < 0:  # the variable just changes sign
            basis[n, entering] = way
            continue
        work[_MULTIPLIER, leaving] = way * step - (way * cost[entering] if entering < n else 0.0)
        if entering < n:
            basis[n, entering] = 0
        if active[leaving] < n:
            basis[n, active[leaving]] = -np.sign(way * work[_RATE, leaving])
        _exchange(active, basis, entering, leaving, gap, z, work)
    return UNSETTLED
