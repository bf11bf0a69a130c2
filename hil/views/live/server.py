"""The page's process. Any site that the operator has open can reach loopback, so every request is checked."""

import asyncio
import logging
import secrets
from http import HTTPStatus
from pathlib import Path
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler

from hil.host import processes
from hil.loop.channel import Channel
from hil.loop.recorder import event_log
from hil.runs.folder import EVENTS
from hil.views.live import HOST, Address
from hil.views.live.feed import COMMANDS, Feed
from hil.views.pages import render

LAST_LOOK_S = 0.3  # for open pages to learn how the run ended
IDLE_S = 30.0
LARGEST_REQUEST_BYTES = 65_536  # a browser sends along the cookies of every other local server


class Guarded(RequestHandler):
    def initialize(self, feed: Feed, folder: Path, address: Address) -> None:
        self.feed, self.folder, self.address = feed, folder, address

    def set_default_headers(self) -> None:
        self.set_header("Cache-Control", "no-store")
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Referrer-Policy", "same-origin")
        self.set_header("X-Frame-Options", "DENY")

    def offered_token(self) -> str:
        return self.request.headers.get("X-Token", "")

    def prepare(self) -> None:
        host, origin = self.request.headers.get("Host"), self.request.headers.get("Origin")
        if host not in (f"{HOST}:{self.address.port}", f"localhost:{self.address.port}"):
            raise HTTPError(HTTPStatus.FORBIDDEN, reason="Wrong Host")
        if origin != f"http://{host}" and (origin is not None or self.request.method != "GET"):
            raise HTTPError(HTTPStatus.FORBIDDEN, reason="Wrong Origin")
        if not secrets.compare_digest(self.offered_token().encode(), self.address.token.encode()):
            raise HTTPError(
                HTTPStatus.FORBIDDEN, reason="Open the whole address that Jounce printed, token too"
            )


class Page(Guarded):
    def offered_token(self) -> str:
        return self.get_query_argument("token", "")

    def get(self) -> None:
        nonce, setting = secrets.token_urlsafe(), self.feed.setting() | {"lasting": self.address.lasting}
        self.set_header(
            "Content-Security-Policy",
            f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src data:; "
            "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
        )
        self.write(render("live.html", title=setting["title"], data=setting, nonce=nonce))


class State(Guarded):
    def get(self, rows_seen: str) -> None:
        self.write(self.feed.state(int(rows_seen)))


class Command(Guarded):
    def post(self, command: str) -> None:
        if command not in self.feed.allowed():
            raise HTTPError(HTTPStatus.CONFLICT, reason="Not possible now")
        self.feed.obey(command)  # first, so that no disk can hold up a stop
        with (self.folder / EVENTS).open("a", encoding="utf-8") as events:
            event_log(events).info("page_command", command=command)


async def _serve(channel: Channel, folder: Path, address: Address) -> None:
    logging.getLogger("tornado").setLevel(logging.ERROR)  # the terminal is the status line's
    shared: dict[str, Any] = {"feed": Feed(channel, folder), "folder": folder, "address": address}
    routes = {"/": Page, r"/state/([0-9]{1,15})": State, f"/({'|'.join(COMMANDS)})": Command}
    server = HTTPServer(
        Application([(path, handler, shared) for path, handler in routes.items()]),
        max_header_size=LARGEST_REQUEST_BYTES,
        max_body_size=LARGEST_REQUEST_BYTES,
        idle_connection_timeout=IDLE_S,
        body_timeout=IDLE_S,
    )
    sockets = bind_sockets(address.port, HOST)
    address.port = sockets[0].getsockname()[1]
    server.add_sockets(sockets)
    hung_up, loop = asyncio.Event(), asyncio.get_running_loop()
    processes.on_hang_up(lambda: loop.call_soon_threadsafe(hung_up.set))
    processes.reply(address.port)
    await hung_up.wait()
    await asyncio.sleep(LAST_LOOK_S)


if __name__ == "__main__":
    try:
        asyncio.run(_serve(*processes.receive()))
    except OSError as error:
        processes.reply(error.strerror)
    processes.leave()
