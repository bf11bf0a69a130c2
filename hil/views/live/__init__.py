"""The live page. It has a process of its own, so no browser can hold up the loop."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from hil.drivers.base import DriverError
from hil.host.processes import Child
from hil.loop.channel import Channel

HOST = "127.0.0.1"


@dataclass
class Address:
    """Where a page is served. A lasting one serves run after run, and an open page follows along."""

    lasting: bool = False
    port: int = 0  # any free one, until it has been served
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/?token={self.token}"


@contextmanager
def serve(channel: Channel, folder: Path, address: Address) -> Iterator[str]:
    """Serve the page of the run in `folder` for as long as the block lasts. Yields its URL."""
    with Child("hil.views.live.server", [channel.memory]) as server:
        server.send((channel, folder, address))
        port = server.reply()
        if not isinstance(port, int):
            raise DriverError(f"the live page did not start: {port or 'its process died'}")
        address.port = port
        yield address.url
