"""Filtering, resampling and fading, in NumPy alone."""

import math
from dataclasses import replace

import numpy as np

from controller.arrays import Floats
from hil.roads.road import Road

BAND_HZ = (0.5, 20.0)  # holds both of the rig's resonances, and is what its road plate can follow
FADE_S = 1.0
LARGEST_FADE_SHARE = 0.2
SETTLING_CYCLES = 5  # of the lowest corner; the filter's response has fallen below 1e-9 by then
BLOCK_SAMPLES = 2**16


def fast_length(samples: int) -> int:
    """The least even length from `samples` on that is a power of two times a small factor."""
    return min(factor * 2 ** max(1, math.ceil(math.log2(samples / factor))) for factor in (1, 3, 5, 15))


def band_pass(values: Floats, rate_hz: float, lowest_hz: float | None, highest_hz: float) -> Floats:
    """A Butterworth filter run both ways, so with no delay: second order below, fourth above.

    The ends are continued by point reflection, so that offset and grade leave no transient. Long
    signals go through the FFT in overlapping blocks, which keeps the cost linear.
    """
    margin = math.ceil(SETTLING_CYCLES * rate_hz / (lowest_hz or highest_hz / 2))
    size = fast_length(min(len(values), max(BLOCK_SAMPLES, 4 * margin)) + 2 * margin)
    frequency_hz = np.fft.rfftfreq(size, 1 / rate_hz)
    gain = 1 / (1 + (frequency_hz / highest_hz) ** 8)
    if lowest_hz:
        gain *= frequency_hz**4 / (frequency_hz**4 + lowest_hz**4)
    padded = np.pad(values, margin, mode="reflect", reflect_type="odd")
    filtered = np.empty_like(values)
    for start in range(0, len(values), size - 2 * margin):
        kept = filtered[start : start + size - 2 * margin]
        block = np.fft.irfft(np.fft.rfft(padded[start : start + size], size) * gain, size)
        kept[:] = block[margin : margin + len(kept)]
    return filtered


def resample(values: Floats, rate_hz: float, new_rate_hz: float, samples: int) -> Floats:
    """The first `samples` at the new rate, along straight lines, with nothing aliased."""
    while rate_hz > 64 * new_rate_hz and len(values) > 64:  # in stages, to keep the filter short
        values, rate_hz = band_pass(values, rate_hz, None, rate_hz / 64)[::16], rate_hz / 16
    if 1.01 * new_rate_hz < rate_hz <= 64 * new_rate_hz:
        values = band_pass(values, rate_hz, None, 0.3 * new_rate_hz)
    return np.interp(np.arange(samples) * (rate_hz / new_rate_hz), np.arange(len(values)), values)


def fade_window(ticks: int, fade_ticks: float) -> Floats:
    """Rises from 0 to 1 along a half cosine, and ends as it began."""
    window = np.ones(ticks)
    rise = np.sin(np.pi / 2 * np.arange(math.ceil(fade_ticks)) / max(fade_ticks, 1)) ** 2
    window[: len(rise)] = rise
    ending = window[::-1][: len(rise)]
    np.minimum(ending, rise, out=ending)
    return window


def fade_s_of(duration_s: float) -> float:
    return min(FADE_S, LARGEST_FADE_SHARE * duration_s)


def faded(road: Road) -> Road:
    fade_s = fade_s_of(road.duration_s)
    window = fade_window(len(road.height_m), fade_s * road.rate_hz)
    return replace(road, height_m=road.height_m * window, fade_s=fade_s)
