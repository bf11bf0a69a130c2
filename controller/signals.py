"""Named signals with their units, and the records that they lay out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from controller.arrays import Floats

Records = NDArray[np.void]  # laid out by a Schema, and read by name


class Quantity(NamedTuple):
    """How a signal is shown to people."""

    title: str
    unit: str
    factor: float  # from SI units to that


class Signal(NamedTuple):
    name: str
    unit: str = ""  # SI; empty for a ratio, a count or a flag
    whole: bool = False
    labels: tuple[str, ...] = ()  # if it stands for a word: its value is the word's place here
    title: str = ""

    @property
    def quantity(self) -> Quantity:
        return Quantity(self.title, "mm", 1e3) if self.unit == "m" else Quantity(self.title, self.unit, 1.0)


@dataclass(frozen=True)
class Schema:
    """Signals in order. Every value travels as a float64, so a record is also a row of a matrix."""

    signals: tuple[Signal, ...]

    def __iter__(self) -> Iterator[Signal]:
        return iter(self.signals)

    def __len__(self) -> int:
        return len(self.signals)

    def __add__(self, other: "Schema") -> "Schema":
        return Schema(self.signals + other.signals)

    def __getitem__(self, name: str) -> Signal:
        return self.signals[self.names.index(name)]

    def select(self, names: Iterable[str]) -> "Schema":
        return Schema(tuple(self[name] for name in names))

    def prefixed(self, prefix: str) -> "Schema":
        return Schema(tuple(signal._replace(name=prefix + signal.name) for signal in self))

    @cached_property
    def whole(self) -> tuple[str, ...]:
        return tuple(signal.name for signal in self if signal.whole)

    @cached_property
    def labels(self) -> dict[str, tuple[str, ...]]:
        return {signal.name: signal.labels for signal in self if signal.labels}

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        return {signal.name: signal.quantity for signal in self}

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(signal.name for signal in self)

    @cached_property
    def dtype(self) -> np.dtype[np.void]:
        return np.dtype([(name, np.float64) for name in self.names])

    def zeros(self, count: int) -> Records:
        return np.zeros(count, self.dtype)

    def records(self, matrix: Floats) -> Records:
        """A view by name of `matrix` [..., signals]."""
        return matrix.view(self.dtype)[..., 0]


def schema(*signals: Signal) -> Schema:
    return Schema(signals)


def as_matrix(records: Records) -> Floats:
    """A view [records, signals] of the same numbers."""
    return records[..., None].view(np.float64)


class Verdict(StrEnum):
    PASS = "pass"
    ADMITTED = "admitted"
    CORRECTED = "corrected"
    BACKUP = "backup"
    RECOVER = "recover"
    OFF = "off"  # not gated: the motor is off, or a simulation asked for no gate

    @property
    def code(self) -> int:
        """What stands for it in a record."""
        return VERDICTS.index(self)


VERDICTS = tuple(Verdict)
OVERRIDES = (Verdict.CORRECTED, Verdict.BACKUP, Verdict.RECOVER)  # the force is not the one proposed


class Decision(NamedTuple):
    force: float  # total, in newtons
    verdict: Verdict
    proposed: float  # the adjustment before the gate, in newtons
    effort: float  # the 1-norm of the later moves that keep it safe, in newton ticks


# What a ride is judged on, and its road.
MOTION = schema(
    Signal("body_accel_mps2", "m/s²", title="Body acceleration"),
    Signal("travel_m", "m", title="Travel"),
    Signal("tyre_m", "m", title="Tyre deflection"),
    Signal("force_n", "N", title="Force"),
    Signal("road_m", "m", title="Road"),
)
BOUNDED = MOTION.select(("travel_m", "body_accel_mps2", "tyre_m"))  # a force's extremes are its commands'
EXTREMES = BOUNDED.prefixed("lowest_") + BOUNDED.prefixed("highest_")

# What each stage of the supervisor fills in. Compiled kernels bake these layouts in: after changing one,
# delete the `__pycache__` folders.
ESTIMATE = schema(
    Signal("est_travel_m", "m"),
    Signal("est_body_velocity_mps", "m/s"),
    Signal("est_tyre_m", "m"),
    Signal("est_wheel_velocity_mps", "m/s"),
)
OBSERVATION = schema(
    Signal("road_velocity_mps", "m/s"),  # over the last tick
    Signal("jump"),  # 1 while that is over half the envelope's jump
    Signal("model_error"),  # above 1, the prediction error has left the bounds that the sets assumed
)
BUDGET = schema(
    Signal("budget_left"),  # Sauté's safety state: 1 is full and 0 is spent
    Signal("budget_n", "N"),
    Signal("over_budget", whole=True),
)
PROPOSAL = schema(
    Signal("proposed_n", "N"),  # the adjustment to LQR
    Signal("authority"),
    Signal("policy_faults", whole=True),  # non-finite outputs and exceptions so far
    Signal("model_failed", whole=True),  # latched
)
TRACKING = schema(
    Signal("tracking_error"),  # above 1, the plate is further from its forecast than the sets assumed
    Signal("tracking_failed", whole=True),  # latched
)
DECISION = schema(
    Signal("force_n", "N"),
    Signal("verdict", labels=tuple(map(str, VERDICTS))),
    Signal("effort_n", "N"),
)
SUPERVISOR = ESTIMATE + OBSERVATION + BUDGET + PROPOSAL + DECISION + TRACKING

# What a policy may ask to see, and the signal that each name stands for.
POLICY_INPUTS = {
    name.removeprefix("est_"): name
    for name in (*ESTIMATE.names, "road_velocity_mps", "jump", "budget_left", "budget_n")
}
