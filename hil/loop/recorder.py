"""The recorder's process: it moves rows from the ring to the disk, and logs what happened in them."""

import os
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import structlog
from filelock import FileLock

from controller.signals import Records
from hil.host import processes
from hil.loop.channel import Channel
from hil.loop.columns import ROW
from hil.loop.lifecycle import FINAL, Phase
from hil.loop.replies import READY, SAVED

DRAIN_S = 0.01
SYNC_S = 1.0
ORPHAN_S = 1.0  # how long the loop has to end, once the parent has gone
MOST_EVENTS_OF_A_KIND = 100  # the table has them all


def event_log(events: TextIO) -> Any:
    """A logger that writes a line of JSON for each event."""
    return structlog.wrap_logger(
        structlog.WriteLogger(events),
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(0),
    )


class Recorder(ExitStack):
    """Appends to a run's journal and events. It carries on where a dead recorder left off."""

    def __init__(self, journal: Path, events: Path, channel: Channel, tick_s: float) -> None:
        super().__init__()
        self._channel, self._tick_s = channel, tick_s
        self._journal = self.enter_context(journal.open("ab"))
        row_bytes = channel.schema.dtype.itemsize
        channel.block.saved = self._journal.tell() // row_bytes
        self._journal.truncate(channel.block.saved * row_bytes)
        lines = self.enter_context(events.open("a+", encoding="utf-8"))
        if lines.tell() and not events.read_bytes().endswith(b"\n"):
            lines.write("\n")
        self.log = event_log(lines)
        self._logged: Counter[str] = Counter()
        self._last = channel.schema.zeros(1)

    def drain(self) -> None:
        block = self._channel.block
        rows = self._channel.rows(block.saved, block.written)
        if len(rows):
            self._journal.write(rows.tobytes())
            self._journal.flush()
            block.saved += len(rows)
            self._log_changes(rows)

    def sync(self) -> None:
        os.fsync(self._journal.fileno())

    def end(self) -> None:
        """Save the last rows, and say how the run ended even if there is no room for them."""
        try:
            self.drain()
        finally:
            self._log_ending()

    def _log_ending(self) -> None:
        channel, block = self._channel, self._channel.block
        if channel.phase is Phase.DONE:
            ended, log = "stopped" if block.stop else "completed", self.log.info
        else:
            ended, log = "fault", self.log.error
        log(
            "ended",
            ended=ended,
            fault=None if ended != "fault" else channel.fault or channel.abort_cause or "the run was killed",
            policy_error=channel.policy_error or None,
            priority=bool(block.priority),
            rows=block.written,
        )

    def _log_changes(self, rows: Records) -> None:
        before, self._last = np.concatenate([self._last, rows[:-1]]), rows[-1:]

        def became(name: str, value: float | str) -> np.ndarray:
            code = ROW.labels[name].index(value) if isinstance(value, str) else value
            return np.asarray((rows[name] == code) & (before[name] != code))

        stalled = rows["late_us"] >= self._tick_s * 1e6
        happenings = (
            (self.log.info, "running", became("phase", "running")),
            (self.log.info, "homing", became("phase", "homing")),
            (self.log.info, "policy_on", became("offered_authority", 1)),
            (self.log.info, "policy_off", became("offered_authority", 0)),
            (self.log.info, "changed", rows["changes"] > before["changes"]),
            (self.log.info, "over_budget", became("over_budget", 1)),
            (self.log.warning, "missed_ticks", (rows["elapsed_ticks"] > 1) | stalled),
            (self.log.warning, "backup", became("verdict", "backup")),
            (self.log.warning, "recover", became("verdict", "recover")),
            (self.log.warning, "policy_fault", rows["policy_faults"] > before["policy_faults"]),
            (self.log.warning, "model_failed", became("model_failed", 1)),
            (self.log.warning, "tracking_failed", became("tracking_failed", 1)),
        )
        found = []
        for log, event, happened in happenings:
            for tick in rows["tick"][happened][: MOST_EVENTS_OF_A_KIND - self._logged[event]]:
                self._logged[event] += 1
                found.append((int(tick), event, log))
        for tick, event, log in sorted(found, key=itemgetter(0)):
            log(event, tick=tick, time_s=round(tick * self._tick_s, 9))


def _record(recorder: Recorder, channel: Channel, orphaned: threading.Event) -> None:
    with ThreadPoolExecutor(1) as disk:
        recorder.log.info("started")
        processes.reply(READY)
        # A sync can take seconds, and rows must keep leaving the ring meanwhile.
        syncing, synced_s = disk.submit(recorder.sync), time.monotonic()
        while channel.phase not in FINAL and not orphaned.wait(DRAIN_S):
            recorder.drain()
            if syncing.done() and time.monotonic() - synced_s > SYNC_S:
                syncing.result()
                syncing, synced_s = disk.submit(recorder.sync), time.monotonic()
        recorder.end()


def main() -> None:
    orphaned = threading.Event()
    processes.on_hang_up(threading.Timer(ORPHAN_S, orphaned.set).start)
    while work := processes.receive():
        lock, journal, events, channel, tick_s = work
        with FileLock(lock), Recorder(journal, events, channel, tick_s) as recorder:
            _record(recorder, channel, orphaned)
        processes.reply(SAVED)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        processes.reply(f"the recorder cannot write: {error.strerror}")
    processes.leave()
