"""The gate's warm start: carry the last active set to this tick's LP, a few exchanges at a time.

The LP is: minimise Σ cost[j] |z[j]| subject to rows z <= room. Only `room` changes between ticks, so an
active set that was optimal stays dual feasible, and the dual simplex method repairs it in a pivot or two.

A vertex is fixed by n active constraints. Constraint j < n pins z[j] = 0 and has a multiplier within
±cost[j]; constraint n + i holds row i tight and has a multiplier of zero or more.
"""

import numpy as np
from numba import njit

from controller.arrays import Floats, Indices

SOLVED, INFEASIBLE, UNSETTLED = range(3)

FEASIBLE = 1e-9
SMALLEST_PIVOT = 1e-9
LARGEST_DRIFT = 1e-8


def cold_start(variables: int) -> tuple[Indices, Floats]:
    """Every variable pinned. The basis holds the inverse of the active normals, then a row with the sign
    of each variable that is not pinned."""
    return np.arange(variables, dtype=np.int64), np.eye(variables + 1, variables)


@njit(cache=True)
def _restart(active: Indices, basis: Floats) -> None:
    basis[:] = 0
    for j in range(len(active)):
        active[j], basis[j, j] = j, 1


@njit(cache=True)
def _vertex(room: Floats, active: Indices, basis: Floats, z: Floats) -> None:
    n = len(z)
    z[:] = 0
    for slot in range(n):
        if active[slot] >= n:
            for j in range(n):
                z[j] += basis[slot, j] * room[active[slot] - n]
    for j in range(n):
        if basis[n, j] == 0:
            z[j] = 0


@njit(cache=True)
def _most_violated(columns: Floats, room: Floats, signs: Floats, z: Floats, slack: Floats) -> int:
    """A variable that has crossed zero, or else the worst row; -1 at the optimum. Fills `slack`."""
    for j in range(len(z)):
        if signs[j] * z[j] < -FEASIBLE:
            return j
    for i in range(len(room)):
        slack[i] = room[i]
    for j in range(len(z)):
        column, value = columns[j], z[j]
        if value != 0:
            for i in range(len(room)):
                slack[i] -= column[i] * value
    worst, least = -1, -FEASIBLE
    for i in range(len(room)):
        if slack[i] < least:
            worst, least = len(z) + i, slack[i]
    return worst


@njit(cache=True)
def _exchange(
    columns: Floats, cost: Floats, active: Indices, basis: Floats, entering: int, rates: Floats
) -> bool:
    """Move the entering multiplier until another reaches its bound. False if none ever does."""
    n = len(cost)
    signs = basis[n]
    way = -signs[entering] if entering < n else 1.0
    leaving, step = -1, 2 * cost[entering] if entering < n else np.inf
    for slot in range(n):
        multiplier = normal = 0.0
        for j in range(n):
            multiplier -= basis[slot, j] * signs[j] * cost[j]
            normal += basis[slot, j] * (columns[j, entering - n] if entering >= n else j == entering)
        rates[slot] = normal
        falls = way * normal
        if active[slot] < n and abs(falls) > SMALLEST_PIVOT:
            reach = (cost[active[slot]] + np.sign(falls) * multiplier) / abs(falls)
        elif falls > SMALLEST_PIVOT:
            reach = multiplier / falls
        else:
            continue
        if reach < step:
            leaving, step = slot, reach
    if leaving < 0:
        if entering < n:
            signs[entering] = way
        return entering < n
    if active[leaving] < n:
        signs[active[leaving]] = -np.sign(way * rates[leaving])
    if entering < n:
        signs[entering] = 0
    active[leaving] = entering
    for j in range(n):
        basis[leaving, j] /= rates[leaving]
    for slot in range(n):
        if slot != leaving:
            for j in range(n):
                basis[slot, j] -= rates[slot] * basis[leaving, j]
    return True


@njit("i8(f8[:, ::1], f8[::1], f8[::1], i8[::1], f8[:, ::1], i8, f8[::1])", cache=True)
def repair(
    columns: Floats, room: Floats, cost: Floats, active: Indices, basis: Floats, max_pivots: int, z: Floats
) -> int:
    """Update `active` and `basis` and leave the optimum in `z`. `columns` is the rows, transposed."""
    n = len(cost)
    slack, rates = np.empty(len(room)), np.empty(n)
    for _ in range(max_pivots):
        _vertex(room, active, basis, z)
        entering = _most_violated(columns, room, basis[n], z, slack)
        drifted = False
        if not 0 <= entering < n:
            for constraint in active:
                drifted |= constraint >= n and not abs(slack[constraint - n]) <= LARGEST_DRIFT
        if drifted:  # rounding has built up in the inverse
            _restart(active, basis)
        elif entering < 0:
            return SOLVED
        elif not _exchange(columns, cost, active, basis, entering, rates):
            return INFEASIBLE
    return UNSETTLED
