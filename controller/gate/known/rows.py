"""Which look-aheads get a row, and how much each must set aside for the time that has none."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from controller.arrays import Floats, Indices

LONGEST_STRIDE_S = 0.016
# What may be set aside for a stride, as a share of the limit. Far ahead it costs little, as plans can steer
# clear, and past the horizon it only takes room from the road.
NEAR_LOSS, FAR_LOSS, FAR_S = 0.008, 0.04, 0.2
TAIL_LOSS = 0.04


class Thinned(NamedTuple):
    """Two-sided rows."""

    rows: Floats  # [rows, plan]
    channel: Indices
    look_ahead: Indices
    set_aside: Floats  # [margins, rows]
    per_bend: Floats  # more, for each unit of the reference's second difference
    reserve: Floats  # [channels]: what the reference must leave free, for the rows and for the time past them


def thin(
    outputs: Floats, held: Floats, bows: Floats, sides: Floats, margins: Floats, leeway: Floats, tick_s: float
) -> Thinned:
    """`outputs` is [look-ahead, channels, plan], `held` the same for state and force, which `bows` weighs.

    `margins` is [smooth and rough, look-ahead, channels]. Strides are split at their worst tick until none
    costs too much, so the last round both chooses the rows and bounds what lies between them.
    """
    # A plan's own part is the output less the reference's, and both keep clear of the limits.
    scaled = outputs / (sides.sum(axis=0) - margins[0] - margins[0].max(axis=0))[..., None]
    stride = max(round(LONGEST_STRIDE_S / tick_s), 1)
    left = _largest(scaled[::stride].reshape(-1, outputs.shape[2]))(outputs[::stride]).max(axis=1)
    horizon = stride * int(np.flatnonzero(left > TAIL_LOSS)[-1] + 1)
    allowed = np.interp(np.arange(horizon + 1) * tick_s, [0, FAR_S], [NEAR_LOSS, FAR_LOSS])
    samples = [np.arange(0, horizon + 1, stride)] * outputs.shape[1]
    while True:
        largest = _largest(np.vstack([scaled[each, channel] for channel, each in enumerate(samples)]))
        losses = [
            largest(_above_chord(outputs[:, channel], each))
            + [_above_chord(margin[:, channel], each) for margin in margins]
            for channel, each in enumerate(samples)
        ]
        finer = [
            _split(each, losses[channel][0] / allowed / leeway[channel])
            for channel, each in enumerate(samples)
        ]
        if sum(map(len, finer)) == sum(map(len, samples)):
            break
        samples = finer

    in_tick = largest(held) @ bows.T
    in_tick[1:] = np.maximum(in_tick[1:], in_tick[:-1])  # the ticks on both sides of a look-ahead
    tail = (margins.max(axis=0) + in_tick + largest(outputs))[horizon:].max(axis=0)
    set_aside = [
        margins[:, each, channel]
        + _beside(_by_stride(losses[channel] + in_tick[: horizon + 1, channel], each))
        for channel, each in enumerate(samples)
    ]
    channel = np.repeat(np.arange(len(samples)), [len(each) for each in samples])
    return Thinned(
        rows=outputs[np.concatenate(samples), channel],
        channel=channel,
        look_ahead=np.concatenate(samples),
        set_aside=np.hstack(set_aside),
        per_bend=np.concatenate([_beside(np.diff(each) ** 2 // 4 / 2) for each in samples]),
        reserve=np.max([tail, margins[0].max(axis=0), [each[0].max() for each in set_aside]], axis=0),
    )


def _largest(rows: Floats) -> Callable[[Floats], Floats]:
    """A bound on |w p| wherever |rows p| <= 1: Σ |λ|, for the least-squares λ with w = λ rows."""
    basis, triangle = np.linalg.qr(rows)
    inverse = np.linalg.solve(triangle, basis.T)
    return lambda w: np.concatenate([np.abs(part @ inverse).sum(axis=-1) for part in np.array_split(w, 32)])


def _above_chord(values: Floats, samples: Indices) -> Floats:
    """On each tick up to the last sample: `values` less the straight line between the samples beside it."""
    ticks = np.arange(samples[-1] + 1)
    chord = np.apply_along_axis(lambda column: np.interp(ticks, samples, column), 0, values[samples])
    return values[ticks] - chord


def _split(samples: Indices, excess: Floats) -> Indices:
    worst = [first + excess[first:last].argmax() for first, last in pairwise(samples)]
    return np.union1d(samples, [tick for tick in worst if excess[tick] > 1]).astype(np.int64)


def _by_stride(by_tick: Floats, samples: Indices) -> Floats:
    """The largest value in each stride, with both its ends."""
    return np.maximum(np.maximum.reduceat(by_tick[:, :-1], samples[:-1], axis=1), by_tick[:, samples[1:]])


def _beside(by_stride: Floats) -> Floats:
    """For each sample, the larger of its two strides' values."""
    padded = np.concatenate([by_stride[..., :1], by_stride, by_stride[..., -1:]], axis=-1)
    return np.maximum(padded[..., :-1], padded[..., 1:])
