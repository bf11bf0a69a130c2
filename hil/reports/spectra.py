"""How the ride is spread over frequency, and how much of the road reaches the body."""

from typing import NamedTuple

import numpy as np

from controller.arrays import Floats

BAND_HZ = (0.5, 30.0)
SHORTEST_S = 2.0
SEGMENT_S = (2.0, 8.0)  # an eighth of the record, within these
QUIET_ROAD = 0.01  # of its velocity's greatest density; below that a ratio would be noise


class Spectra(NamedTuple):
    frequency_hz: Floats
    density: Floats  # of body acceleration, one-sided, in (m/s²)²/Hz
    transmissibility: Floats  # body motion over road motion; NaN where the road is quiet


def spectra(road_m: Floats, body_accel_mps2: Floats, rate_hz: float) -> Spectra:
    """Welch's method with half-overlapping Hann windows, and the H1 estimate |Sxy| / Sxx."""
    length = min(len(road_m), round(np.clip(len(road_m) / rate_hz / 8, *SEGMENT_S) * rate_hz))
    window, size = np.hanning(length), 1 << (2 * length).bit_length()  # padded, for a smooth curve
    frequency_hz: Floats = np.asarray(np.fft.rfftfreq(size, 1 / rate_hz), dtype=float)
    band = (frequency_hz >= BAND_HZ[0]) & (frequency_hz <= min(BAND_HZ[1], 0.4 * rate_hz))
    frequency_hz = frequency_hz[band]

    def transforms(values: Floats) -> np.ndarray:
        segments = np.lib.stride_tricks.sliding_window_view(values, length)[:: length // 2]
        return np.array([np.fft.rfft((each - each.mean()) * window, size)[band] for each in segments])

    # A road's velocity is nearly white, so it leaks far less between frequencies than its height does.
    road, body = transforms(np.diff(road_m, prepend=road_m[0]) * rate_hz), transforms(body_accel_mps2)
    road_power = np.mean(np.abs(road) ** 2, axis=0)
    road_power[road_power <= QUIET_ROAD * road_power.max()] = np.nan
    derivative = 2 * rate_hz * np.sin(np.pi * frequency_hz / rate_hz)
    return Spectra(
        frequency_hz,
        2 * np.mean(np.abs(body) ** 2, axis=0) / (rate_hz * np.sum(window**2)),
        np.abs(np.mean(body * road.conj(), axis=0)) / (road_power * derivative),
    )
