"""A change of coordinates under which signals have no mean, unit variance and no correlation."""

from typing import Any, NamedTuple

import numpy as np

from controller.arrays import Floats
from hil.learning.network import Layers

LEAST_VARIANCE = 1e-3  # of any mix of signals, against one signal's: what never varies must not be blown up


class Whitening(NamedTuple):
    """A row is centre + white @ root. `root` is triangular, so the first signal mixes with no other.

    Forces a tick apart are nearly equal, and a network must see their difference.
    """

    centre: Any
    root: Any
    inverse: Any

    @classmethod
    def of(cls, rows: Floats) -> "Whitening":
        centre, spread = rows.mean(axis=0, dtype=float), rows.std(axis=0, dtype=float)
        spread = np.where(spread > 0, spread, 1)
        standard = (rows - centre) / spread
        correlation = standard.T @ standard / len(rows) + LEAST_VARIANCE * np.eye(len(centre))
        root = np.linalg.cholesky(correlation).T * spread
        return cls(*(each.astype(np.float32) for each in (centre, root, np.linalg.inv(root))))

    def __call__(self, rows: Any) -> Any:
        return (rows - self.centre) @ self.inverse

    def undo(self, white: Any) -> Any:
        return self.centre + white @ self.root

    def adopt(self, layers: Layers, old: "Whitening") -> Layers:
        """The same function as `layers` after `old`, for inputs that this has whitened."""
        (weights, biases), *rest = layers
        return [(self.root @ old.inverse @ weights, biases + old(self.centre) @ weights), *rest]
