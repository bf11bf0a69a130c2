"""What a fit finds."""

from typing import NamedTuple

import numpy as np

from controller.arrays import Floats
from controller.config import Config, Plant


class Parameters(NamedTuple):
    """One number for each fitted parameter. Body mass is given: motion shows only ratios to it."""

    wheel_mass_kg: float
    spring_n_per_m: float
    tyre_spring_n_per_m: float
    damper_ns_per_m: float
    tyre_damper_ns_per_m: float
    force_gain: float  # negative where the log counts force the other way
    friction_n: float
    delay_s: float
    guide_friction_n: float = 0.0
    travel_gain: float = 1.0  # of that encoder, against the road's
    body_gain: float = 1.0

    @classmethod
    def assumed_by(cls, config: Config) -> "Parameters":
        return cls(
            **config.plant.model_dump(exclude={"body_mass_kg"}),
            friction_n=config.uncertainty.friction_n,
            delay_s=config.sensing.delay_ticks * config.tick_s,
        )

    def plant(self, body_mass_kg: float) -> Plant:
        """The linear part, unvalidated: the force gain keeps its sign."""
        values = {name: value for name, value in self._asdict().items() if name in Plant.model_fields}
        return Plant.model_construct(body_mass_kg=body_mass_kg, **values)

    @property
    def reading(self) -> Floats:
        """From the heights of wheel and body to what is logged, where the wheel is body less travel."""
        return np.array([[self.travel_gain, self.body_gain - self.travel_gain], [0, self.body_gain]])


NAMES = {
    "wheel_mass_kg": ("wheel mass", "kg"),
    "spring_n_per_m": ("spring", "N/m"),
    "tyre_spring_n_per_m": ("tyre spring", "N/m"),
    "damper_ns_per_m": ("damper", "N s/m"),
    "tyre_damper_ns_per_m": ("tyre damper", "N s/m"),
    "force_gain": ("force gain", "N/N"),
    "friction_n": ("friction", "N"),
    "delay_s": ("delay", "s"),
    "guide_friction_n": ("guide friction", "N"),
    "travel_gain": ("travel encoder's gain", "m/m"),
    "body_gain": ("body encoder's gain", "m/m"),
}
