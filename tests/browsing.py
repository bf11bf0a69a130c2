"""Headless Chromium, and a live run to point it at."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import Queue
from types import SimpleNamespace

from playwright.sync_api import sync_playwright

import hil
from hil.session.operator import Operator

PATIENCE_S = 120


@contextmanager
def chromium():
    """The system's, or else the one from `playwright install chromium`."""
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as browser:
        yield browser


class _Listener(Operator):
    def __init__(self):
        self.urls, self.leaving = Queue(), False

    def tell(self, text):
        if text.startswith("Live page: "):
            self.urls.put(text.removeprefix("Live page: "))

    @contextmanager
    def watching(self, channel, road, hardware):
        yield lambda: self.leaving and channel.abort("nobody is watching any more")


@contextmanager
def live_run(**settings):
    """Yields the page's `url`, and `result()`, which waits for the end. Leaving the block aborts the run."""
    operator = _Listener()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(hil.run, live=True, operator=operator, **settings)
        running.add_done_callback(lambda _: operator.urls.put(None))
        try:
            url = operator.urls.get(timeout=PATIENCE_S) or running.result()
            yield SimpleNamespace(url=url, result=running.result)
        finally:
            operator.leaving = True
