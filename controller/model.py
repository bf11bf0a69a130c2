"""The quarter-car model and its exact discretisation.

State: travel zs - zus, body velocity, tyre deflection zus - zr, wheel velocity.
A positive force lifts the body and pushes the wheel down.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from controller.arrays import Floats
from controller.config import Limits, Plant

STATES = ("travel_m", "body_velocity_mps", "tyre_m", "wheel_velocity_mps")
OUTPUTS = ("travel_m", "body_accel_mps2", "tyre_m", "force_n")


class Model(NamedTuple):
    """x' = a x + b u + b_road w + b_push p and y = c x + d u + d_push p, with y as in OUTPUTS.

    u is the commanded force in N, w the road's velocity in m/s, and p two unmodelled upward forces in N,
    on the body and on the wheel. x' is the derivative, or once discretised the next state.
    """

    a: Floats  # [4, 4]
    b: Floats  # [4]
    b_road: Floats  # [4]
    b_push: Floats  # [4, 2]
    c: Floats  # [4, 4]
    d: Floats  # [4]
    d_push: Floats  # [4, 2]


BETWEEN_PLATES = np.array([1.0, -1.0])  # the pushes of the motor, of friction and of an end stop


def quarter_car(plant: Plant) -> Model:
    """The model in continuous time."""
    ms, mus = plant.body_mass_kg, plant.wheel_mass_kg
    ks, kt = plant.spring_n_per_m, plant.tyre_spring_n_per_m
    cs, ct = plant.damper_ns_per_m, plant.tyre_damper_ns_per_m
    a = np.array(
        [
            [0, 1, 0, -1],
            [-ks / ms, -cs / ms, 0, cs / ms],
            [0, 0, 0, 1],
            [ks / mus, cs / mus, -kt / mus, -(cs + ct) / mus],
        ]
    )
    b_push = np.array([[0, 0], [1 / ms, 0], [0, 0], [0, 1 / mus]])
    b = plant.force_gain * b_push @ BETWEEN_PLATES
    return Model(
        a=a,
        b=b,
        b_road=np.array([0, 0, -1, ct / mus]),
        b_push=b_push,
        c=np.array([[1, 0, 0, 0], a[1], [0, 0, 1, 0], [0, 0, 0, 0]]),
        d=np.array([0, b[1], 0, 1]),
        d_push=np.array([[0, 0], b_push[1], [0, 0], [0, 0]]),
    )


def discretise(plant: Plant, step_s: float) -> Model:
    """The model over one step, exact for inputs that are held through it."""
    model = quarter_car(plant)
    generator = np.zeros((8, 8))
    generator[:4] = np.column_stack([model.a, model.b, model.b_road, model.b_push])
    step = expm(generator * step_s)[:4]
    return model._replace(
        a=step[:, :4].copy(), b=step[:, 4].copy(), b_road=step[:, 5].copy(), b_push=step[:, 6:].copy()
    )


def output_bounds(limits: Limits) -> tuple[Floats, Floats]:
    """The lowest and the highest value of each of OUTPUTS; infinite where a side is open."""
    low, high = np.array([getattr(limits, name) for name in OUTPUTS], dtype=float).T
    return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
