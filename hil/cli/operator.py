"""The operator at a terminal: notes, prompts and the status line."""

import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from rich.live import Live
from rich.text import Text

from hil.cli import terminal
from hil.host import system
from hil.session.operator import Operator

if TYPE_CHECKING:
    from hil.loop.channel import Channel
    from hil.roads.road import Road


class TerminalOperator(Operator):
    def __init__(self) -> None:
        self._noted: set[str] = set()

    def note(self, text: str) -> None:
        if text not in self._noted:  # the trials of an experiment repeat themselves
            self._noted.add(text)
            terminal.note(text)

    def tell(self, text: str) -> None:
        terminal.note(text, style=None)

    def confirm(self, question: str) -> bool:
        return terminal.confirm(question)

    def progress(self) -> AbstractContextManager[Callable[[str, float, float], None]]:  # type: ignore[override]
        return terminal.progress()

    @contextmanager
    def watching(self, channel: "Channel", road: "Road", hardware: bool) -> Iterator[Callable[[], None]]:
        if not terminal.err.is_terminal:
            yield lambda: None
            return
        from hil.runs.summary import missed_ticks

        seen = missed = 0
        keys = "Enter goes home and stops; Ctrl-C cuts the motors" if hardware else "Enter stops"
        with Live(console=terminal.err, auto_refresh=False, transient=True, redirect_stdout=False) as line:

            def refresh() -> None:
                nonlocal seen, missed
                written = channel.block.written
                rows = channel.rows(max(seen, written - channel.capacity // 2), written)
                seen, missed = written, missed + int(missed_ticks(rows, road.rate_hz, not hardware).sum())
                if system.enter_pressed():
                    channel.block.stop = 1
                status = status_line(channel, road, missed)
                line.update(Text.assemble(status, "\n", (keys, "dim")), refresh=True)

            yield refresh

    def interrupted(self, number: signal.Signals) -> None:
        """The command goes on to say so, and exits with 3."""


def status_line(channel: "Channel", road: "Road", missed: int) -> str:
    from controller.signals import VERDICTS
    from hil.views.charts import WITHDRAWALS

    written = channel.block.written
    if not written:
        return str(channel.phase)
    now = channel.rows(written - 1, written)[0]
    policy = "withdrawn" if any(now[name] for name in WITHDRAWALS) else f"{100 * now['authority']:3.0f} %"
    return (
        f"{channel.phase} {min(now['tick'] / road.rate_hz, road.duration_s):.1f}/{road.duration_s:g} s  "
        f"{now['travel_m'] * 1e3:+5.1f} mm {now['applied_force_n']:+5.1f} N  "
        f"{VERDICTS[int(now['verdict'])]:9}  policy {policy}  missed {missed}"
    )
