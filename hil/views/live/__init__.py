"""The live page. It has a process of its own, so no browser can hold up the loop."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hil.drivers.base import DriverError
from hil.host.processes import PATIENCE_S, Child
from hil.loop.channel import Channel

if TYPE_CHECKING:
    from hil.loop.trial import Trial

HOST = "127.0.0.1"


@dataclass
class Address:
    """Where a page is served. A lasting one serves trial after trial, and an open page follows along."""

    lasting: bool = False
    port: int = 0  # any free one, until it has been served
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/?token={self.token}"


class Page:
    """The page's process, seen from a session. It shows one trial at a time, or none."""

    def __init__(self, channel: Channel, address: Address) -> None:
        self._channel, self._address = channel, address
        self._server = Child("hil.views.live.server", [channel.memory])

    def show(self, trial: "Trial", folder: Path) -> str:
        """Show the trial that the channel now holds, and return the page's URL."""
        self._server = self._server.revived()
        self._server.send((self._address, (self._channel, trial.stored(), folder)))
        port = self._server.reply()
        if not isinstance(port, int):
            raise DriverError(f"the live page did not start: {port or 'its process died'}")
        self._address.port = port
        return self._address.url

    def clear(self) -> None:
        """Return once the page no longer reads or commands the channel."""
        if self._server.alive:
            self._server.send((self._address, None))
            if not isinstance(self._server.reply(PATIENCE_S), int):
                self._server.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()
