"""The page's routes. Any site that the operator has open can reach loopback, so every request is checked."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError
from tornado.iostream import StreamClosedError
from tornado.web import Application, HTTPError, RequestHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from controller.errors import InputError
from hil.host.processes import Child
from hil.runs.folder import REPORT
from hil.views.live import HOST, Address
from hil.views.live.board import Board
from hil.views.live.feed import COMMANDS
from hil.views.live.messages import Choice, Tune
from hil.views.pages import render

MOST_TRIALS_AT_ONCE = 50
MOST_SCOPES = 16
CHUNK_BYTES = 1 << 18


@dataclass
class Site:
    address: Address
    board: Board
    nonce: str = field(default_factory=secrets.token_urlsafe)  # no script runs without it
    pages: set["News"] = field(default_factory=set)
    maker: Child | None = None  # of downloads, from the first on
    making: asyncio.Lock = field(default_factory=asyncio.Lock)

    def trusted(self, report: bytes) -> bytes:
        """One of our reports, with leave to run its script."""
        return report.replace(
            b'<script type="module">', b'<script type="module" nonce="%s">' % self.nonce.encode()
        )

    @asynccontextmanager
    async def made(self, kind: str, folders: list[Path]) -> AsyncIterator[Path]:
        if kind == "report" and len(folders) == 1 and (folders[0] / REPORT).is_file():
            yield folders[0] / REPORT
            return
        with TemporaryDirectory() as scratch:
            async with self.making:
                if self.board.moving:
                    raise InputError("Wait until this trial has ended: the loop needs the computer")
                if not (self.maker and self.maker.alive):
                    self.maker = Child("hil.views.live.downloads")
                self.maker.send((kind, folders, Path(scratch, kind)))
                answer = await asyncio.to_thread(self.maker.reply)
            if not isinstance(answer, Path):
                raise InputError(answer or "It could not be made; the terminal says why")
            yield answer


class Guarded(RequestHandler):
    token_in_address = False  # where a browser cannot send a header

    def initialize(self, site: Site) -> None:
        self.site, self.board = site, site.board

    def set_default_headers(self) -> None:
        self.set_header("Cache-Control", "no-store")
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Referrer-Policy", "same-origin")
        self.set_header("X-Frame-Options", "DENY")

    def prepare(self) -> None:
        headers, address = self.request.headers, self.site.address
        host, origin = headers.get("Host"), headers.get("Origin")
        if host not in (f"{HOST}:{address.port}", f"localhost:{address.port}"):
            raise HTTPError(HTTPStatus.FORBIDDEN, "Wrong Host")
        if origin != f"http://{host}" and (origin is not None or self.request.method != "GET"):
            raise HTTPError(HTTPStatus.FORBIDDEN, "Wrong Origin")
        token = self.get_query_argument("token", "") if self.token_in_address else headers.get("X-Token", "")
        if not secrets.compare_digest(token.encode(), address.token.encode()):
            raise HTTPError(HTTPStatus.FORBIDDEN, "Open the whole address that Jounce printed, token too")

    def write_error(self, status_code: int, **details: Any) -> None:
        _, error, _ = details.get("exc_info", (None, None, None))
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        text = getattr(error, "log_message", None) and error.get_message()
        self.finish((text or HTTPStatus(status_code).phrase).encode(errors="replace"))

    def allow_only_our_scripts(self, more: str) -> None:
        self.set_header(
            "Content-Security-Policy",
            f"default-src 'none'; script-src 'nonce-{self.site.nonce}'; style-src 'unsafe-inline'; "
            f"img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; {more}",
        )

    @contextmanager
    def refusing(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"])) or "the request"
            raise HTTPError(HTTPStatus.BAD_REQUEST, "%s: %s", place, problem["msg"]) from None
        except InputError as error:
            raise HTTPError(HTTPStatus.CONFLICT, "%s", error) from None


class Document(Guarded):
    token_in_address = True

    def get(self) -> None:
        self.allow_only_our_scripts(f"connect-src 'self' ws://{self.request.host}")
        title = "Lab" if "menu" in self.board.told else "Live"
        self.write(render("live.html", title=title, data={}, nonce=self.site.nonce))


class News(Guarded, WebSocketHandler):
    """Each topic, whenever it changes. Unlike its timers, a background tab's socket is not slowed."""

    token_in_address = True

    def open(self, *_: str, **__: str) -> None:
        self._sent: dict[str, Any] = {}
        self._sending: asyncio.Future[None] | None = None
        self.site.pages.add(self)

    def on_message(self, message: str | bytes) -> None:
        """Commands are POSTs."""

    def on_close(self) -> None:
        self.site.pages.discard(self)

    def push(self, topics: dict[str, Any], last: bool = False) -> "asyncio.Future[None] | None":
        """Nothing more is queued for a page that has stalled, but the last word."""
        changed = {name: new for name, new in topics.items() if self._sent.get(name, ...) != new}
        if changed and (last or not self._sending or self._sending.done()):
            with suppress(WebSocketClosedError):
                self._sent, self._sending = topics, self.write_message(json.dumps(changed))
                self._sending.add_done_callback(lambda sent: sent.cancelled() or sent.exception())
        return self._sending


class State(Guarded):
    def get(self, rows_seen: str) -> None:
        """Of the trial on the scopes. The rows seen count only if they were that trial's."""
        state, scoped = self.board.status() | {"rows": 0}, self.board.scoped
        if scoped:
            identity = scoped.setting["id"]
            seen = int(rows_seen) if self.get_query_argument("trial", identity) == identity else 0
            news = scoped.news(seen, self.get_query_arguments("signal")[:MOST_SCOPES])
            state |= {"trial": identity, "rows": scoped.rows, "whole": scoped.over, "news": news}
        self.write(state)


class Command(Guarded):
    def post(self, command: str) -> None:
        with self.refusing():
            if command == "stop":
                self.board.stop()
            elif command == "confirm":
                self.board.answer(True)
            else:
                self.board.obey(command, self.get_query_argument("trial", None))


class Choose(Guarded):
    def post(self) -> None:
        with self.refusing():
            self.board.choose(Choice.model_validate_json(self.request.body))


class Retune(Guarded):
    async def post(self) -> None:
        with self.refusing():
            await self.board.tune(Tune.model_validate_json(self.request.body))


class Download(Guarded):
    """A page names trials only by their numbers in its list, so it can reach no other file."""

    def folders(self, numbers: str) -> list[Path]:
        results, wanted = self.board.told["results"], dict.fromkeys(map(int, numbers.split(",")))
        if not all(1 <= number <= len(results) for number in wanted):
            raise HTTPError(HTTPStatus.NOT_FOUND, "This session has no such trial")
        if len(wanted) > MOST_TRIALS_AT_ONCE:
            raise HTTPError(HTTPStatus.BAD_REQUEST, f"Tick at most {MOST_TRIALS_AT_ONCE} trials")
        return [Path(results[number - 1]["folder"]) for number in wanted]

    async def get(self, kind: str, numbers: str) -> None:
        with self.refusing(), suppress(StreamClosedError):
            async with self.site.made(kind, self.folders(numbers)) as path:
                self.set_header("Content-Type", "application/zip")
                with path.open("rb") as file:
                    while chunk := file.read(CHUNK_BYTES):
                        self.write(chunk)
                        await self.flush()


class Report(Download):
    token_in_address = True

    async def get(self, kind: str, numbers: str) -> None:
        with self.refusing():
            async with self.site.made(kind, self.folders(numbers)) as path:
                self.allow_only_our_scripts("sandbox allow-scripts allow-downloads")  # it can command nothing
                self.write(self.site.trusted(path.read_bytes()))


def application(site: Site) -> Application:
    numbers = "([0-9]{1,6}(?:,[0-9]{1,6})*)"
    routes = {
        "/": Document,
        "/news": News,
        "/state/([0-9]{1,15})": State,
        f"/({'|'.join(COMMANDS)}|confirm)": Command,
        "/choose": Choose,
        "/tune": Retune,
        f"/(report)/{numbers}": Report,
        f"/download/(csv|mat|png|svg|pdf)/{numbers}": Download,
    }
    return Application(
        [(path, handler, {"site": site}) for path, handler in routes.items()], websocket_max_message_size=1024
    )
