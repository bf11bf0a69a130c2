"""A uniform draw from a polytope: equations 11 and 12 of Li, Chu and Kalabić, over the whole chord."""

import numpy as np
from numba import njit

from controller.arrays import Floats

TIGHT = 1e-5  # each row gives this much while the centre is sought, so that a vertex is inside
MOST_NEWTON_STEPS = 40


def hit_and_run(rows: Floats, bounds: Floats, start: Floats, random: np.random.Generator) -> Floats:
    """A point of the bounded set {p : rows p <= bounds}, by a walk from `start`, which may be a vertex."""
    steps = 200 + 2 * len(start) ** 2
    directions = random.standard_normal((steps, len(start)))
    try:
        return _walk(np.array(rows, order="C"), bounds, start, directions, random.random(steps))
    except np.linalg.LinAlgError:  # the set has no inside
        return start


@njit(cache=True)
def _walk(rows: Floats, bounds: Floats, start: Floats, directions: Floats, shares: Floats) -> Floats:
    """From a vertex nearly every chord has no length, so the walk begins at the set's analytic centre.

    Its directions are uniform on the ellipsoid that the barrier fits there, and not on a sphere: the
    draw is as uniform, and a long thin set takes no more steps than a round one.
    """
    point, slack = start.copy(), np.maximum(bounds - rows @ start, 0) + TIGHT
    for _ in range(MOST_NEWTON_STEPS):
        scaled = rows / slack.reshape(-1, 1)
        to_ellipsoid = np.linalg.inv(np.linalg.cholesky(scaled.T @ scaled))
        off_centre = to_ellipsoid @ scaled.sum(axis=0)
        if np.linalg.norm(off_centre) < 1:
            break
        newton = -off_centre @ to_ellipsoid
        slopes = rows @ newton
        length = _least_barrier(slack, slopes)
        point += length * newton
        slack -= length * slopes

    slack -= TIGHT
    if not slack.min() > 0:
        return start
    directions = directions @ to_ellipsoid
    for step, slopes in enumerate(directions @ rows.T):
        behind, ahead = _chord(slack, slopes)
        length = behind + shares[step] * (ahead - behind)
        point += length * directions[step]
        slack -= length * slopes
    return point


@njit(cache=True)
def _least_barrier(slack: Floats, slopes: Floats) -> float:
    """Where -Σ log(slack) is least along a line, by bisection."""
    short, long = 0.0, _chord(slack, slopes)[1]
    for _ in range(8):
        middle = (short + long) / 2
        short, long = (short, middle) if (slopes / (slack - middle * slopes)).sum() > 0 else (middle, long)
    return (short + long) / 2


@njit(cache=True)
def _chord(slack: Floats, slopes: Floats) -> tuple[float, float]:
    """How far a point can move either way, along a line that uses up each row's slack at these slopes."""
    behind, ahead = -np.inf, np.inf
    for row in range(len(slack)):
        if slopes[row] > 0:
            ahead = min(ahead, slack[row] / slopes[row])
        elif slopes[row] < 0:
            behind = max(behind, slack[row] / slopes[row])
    return behind, ahead
