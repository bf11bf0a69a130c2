"""Ticks against the wall clock: kept for a simulated station, followed for a real one."""

import math

from hil.host.system import sleep_until

MOST_SKIPPED_TICKS = 2
MOST_DRIFT = 0.015  # between a station's clock and ours
STALE_TICKS = 0.9  # by this age the next sample is waiting, or is about to be
WAIT_TICKS = 0.5  # a read that takes less found its sample waiting
JITTER_TICKS = 0.1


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
        self._start_s, self._last_s = math.inf, -math.inf

    def due_s(self, tick: int) -> float:
        return self._start_s + tick * self._tick_s

    def age_s(self, tick: int, now_s: float) -> float:
        start_s = now_s - tick * self._tick_s
        drift_s = MOST_DRIFT * min(now_s - self._last_s, self._tick_s)  # none within a burst of old samples
        self._start_s, self._last_s = min(start_s, self._start_s + drift_s), now_s
        return start_s - self._start_s


class QueueClock:
    """Numbers the samples of a queue that cannot be peeked at, and tells which is the newest.

    A sample that looks old has newer ones behind it if the host stalled, and none if the board dropped some.
    The next read tells which: it returns at once, or has to wait.
    """

    def __init__(self, tick_s: float) -> None:
        self._tick_s, self._clock = tick_s, StationClock(tick_s)
        self.tick, self.age_s = -1, 0.0  # of the last sample
        self._presumed_dropped = 0

    @property
    def in_doubt(self) -> bool:
        """Might the last sample have been taken on another tick than it says?"""
        return self.age_s >= STALE_TICKS * self._tick_s or self._presumed_dropped > 0

    def is_newest(self, asked_s: float, got_s: float) -> bool:
        """Count one sample, by when its read began and ended."""
        tick_s = self._tick_s
        if self._presumed_dropped and got_s < self._clock.due_s(self.tick + 1) - WAIT_TICKS * tick_s:
            self._presumed_dropped -= 1  # here it is after all: the wait was a second stall
            return False
        was_behind = self.age_s >= STALE_TICKS * tick_s
        self.tick, self._presumed_dropped = self.tick + 1, 0
        self.age_s = self._clock.age_s(self.tick, got_s)
        if self.age_s < STALE_TICKS * tick_s:
            return True
        if not WAIT_TICKS <= (got_s - asked_s) / tick_s <= 2 + JITTER_TICKS:
            return False
        if not was_behind:  # just as after one dropped sample, when asking again would cost a second tick
            return self.age_s <= (1 + JITTER_TICKS) * tick_s
        self._presumed_dropped = round(self.age_s / tick_s)
        self.tick, self._clock = self.tick + self._presumed_dropped, StationClock(tick_s)
        self.age_s = self._clock.age_s(self.tick, got_s)
        return True
