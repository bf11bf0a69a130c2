"""The steady-state Kalman filter, as matrices that the loop, the margins and descent all apply."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_discrete_are

from controller.arrays import Floats
from controller.config import Sensing
from controller.model import BETWEEN_PLATES, DiscreteModel

# What the encoders show of the state: travel, and the body's height over the road.
ENCODER_C = np.array([[1.0, 0, 0, 0], [1, 0, 1, 0]])
# The same two, and then the road's height, from the readings (travel, road, body).
FROM_READINGS = np.array([[1.0, 0, 0], [0, -1, 1], [0, 1, 0]])


@dataclass(frozen=True, eq=False)
class Filter:
    """On ẑ = (estimate, queue), given the force u last written, the road's velocity w and the measurement y:

        prediction = A ẑ + B u + Bw w
        residual   = y - C prediction
        ẑ'         = prediction + L residual

    `prediction`, `residual` and `update` are those three, as matrices on (ẑ, u, w, y).
    """

    model: DiscreteModel
    c: Floats  # [measurements, states]
    gain: Floats  # L, [states, measurements]
    misreading: Floats  # [measurements + 1, encoders]: the errors of y and of the road's height, from theirs
    errors_m: Floats  # the most that each encoder is off by

    @cached_property
    def prediction(self) -> Floats:
        delayed = self.model.delayed
        unmeasured = np.zeros((len(delayed.a), len(self.c)))
        return np.column_stack([delayed.a, delayed.b, delayed.b_road, unmeasured])

    @cached_property
    def residual(self) -> Floats:
        measurement = np.eye(self.prediction.shape[1])[-len(self.c) :]
        return measurement - self.c @ self.prediction[: self.model.states]

    @cached_property
    def update(self) -> Floats:
        return self.prediction + np.pad(self.gain, ((0, self.model.queue_length), (0, 0))) @ self.residual


def encoder_filter(model: DiscreteModel, sensing: Sensing, push_noise_n: float) -> Filter:
    """It takes friction and model error for white noise, of `push_noise_n` RMS between the plates."""
    step = model.prompt
    between = step.b_push @ BETWEEN_PLATES
    process = push_noise_n**2 * (np.outer(between, between) + step.b_push @ step.b_push.T / 4)
    process += np.outer(step.b_road, step.b_road) * (sensing.road_error_m / model.tick_s) ** 2 / 12
    errors_m = np.array([sensing.travel_error_m, sensing.road_error_m, sensing.body_error_m])
    noise = np.diag(FROM_READINGS[:-1] ** 2 @ errors_m**2 / 12)
    c, scale = ENCODER_C, noise[0, 0]  # the Riccati solver wants numbers near one
    covariance = solve_discrete_are(step.a.T, c.T, process / scale, noise / scale) * scale
    gain = covariance @ c.T @ np.linalg.inv(c @ covariance @ c.T + noise)
    return Filter(model, c, gain, FROM_READINGS, errors_m)


def exact_filter(model: DiscreteModel) -> Filter:
    """The state itself is measured, with no error."""
    whole = np.eye(model.states)
    return Filter(model, whole, whole, np.zeros((model.states + 1, 0)), np.zeros(0))
