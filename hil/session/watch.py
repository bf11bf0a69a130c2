"""The parent's watch over a run: it gives the heartbeat, and notices a helper that has died or hung."""

import threading
import time
from collections.abc import Callable

from hil.host import system
from hil.host.processes import Child
from hil.loop.channel import Channel
from hil.loop.lifecycle import FINAL, POWERED, Phase

HEARTBEAT_S = 0.004
HUNG_ON_RIG_S = 2.0  # its watchdog has long cut the motors; this only decides when we say so
HUNG_S = 15.0  # a handshake, or a slow policy in a simulation, may take a while
IGNORED_ABORT_S = 2.0


class Watch(threading.Thread):
    """Runs until the loop has ended. It is a thread, so that a blocked terminal cannot hold it up."""

    def __init__(self, channel: Channel, loop: Child, recorder: Child, hardware: bool) -> None:
        super().__init__(daemon=True)
        self._channel, self._loop, self._recorder, self._hardware = channel, loop, recorder, hardware

    def run(self) -> None:
        channel, block = self._channel, self._channel.block
        progress, still_s = (0, 0), 0.0
        while channel.phase not in FINAL:
            block.heartbeat_ns = beat_ns = time.perf_counter_ns()
            time.sleep(HEARTBEAT_S)
            recorder_alive, loop_alive = self._recorder.alive, self._loop.alive
            if channel.phase in FINAL:
                break
            if not recorder_alive and not block.abort:
                channel.abort(self._recorder.reply() or "the recorder's process died")
            if not loop_alive:
                self._end(f"the loop's process died, with status {self._loop.process.returncode}")
            elif progress != (block.phase, block.shaken + block.written) or (
                channel.phase is Phase.DISARMED and not block.abort
            ):
                progress, still_s = (block.phase, block.shaken + block.written), 0.0
            else:
                # Time that we slept through ourselves, as under Ctrl-Z, does not count against the loop.
                still_s += min((time.perf_counter_ns() - beat_ns) / 1e9, 0.1)
                if still_s > self._patience_s():
                    self._end(self._why_still())

    def wait(self, timeout_s: float, until: Callable[[], bool] = lambda: False) -> None:
        """As `join`, which on Windows would keep Ctrl-C from its handler until the time is up."""
        deadline_s = time.perf_counter() + timeout_s
        while self.is_alive() and time.perf_counter() < deadline_s and not until():
            time.sleep(HEARTBEAT_S)

    def _patience_s(self) -> float:
        if self._hardware and self._channel.phase in POWERED:
            return HUNG_ON_RIG_S
        return IGNORED_ABORT_S if self._channel.block.abort else HUNG_S

    def _why_still(self) -> str:
        block = self._channel.block
        if fate := system.fate(self._loop.process.pid):
            return f"the loop's process was {fate}"
        if block.deciding:
            return "the policy hung"
        if block.written - block.saved >= self._channel.capacity:
            return "the recorder hung"
        if self._channel.phase in POWERED:  # a loop that ticks obeys an abort, so the hang came first
            return "the driver hung"
        return self._channel.abort_cause or "the driver hung"

    def _end(self, cause: str) -> None:
        self._loop.process.kill()
        self._loop.process.wait()
        self._channel.report_fault(cause)
        self._channel.phase = Phase.FAULT
