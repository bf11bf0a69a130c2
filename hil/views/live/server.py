"""The page's process. Any site that the operator has open can reach loopback, so every request is checked."""

import asyncio
import logging
import secrets
from dataclasses import dataclass
from http import HTTPStatus

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler

from hil.host import processes
from hil.loop.recorder import event_log
from hil.runs.folder import EVENTS
from hil.views.live import HOST, Address
from hil.views.live.feed import COMMANDS, Feed
from hil.views.pages import render

LAST_LOOK_S = 0.3  # for open pages to learn how the run ended
IDLE_S = 30.0
LARGEST_REQUEST_BYTES = 65_536  # a browser sends along the cookies of every other local server


@dataclass
class Site:
    address: Address
    feed: Feed | None = None  # None between trials


class Guarded(RequestHandler):
    def initialize(self, site: Site) -> None:
        self.site, self.address = site, site.address

    @property
    def feed(self) -> Feed:
        if not self.site.feed:
            raise HTTPError(HTTPStatus.SERVICE_UNAVAILABLE, reason="The next trial is not ready yet")
        return self.site.feed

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


class Document(Guarded):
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
        with (self.feed.folder / EVENTS).open("a", encoding="utf-8") as events:
            event_log(events).info("page_command", command=command)


async def _serve() -> None:
    """The session sends the address, with a trial to show or with None."""
    logging.getLogger("tornado").setLevel(logging.ERROR)  # the terminal is the status line's
    site = None
    while message := await asyncio.to_thread(processes.receive):
        address, shown = message
        site = site or _listen(address)
        site.feed = shown and Feed(*shown)
        processes.reply(site.address.port)
    await asyncio.sleep(LAST_LOOK_S)


def _listen(address: Address) -> Site:
    site = Site(address)
    routes = {"/": Document, r"/state/([0-9]{1,15})": State, f"/({'|'.join(COMMANDS)})": Command}
    server = HTTPServer(
        Application([(path, handler, {"site": site}) for path, handler in routes.items()]),
        max_header_size=LARGEST_REQUEST_BYTES,
        max_body_size=LARGEST_REQUEST_BYTES,
        idle_connection_timeout=IDLE_S,
        body_timeout=IDLE_S,
    )
    sockets = bind_sockets(address.port, HOST)
    address.port = sockets[0].getsockname()[1]
    server.add_sockets(sockets)
    return site


if __name__ == "__main__":
    try:
        asyncio.run(_serve())
    except OSError as error:
        processes.reply(error.strerror)
    processes.leave()
