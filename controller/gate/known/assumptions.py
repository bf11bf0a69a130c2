"""All that the guarantee on a known road rests on."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from controller.arrays import Floats
from controller.config import GAP_SPACING_S, ticks_covering
from controller.kalman import Filter
from controller.model import DiscreteModel, Model, OutputBounds


@dataclass(frozen=True, eq=False)
class Assumptions:
    filter: Filter
    limits: OutputBounds
    pushes_n: Floats  # [pushes, causes]: each column acts with any weight from -1 to 1, at any instant
    off_balance_n: Floats  # [pushes]: what friction may have been holding when the encoders were zeroed
    tracking_m: float  # the plate from its forecast, and from the line between two readings of it
    jitter_ticks: float  # each force's delay from the model's
    missed_ticks: int  # in a gap
    slew_n: float  # a plan's force, from one tick to the next

    @property
    def model(self) -> DiscreteModel:
        return self.filter.model

    @property
    def plant(self) -> Model:
        """In continuous time."""
        return self.model.continuous

    @property
    def gap_spacing_ticks(self) -> int:
        return ticks_covering(GAP_SPACING_S, 1 / self.model.tick_s)

    @property
    def earliest_ticks(self) -> float:
        """When a force may begin to act, from its arrival in the model. It cannot precede its writing."""
        return -min(self.jitter_ticks, self.model.delay_ticks)

    @property
    def latest_ticks(self) -> float:
        """When it may still be acting: after a gap, with the next one late."""
        return self.missed_ticks + 1 + self.jitter_ticks

    @property
    def in_flight(self) -> int:
        """How many forces, this tick's among them, may not have arrived yet."""
        return max(math.ceil(self.model.delay_ticks + self.jitter_ticks), 1)

    @cached_property
    def held(self) -> tuple[Floats, Floats]:
        """G and H of d(x, u)/dt = G (x, u) and y = H (x, u), while the force is held."""
        plant = self.plant
        rates = np.column_stack([plant.a, plant.b])
        return np.pad(rates, ((0, 1), (0, 0))), np.column_stack([plant.c, plant.d])

    @property
    def largest_step_n(self) -> float:
        """A larger step of force would by itself take an output from one limit past the other."""
        moved = self.plant.d != 0
        return float(((self.limits.high - self.limits.low)[moved] / np.abs(self.plant.d[moved])).min())
