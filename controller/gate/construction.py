"""Building the safety sets of Li, Chu and Kalabić, section III, for any linear plant.

Under u = -K x + v the plant is x' = (A - B K) x + B v, y = (C - D K) x + D v. So y at look-ahead k is linear
in p = (x, moves), and each limit on each tick gives a row: ±y(k) <= limit - margin(k).
"""

from collections.abc import Callable, Sequence

import daqp
import numpy as np

from controller.arrays import Floats, Indices
from controller.gate.margins import decay
from controller.model import Model, OutputBounds
from controller.sets import Progress, SafetySets

BACK_OFF = 1e-5  # of each limit: a hostile policy rides the boundary, and tolerances must not carry it over
ALLOWANCE_TICKS = 1000

Pruner = Callable[[Floats, Floats], Indices]  # picks the rows to keep


def needed_rows(rows: Floats, bounds: Floats) -> Indices:
    """The rows of {p : rows p <= bounds} that no others imply."""
    balanced = np.ascontiguousarray(rows / np.abs(rows).max(axis=0))
    return np.flatnonzero(daqp.minrep(balanced, np.ascontiguousarray(bounds)) == 0)


def build_sets(
    key: str,
    model: Model,
    gain: Floats,
    limits: OutputBounds,
    margin: Floats,
    move_ticks: Sequence[int],
    progress: Progress = lambda *_: None,
    needed: Pruner = needed_rows,
) -> SafetySets:
    """`model` is discrete, and `margin` is [look-ahead, outputs] from the first move's tick."""
    a, c = model.a - np.outer(model.b, gain), model.c - np.outer(model.d, gain)

    # Outputs over the horizon, and the state at its end, as matrices on (state, moves).
    state, moves = np.split(np.eye(len(a) + len(move_ticks)), [len(a)])
    horizon = []
    for move in np.repeat(moves, move_ticks, axis=0):
        horizon.append(c @ state + np.outer(model.d, move))
        state = a @ state + np.outer(model.b, move)

    progress("Following LQR until it settles", 1, 3)
    free = c @ decay(a)
    tail = _limit_rows(limits, free, margin, first_tick=len(horizon))
    tail = tail[np.abs(tail[:, :-2]) @ _state_radius(limits, free) > tail[:, -2]]
    tail = tail[needed(tail[:, :-2], tail[:, -2])]

    progress("Removing redundant rows", 2, 3)
    table = _limit_rows(limits, np.array(horizon), margin, first_tick=0)
    table = np.vstack([table, np.hstack([tail[:, :-2] @ state, tail[:, -2:]])])
    table = table[needed(table[:, :-2], table[:, -2])]
    progress("Safety sets built", 3, 3)

    last = min(ALLOWANCE_TICKS, len(margin) - 1)
    return SafetySets(
        key=key,
        rows=table[:, :-2].copy(),
        bounds=table[:, -2].copy(),
        margins=table[:, -1].copy(),
        move_ticks=np.array(move_ticks, dtype=np.int64),
        gain=gain,
        step=np.column_stack([a, model.b]),
        outputs=c,
        allowance=np.vstack([margin[:last], margin[last:].max(axis=0)]) + margin[0],
    )


def _limit_rows(limits: OutputBounds, outputs: Floats, margin: Floats, first_tick: int) -> Floats:
    """A row for each limit on each tick of `outputs` [ticks, outputs, n]: coefficients, bound, margin."""
    sides, unit = np.concatenate([limits.high, -limits.low]), np.tile(limits.nearest, 2)
    set_aside = np.tile(margin[np.minimum(first_tick + np.arange(len(outputs)), len(margin) - 1)], 2) / unit
    rows = np.concatenate([outputs, -outputs], axis=1) / unit[:, None]
    table = np.dstack([rows, sides / unit - set_aside - BACK_OFF, set_aside])
    return table[:, np.isfinite(sides)].reshape(-1, table.shape[2])


def _state_radius(limits: OutputBounds, free: Floats) -> Floats:
    """A box around every state whose outputs under the backup law keep their limits: the stopping rule.

    A row that the whole box meets adds nothing. The box comes from the outputs themselves, as the state is
    a fixed linear function of them. Past the last of `free`, responses have shrunk by margins.SETTLED.
    """
    scaled = free / np.maximum(-limits.low, limits.high)[:, None]
    return np.abs(np.linalg.pinv(scaled.reshape(-1, free.shape[-1]))).sum(axis=1)
