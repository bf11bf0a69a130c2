"""All that open pages are told, and what they may ask for. It knows nothing of HTTP."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from controller.errors import InputError
from hil.host import processes
from hil.loop.channel import Channel
from hil.loop.recorder import event_log
from hil.runs.folder import EVENTS
from hil.views.live.endings import ending_of
from hil.views.live.feed import Feed
from hil.views.live.messages import Choice, Shown, Tune

NOT_NOW = "That is not possible now"


class Board:
    """The session calls the methods from `tell` to `tuned`, and pages those after."""

    def __init__(self) -> None:
        self.told: dict[str, Any] = {}
        self.feed: Feed | None = None  # of the trial in the channel
        self.scoped: Feed | None = None  # of the one on the scopes, which stays until the next is armed
        self._ending: dict[str, Any] | None = None
        self._stop_next = False  # a Stop between two trials is for the next
        self._chosen = asyncio.Event()  # since the session last took the choice
        self._confirmed: asyncio.Future[bool] | None = None
        self._tuning = asyncio.Lock()
        self._refusals: asyncio.Queue[str | None] = asyncio.Queue()

    async def tell(self, topics: dict[str, Any]) -> None:
        self.told |= topics
        if "results" in topics and self.scoped and self.scoped.stopped:
            self._stop_next = False  # it was heard

    async def show(self, channel: Channel, shown: Shown) -> bool:
        feed = await asyncio.to_thread(Feed, channel, shown, len(self.told["results"]) + 1)
        self.feed, self.scoped = feed, self.scoped if self.scoped and self.scoped.rows else feed
        if self._chosen.is_set():
            feed.give_up()
        elif self._stop_next and shown.arms_itself:
            feed.obey("stop")
        self._stop_next = False
        return True

    async def clear(self) -> bool:
        self.follow()
        self.feed = None
        return True

    async def next_choice(self, after_a_change: bool) -> Choice:
        await self.clear()
        if after_a_change:
            await self._chosen.wait()
        self._chosen.clear()
        self.told["refusal"] = None
        return Choice(**self.told["choice"])

    async def confirm(self, question: str) -> bool:
        if self._chosen.is_set():
            return False
        self.told["question"], self._confirmed = question, asyncio.Future()
        try:
            return await self._confirmed
        finally:
            self.told["question"] = self._confirmed = None

    async def tuned(self, refusal: str | None) -> None:
        self._refusals.put_nowait(refusal)

    def follow(self) -> None:
        """Keep up with the loop, whether or not a page is open."""
        if not (feed := self.feed) or feed.over:
            return
        try:
            feed.follow()
        except Exception:  # whatever becomes of the scopes, Stop must go on working
            logging.exception("the page lost some of the trial")
        if feed.armed:
            self.scoped, self._ending = feed, None
        if feed.over and not feed.given_up:
            self._ending = ending_of(feed)

    def topics(self) -> dict[str, Any]:
        feed, scoped = self.feed, self.scoped
        return self.told | {
            "trial": feed.setting if feed and not feed.over and not feed.given_up else None,
            "scoped": scoped and scoped.setting,
            "tuning": feed and feed.tuning,
            "status": self.status(),
            "ending": self._ending,
        }

    def status(self) -> dict[str, Any]:
        status = self.feed.status() if self.feed else {"phase": None, "allowed": ["stop"], "alerts": []}
        return status | {"stop_next": self._stop_next}

    @property
    def moving(self) -> bool:
        return bool(self.feed and self.feed.armed and not self.feed.over)

    def stop(self) -> None:
        """Always taken, however often."""
        self._stop_next = True  # too, since the trial may be just ending by itself
        if self.feed and self.feed.can_stop():
            self._command(self.feed, "stop")

    def obey(self, command: str, meant_for: str | None) -> None:
        """Only if it suits the present, and the trial that the page showed."""
        self.follow()
        feed = self.feed
        if not feed or command not in feed.allowed() or meant_for not in (None, feed.setting["id"]):
            raise InputError(NOT_NOW)
        self._command(feed, command)

    def answer(self, yes: bool) -> None:
        """The question that is open, if one is."""
        if self._confirmed and not self._confirmed.done():
            self._confirmed.set_result(yes)

    def choose(self, choice: Choice) -> None:
        """In place of the trial that waits for Arm."""
        self.follow()
        if "menu" not in self.told or self.moving:
            raise InputError(NOT_NOW)
        self.told |= {"choice": choice.model_dump(), "refusal": None}
        self._chosen.set()
        if self.feed and not self.feed.over:
            self.feed.give_up()
        self.answer(False)

    async def tune(self, tune: Tune) -> None:
        """Returns once the loop has taken it. The lab's next trial starts from there."""
        async with self._tuning:
            if not self.feed or "tune" not in self.feed.allowed() or "planned" in self.told:
                raise InputError(NOT_NOW)
            processes.reply(tune)
            if refusal := await self._refusals.get():
                raise InputError(refusal)
            if choice := self.told.get("choice"):
                values, weights = choice["values"] | tune.values, tune.weights or choice["weights"]
                self.told["choice"] = choice | {"values": values, "weights": weights}

    @staticmethod
    def _command(feed: Feed, command: str) -> None:
        feed.obey(command)  # first, so that no disk can hold up a stop
        with suppress(OSError), (feed.folder / EVENTS).open("a", encoding="utf-8") as events:
            event_log(events).info("page_command", command=command)
