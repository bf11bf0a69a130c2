"""How a ride felt, and what it cost."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from controller.arrays import Floats, Stream, windows
from controller.model import OUTPUTS
from hil.roads.signals import BLOCK_SAMPLES, fast_length
from hil.views.charts import Quantity

WK_SETTLING_S = 10.0  # by then its response to an impulse has fallen by 1e-7

METRICS = {
    "rms_body_accel_mps2": Quantity("RMS body acceleration", "m/s²"),
    "peak_body_accel_mps2": Quantity("Peak body acceleration", "m/s²"),
    "weighted_rms_mps2": Quantity("ISO 2631-1 weighted RMS", "m/s²"),
    "vdv_mps175": Quantity("Vibration dose value", "m/s^1.75"),
    "rms_travel_m": Quantity("RMS travel", "mm", 1e3),
    "peak_travel_m": Quantity("Peak travel", "mm", 1e3),
    "rms_tyre_m": Quantity("RMS tyre deflection", "mm", 1e3),
    "peak_tyre_m": Quantity("Peak tyre deflection", "mm", 1e3),
    "rms_tyre_load_n": Quantity("RMS dynamic tyre load", "N"),
    "rms_force_n": Quantity("RMS force", "N"),
    "peak_force_n": Quantity("Peak force", "N"),
    "rms_force_rate_n_per_s": Quantity("RMS force rate", "N/s"),
}


def ride_metrics(outputs: Stream, rate_hz: float, tyre_spring_n_per_m: float) -> dict[str, float]:
    """METRICS in SI units, from `outputs` [ticks, 4] as model.OUTPUTS."""
    margin = round(WK_SETTLING_S * rate_hz)
    ticks, squares, peaks = 0, np.zeros(4), np.zeros(4)
    weighted_squares = weighted_fourths = force_step_squares = 0.0
    for window, own in windows(outputs, max(BLOCK_SAMPLES, 4 * margin), margin, margin):
        _, accel_mps2, _, force_n = signals = np.ascontiguousarray(window.T)
        ticks += own.stop - own.start
        squares += np.sum(signals[:, own] ** 2, axis=1)
        peaks = np.maximum(peaks, np.abs(signals[:, own]).max(axis=1))
        weighted_power = wk_weighted(accel_mps2, rate_hz)[own] ** 2
        weighted_squares += weighted_power.sum()
        weighted_fourths += np.square(weighted_power).sum()
        force_step_squares += np.sum(np.diff(force_n, prepend=force_n[0])[own] ** 2)
    values = {f"rms_{name}": each for name, each in zip(OUTPUTS, np.sqrt(squares / ticks), strict=True)}
    values |= {
        **{f"peak_{name}": each for name, each in zip(OUTPUTS, peaks, strict=True)},
        "weighted_rms_mps2": (weighted_squares / ticks) ** 0.5,
        "vdv_mps175": (weighted_fourths / rate_hz) ** 0.25,
        "rms_tyre_load_n": tyre_spring_n_per_m * values["rms_tyre_m"],
        "rms_force_rate_n_per_s": (force_step_squares / max(ticks - 1, 1)) ** 0.5 * rate_hz,
    }
    return {name: float(values[name]) for name in METRICS}


def wk(frequency_hz: ArrayLike) -> NDArray[np.complex128]:
    """ISO 2631-1's weighting of vertical acceleration, as a complex gain."""
    s = 1j * np.asarray(frequency_hz, dtype=float)  # in hertz, as the corners are

    def quadratic(corner_hz: float, quality: float = 0.5**0.5) -> NDArray[np.complex128]:
        return s**2 + s * corner_hz / quality + corner_hz**2

    band = s**2 / quadratic(0.4) * 100**2 / quadratic(100)
    transition = (s + 12.5) * 12.5 / quadratic(12.5, 0.63)
    return band * transition * quadratic(2.37, 0.91) / quadratic(3.35, 0.91)


def wk_weighted(accel_mps2: Floats, rate_hz: float) -> Floats:
    """The acceleration through Wk, from rest. By FFT, since a bilinear filter reads 3 % low at 80 Hz."""
    size = fast_length(len(accel_mps2) + 2 * round(WK_SETTLING_S * rate_hz))
    return np.fft.irfft(np.fft.rfft(accel_mps2, size) * _wk_spectrum(size, rate_hz))[: len(accel_mps2)]


@lru_cache(maxsize=2)
def _wk_spectrum(size: int, rate_hz: float) -> NDArray[np.complex128]:
    return wk(np.fft.rfftfreq(size, 1 / rate_hz))
