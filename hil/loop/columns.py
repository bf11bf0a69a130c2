"""What is recorded on every tick. docs/runs.md explains each column."""

import ctypes
from collections.abc import Iterable
from typing import Self

import numpy as np

from controller.arrays import Floats
from controller.signals import ESTIMATE, EXTREMES, MOTION, SUPERVISOR, Schema, Signal, schema
from hil.loop.lifecycle import PHASES

READ = schema(
    Signal("tick", whole=True),
    Signal("elapsed_ticks", whole=True),
    Signal("late_us", "µs"),
    Signal("travel_count", whole=True),
    Signal("road_count", whole=True),
    Signal("body_count", whole=True),
    Signal("accel_v", "V"),
    MOTION["travel_m"],
    MOTION["road_m"],
    Signal("body_m", "m"),
    MOTION["tyre_m"],
    MOTION["body_accel_mps2"],
)
WRITTEN = schema(
    Signal("road_command_m", "m"),
    Signal("road_current_a", "A"),
    Signal("road_v", "V"),
    Signal("suspension_v", "V"),
)
# Only a simulation knows these.
TRUE_STATE = schema(*(each._replace(name=each.name.replace("est_", "true_")) for each in ESTIMATE))
TRUE_EXTREMES = EXTREMES.prefixed("true_")
TRUE = TRUE_STATE + MOTION.select(("road_m", "body_accel_mps2")).prefixed("true_") + TRUE_EXTREMES
LOOP = schema(
    Signal("phase", labels=tuple(map(str, PHASES))),
    Signal("offered_authority"),
    Signal("applied_force_n", "N"),
    Signal("compute_us", "µs"),
    Signal("policy_late", whole=True),  # latched: it failed by the clock, which nothing can recompute
    Signal("changes", whole=True),  # of parameters, so far
)
ROW = READ + WRITTEN + TRUE + LOOP + SUPERVISOR
OWN = "own_"  # before the name of a policy's own signal


def row_schema(own: Iterable[str]) -> Schema:
    """A trial's: ROW, and then its policy's own signals."""
    return ROW + schema(*map(Signal, own)).prefixed(OWN)


class Row(ctypes.Structure):
    """The row that a tick fills in, with an attribute for each of ROW. `numbers` shows them all in order."""

    __slots__ = ("numbers",)  # so a misspelt column is an error
    _fields_ = tuple((name, ctypes.c_double) for name in ROW.names)

    def __init__(self, **values: float) -> None:
        super().__init__(**values)
        self.numbers = np.frombuffer(memoryview(self))

    @classmethod
    def of(cls, whole: Schema) -> Self:
        """With room at the end of `numbers` for the own signals of a `row_schema`."""
        numbers = np.zeros(len(whole))
        row = cls.from_buffer(numbers.data)
        row.numbers = numbers
        return row

    def part(self, signals: Schema) -> Floats:
        """A view of one of the schemas that ROW joins."""
        first = ROW.names.index(signals.names[0])
        return self.numbers[first : first + len(signals)]
