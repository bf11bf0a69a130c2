"""The lab: a session whose trials are chosen, armed and stopped in the browser."""

import signal
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from controller.config import Config
from controller.errors import InputError
from hil.drivers.base import DriverError
from hil.runs import folder as files
from hil.session.arguments import Arguments, with_budget
from hil.session.operator import Operator, Stopped
from hil.session.session import Session
from hil.views.live import Page

if TYPE_CHECKING:
    from hil.loop.channel import Channel
    from hil.roads.road import Road
    from hil.runs.run import Run


class _AtThePage(Operator):
    """The page shows the notes and asks the questions. The terminal keeps its status line and its keys."""

    def __init__(self, page: Page, at_the_terminal: Operator) -> None:
        self._page, self._terminal = page, at_the_terminal
        self.has_left = False

    def tell(self, text: str) -> None:
        pass

    def confirm(self, question: str) -> bool:
        if not self._page.confirm(question):
            raise Stopped
        return True

    def watching(  # type: ignore[override]
        self, channel: "Channel", road: "Road", hardware: bool
    ) -> AbstractContextManager[Callable[[], None]]:
        return self._terminal.watching(channel, road, hardware)

    def interrupted(self, number: signal.Signals) -> None:
        self.has_left = True


def run_lab(
    config: str | Path | Config = "bench",
    *,
    policies: Sequence[str] = (),
    roads: Sequence[str] = (),
    on_result: Callable[["Run"], None] = lambda _: None,
    **arguments: Unpack[Arguments],
) -> None:
    """Serve the lab until Ctrl-C. `policies` and `roads` join its menu, and `out` gets its trials.

    The next trial is always rehearsed and loaded ahead, so that Arm has only to start it.
    """
    out, terminal = arguments.pop("out", None), arguments.pop("operator", None) or Operator()
    budget_n, arguments["live"] = arguments.pop("budget_n", None), arguments.get("live") or True
    files.require_unused(out)
    with Session(config, **arguments) as session, files.owning_new(out, "lab") as folder:
        from hil.session.menu import Menu  # only now, so that the helpers' slow imports overlap these
        from hil.session.preflight import is_simulated, try_policy

        for policy in policies:
            try_policy(with_budget(config, budget_n), policy, terminal)
        menu, page = Menu(config, policies, roads), session.page()
        operator, simulated = _AtThePage(page, terminal), is_simulated(config, arguments)
        first = menu.first_choice(simulated).model_copy(update={"budget_n": budget_n})
        page.tell(
            menu=menu.described() | {"simulated": simulated}, choice=first.model_dump(), folder=str(folder)
        )
        terminal.tell(f"Live page: {page.url}")
        terminal.tell(f"Open it in a browser. Trials are saved in {folder}. Ctrl-C closes the lab.")
        refused, number = False, 1
        while not operator.has_left:
            choice, refused = page.next_choice(after_a_change=refused), False
            while (trial_folder := folder / f"trial-{number:03}").exists():
                number += 1
            try:
                chosen, asked = menu.trial(choice)
                on_result(session.run(chosen, **asked | {"out": trial_folder, "operator": operator}))
            except Stopped:
                pass
            except (InputError, DriverError) as error:
                refused = True
                page.tell(refusal=str(error))
