"""The live page. It has a process of its own, so no browser can hold up the loop."""

import math
import secrets
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from controller.errors import InputError
from hil.drivers.base import DriverError
from hil.host.processes import PATIENCE_S, Child
from hil.loop.channel import Channel
from hil.loop.lifecycle import FINAL
from hil.runs.folder import REPORT
from hil.views.live.messages import Answer, Call, Choice, Shown, Tune

if TYPE_CHECKING:
    from hil.runs.run import Run

HOST = "127.0.0.1"
POLL_S = 0.002

Retune = Callable[[Mapping[str, float], Mapping[str, Any] | None], None]  # a policy's values, and LQR's


@dataclass
class Address:
    port: int = 0  # any free one, until it has been served
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24), repr=False)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/?token={self.token}"


class _Server(NamedTuple):
    child: Child
    answers: dict[int, Any]  # by the number of the call


class Page:
    """The page's process, seen from a session. Each `_call` is to the method of that name of its Board."""

    def __init__(self, channel: Channel, address: Address) -> None:
        self._channel, self._address = channel, address
        self._told: dict[str, Any] = {"results": []}  # a process that replaces a dead one is told again
        self._retune: Retune | None = None
        self._showing: Child | None = None  # the process that shows the channel's trial
        self._calls = count()
        self._server, self._listening = self._start(), False

    @property
    def url(self) -> str:
        self._listen()
        return self._address.url

    def tell(self, **topics: Any) -> None:
        """Replace what the page knows of these."""
        self._told |= topics
        self._server.child.send(Call(None, "tell", (topics,)))

    def show(self, shown: Shown, retune: Retune) -> None:
        """Show the trial that the channel now holds."""
        self._listen()
        self._retune, self._showing = retune, self._server.child
        if not self._call("show", self._channel, shown):
            raise DriverError("the live page did not start: its process died")

    def clear(self) -> None:
        """Return once the page no longer reads or commands the channel."""
        self._showing = None
        if self._listening and not self._call("clear", timeout_s=PATIENCE_S):
            self._server.child.kill()

    def add_result(self, run: "Run") -> None:
        from hil.views.live.results import result_of

        self.tell(results=[*self._told["results"], result_of(run)], report=str(run.folder / REPORT))

    def next_choice(self, after_a_change: bool) -> Choice:
        """What the lab's operator has chosen; if so asked, only once that is something new."""
        while True:
            self._listen()
            if choice := self._call("next_choice", after_a_change):
                assert isinstance(choice, Choice)
                self._told["choice"] = choice.model_dump()
                return choice

    def confirm(self, question: str) -> bool:
        """False if the operator chooses another trial instead."""
        return bool(self._call("confirm", question))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if not self._listening:  # no page is owed a last word
            self._server.child.kill()
        self._server.child.close()

    def _start(self) -> _Server:
        server = _Server(Child("hil.views.live.server", [self._channel.memory]), {})
        threading.Thread(target=self._hear, args=server, daemon=True).start()
        return server

    def _listen(self) -> None:
        if not self._server.child.alive:
            self._server.child.kill()
            self._server, self._listening = self._start(), False
        if not self._listening:
            port = self._call("listen", self._address, self._told)
            if not isinstance(port, int):
                raise DriverError(f"the live page did not start: {port or 'its process died'}")
            self._address.port, self._listening = port, True

    def _call(self, method: str, *arguments: Any, timeout_s: float = math.inf) -> Any:
        """None if the process has died, or the time is up. It polls: on Windows, Ctrl-C wakes no lock."""
        (child, answers), number = self._server, next(self._calls)
        child.send(Call(number, method, arguments))
        deadline_s, pause_s = time.monotonic() + timeout_s, POLL_S
        while number not in answers and child.alive and time.monotonic() < deadline_s:
            time.sleep(pause_s)
            pause_s = min(1.2 * pause_s, 25 * POLL_S)
        return answers.pop(number, None)

    def _hear(self, child: Child, answers: dict[int, Any]) -> None:
        while message := child.reply():
            if isinstance(message, Answer):
                answers[message.call] = message.value
            else:
                child.send(Call(None, "tuned", (self._tune(message),)))
        if child is self._showing and self._channel.phase not in FINAL:
            self._channel.block.stop = 1  # the operator's Stop has died with the page

    def _tune(self, tune: Tune) -> str | None:
        """Why not, if it was refused."""
        assert self._retune
        try:
            self._retune(tune.values, tune.lqr)
        except InputError as error:
            return str(error)
        return None
