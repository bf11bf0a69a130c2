"""How rough a road is, by ISO 8608 and by the International Roughness Index."""

import math
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter, welch

from controller.arrays import Floats
from hil.roads.generate import ISO_BAND_PER_M, ISO_CLASS_A_M3, ISO_CLASSES, ISO_N0_PER_M

IRI_SPEED_MPS = 80 / 3.6
IRI_BASE_M = 0.25  # the tyre's footprint, over which the slope is taken
IRI_START_M = 11.0
# The golden car per unit of sprung mass. State: body, its rate, wheel, its rate.
GOLDEN_A = np.array(
    [[0, 1, 0, 0], [-63.3, -6, 63.3, 6], [0, 0, 0, 1], np.array([63.3, 6, -63.3 - 653, -6]) / 0.15]
)
GOLDEN_B = np.array([0, 0, 0, 653 / 0.15])
SEGMENT_M = 400.0  # of each spectral average; it resolves the lowest octave of the band
EMPTY = 1e-3  # waves this far under the roughest octave, five classes, were filtered out or never there


class Spectrum(NamedTuple):
    """One-sided displacement density, by octave."""

    cycles_per_m: Floats
    density_m3: Floats

    @property
    def gd_n0_m3(self) -> float:
        """Gd(n0) of the line of slope -2 that fits best on logarithmic axes."""
        at_n0_m3 = self.density_m3 * (self.cycles_per_m / ISO_N0_PER_M) ** 2
        return float(np.exp(np.log(at_n0_m3).mean())) if at_n0_m3.all() else 0.0

    @property
    def road_class(self) -> str:
        upper_limits_m3 = 2 * ISO_CLASS_A_M3 * 4.0 ** np.arange(len(ISO_CLASSES) - 1)
        return ISO_CLASSES[np.searchsorted(upper_limits_m3, self.gd_n0_m3)]


def spectrum(height_m: Floats, spacing_m: float) -> Spectrum | None:
    """Over as much of ISO 8608's band as the road's length, spacing and waves show; None under an octave.

    It is taken of the slope, whose spectrum is flat, so that hills do not leak into the short waves.
    """
    segment = min(len(height_m) - 1, max(2, round(SEGMENT_M / spacing_m)))
    lowest = max(ISO_BAND_PER_M[0], 2 / (segment * spacing_m))
    highest = min(ISO_BAND_PER_M[1], 0.4 / spacing_m)
    if highest < 2 * lowest:
        return None
    cycles_per_m, of_steps = welch(np.diff(height_m), 1 / spacing_m, nperseg=segment)
    inside = (lowest <= cycles_per_m) & (cycles_per_m <= highest)
    cycles_per_m, of_steps = cycles_per_m[inside], of_steps[inside]
    whitened = of_steps * (cycles_per_m / (2 * np.sin(np.pi * cycles_per_m * spacing_m))) ** 2

    def by_octave(lowest: float, highest: float) -> tuple[Floats, Floats]:
        edges = np.geomspace(lowest, highest, 1 + round(math.log2(highest / lowest)))
        sums, counts = (np.histogram(cycles_per_m, edges, weights=each)[0] for each in (whitened, None))
        return np.sqrt(edges[:-1] * edges[1:]), sums / np.maximum(counts, 1)

    floor = EMPTY * by_octave(lowest, highest)[1].max()
    present = cycles_per_m[whitened >= floor]
    lowest = lowest if present[0] == cycles_per_m[0] else present[0]
    highest = highest if present[-1] == cycles_per_m[-1] else present[-1]
    if highest < 2 * lowest:
        return None
    centres, means = by_octave(lowest, highest)
    return Spectrum(centres[means >= floor], (means / centres**2)[means >= floor])


def rectified_slope(height_m: Floats, spacing_m: float) -> Floats:
    """The golden car's suspension movement per distance, in m/km, at each step. Its mean is the IRI."""
    base = max(1, math.floor(IRI_BASE_M / spacing_m + 0.5 + 1e-6))
    start = min(max(1, round(IRI_START_M / spacing_m)), len(height_m) - 1)
    # The car starts as if it had always ridden the first grade, which is to start from rest without it.
    slope = (height_m[base:] - height_m[:-base]) / (base * spacing_m)
    slope -= (height_m[start] - height_m[0]) / (start * spacing_m)
    poles, shapes = np.linalg.eig(GOLDEN_A)
    residues = (shapes[0] - shapes[2]) * np.linalg.solve(shapes, GOLDEN_B)
    movement = np.zeros_like(slope)
    for pole, residue in zip(poles[poles.imag > 0], residues[poles.imag > 0], strict=True):
        step = np.exp(pole * spacing_m / IRI_SPEED_MPS)
        gain = 2 * residue * (step - 1) / pole
        movement += lfilter(
            [gain.real, -(gain * step.conjugate()).real], [1, -2 * step.real, abs(step) ** 2], slope
        )
    return 1000 * np.abs(movement)


def iri_m_per_km(height_m: Floats, spacing_m: float) -> float | None:
    """None for a road that is over before the golden car has settled."""
    if (len(height_m) - 1) * spacing_m < IRI_START_M:
        return None
    return float(rectified_slope(height_m, spacing_m).mean())
