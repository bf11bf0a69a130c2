"""A small recurrent network: the form of every policy with memory that Jounce makes."""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from controller.arrays import Floats, Selection
from controller.policies.base import Policy


class Cell(NamedTuple):
    """Each matrix takes all that came before it: the inputs, the memory, and the units of earlier layers.

    A unit is its weighted sum, cut to ±1. There are no biases, so at rest the force is zero.
    """

    layers: tuple[Any, ...]  # each [so far, units]
    output: Any  # [so far, the force and then the next memory]

    @property
    def memory_size(self) -> int:
        return int(self.output.shape[-1]) - 1

    def __call__(self, inputs: Any, memory: Any, xp: ModuleType = np) -> tuple[Any, Any]:
        """One tick: newtons [...] and the next memory [..., memory]. `xp` is NumPy, or JAX's."""
        known = xp.concatenate([inputs, memory], axis=-1)
        for layer in self.layers:
            known = xp.concatenate([known, xp.clip(known @ layer, -1, 1)], axis=-1)
        result = known @ self.output
        return result[..., 0], result[..., 1:]


class CellPolicy(Policy):
    """`cell` in NumPy. It gives the total force."""

    output = "total"

    def __init__(self, name: str, cell: Cell, inputs: tuple[str, ...]) -> None:
        self.name, self.inputs, self._cell = name, inputs, cell
        self._memory = np.zeros((0, cell.memory_size))

    def propose(self, inputs: Floats) -> Floats:
        if len(self._memory) != len(inputs):
            self._memory = np.zeros((len(inputs), self._cell.memory_size))
        force_n, self._memory = self._cell(inputs, self._memory)
        return np.asarray(force_n)

    def reset(self, episodes: Selection) -> None:
        if len(self._memory):
            self._memory[episodes] = 0
