"""Newton's law on each plate, from the measured motion alone.

The balance is linear in the parameters. Solving it starts the fit without a guess; what it leaves over, once
the parameters are known, is the force that the model misses.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from controller.arrays import Floats
from hil.identification.log import Log
from hil.identification.parameters import Parameters

SMOOTHING_S = 0.006  # a Gaussian that keeps wheel hop (-3 dB at 22 Hz) and drops the encoders' steps
REACH = 5  # of that Gaussian, in standard deviations
LINEAR = slice(0, Parameters._fields.index("friction_n"))  # the parameters of the controller's model


class Balance(NamedTuple):
    """The upward force that the model lacks on each plate is inertia_n + terms @ parameters[LINEAR]."""

    inertia_n: Floats  # [samples, 2]
    terms: Floats  # [samples, 2, 6]
    sliding: Floats  # [samples, 2], the direction in which friction would act
    rubbing: Floats  # [samples, 2], smoothed as the forces are: that direction, and the body's own

    def lacking_n(self, parameters: Parameters) -> Floats:
        return self.inertia_n + self.terms @ np.array(parameters[LINEAR])


def balance(log: Log, body_mass_kg: float, delay_s: float) -> Balance:
    """The balance at every sample whose smoothing reaches neither end of the log."""
    width = SMOOTHING_S / log.tick_s
    wheel_m, body_m = gaussian_filter1d(log.plates_m, width, axis=0, truncate=REACH).T
    road_m = gaussian_filter1d(log.road_m, width, truncate=REACH)
    # A second difference spans the tick before a sample and the tick after it.
    force_n = gaussian_filter1d(log.delayed_force_n(delay_s + log.tick_s / 2), width, truncate=REACH)
    travel_m, tyre_m = body_m - wheel_m, wheel_m - road_m
    travel_mps, tyre_mps = np.gradient([travel_m, tyre_m], log.tick_s, axis=1)
    body_mps2, wheel_mps2 = np.diff([body_m, wheel_m], 2, prepend=0, append=0) / log.tick_s**2

    zero = np.zeros_like(body_m)
    on_body = [zero, travel_m, zero, travel_mps, zero, -force_n]
    on_wheel = [wheel_mps2, -travel_m, tyre_m, -travel_mps, tyre_mps, force_n]
    edge = int(REACH * width) + 2
    inside = slice(edge, -edge)
    return Balance(
        np.column_stack([body_mass_kg * body_mps2, zero])[inside],
        np.array([on_body, on_wheel]).transpose(2, 0, 1)[inside],
        np.outer(np.sign(travel_mps), [-1, 1])[inside],
        gaussian_filter1d(np.sign([travel_mps, np.gradient(body_m)]), width).T[inside],
    )


def first_guess(logs: Sequence[Log], body_mass_kg: float, delay_s: float) -> Parameters:
    """What balances the forces best. Smoothing and a wrong delay bias it, but it needs no start."""
    causes, effects = [], []
    for log in logs:
        inertia_n, terms, sliding, _ = balance(log, body_mass_kg, delay_s)
        columns = np.dstack([terms, -sliding])
        causes.append(columns - columns.mean(axis=0))  # the encoders' zeros are unknown
        effects.append(inertia_n.mean(axis=0) - inertia_n)
    matrix, wanted = np.concatenate(causes), np.concatenate(effects)
    # The body's balance gives the force between the plates, and with that known the wheel's gives the rest.
    values = np.zeros(matrix.shape[2])
    between = np.any(matrix[:, 0], axis=0)
    values[between] = np.linalg.lstsq(matrix[:, 0, between], wanted[:, 0])[0]
    values[~between] = np.linalg.lstsq(matrix[:, 1, ~between], wanted[:, 1] - matrix[:, 1] @ values)[0]
    return Parameters._make([*values, delay_s, 0.0, 1.0, 1.0])
