"""The least RMS acceleration that any controller could reach, if it knew the whole road and the true car.

Such a controller cancels friction, and so sets the body's acceleration freely. What is left is to find the
smallest that keeps travel and tyre within their limits. Leaving out a limit can only lower the answer, so
this takes in those on force and acceleration not at all, and the others only on ticks where they bind.
"""

import numpy as np
from scipy.optimize import nnls
from scipy.signal import fftconvolve

from controller.arrays import Floats
from controller.config import Config
from controller.model import OUTPUTS, STATES, Model, discretise, output_bounds, quarter_car

LIMITED = ("travel_m", "tyre_m")
ROUNDS, TICKS_A_ROUND, MOST_NUMBERS = 30, 20, 4_000_000
TOLERANCE_M = 1e-6
UNJUDGED_REACH = 100.0  # acceleration that is not judged is all but free

_ACCEL = OUTPUTS.index("body_accel_mps2")


def isolated_car(rig: Config, step_s: float) -> Model:
    """The true car over a step, with the body's acceleration as its input, and its force as the output."""
    car = quarter_car(rig.simulated_plant)
    cancel, per_mps2 = -car.c[_ACCEL] / car.d[_ACCEL], 1 / car.d[_ACCEL]
    isolated = car._replace(a=car.a + np.outer(car.b, cancel), b=car.b * per_mps2, c=cancel, d=per_mps2)
    return discretise(isolated, step_s)


def least_rms_mps2(rig: Config, road_m: Floats, judged: slice) -> float:
    car, ticks = isolated_car(rig, rig.tick_s), len(road_m) - 1
    by_accel, by_road = (_responses(car.a, b, ticks) for b in (car.b, car.b_road))
    free_m = fftconvolve(by_road, np.diff(road_m)[None] * rig.rate_hz, axes=1)[:, :ticks]
    low_m, high_m = np.array(output_bounds(rig.limits))[:, [OUTPUTS.index(name) for name in LIMITED], None]
    reach = np.full(ticks, UNJUDGED_REACH)
    reach[judged] = 1

    accel_mps2, rows = np.zeros(ticks), np.zeros((0, ticks + 1))  # row · (accel / reach, -1) ≥ 0
    for _ in range(ROUNDS):
        moved_m = free_m + fftconvolve(by_accel, accel_mps2[None], axes=1)[:, :ticks]
        excess_m = np.maximum(moved_m - high_m, low_m - moved_m)
        around_m = np.pad(excess_m, ((0, 0), (1, 1)), constant_values=-np.inf)
        peaks = np.argwhere(excess_m >= np.maximum(around_m[:, :-2], around_m[:, 2:]).clip(min=TOLERANCE_M))
        room = min(TICKS_A_ROUND, MOST_NUMBERS // ticks - len(rows))
        if not len(peaks) or room < 1:
            break
        for output, tick in sorted(peaks, key=lambda peak: -excess_m[*peak])[:room]:
            above = moved_m[output, tick] > 0
            effect = np.pad(by_accel[output, tick::-1], (0, ticks - tick - 1)) * reach
            row = np.append(effect, (high_m if above else low_m)[output, 0] - free_m[output, tick])
            rows = np.vstack([rows, row / np.linalg.norm(effect) * (-1 if above else 1)])
        # The shortest vector within half-spaces, by Lawson and Hanson's reduction to least squares.
        target = np.append(np.zeros(ticks), 1)
        weights = nnls(rows.T, target)[0]
        missed = weights @ rows - target
        accel_mps2, rows = -reach * missed[:-1] / missed[-1], rows[weights > 0]
    return float(np.sqrt(np.sum(accel_mps2[judged] ** 2) / len(road_m[judged])))


def _responses(a: Floats, b: Floats, ticks: int) -> Floats:
    """[LIMITED, ticks]: after a unit input that lasts for one tick."""
    states = b[:, None]
    while states.shape[1] < ticks:
        states, a = np.hstack([states, a @ states]), a @ a
    return states[[STATES.index(name) for name in LIMITED], :ticks]
