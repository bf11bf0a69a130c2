"""When a slow policy is asked, and when each answer applies. It counts ticks, so every run repeats."""

from collections import deque
from collections.abc import Callable

import numpy as np

from controller.arrays import Floats, Selection
from controller.errors import InputError
from controller.policies.base import Answer, Policy, checked_number
from controller.policies.naming import whole_ticks

SLOWEST_HZ = 0.1
LONGEST_LATENCY_S = 1.0


def period_ticks(rate_hz: float | None, loop_hz: float, name: str) -> int:
    if rate_hz is None:
        return 1
    if checked_number(rate_hz, f"rate_hz of {name}") > loop_hz * (1 + 1e-9):
        raise InputError(
            f"{name} was made for {rate_hz:g} Hz, and this config's loop has only {loop_hz:g} Hz"
        )
    checked_number(min(rate_hz, loop_hz), f"rate_hz of {name}", SLOWEST_HZ, loop_hz)
    return whole_ticks(1 / rate_hz, 1 / loop_hz, f"the period of {name}, at {rate_hz:g} Hz,")


class Schedule:
    """Asks once in `period_ticks`, on the first of them that is not missed, and holds each answer."""

    def __init__(self, policy: Policy, loop_hz: float, episodes: int) -> None:
        self._policy, what = policy, f"latency_s of {policy.name}"
        self.period_ticks = period_ticks(policy.rate_hz, loop_hz, policy.name)
        latency_s = checked_number(policy.latency_s, what, 0, LONGEST_LATENCY_S)
        self.latency_ticks = whole_ticks(latency_s, 1 / loop_hz, what)
        self._awaited: deque[tuple[int, Callable[[], Answer]]] = deque()  # each with the tick when it is due
        self._force_n, self.own = np.zeros(episodes), np.zeros((episodes, len(policy.signals)))
        self.tick, self._next_tick = -1, 0

    @property
    def is_slow(self) -> bool:
        return self.period_ticks > 1 or self.latency_ticks > 0

    def reset(self, episodes: Selection) -> None:
        if np.arange(len(self._force_n))[episodes].size < len(self._force_n):
            raise InputError(f"{self._policy.name} keeps one clock, so reset all its episodes together")
        self._awaited.clear()
        self._force_n[:] = self.own[:] = 0
        self.tick, self._next_tick = -1, 0

    def propose(self, inputs: Callable[[], Floats]) -> Floats:
        """The force that holds on this `tick`: zero until the first answer."""
        tick, awaited = self.tick, self._awaited
        if tick >= self._next_tick:
            self._next_tick = tick - tick % self.period_ticks + self.period_ticks
            awaited.append((tick + self.latency_ticks, self._policy.ask(inputs())))
        while awaited and awaited[0][0] <= tick:
            self._force_n[:], self.own[:] = awaited.popleft()[1]()
            if not np.isfinite(self._force_n).all():
                break  # a failure must be seen, even if a later answer is due too
        return self._force_n
