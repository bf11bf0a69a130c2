"""The array types that signatures use, and a way through a signal too long to hold."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Selection = int | slice | Indices | NDArray[np.bool_]  # picks episodes out of a batch
Stream = Floats | Iterable[Floats]  # whole, or as consecutive pieces along its first axis
# A NamedTuple as a plain one, for a kernel that runs on every tick: numba takes that five times as fast.
Fields = tuple[Any, ...]


def read_only(array: Floats) -> Floats:
    """The same array, which whoever shares it can no longer change."""
    array.flags.writeable = False
    return array


def windows(signal: Stream, step: int, before: int = 0, after: int = 0) -> Iterator[tuple[Floats, slice]]:
    """Overlapping windows, each with the slice that is its own: `step` values, and in the last all the rest.

    Around its own values a window has `before` and `after` more, as far as the signal reaches.
    """
    held, start = np.zeros(0), 0
    for piece in [signal] if isinstance(signal, np.ndarray) else signal:
        held = np.concatenate([held, piece]) if len(held) else piece
        while len(held) >= start + step + after:
            yield held[: start + step + after], slice(start, start + step)
            spent = max(start + step - before, 0)
            held, start = held[spent:], start + step - spent
    if len(held) > start:
        yield held, slice(start, len(held))
