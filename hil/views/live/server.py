"""The page's process: it answers the session, follows the loop, and has the last word to open pages."""

import asyncio
import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets

from hil.host import processes
from hil.views.live import HOST, Address
from hil.views.live.board import Board
from hil.views.live.messages import Answer, Call
from hil.views.live.routes import Site, application

FOLLOW_S = 0.04
ORPHAN_S = 1.5  # how long a loop whose session was killed has to end
LAST_WORD_S = 1.0
LAST_LOOK_S = 0.3  # for open pages to fetch the last of the traces
IDLE_S = 30.0
LARGEST_REQUEST_BYTES = 65_536  # a browser sends along the cookies of every other local server


class Server:
    def __init__(self) -> None:
        self._board = Board()
        self._site: Site | None = None

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as tasks:  # if one fails, so does the process
            following = tasks.create_task(self._follow())
            while call := await asyncio.to_thread(processes.receive):
                tasks.create_task(self._answer(call))
            deadline_s = time.monotonic() + ORPHAN_S
            while self._board.moving and time.monotonic() < deadline_s:
                await asyncio.sleep(FOLLOW_S)
            following.cancel()
            if self._site:
                await self._take_leave(self._site)
            processes.leave()

    async def _listen(self, address: Address, told: dict[str, Any]) -> int | str | None:
        """The port, or why there is none."""
        await self._board.tell(told)
        try:
            sockets = bind_sockets(address.port, HOST)
        except OSError as error:
            return error.strerror
        address.port = sockets[0].getsockname()[1]
        self._site = Site(address, self._board)
        HTTPServer(
            application(self._site),
            max_header_size=LARGEST_REQUEST_BYTES,
            max_body_size=LARGEST_REQUEST_BYTES,
            idle_connection_timeout=IDLE_S,
            body_timeout=IDLE_S,
        ).add_sockets(sockets)
        return address.port

    async def _answer(self, call: Call) -> None:
        method = self._listen if call.method == "listen" else getattr(self._board, call.method)
        value = await method(*call.arguments)
        if call.number is not None:
            processes.reply(Answer(call.number, value))

    async def _follow(self) -> None:
        while True:
            self._board.follow()
            if self._site and self._site.pages:
                topics = self._board.topics()
                for page in self._site.pages.copy():
                    page.push(topics)
            await asyncio.sleep(FOLLOW_S)

    async def _take_leave(self, site: Site) -> None:
        """Pages get the report itself, as no link to it will outlast this process."""
        if site.maker:
            site.maker.kill()
        self._board.follow()
        last_words = [self._board.topics() | {"over": not self._board.moving}]
        if report := self._board.told.get("report"):
            with suppress(OSError):
                last_words.append({"keepsake": site.trusted(Path(report).read_bytes()).decode()})
        pushed = [page.push(words, last=True) for page in site.pages.copy() for words in last_words]
        if sending := set(filter(None, pushed)):
            await asyncio.wait(sending, timeout=LAST_WORD_S)
            await asyncio.sleep(LAST_LOOK_S)


if __name__ == "__main__":
    logging.getLogger("tornado").setLevel(logging.ERROR)  # the terminal is the status line's
    asyncio.run(Server().serve())
