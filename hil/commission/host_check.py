"""The host's half of `jounce check`: can this computer keep the tick while it is busy?"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np

from controller.arrays import Floats
from hil.commission.finding import Finding
from hil.host import system

MOST_MISSED_SHARE = 0.5


def check_priority() -> Finding:
    """Leaves the calling thread with the priority that the loop would get."""
    if system.request_realtime():
        return Finding("priority", "ok", "the loop gets real-time priority")
    detail = (
        "real-time priority is refused, so other programs can delay the loop. On Linux, add "
        f"`YOUR_NAME - rtprio {system.PRIORITY}` to /etc/security/limits.conf and log in again"
    )
    return Finding("priority", "warning", detail)


def measure_lateness_s(tick_s: float, duration_s: float) -> Floats:
    """How late an empty loop wakes on each tick that it does not miss, with every core kept busy."""
    tick_ns, lateness_ns = round(tick_s * 1e9), []
    with _every_core_busy(duration_s + 5), system.no_garbage_collection():
        due_ns = time.perf_counter_ns() + tick_ns
        end_ns = due_ns + duration_s * 1e9
        while due_ns <= end_ns:
            lateness_ns.append(system.sleep_until(due_ns) - due_ns)
            due_ns += (1 + lateness_ns[-1] // tick_ns) * tick_ns
    return np.array(lateness_ns) / 1e9


def judge_timing(lateness_s: Floats, tick_s: float, watchdog_s: float) -> Finding:
    """A stall only ends a run safely, so it is a warning; a host that cannot keep up at all fails."""
    missed = int((lateness_s // tick_s).sum())
    ticks = missed + len(lateness_s)
    seen = (
        f"under load, 99 % of wakes were within {np.quantile(lateness_s, 0.99) * 1e3:.2f} ms, "
        f"the worst took {lateness_s.max() * 1e3:.2f} ms, and {missed} of {ticks} ticks were missed"
    )
    if missed > MOST_MISSED_SHARE * ticks:
        return Finding("timing", "failed", f"{seen}: close other programs, or lower rate_hz in the config")
    if lateness_s.max() > watchdog_s - tick_s:
        return Finding("timing", "warning", f"{seen}: such a stall can trip the watchdog and end a run")
    return Finding("timing", "ok", seen)


@contextmanager
def _every_core_busy(at_most_s: float) -> Iterator[None]:
    # Each burner ends by itself, in case we are killed.
    burn = f"import time; end = time.time() + {at_most_s}; print(flush=True)\nwhile time.time() < end: pass"
    with ExitStack() as stack:
        outputs = []
        for _ in range(os.cpu_count() or 1):
            burner = stack.enter_context(
                subprocess.Popen([sys.executable, "-ISc", burn], stdout=subprocess.PIPE)
            )
            stack.callback(burner.kill)
            outputs.append(burner.stdout)
        for output in filter(None, outputs):
            output.readline()
        yield
