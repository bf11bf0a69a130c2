"""The gate's own law: LQ control with preview, with every output weighed by its limit.

It minimises Σ (y / limit)², so it suits any plant without tuning, and owes nothing to the user's LQR:

    u[k] = -K z[k] + Σ_j F[j] rise[k + j]
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import expm, solve_discrete_are

from controller.arrays import Floats
from controller.gate.margins import decay
from controller.model import DiscreteModel, OutputBounds

PREVIEW_S = 0.3  # more gains little: the loop has all but forgotten a force by then


class Backup(NamedTuple):
    gain: Floats  # K
    preview: Floats  # F
    b_rise: Floats  # how the road's rise over a tick moves z, the state that the next force will meet


def backup_law(model: DiscreteModel, limits: OutputBounds) -> Backup:
    a, b, tick_s = model.prompt.a, model.prompt.b, model.tick_s
    c, d = model.prompt.c / limits.nearest[:, None], model.prompt.d / limits.nearest
    cost = solve_discrete_are(a, b[:, None], c.T @ c, [[d @ d]], s=(c.T @ d)[:, None])
    curvature = d @ d + b @ cost @ b
    gain = (b @ cost @ a + d @ c) / curvature
    b_rise = expm(model.continuous.a * model.delay_ticks * tick_s) @ model.prompt.b_road / tick_s
    responses = decay(a - np.outer(b, gain))[: round(PREVIEW_S / tick_s)] @ b
    return Backup(gain, -responses @ cost @ b_rise / curvature, b_rise)
