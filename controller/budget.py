"""Sauté RL's safety state, in a form that refills, on actuator effort. Training and the loop both use it."""

from numba import njit

from controller.arrays import Floats
from controller.status import BUDGET, BUDGET_LEFT, FORCE, OVER_BUDGET, PROPOSED

WITHDRAW_BELOW = 0.1  # what is kept for LQR and the gate, which the budget does not hold back
RESTORE_ABOVE = 0.3


@njit("f8(f8, f8, f8, f8)", cache=True)
def next_safety_state(left: float, cost: float, refill: float, budget: float) -> float:
    """z ← min(1, z + (refill - cost) / budget)."""
    return min(1.0, left + (refill - cost) / budget)


@njit(cache=True)
def _after(now: Floats, force_n: float, window_ticks: float, ticks: int) -> float:
    refill = now[BUDGET] ** 2
    return next_safety_state(now[BUDGET_LEFT], ticks * force_n**2, ticks * refill, refill * window_ticks)


@njit("void(f8[:, ::1], f8, i8)", cache=True)
def charge(status: Floats, window_ticks: float, elapsed_ticks: int) -> None:
    """Pay for the force that has been held since the last decision."""
    for now in status:
        now[BUDGET_LEFT] = _after(now, now[FORCE], window_ticks, elapsed_ticks)


@njit("void(f8[:, ::1], f8, f8[::1])", cache=True)
def enforce(status: Floats, window_ticks: float, gain: Floats) -> None:
    """Withdraw a proposal that would reach the reserve, and all later ones until the store has refilled."""
    for now in status:
        force_n = now[PROPOSED] - (gain[0] * now[0] + gain[1] * now[1] + gain[2] * now[2] + gain[3] * now[3])
        resting = now[OVER_BUDGET] != 0 and now[BUDGET_LEFT] < RESTORE_ABOVE
        now[OVER_BUDGET] = resting or _after(now, force_n, window_ticks, 1) < WITHDRAW_BELOW
        if now[OVER_BUDGET]:
            now[PROPOSED] = 0.0
