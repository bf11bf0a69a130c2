"""Ticks against the wall clock: kept for a simulated station, followed for a real one."""

import math

from hil.host.system import sleep_until

MOST_SKIPPED_TICKS = 2
MOST_DRIFT = 0.002  # between a station's clock and ours


class Clock:
    """Absolute deadlines from the first wait on. A late wake skips ticks; a longer stall pauses the clock."""

    def __init__(self, tick_s: float) -> None:
        self._tick_ns = round(tick_s * 1e9)
        self._start_ns: int | None = None

    def wait_for(self, tick: int) -> tuple[int, float]:
        """Wait until `tick` is due. Returns the tick to act on, and by how many µs it was late."""
        if self._start_ns is None:
            self._start_ns = sleep_until(0) - tick * self._tick_ns
        due_ns = self._start_ns + tick * self._tick_ns
        late_ns = sleep_until(due_ns) - due_ns
        skipped = late_ns // self._tick_ns
        if skipped > MOST_SKIPPED_TICKS:
            self._start_ns += late_ns
            return tick, late_ns / 1000
        return tick + skipped, late_ns % self._tick_ns / 1000


class StationClock:
    """Tells how old a sample is. None arrives before it is taken, so the promptest ones set the clock."""

    def __init__(self, tick_s: float) -> None:
        self._tick_s = tick_s
        self._start_s = math.inf

    def age_s(self, tick: int, now_s: float) -> float:
        start_s = now_s - tick * self._tick_s
        self._start_s = min(start_s, self._start_s + MOST_DRIFT * self._tick_s)
        return start_s - self._start_s
