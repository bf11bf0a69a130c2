"""What is recorded on every tick. docs/runs.md explains each column."""

import ctypes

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
)
ROW = READ + WRITTEN + TRUE + LOOP + SUPERVISOR


class Row(ctypes.Structure):
    """The row that a tick fills in, with an attribute for each of ROW. `numbers` shows them all in order."""

    __slots__ = ("numbers",)  # so a misspelt column is an error
    _fields_ = tuple((name, ctypes.c_double) for name in ROW.names)

    def __init__(self, **values: float) -> None:
        super().__init__(**values)
        self.numbers = np.frombuffer(memoryview(self))

    def part(self, signals: Schema) -> Floats:
        """A view of one of the schemas that ROW joins."""
        first = ROW.names.index(signals.names[0])
        return self.numbers[first : first + len(signals)]
