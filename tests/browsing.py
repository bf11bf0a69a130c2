"""Headless Chromium, and a live run or a lab to point it at."""

import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import Queue
from types import SimpleNamespace

from playwright.sync_api import expect, sync_playwright

import hil
from hil.session.operator import Operator

PATIENCE_S = 120
JOUNCE = [sys.executable, "-c", "from hil.cli.main import main; main()"]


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
def live_run(drive=hil.run, **settings):
    """Yields the page's `url`, and `result()`, which waits for the end. Leaving the block aborts the run."""
    operator = _Listener()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(drive, live=True, operator=operator, **settings)
        running.add_done_callback(lambda _: operator.urls.put(None))
        try:
            url = operator.urls.get(timeout=PATIENCE_S) or running.result()
            yield SimpleNamespace(url=url, result=running.result)
        finally:
            operator.leaving = True


@contextmanager
def lab(*arguments):
    """Yields the `process` of `jounce lab`, and its page's `url`."""
    command = [*JOUNCE, "lab", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            url = re.search(r"http://\S+", line)
            assert url, line + process.stderr.read()
            yield SimpleNamespace(process=process, url=url[0])
        finally:
            process.terminate()


def choose(page, controller=None, road=None, **fields):
    """Fill in the lab's form, whose `fields` go by the start of their labels."""
    expect(page.locator("#controller")).to_be_enabled()
    for select, label in (("#controller", controller), ("#road-choice", road)):
        if label:
            page.locator(select).select_option(label=label)
    for label, value in fields.items():
        page.locator("#setup").get_by_label(label).fill(str(value))


def arm(page):
    page.get_by_role("button", name="Arm").click(timeout=1000 * PATIENCE_S)


def ride(page):
    """Arm the chosen trial, and return its row of the list once it is there."""
    rows = page.locator("#results tr")
    count = rows.count()
    arm(page)
    expect(rows).to_have_count(count + 1, timeout=1000 * PATIENCE_S)
    return rows.first
