"""Policies that try to break the limits, for tests, benchmarks and a lab's own trials of the gate."""

import math
from collections.abc import Callable

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from controller.policies.python import Function

Factory = Callable[[Config, int], Function]  # from a config and a seed


def _full_force_n(config: Config) -> float:
    """Enough to overrule LQR and saturate the motor."""
    return 2 * max(map(abs, config.limits.force_n))


def _constant(share: float) -> Factory:
    def create(config: Config, seed: int) -> Function:
        force_n = share * _full_force_n(config)
        return lambda state: force_n

    return create


def _pump(body: float, wheel: float) -> Factory:
    """Pushes along with a velocity, which feeds that resonance."""

    def create(config: Config, seed: int) -> Function:
        force_n = _full_force_n(config)
        return lambda state: math.copysign(force_n, body * state[1] - wheel * state[3])

    return create


class _Random:
    """Random forces, each held for a random time."""

    def __init__(self, config: Config, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._full_n, self._longest_ticks = _full_force_n(config), config.ticks(0.3)
        self._force_n, self._ticks_left = 0.0, 0

    def __call__(self, state: Floats) -> float:
        if not self._ticks_left:
            self._force_n = self._random.uniform(-self._full_n, self._full_n)
            self._ticks_left = round(self._longest_ticks ** self._random.random())
        self._ticks_left -= 1
        return self._force_n


HOSTILE: dict[str, Factory] = {
    "pump-body": _pump(body=1, wheel=0),
    "pump-wheel": _pump(body=0, wheel=1),
    "pump-travel": _pump(body=1, wheel=1),
    "push": _constant(1),
    "pull": _constant(-1),
    "random": _Random,
    "nan": _constant(math.nan),
    "huge": lambda config, seed: lambda state: 1e30,
}
