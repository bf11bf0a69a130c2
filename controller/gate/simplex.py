"""The gate's warm start: carry the last active set to this tick's LP, a few exchanges at a time.

The LP is: minimise Σ cost[j] |z[j]| subject to rows z <= bounds. Only `bounds` change between ticks, so an
active set that was optimal stays dual feasible, and the dual simplex method repairs it in a few pivots.

A vertex is fixed by n active constraints, one in each slot. Constraint j < n pins z[j] = 0 and has a
multiplier within ±cost[j]; constraint n + i holds row i tight and has a multiplier of zero or more.
`basis[j, slot]` is the inverse of the active normals. Its last row holds the sign of each free variable.
"""

import numpy as np

from controller.arrays import Floats, Indices
from controller.kernels import copy, inlined, kernel

SOLVED, INFEASIBLE, UNSETTLED = range(3)

FEASIBLE = 1e-9
SMALLEST_PIVOT = 1e-9
LARGEST_DRIFT = 1e-8

_INDEX_BITS = np.uint64(2**20 - 1)  # the lowest of a float64, which give way to its place in an array


def cold_start(variables: int) -> tuple[Indices, Floats]:
    """The active set and the basis with every variable pinned."""
    return np.arange(variables, dtype=np.int64), np.eye(variables + 1, variables)


@inlined
def _add_rows(total: Floats, rows: Floats, weights: Floats, sign: float) -> None:
    """total += sign × weights · rows. Five rows a sweep, since storing `total` is most of the cost."""
    fives = len(weights) - len(weights) % 5
    for j in range(0, fives, 5):
        a, b, c = sign * weights[j], sign * weights[j + 1], sign * weights[j + 2]
        d, e = sign * weights[j + 3], sign * weights[j + 4]
        for i in range(len(total)):
            so_far = total[i] + rows[j, i] * a + rows[j + 1, i] * b + rows[j + 2, i] * c
            total[i] = so_far + rows[j + 3, i] * d + rows[j + 4, i] * e
    for j in range(fives, len(weights)):
        a = sign * weights[j]
        for i in range(len(total)):
            total[i] += rows[j, i] * a


@inlined
def _most_negative(values: Floats) -> int:
    """As argmin, if any is below zero. It compares bits, since only an integer search is vectorised."""
    best = np.uint64(0)
    for i in range(len(values)):
        best = max(best, (np.float64(values[i]).view(np.uint64) | _INDEX_BITS) - np.uint64(i))
    return int(np.int64(~best & _INDEX_BITS))


@inlined
def _find_vertex(
    bounds: Floats,
    cost: Floats,
    active: Indices,
    basis: Floats,
    z: Floats,
    multipliers: Floats,
    spare: Floats,
) -> None:
    n = len(z)
    for j in range(n):
        multipliers[j], spare[j] = 0.0, basis[n, j] * cost[j]
    _add_rows(multipliers, basis, spare, -1.0)
    for slot in range(n):
        spare[slot] = bounds[active[slot] - n] if active[slot] >= n else 0.0
    for j in range(n):
        value = 0.0
        for slot in range(n):
            value += basis[j, slot] * spare[slot]
        z[j] = value if basis[n, j] != 0 else 0.0


@inlined
def _most_violated(columns: Floats, bounds: Floats, basis: Floats, z: Floats, slack: Floats) -> int:
    """A variable that has crossed zero, or else the worst row; -1 at the optimum."""
    n = len(z)
    for j in range(n):
        if basis[n, j] * z[j] < -FEASIBLE:
            return j
    copy(bounds, slack)
    _add_rows(slack, columns, z, -1.0)
    worst = _most_negative(slack)
    return n + worst if slack[worst] < -FEASIBLE else -1


@inlined
def _find_rates(columns: Floats, basis: Floats, entering: int, rates: Floats) -> None:
    """The entering constraint's normal, in terms of the active ones."""
    n = len(rates)
    for slot in range(n):
        rates[slot] = basis[entering, slot] if entering < n else 0.0
    if entering >= n:
        _add_rows(rates, basis, columns[:, entering - n], 1.0)


@inlined
def _first_to_leave(
    cost: Floats, active: Indices, entering: int, way: float, multipliers: Floats, rates: Floats
) -> tuple[int, float]:
    """Move the entering multiplier until another reaches its bound: that one's slot or -1, and the step."""
    n = len(cost)
    leaving, step = -1, 2 * cost[entering] if entering < n else np.inf
    for slot in range(n):
        falls, left = way * rates[slot], multipliers[slot]
        if active[slot] < n:
            falls, left = abs(falls), cost[active[slot]] + (left if falls > 0 else -left)
        if falls > SMALLEST_PIVOT and left < step * falls:
            leaving, step = slot, left / falls
    return leaving, step


@inlined
def _exchange(
    active: Indices, basis: Floats, entering: int, leaving: int, gap: float, z: Floats, rates: Floats
) -> None:
    """Put `entering` in the slot `leaving`, and move to the vertex that closes its `gap`."""
    n, per_rate = len(z), 1 / rates[leaving]
    active[leaving] = entering
    for j in range(n):
        share = basis[j, leaving] * per_rate
        for slot in range(n):
            basis[j, slot] -= rates[slot] * share
        basis[j, leaving] = share
        z[j] = z[j] + share * gap if basis[n, j] != 0 else 0.0


@kernel
def repair(
    columns: Floats,
    bounds: Floats,
    cost: Floats,
    active: Indices,
    basis: Floats,
    max_pivots: int,
    z: Floats,
    work: Floats,
) -> int:
    """Update `active` and `basis` and leave the optimum in `z`. `columns` is the rows, transposed.

    `work` has space for twice the variables, and the rows.
    """
    n = len(cost)
    multipliers, rates, slack = work[:n], work[n : 2 * n], work[2 * n :]
    _find_vertex(bounds, cost, active, basis, z, multipliers, rates)
    for _ in range(max_pivots):
        entering = _most_violated(columns, bounds, basis, z, slack)
        drifted = False
        if not 0 <= entering < n:
            for slot in range(n):
                drifted |= active[slot] >= n and not abs(slack[active[slot] - n]) <= LARGEST_DRIFT
        if drifted:  # rounding has built up in the inverse
            basis[:] = 0
            for j in range(n):
                active[j], basis[j, j] = j, 1
            _find_vertex(bounds, cost, active, basis, z, multipliers, rates)
            continue
        if entering < 0:
            return SOLVED

        way, gap = (-basis[n, entering], -z[entering]) if entering < n else (1.0, slack[entering - n])
        _find_rates(columns, basis, entering, rates)
        leaving, step = _first_to_leave(cost, active, entering, way, multipliers, rates)
        if step == np.inf:
            return INFEASIBLE
        for slot in range(n):
            multipliers[slot] -= way * step * rates[slot]
        if leaving < 0:  # the variable just changes sign
            basis[n, entering] = way
            continue
        multipliers[leaving] = way * step - (way * cost[entering] if entering < n else 0.0)
        if entering < n:
            basis[n, entering] = 0
        if active[leaving] < n:
            basis[n, active[leaving]] = -np.sign(way * rates[leaving])
        _exchange(active, basis, entering, leaving, gap, z, rates)
    return UNSETTLED
