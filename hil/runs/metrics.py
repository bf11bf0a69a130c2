"""How a ride felt, and what it cost."""

from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from controller.arrays import Floats, Stream, windows
from controller.model import OUTPUTS
from controller.signals import Records, Signal, schema
from hil.roads.signals import BLOCK_SAMPLES, fast_length
from hil.simulation.plant import OUTPUT

WK_SETTLING_S = 10.0  # by then its response to an impulse has fallen by 1e-7

METRICS = schema(
    Signal("rms_body_accel_mps2", "m/s²", title="RMS body acceleration"),
    Signal("peak_body_accel_mps2", "m/s²", title="Peak body acceleration"),
    Signal("weighted_rms_mps2", "m/s²", title="ISO 2631-1 weighted RMS"),
    Signal("vdv_mps175", "m/s^1.75", title="Vibration dose value"),
    Signal("rms_travel_m", "m", title="RMS travel"),
    Signal("peak_travel_m", "m", title="Peak travel"),
    Signal("rms_tyre_m", "m", title="RMS tyre deflection"),
    Signal("peak_tyre_m", "m", title="Peak tyre deflection"),
    Signal("rms_tyre_load_n", "N", title="RMS dynamic tyre load"),
    Signal("rms_force_n", "N", title="RMS force"),
    Signal("peak_force_n", "N", title="Peak force"),
    Signal("rms_force_rate_n_per_s", "N/s", title="RMS force rate"),
).quantities


class Sizes:
    """Each output's RMS and peak, and the force's RMS rate: of one ride in pieces, or of a batch at once."""

    def __init__(self, rate_hz: float) -> None:
        self.ticks, self._rate_hz = 0, rate_hz
        self._squares: dict[str, Any] = dict.fromkeys((*OUTPUTS, "force_step_n"), 0.0)
        self._peaks: dict[str, Any] = dict.fromkeys(OUTPUTS, 0.0)
        self._last_force_n: Floats | None = None

    def add(self, outputs: Records) -> Self:
        """The next ticks, [..., ticks] by OUTPUT."""
        signals = {name: outputs[name] for name in OUTPUTS}
        force_n = signals["force_n"]
        before_n = force_n[..., :1] if self._last_force_n is None else self._last_force_n
        for name, values in (signals | {"force_step_n": np.diff(force_n, prepend=before_n)}).items():
            self._squares[name] += np.einsum("...t,...t->...", values, values)
        for name, values in signals.items():
            self._peaks[name] = np.maximum(self._peaks[name], np.abs(values).max(axis=-1))
        self.ticks, self._last_force_n = self.ticks + outputs.shape[-1], force_n[..., -1:].copy()
        return self

    def metrics(self) -> dict[str, Any]:
        force_step_n = np.sqrt(self._squares["force_step_n"] / max(self.ticks - 1, 1))
        return {
            **{f"rms_{name}": np.sqrt(self._squares[name] / self.ticks) for name in OUTPUTS},
            **{f"peak_{name}": peak for name, peak in self._peaks.items()},
            "rms_force_rate_n_per_s": force_step_n * self._rate_hz,
        }


def ride_metrics(outputs: Stream, rate_hz: float, tyre_spring_n_per_m: float) -> dict[str, float]:
    """METRICS in SI units, from `outputs` [ticks, OUTPUT]."""
    margin, sizes = round(WK_SETTLING_S * rate_hz), Sizes(rate_hz)
    weighted_squares = weighted_fourths = 0.0
    for window, own in windows(outputs, max(BLOCK_SAMPLES, 4 * margin), margin, margin):
        named = OUTPUT.records(np.ascontiguousarray(window, dtype=float))
        sizes.add(named[own])
        weighted_power = wk_weighted(named["body_accel_mps2"], rate_hz)[own] ** 2
        weighted_squares += weighted_power.sum()
        weighted_fourths += np.square(weighted_power).sum()
    values = sizes.metrics()
    values |= {
        "weighted_rms_mps2": (weighted_squares / sizes.ticks) ** 0.5,
        "vdv_mps175": (weighted_fourths / rate_hz) ** 0.25,
        "rms_tyre_load_n": tyre_spring_n_per_m * values["rms_tyre_m"],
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
