"""The policy that an identification shakes the rig with."""

from controller.arrays import Floats


class Shaker:
    """A policy that adds a fixed sequence of forces to LQR, one for each call, and then nothing."""

    def __init__(self, force_n: Floats) -> None:
        self._force_n = force_n
        self._calls = 0

    def reset(self) -> None:
        self._calls = 0

    def __call__(self, state: Floats) -> float:
        self._calls += 1
        return float(self._force_n[self._calls - 1]) if self._calls <= len(self._force_n) else 0.0
