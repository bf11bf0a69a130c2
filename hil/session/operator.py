"""The person at the rig, as a run sees them."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from controller.errors import InputError

if TYPE_CHECKING:
    from hil.loop.channel import Channel
    from hil.roads.road import Road


class Stopped(InputError):
    """The operator said Stop before anything moved."""

    def __init__(self, text: str = "stopped before it began") -> None:
        super().__init__(text)


class Operator:
    """The Python API's: quiet, and asks with `input`. The command line has a richer one."""

    def note(self, text: str) -> None:
        """Something to know before arming. The run keeps these too, in `info["notes"]`."""

    def tell(self, text: str) -> None:
        """Something that they must see."""
        print(text, flush=True)

    def confirm(self, question: str) -> bool:
        try:
            return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
        except (EOFError, OSError):  # there is nobody to ask
            return False

    @contextmanager
    def progress(self) -> Iterator[Callable[[str, float, float], None] | None]:
        """Around slow preparations. May yield `report(description, done, total)`."""
        yield None

    @contextmanager
    def watching(self, channel: "Channel", road: "Road", hardware: bool) -> Iterator[Callable[[], None]]:
        """Around the run. What it yields is called ten times a second, and may use the command block."""
        yield lambda: None

    def interrupted(self, number: signal.Signals) -> None:
        """A signal cut the run short. The rig is off and the run is saved, so let it take its course."""
        signal.raise_signal(number)
