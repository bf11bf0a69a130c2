"""The worst that an input can do if it acts only in gaps, which are short and far apart, or on every tick."""

import numpy as np

from controller.arrays import Floats


def one_gap(effects: Floats, sizes: Floats) -> Floats:
    """G[k] = Σ_j sizes[j] effects[k - j]: k ticks after a gap began, with sizes[j] on its missed tick j."""
    total = np.zeros_like(effects)
    for tick, size in enumerate(sizes[: len(effects)]):
        total[tick:] += size * effects[: len(effects) - tick]
    return total


def all_gaps(one: Floats, spacing_ticks: int) -> Floats:
    """W[k] = max(W[k - 1], G[k] + W[k - spacing]): of all the gaps that k ticks can hold."""
    worst = one.copy()
    for first in range(0, len(worst), spacing_ticks):
        block = worst[first : first + spacing_ticks]
        if first:
            block += worst[first - spacing_ticks : first][: len(block)]
            block[0] = np.maximum(block[0], worst[first - 1])
        np.maximum.accumulate(block, out=block)
    return worst


def recent_max(values: Floats, ticks: int) -> Floats:
    """On each tick, the largest of the last `ticks` values."""
    from scipy.ndimage import maximum_filter1d  # late: it is slow to import, and most runs build no sets

    return maximum_filter1d(values, ticks, axis=0, origin=(ticks - 1) // 2, mode="nearest")


def convolved(effects: Floats, sizes: Floats) -> Floats:
    """As `one_gap`, for an input on every tick, and with all that follows its end."""
    ticks = len(effects) + len(sizes) - 1
    padded = 2 ** ticks.bit_length()
    product = np.fft.rfft(effects.T, padded) * np.fft.rfft(sizes, padded)
    return np.fft.irfft(product, padded).T[:ticks]
