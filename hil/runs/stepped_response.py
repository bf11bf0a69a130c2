"""The response to a stepped sine, a point for each frequency that it holds.

The passive car rings for seconds after each change of frequency. Waiting that out would take minutes, so it
is filtered out: over one dwell, the body's height y is fitted by least squares as

    y(t) = a₁ y(t - L) + ... + a₄ y(t - 4 L) + b cos ωt + c sin ωt + d.

The filter 1 - Σ aₖ delay(k L) then cancels the free motion of two modes. It goes over the road too, so it
leaves the ratio of the steady sines as it was. For a nonlinear car that is the ratio of first harmonics.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from controller.arrays import Floats
from hil.roads.road import Dwell
from hil.runs.response import BLOCK_S, LARGEST_ERROR, FrequencyResponse, stretches

ORDER = 4
LAG_S = 0.02
SHORTEST_S = 0.8  # and one cycle
FEWEST_COUNTS = 10  # from crest to trough; rounding to fewer can change a sine's size by over 2 %


def stepped_response(
    pieces: Iterable[Floats], rate_hz: float, dwells: Sequence[Dwell], count_m: float = 0.0
) -> FrequencyResponse:
    """From consecutive pieces [rows, 3] of the tick, the road's height and the body's.

    `count_m` is the step in which the heights were measured.
    """
    ratios = {}
    for frequency_hz, rows in _dwelt(pieces, rate_hz, dwells):
        shortest = round(max(SHORTEST_S, 1 / frequency_hz) * rate_hz)
        heights_m = max(stretches(rows, rate_hz, shortest), key=len, default=np.zeros((0, 2)))
        if len(heights_m) and np.ptp(heights_m[-shortest:], axis=0).min() > FEWEST_COUNTS * count_m:
            third = len(heights_m) // 3
            parts_m = heights_m, heights_m[:-third], heights_m[third:]
            ratio, early, late = (_ratio(each, frequency_hz, rate_hz) for each in parts_m)
            # Noise, or a car that has not settled, gives each part an answer of its own.
            if abs(early - ratio) + abs(late - ratio) < LARGEST_ERROR * abs(ratio):
                ratios[frequency_hz] = ratio
    supported_hz = sorted(ratios)
    return FrequencyResponse(
        np.array(supported_hz), np.array([ratios[each] for each in supported_hz], complex)
    )


def _dwelt(
    pieces: Iterable[Floats], rate_hz: float, dwells: Sequence[Dwell]
) -> Iterator[tuple[float, Floats]]:
    """Each dwell's frequency and rows; of a long one, only the last."""
    pieces, rows = iter(pieces), np.zeros((0, 3))
    for frequency_hz, start_s, end_s in dwells:
        first, last = max(start_s, end_s - BLOCK_S) * rate_hz, end_s * rate_hz
        while not (len(rows) and rows[-1, 0] >= last) and (piece := next(pieces, None)) is not None:
            rows = np.concatenate([rows[rows[:, 0] >= first], piece])
        if (inside := (rows[:, 0] >= first) & (rows[:, 0] < last)).any():
            yield frequency_hz, rows[inside]


def _ratio(heights_m: Floats, frequency_hz: float, rate_hz: float) -> complex:
    lag = max(round(LAG_S * rate_hz), 1)
    count = len(heights_m) - ORDER * lag
    delayed_m = np.stack([heights_m[(ORDER - k) * lag :][:count] for k in range(ORDER + 1)], axis=-1)
    phase = 2 * np.pi * frequency_hz / rate_hz * np.arange(count)
    steady = np.column_stack([np.cos(phase), -np.sin(phase), np.ones(count)])
    # The filter magnifies the road plate's harmonics against the sine. Tapered, they do not leak into it.
    taper = np.sqrt(np.hanning(count))[:, None]
    steady, columns_m = taper * steady, taper * delayed_m.reshape(count, -1)

    sizes_m = np.linalg.lstsq(steady, columns_m)[0]
    ringing_m = (columns_m - steady @ sizes_m)[:, ORDER + 1 :]
    taps = np.append(1.0, -np.linalg.lstsq(ringing_m[:, 1:], ringing_m[:, 0])[0])
    road, body = (sizes_m[0] + 1j * sizes_m[1]).reshape(2, -1) @ taps
    return complex(body / road)
