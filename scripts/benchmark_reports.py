"""Measure reports, verify and the live page.

python scripts/benchmark_reports.py [report] [verify] [pages] [browser]

Give `--size 0.02` for a quick look.
"""

import argparse
import json
import socket
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, chdir, closing, contextmanager, nullcontext, suppress
from http.client import HTTPConnection, HTTPException
from multiprocessing import get_context
from pathlib import Path
from urllib.parse import urlsplit

from hil.host import system

system.use_one_math_thread()
sys.path.append(str(Path(__file__).parents[1] / "tests"))

import numpy as np
import psutil
from browsing import chromium, live_run

import hil
from hil.views.intervals import ratio_interval

ROUNDS = 5
POLL_S = 0.04  # as the page's


def report(size):
    """Writing report.html. Target: under 10 MB for an hour, in linear time and memory."""
    for duration_s in (12, 360 * size, 3600 * size):
        run = hil.run(road="iso-c", duration_s=duration_s, report=False)
        start_s, path = time.perf_counter(), run.folder / "report.html"
        from hil.views.reports.report import write_report  # the first one pays for its imports, as a run does

        write_report([run], path)
        spent_s = time.perf_counter() - start_s
        tracemalloc.start()
        write_report([run], path)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        megabytes = path.stat().st_size / 1e6
        print(f"{duration_s:g} s: {megabytes:.1f} MB in {spent_s:.2f} s, using {peak_bytes / 1e6:.0f} MB")


def _verify_peak_bytes(folder):
    from hil.runs.verify import verify

    process, peak_bytes = psutil.Process(), 0
    with ThreadPoolExecutor(1) as pool:
        verifying = pool.submit(verify, hil.load_run(folder))
        while not wait([verifying], timeout=0.01).done:
            peak_bytes = max(peak_bytes, process.memory_info().rss)
    assert verifying.result().exact
    return peak_bytes


def verify(size):
    """Peak resident memory of verify, each in a new process. Target: an hour as ten minutes."""
    for duration_s in (600 * size, 3600 * size):
        run = hil.run(road="iso-c", duration_s=duration_s, report=False)
        with get_context("spawn").Pool(1) as pool:
            print(
                f"{duration_s:g} s: {pool.apply(_verify_peak_bytes, [run.folder]) / 1e6:.0f} MB", flush=True
            )


def _poll(url):
    address, rows = urlsplit(url), 0
    with closing(HTTPConnection(address.netloc)) as connection, suppress(OSError, HTTPException):
        while True:
            connection.request("GET", f"/state/{rows}", headers={"X-Token": url.partition("=")[2]})
            rows = json.load(connection.getresponse())["rows"]
            time.sleep(POLL_S)


def _stall(url):
    """Asks and asks, and never reads an answer."""
    address = urlsplit(url)
    request = f"GET /state/0 HTTP/1.1\r\nHost: {address.netloc}\r\nX-Token: {url.partition('=')[2]}\r\n\r\n"
    with socket.create_connection((address.hostname, address.port)) as connection, suppress(OSError):
        while True:
            connection.sendall(request.encode())
            time.sleep(POLL_S)


@contextmanager
def clients(url):
    with ExitStack() as stack:
        for client in (_poll, _poll, _stall):
            process = get_context("spawn").Process(target=client, args=(url,))
            process.start()
            stack.callback(process.join)
            stack.callback(process.terminate)
        yield


@contextmanager
def tabs(url):
    with chromium() as browser:
        for _ in range(3):
            page = browser.new_page()
            page.goto(url)
        debugger = page.context.new_cdp_session(page)
        debugger.send("Debugger.enable")
        debugger.send("Debugger.pause")
        yield


def lateness(open_pages, duration_s):
    with live_run(road="iso-c", duration_s=duration_s, report=False) as live, open_pages(live.url):
        time.sleep(3)  # for the pages to start up
        host, token = urlsplit(live.url).netloc, live.url.partition("=")[2]
        with closing(HTTPConnection(host)) as connection:
            connection.request("POST", "/arm", headers={"X-Token": token, "Origin": f"http://{host}"})
            assert connection.getresponse().status == 200
        run = live.result()
    timing = run.summary["timing"]
    return run["late_us"], timing["missed_ticks"], timing["priority"]


def against_none(open_pages, size):
    cases = {"no page": nullcontext, "three pages": open_pages}
    results = {name: [] for name in cases}
    for turn in range(ROUNDS):
        for name in sorted(cases, reverse=turn % 2):
            results[name].append(lateness(cases[name], 30 * size))
    tails_us = {}
    for name, rounds in results.items():
        late_us, missed, priority = zip(*rounds, strict=True)
        spread = "median {:.1f}, 99 % {:.1f}, 99.9 % {:.1f}, worst {:.0f} µs"
        spread = spread.format(*np.percentile(np.concatenate(late_us), [50, 99, 99.9, 100]))
        print(f"{name:12}{spread}; {sum(missed)} missed; priority {all(priority)}")
        tails_us[name] = [np.percentile(each, 99.9) for each in late_us]
    print("ratio at 99.9 %:", ratio_interval(tails_us["three pages"], tails_us["no page"]).text())


def pages(size):
    """Lateness with three clients that ask as pages do, one of them stalled. Target: as with none."""
    against_none(clients, size)


def browser(size):
    """The same with three pages in Chromium, one of them paused. Their drawing competes for the cores too."""
    against_none(tabs, size)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (report, verify, pages, browser)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="|".join(parts))
    parser.add_argument("--size", type=float, default=1.0, help="a factor on every duration")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in options.parts:
            print(f"\n{name}. {parts[name].__doc__}", flush=True)
            parts[name](options.size)
