"""Which ticks of a long run a chart keeps, so that a report's size does not follow the run's length."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from controller.arrays import Floats, Indices
from hil.runs.rows import Piece
from hil.runs.run import Run
from hil.views.charts import envelope, spans

Values = Callable[[Piece], Floats]

PEAK_SPACING_TICKS = 200
MARGINS_TICKS = (
    50,
    25,
    10,
    3,
    1,
    0,
)  # on each side of a tick that matters: the widest that fits


def around_peaks(run: Run, signals: Sequence[Values], count: int) -> Indices:
    """Up to `count` rows around each signal's highest peaks and lowest troughs."""
    each, rows = max(count // (2 * len(signals) * (2 * MARGINS_TICKS[0] + 1)), 1), []
    for values in signals:
        found = [_peaks(piece.first_row, values(piece)) for piece in run.pieces()]
        rows += [_highest(side, each) for side in zip(*found, strict=True)]
    return around(np.concatenate(rows), count)


def largest_rows(run: Run, sizes: Values, count: int) -> Indices:
    """The rows whose size is a number; the largest `count`, if there are more."""

    def sized(piece: Piece) -> tuple[Indices, Floats]:
        rows = np.flatnonzero(np.isfinite(found := sizes(piece)))
        return piece.first_row + rows, found[rows]

    return _highest(map(sized, run.pieces()), count)


def around(rows: Indices, count: int) -> Indices:
    """The rows with as many of their neighbours as `count` leaves room for. A break counts as one."""
    rows = np.unique(rows)
    gaps = np.diff(rows, prepend=-np.inf)
    margin = next((each for each in MARGINS_TICKS if np.minimum(gaps, 2 * each + 2).sum() <= count), 0)
    return np.unique(rows[:, None] + np.arange(-margin, margin + 1))


def outline(run: Run, values: Values, bins: int, kept: Indices) -> tuple[Floats, Floats, Floats]:
    """A Line's `x`, `y` and `low`: the rows `kept` exactly, and an envelope of so many bins between them."""
    starts = np.union1d(np.linspace(0, len(run), bins, endpoint=False).astype(int), [kept, kept + 1])
    parts = []
    for piece in run.pieces():
        own = starts - piece.first_row
        parts.append(envelope(piece["time_s"], values(piece), own[(own >= 0) & (own < len(piece))]))
    time_s, high, low = np.hstack(parts)
    return time_s, high, low


def stretches(run: Run, verdicts: Sequence[str], count: int) -> list[list[float]]:
    """A Mark's spans for these verdicts. Past about `count`, near ones are joined, and have a share."""
    found, tick_s = [], run.config.tick_s
    few = sum(run.outcome.verdicts[each] for each in verdicts) <= count
    for piece in run.pieces():
        time_s = piece["time_s"][piece.labelled("verdict", *verdicts)]
        exact, room = spans(time_s, tick_s, 0), count * len(piece) / len(run)
        if few or len(exact) <= room:
            found += exact
            continue
        for start_s, end_s in spans(time_s, tick_s, len(piece) * tick_s / room):
            first, last = np.searchsorted(time_s, np.array([start_s, end_s]) - tick_s / 2)
            found.append([start_s, end_s, round((last - first) * tick_s / (end_s - start_s), 4)])
    return found


def _peaks(first_row: int, values: Floats) -> list[tuple[Indices, Floats]]:
    """Upwards and then downwards: the row that goes furthest in each block, and how far."""
    blocks = np.pad(values, (0, -len(values) % PEAK_SPACING_TICKS), "edge").reshape(-1, PEAK_SPACING_TICKS)
    starts = first_row + np.arange(0, blocks.size, PEAK_SPACING_TICKS)
    sides = (np.where(np.isnan(blocks), -np.inf, side) for side in (blocks, -blocks))
    return [(starts + side.argmax(axis=1), side.max(axis=1)) for side in sides]


def _highest(scored: Iterable[tuple[Indices, Floats]], count: int) -> Indices:
    rows, scores = np.zeros(0, int), np.zeros(0)
    for more_rows, more_scores in scored:
        rows, scores = np.append(rows, more_rows), np.append(scores, more_scores)
        best = np.argsort(-scores, kind="stable")[:count]
        rows, scores = rows[best], scores[best]
    return rows
