"""Passing changes of parameters to the loop. Each is on the disk before it takes effect."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from controller.errors import InputError
from hil.loop.channel import Channel
from hil.loop.lifecycle import FINAL

if TYPE_CHECKING:
    from controller.policies.parameters import Tuning
    from hil.loop.trial import Trial
    from hil.views.live import Retune

POLL_S = 0.001


class Tuner:
    """Serves one trial at a time, to any thread."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._turn = channel, threading.Lock()
        self._served: tuple[Tuning, Path] | None = None
        self._preparer: threading.Thread | None = None

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """Around a whole trial. A change that comes before it is served waits for that."""
        self._preparer = threading.current_thread()
        try:
            yield
        finally:
            self._preparer = None

    @contextmanager
    def serving(self, trial: "Trial", folder: Path) -> Iterator["Retune"]:
        """Yields a `set` that can reach no other trial."""
        from controller.design import design_of
        from controller.policies.parameters import Tuning

        policy = trial.policy
        name = policy.name if policy.output else "a run with no policy"
        served = Tuning(design_of(trial.config), name, policy.ranges, policy.kind == "passive"), folder
        self._served, self._preparer = served, None
        try:
            yield partial(self._send, served)
        finally:
            self._served = None
            with self._turn:  # no change may reach the next trial, or the finished folder
                pass

    def set(self, values: Mapping[str, Any], lqr: Mapping[str, Any] | None) -> None:
        """Returns once the loop has taken the change."""
        while self._preparer not in (None, threading.current_thread()):
            time.sleep(POLL_S)
        self._send(self._served, values, lqr)

    def _send(
        self, served: "tuple[Tuning, Path] | None", values: Mapping[str, Any], lqr: Mapping[str, Any] | None
    ) -> None:
        from hil.runs.changes import append_change, encoded

        with self._turn:
            channel, block = self._channel, self._channel.block
            if not served or served is not self._served or channel.phase in FINAL:
                raise InputError("no trial is running; call `set` from another thread while `run` does")
            tuning, folder = served
            change = tuning.checked(values, lqr)
            append_change(folder, change)
            block.change_text = encoded(change)
            block.changes_sent += 1
            while self._served and channel.phase not in FINAL and block.changes_taken < block.changes_sent:
                time.sleep(POLL_S)
            if block.changes_taken < block.changes_sent:
                raise InputError("the trial ended before the change could take effect")
