"""How a ride felt, and what it cost."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from controller.arrays import Floats
from controller.model import OUTPUTS
from hil.reports.charts import Quantity
from hil.roads.signals import BLOCK_SAMPLES, fast_length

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


def ride_metrics(outputs: Floats, rate_hz: float, tyre_spring_n_per_m: float) -> dict[str, float]:
    """METRICS in SI units, from `outputs` [ticks, 4] as model.OUTPUTS."""
    signals = dict(zip(OUTPUTS, outputs.T, strict=True))
    weighted_mps2 = wk_weighted(signals["body_accel_mps2"], rate_hz)
    values = {
        **{f"rms_{name}": rms(signal) for name, signal in signals.items()},
        **{f"peak_{name}": np.abs(signal).max() for name, signal in signals.items()},
        "weighted_rms_mps2": rms(weighted_mps2),
        "vdv_mps175": (np.square(weighted_mps2**2).sum() / rate_hz) ** 0.25,
        "rms_tyre_load_n": tyre_spring_n_per_m * rms(signals["tyre_m"]),
        "rms_force_rate_n_per_s": rms(np.diff(signals["force_n"])) * rate_hz,
    }
    return {name: float(values[name]) for name in METRICS}


def rms(values: Floats) -> float:
    return float(np.sqrt(np.sum(values**2) / max(values.size, 1)))


def wk(frequency_hz: ArrayLike) -> NDArray[np.complex128]:
    """ISO 2631-1's weighting of vertical acceleration, as a complex gain."""
    s = 1j * np.asarray(frequency_hz, dtype=float)  # in hertz, as the corners are

    def quadratic(corner_hz: float, quality: float = 0.5**0.5) -> NDArray[np.complex128]:
        return s**2 + s * corner_hz / quality + corner_hz**2

    band = s**2 / quadratic(0.4) * 100**2 / quadratic(100)
    transition = (s + 12.5) * 12.5 / quadratic(12.5, 0.63)
    return band * transition * quadratic(2.37, 0.91) / quadratic(3.35, 0.91)


def wk_weighted(accel_mps2: Floats, rate_hz: float) -> Floats:
    """The acceleration through Wk, from rest.

    By FFT, since a bilinear filter reads 3 % low at 80 Hz; in blocks, which keeps the cost linear.
    """
    margin = round(WK_SETTLING_S * rate_hz)
    size = fast_length(min(len(accel_mps2), max(BLOCK_SAMPLES, 4 * margin)) + 2 * margin)
    gain, step = wk(np.fft.rfftfreq(size, 1 / rate_hz)), size - 2 * margin
    padded = np.pad(accel_mps2, margin)
    blocks = (np.fft.rfft(padded[start : start + size], size) for start in range(0, len(accel_mps2), step))
    kept = [np.fft.irfft(block * gain)[margin:-margin] for block in blocks]
    return np.concatenate(kept)[: len(accel_mps2)]
