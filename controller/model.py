"""The quarter-car model, its exact discretisation, and the delay of a command.

State: travel zs - zus, body velocity, tyre deflection zus - zr, wheel velocity.
A positive force lifts the body and pushes the wheel down.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from scipy.linalg import expm

from controller.arrays import Floats, read_only
from controller.config import Limits, Plant

STATES = ("travel_m", "body_velocity_mps", "tyre_m", "wheel_velocity_mps")
OUTPUTS = ("travel_m", "body_accel_mps2", "tyre_m", "force_n")


class Model(NamedTuple):
    """x' = a x + b u + b_road w + b_push p and y = c x + d u + d_push p, with y as in OUTPUTS.

    u is the commanded force in N, w the road's velocity in m/s, and p two unmodelled upward forces in N,
    on the body and on the wheel. x' is the derivative, or once discretised the next state.
    """

    a: Floats  # [states, states]
    b: Floats  # [states]
    b_road: Floats  # [states]
    b_push: Floats  # [states, pushes]
    c: Floats  # [outputs, states]
    d: Floats  # [outputs]
    d_push: Floats  # [outputs, pushes]


class OutputBounds(NamedTuple):
    """The lowest and the highest value of each output; infinite where a side is open."""

    low: Floats
    high: Floats

    @property
    def nearest(self) -> Floats:
        """Each output's distance from zero to its nearer limit."""
        return np.minimum(-self.low, self.high)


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


def discretise(model: Model, step_s: float) -> Model:
    """A continuous model over one step, exact for inputs that are held through it."""
    states = len(model.a)
    rates = np.column_stack([model.a, model.b, model.b_road, model.b_push])
    generator = np.zeros((rates.shape[1], rates.shape[1]))
    generator[:states] = rates
    a, b, b_road, b_push = np.hsplit(expm(generator * step_s)[:states], states + np.arange(3))
    return model._replace(a=a.copy(), b=b.flatten(), b_road=b_road.flatten(), b_push=b_push.copy())


@register_jitable
def share_arrived(delay_ticks: float, age_ticks: float, span_ticks: float = 1.0) -> float:
    """The delay itself: a command acts from `delay_ticks` after it was written, until the next one does.

    This gives the share, at its end, of a span that starts when the command is `age_ticks` old.
    """
    return min(max((age_ticks + span_ticks - delay_ticks) / span_ticks, 0.0), 1.0)


@dataclass(frozen=True, eq=False)
class DiscreteModel:
    """A model from tick to tick, whose force arrives `delay_ticks` late. That need not be whole.

    The queue holds the forces that are still to act, or to finish acting: u[k-1] to u[k-q], q = ⌈delay⌉.
    """

    continuous: Model
    tick_s: float
    delay_ticks: float = 0.0

    @property
    def states(self) -> int:
        return len(self.continuous.a)

    @property
    def queue_length(self) -> int:
        return math.ceil(self.delay_ticks)

    @cached_property
    def prompt(self) -> Model:
        """With no delay. It also leads from the state that one force meets to that which the next does."""
        return Model(*map(read_only, discretise(self.continuous, self.tick_s)))

    @cached_property
    def delayed(self) -> Model:
        """On z = (x, queue), with u the force written on this tick and y as the tick begins.

        x' = A x + Σ B_j u[k-j], where B_j = Γ(s_j) - Γ(s_{j-1}) and s_j is the share of the tick for which
        u[k-j] has arrived.
        """
        n, q, prompt = self.states, self.queue_length, self.prompt
        shares = [share_arrived(self.delay_ticks, age) for age in range(q + 1)]
        state, queue, written = np.split(np.eye(n + q + 1), [n, n + q])
        forces = np.vstack([written, queue])
        step = np.vstack([prompt.a @ state + self._held_between([0, *shares]) @ forces, forces[:-1]])
        output = prompt.c @ state + np.outer(prompt.d, forces[-1])
        return Model(
            a=step[:, :-1],
            b=step[:, -1],
            b_road=np.pad(prompt.b_road, (0, q)),
            b_push=np.pad(prompt.b_push, ((0, q), (0, 0))),
            c=output[:, :-1],
            d=output[:, -1],
            d_push=prompt.d_push,
        )

    @cached_property
    def predictor(self) -> Floats:
        """[states, len(z)]: the state that this tick's force will meet, if the road stands still."""
        free = discretise(self.continuous, self.delay_ticks * self.tick_s).a
        ticks = np.minimum(np.arange(self.queue_length + 1), self.delay_ticks)
        return np.hstack([free, self._held_between(ticks.tolist())])

    def _held_between(self, ticks: list[float]) -> Floats:
        """Columns Γ(t_j) - Γ(t_{j-1}): the effect now of a newton held from t_j to t_{j-1} ticks ago.

        Γ(t) = ∫ exp(A τ) B dτ from 0 to t.
        """
        return np.diff([discretise(self.continuous, each * self.tick_s).b for each in ticks], axis=0).T


def output_bounds(limits: Limits) -> OutputBounds:
    low, high = np.array([getattr(limits, name) for name in OUTPUTS], dtype=float).T
    return OutputBounds(np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high))
