"""How the ride is spread over frequency, and how much of the road reaches the body."""

from typing import NamedTuple

import numpy as np

from controller.arrays import Floats, Signal, windows

BAND_HZ = (0.5, 30.0)
SHORTEST_S = 2.0
SEGMENT_S = (2.0, 8.0)  # an eighth of the record, within these
QUIET_ROAD = 0.01  # of its velocity's greatest density; below that a ratio would be noise


class Spectra(NamedTuple):
    frequency_hz: Floats
    density: Floats  # of body acceleration, one-sided, in (m/s²)²/Hz
    transmissibility: Floats  # body motion over road motion; NaN where the road is quiet


def spectra(road_and_accel: Signal, ticks: int, rate_hz: float) -> Spectra:
    """From the road's height and the body's acceleration, [ticks, 2].

    Welch's method with half-overlapping Hann windows, and the H1 estimate |Sxy| / Sxx.
    """
    length = min(ticks, round(np.clip(ticks / rate_hz / 8, *SEGMENT_S) * rate_hz))
    hann, size = np.hanning(length), 1 << (2 * length).bit_length()  # padded, for a smooth curve
    frequency_hz: Floats = np.asarray(np.fft.rfftfreq(size, 1 / rate_hz), dtype=float)
    band = (frequency_hz >= BAND_HZ[0]) & (frequency_hz <= min(BAND_HZ[1], 0.4 * rate_hz))
    frequency_hz = frequency_hz[band]

    segments, sums = 0, np.zeros((3, len(frequency_hz)), complex)
    for window, own in windows(road_and_accel, length // 2, before=1, after=length - length // 2):
        road_m, accel_mps2 = window.T
        # A road's velocity is nearly white, so it leaks far less between frequencies than its height does.
        pair = np.array([np.diff(road_m, prepend=road_m[0]) * rate_hz, accel_mps2])[:, own.start :]
        if pair.shape[1] == length:
            road, body = np.fft.rfft((pair - pair.mean(axis=1, keepdims=True)) * hann, size)[:, band]
            sums += [road * road.conj(), body * body.conj(), body * road.conj()]
            segments += 1
    road_power, body_power, cross_power = np.abs(sums) / segments
    road_power[road_power <= QUIET_ROAD * road_power.max()] = np.nan
    derivative = 2 * rate_hz * np.sin(np.pi * frequency_hz / rate_hz)
    density = 2 * body_power / (rate_hz * np.sum(hann**2))
    return Spectra(frequency_hz, density, cross_power / (road_power * derivative))
