"""Shaking the plates down to balance, so that the encoders' zero is not wherever friction left them.

Friction may hold the plates a millimetre off balance, which the gate would have to set aside on both sides.
While they buzz, friction acts only as a damper, and the springs draw them home.
"""

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from controller.design import Design
from controller.supervisor import Supervisor

BUZZ_HZ = 25.0  # above both modes, so that the plates hardly move
FADE_S, REST_S = 0.8, 0.1
TIMES_GRIP = 2.5  # the first swing, against the most that friction can hold
LEFT_OF_GRIP = 0.2  # what friction may still hold afterwards: twice the most in any simulated rig


def buzz_n(config: Config) -> Floats:
    """The force on each tick, for a config that has a `shake_down`."""
    assert config.shake_down
    time_s = np.arange(config.ticks(FADE_S + REST_S)) * config.tick_s
    size_n = np.interp(time_s, [0, 1 / BUZZ_HZ, FADE_S], [0, config.shake_down.force_n, 0])
    return size_n * np.sin(2 * np.pi * BUZZ_HZ * time_s)


class ShakeDown:
    """Puts the buzz through a gate of its own, on a flat road, for a batch of rigs."""

    def __init__(self, design: Design, episodes: int = 1) -> None:
        self._buzz_n, self._tick = buzz_n(design.config), -1
        self._supervisor = Supervisor(design, episodes=episodes)
        self._supervisor.enforce_budget = False
        # The zero is still off by more than the model monitor allows for.
        self._supervisor.withdraw_on_model_error = False

    @property
    def is_over(self) -> bool:
        return self._tick + 1 >= len(self._buzz_n)

    def force_n(self, measured: Floats, elapsed_ticks: int) -> Floats:
        """[episodes], from the encoders' readings [episodes, 3]."""
        supervisor = self._supervisor
        self._tick = min(self._tick + elapsed_ticks, len(self._buzz_n) - 1)
        supervisor.observe(measured, elapsed_ticks)
        # LQR would pull the plates back to the old zero, so it is taken out.
        less_lqr_n = self._buzz_n[self._tick] + supervisor.state @ supervisor.design.lqr_gain
        force_n: Floats = supervisor.act(less_lqr_n, 1.0, elapsed_ticks)["force_n"]
        return force_n
