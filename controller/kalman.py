"""The steady-state Kalman filter on the encoders."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_discrete_are

from controller.arrays import Floats
from controller.config import Config
from controller.model import BETWEEN_PLATES, Model

# What the encoders see of the state: travel, and the body's height over the road.
ENCODERS = np.array([[1.0, 0, 0, 0], [1, 0, 1, 0]])
# Friction and model error last far longer than a tick, so they count as white noise well above their size.
PUSH_NOISE_STD_N = 2.0


class Filter(NamedTuple):
    """estimate = prediction + gain (measurement - sees prediction)."""

    sees: Floats  # [measurements, 4]
    gain: Floats  # [4, measurements]


def kalman_filter(config: Config, model: Model) -> Filter:
    sensing = config.sensing
    if sensing.kind == "exact":
        return Filter(np.eye(4), np.eye(4))
    between = model.b_push @ BETWEEN_PLATES
    process = PUSH_NOISE_STD_N**2 * (np.outer(between, between) + model.b_push @ model.b_push.T / 4)
    errors_m = np.array([sensing.travel_error_m, np.hypot(sensing.body_error_m, sensing.road_error_m)])
    noise = np.diag(errors_m**2 / 12)
    process += np.outer(model.b_road, model.b_road) * (sensing.road_error_m / config.tick_s) ** 2 / 12
    scale = noise[0, 0]  # the Riccati solver wants numbers near one
    covariance = solve_discrete_are(model.a.T, ENCODERS.T, process / scale, noise / scale) * scale
    gain = covariance @ ENCODERS.T @ np.linalg.inv(ENCODERS @ covariance @ ENCODERS.T + noise)
    return Filter(ENCODERS, gain)
