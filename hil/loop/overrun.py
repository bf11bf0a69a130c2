"""Keeping a policy that runs in a paced loop from costing more ticks than the guarantee covers."""

import statistics
import timeit
from collections.abc import Callable
from time import perf_counter

import numpy as np

from controller.arrays import Floats
from controller.config import GAP_SPACING_S
from controller.errors import InputError
from controller.supervisor import Supervisor
from hil.host import system

POLICY_SHARE = 0.5  # of a tick
TIMED_CALLS = 15
ADVICE = "declare `latency_s`, so that it runs beside the loop"


class TimedSupervisor(Supervisor):
    """A call that overruns is the policy's failure, unless the host took the processor from it."""

    def start_timing(self, on_late: Callable[[], None]) -> None:
        """Refuse a policy that would leave too little of the tick. The median sees past a busy machine."""
        policy = self.policy
        assert policy
        self._on_late, self._tick_s, self._last_gap_s = on_late, self.config.tick_s, -np.inf
        # A network or a linear system does the same work on every call, so a slow one is the host's doing.
        self._overran, self._may_overrun = False, policy.kind == "python"
        times_s = timeit.repeat(
            lambda: policy.propose_into(np.zeros(1), self.inputs()), number=1, repeat=TIMED_CALLS
        )
        if (median_s := statistics.median(times_s)) > POLICY_SHARE * self._tick_s:
            raise InputError(
                f"{policy.name} is too slow to be paced: it takes {median_s * 1e3:.2g} ms of a "
                f"{self._tick_s * 1e3:g} ms tick. Make it smaller, dry-run it flat out, or {ADVICE}"
            )
        self.mark()

    def mark(self) -> None:
        """Call after each write, when there is time to spare."""
        self._usage = system.thread_usage()

    def propose(self) -> Floats:
        start_s = perf_counter()
        output_n = Supervisor.propose(self)
        if self._may_overrun and perf_counter() - start_s > self._tick_s:
            self._judge(start_s, perf_counter() - start_s)
        return np.full(1, np.nan) if self._overran else output_n

    def _judge(self, start_s: float, took_s: float) -> None:
        assert self.policy
        usage = system.thread_usage()
        if usage.preemptions > self._usage.preemptions:
            took_s = min(took_s, usage.processor_s - self._usage.processor_s)
        if not (missed_ticks := took_s // self._tick_s):
            return
        too_soon, self._last_gap_s = start_s - self._last_gap_s < GAP_SPACING_S, start_s
        if too_soon or missed_ticks > self.config.gate.missed_ticks:
            again = f", its second gap within {GAP_SPACING_S * 1e3:g} ms" if too_soon else ""
            self.policy.last_error = (
                f"a call took {took_s * 1e3:.1f} ms{again}, which is more than the guarantee covers; {ADVICE}"
            )
            self._overran = True
            self._on_late()
