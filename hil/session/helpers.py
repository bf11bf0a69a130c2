"""The loop's and the recorder's processes, and the ring between them, from one trial to the next."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from controller.errors import InputError
from hil.drivers.base import DriverError
from hil.host.processes import PATIENCE_S, Child
from hil.loop.channel import Channel
from hil.loop.replies import READY, SAVED, Ended
from hil.runs import folder as files

if TYPE_CHECKING:
    from hil.loop.trial import ReadyTrial


class Helpers(ExitStack):
    """A trial is `revive`, `load`, its arming and then `release`. Wherever that fails, `dismiss`."""

    def __init__(self) -> None:
        super().__init__()
        self.channel = self.enter_context(Channel.create())
        self.loop = Child("hil.loop", [self.channel.memory])
        self.recorder = Child("hil.loop.recorder", [self.channel.memory])
        self.callback(self.dismiss)

    def revive(self) -> None:
        """Replace any that has been dismissed, or has died or hung since the last trial."""
        self.loop, self.recorder = self.loop.revived(), self.recorder.revived()

    def load(self, trial: "ReadyTrial", folder: Path) -> None:
        """Return once both are ready, with the loop disarmed."""
        self.channel.reset(trial.policy.signals)
        self.loop.send((trial, self.channel, os.getpid()))
        paths = folder / files.RECORDER_LOCK, folder / files.JOURNAL, folder / files.EVENTS
        self.recorder.send((*paths, self.channel, trial.config.tick_s))
        for child in (self.loop, self.recorder):
            answer = child.reply()
            if isinstance(answer, InputError):
                raise answer
            if answer != READY:
                raise DriverError(answer or "a helper process died while it was starting")

    def release(self) -> Ended:
        """After the loop's last tick: wait until both have let go of the rig and the folder."""
        ended: Ended = self.loop.reply(PATIENCE_S) or Ended(reusable=False)
        if self.channel.fault or not ended.reusable:  # a failed driver may still hold its device
            self.loop.kill()
        if self.recorder.reply(PATIENCE_S) != SAVED:
            self.recorder.kill()
        return ended

    def dismiss(self) -> None:
        """Hang up, which cuts the motors if they are on, and wait for their end."""
        try:
            self.loop.close()
        finally:
            self.recorder.close()
