"""How the code of a tick is compiled, and the linear algebra that it shares."""

from typing import Any

from numba import njit

from controller.arrays import Floats

# With no runtime, a kernel cannot make an array, and so counts no references: that was a third of its time.
_BARE: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
kernel = njit(cache=True, **_BARE)
inlined = njit(forceinline=True, **_BARE)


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
