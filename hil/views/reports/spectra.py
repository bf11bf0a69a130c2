"""How the ride is spread over frequency."""

import numpy as np

from controller.arrays import Floats, Stream, windows
from hil.runs.response import BAND_HZ

SEGMENT_S = (2.0, 8.0)  # an eighth of the record, within these


def density(signal: Stream, ticks: int, rate_hz: float) -> tuple[Floats, Floats]:
    """Frequencies, and the one-sided power a hertz, by Welch's method with half-overlapping Hann windows."""
    length = min(ticks, round(np.clip(ticks / rate_hz / 8, *SEGMENT_S) * rate_hz))
    hann, size = np.hanning(length), 1 << (2 * length).bit_length()  # padded, for a smooth curve
    frequency_hz: Floats = np.asarray(np.fft.rfftfreq(size, 1 / rate_hz), dtype=float)
    band = (frequency_hz >= BAND_HZ[0]) & (frequency_hz <= min(BAND_HZ[1], 0.4 * rate_hz))

    segments, power = 0, np.zeros(band.sum())
    for window, _ in windows(signal, length // 2, after=length - length // 2):
        if len(window) == length:
            power += np.abs(np.fft.rfft((window - window.mean()) * hann, size)[band]) ** 2
            segments += 1
    return frequency_hz[band], 2 * power / (segments * rate_hz * np.sum(hann**2))
