"""How the code of a tick is compiled, and the linear algebra that it shares."""

import logging
from typing import Any

from numba import njit
from numba.core import event

from controller.arrays import Floats

# With no runtime, a kernel cannot make an array, and so counts no references: that was a third of its time.
_BARE: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
kernel = njit(cache=True, **_BARE)
inlined = njit(forceinline=True, **_BARE)


class _Herald(event.Listener):
    """Says once why nothing seems to happen. Loading what was compiled before is no such event."""

    said = False

    def on_start(self, _: event.Event) -> None:
        if not self.said:
            logging.getLogger("jounce").info("Compiling for this computer, once. That takes 10 to 30 s.")
        self.said = True

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _Herald())


@inlined
def dot(row: Floats, vector: Floats) -> float:
    total = 0.0
    for index in range(len(vector)):
        total += row[index] * vector[index]
    return total


@inlined
def multiply(matrix: Floats, vector: Floats, result: Floats) -> None:
    for row in range(len(matrix)):
        result[row] = dot(matrix[row], vector)


@inlined
def copy(values: Floats, target: Floats) -> None:
    """Into the start of `target`. Assigning to a slice takes numba seconds to compile."""
    for index in range(len(values)):
        target[index] = values[index]
