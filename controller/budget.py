"""Sauté RL's safety state, in a form that refills, on actuator effort. Training and the loop both use it."""

import numpy as np

from controller.arrays import Floats, Selection
from controller.kernels import kernel
from controller.signals import BUDGET, Records

WITHDRAW_BELOW = 0.1  # what is kept for LQR and the gate, which the budget does not hold back
RESTORE_ABOVE = 0.3


class Store:
    """Each episode's effort: `force_rms_n` squared refills a store that holds `window_ticks` of that."""

    def __init__(self, force_rms_n: float | None, window_ticks: float, episodes: int) -> None:
        self.records = BUDGET.zeros(episodes)
        self._force_rms_n, self._window_ticks = force_rms_n or 0.0, window_ticks

    def reset(self, episodes: Selection) -> None:
        self.records[episodes] = 1, self._force_rms_n, 0

    def charge(self, held_n: Floats, elapsed_ticks: int) -> None:
        """Pay for the force that has been held since the last decision."""
        if self._force_rms_n:
            _charge(self.records, self._window_ticks, held_n, elapsed_ticks)

    def hold_back(self, lqr_n: Floats, adjustment_n: Floats, total_n: Floats) -> None:
        """Zero an adjustment that would reach the reserve, and all later ones until the store refills."""
        if self._force_rms_n:
            _hold_back(self.records, self._window_ticks, lqr_n, adjustment_n, total_n)


@kernel
def next_safety_state(left: float, cost: float, refill: float, budget: float) -> float:
    """z ← min(1, z + (refill - cost) / budget)."""
    return min(1.0, left + (refill - cost) / budget)


@kernel
def _left_after(store: np.void, force_n: float, window_ticks: float, ticks: int) -> float:
    refill = store["budget_n"] ** 2
    return next_safety_state(store["budget_left"], ticks * force_n**2, ticks * refill, refill * window_ticks)


@kernel
def _charge(stores: Records, window_ticks: float, held_n: Floats, elapsed_ticks: int) -> None:
    for episode, store in enumerate(stores):
        store["budget_left"] = _left_after(store, held_n[episode], window_ticks, elapsed_ticks)


@kernel
def _hold_back(
    stores: Records, window_ticks: float, lqr_n: Floats, adjustment_n: Floats, total_n: Floats
) -> None:
    for episode, store in enumerate(stores):
        resting = store["over_budget"] != 0 and store["budget_left"] < RESTORE_ABOVE
        left = _left_after(store, total_n[episode], window_ticks, 1)
        store["over_budget"] = resting or left < WITHDRAW_BELOW
        if store["over_budget"]:
            adjustment_n[episode], total_n[episode] = 0.0, lqr_n[episode]
