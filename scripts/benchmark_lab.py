"""Time the lab and short trials: `python scripts/benchmark_lab.py [PART ...]`; `--help` lists the parts.

They need Chromium and an idle machine. Together, all but `memory` take under two minutes.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import chdir, closing
from datetime import datetime
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from hil.host import system

system.use_one_math_thread()

import numpy as np
import psutil

import hil
from hil.loop.links import ZEROING_S
from hil.views.intervals import ratio_interval

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from browsing import JOUNCE, chromium, lab

POLL_S = 0.002


class Client:
    """Asks the lab what its page would."""

    def __init__(self, url):
        self._host, self._token = urlsplit(url).netloc, url.partition("=")[2]

    def ask(self, method, path, body=None):
        headers = {"X-Token": self._token, "Origin": f"http://{self._host}"}
        with closing(HTTPConnection(self._host)) as connection:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return json.loads(response.read() or "null")

    def state(self):
        return self.ask("GET", f"/state/{10**14}")

    def wait_for(self, condition, poll_s=0.05):
        while not condition(self.state()):
            time.sleep(poll_s)

    def wait_until_ready(self):
        self.wait_for(lambda state: "arm" in state["allowed"])

    def choose(self, **choice):
        self.wait_until_ready()
        self.ask("POST", "/choose", choice)
        self.wait_until_ready()


def command_s(*arguments):
    return timeit.timeit(
        lambda: subprocess.run([*JOUNCE, *arguments], capture_output=True, check=True), number=1
    )


def start_up_s():
    """From starting a command to the first tick of its run."""
    started = datetime.now().astimezone()
    command_s("dry-run", "--duration", "0.1", "--out", out := tempfile.mkdtemp(dir="."))
    first_tick = next(event for event in hil.load_run(out).events if event["event"] == "running")
    return (datetime.fromisoformat(first_tick["timestamp"]) - started).total_seconds()


def arm(size):
    """From Arm to the first tick, less the wait for rest. Target: a tenth of a command's start-up."""
    start_s = min(start_up_s() for _ in range(2))
    with lab() as running:
        client, waits_s, rehearsals_s = Client(running.url), [], []
        client.wait_until_ready()
        for seed in range(max(round(5 * size), 1)):
            rehearsals_s.append(
                timeit.timeit(lambda seed=seed: client.choose(controller=2, seed=seed), number=1)
            )
            armed_s = time.perf_counter()
            client.ask("POST", "/arm")
            client.wait_for(lambda state: state["phase"] == "running", POLL_S)
            waits_s.append(time.perf_counter() - armed_s - ZEROING_S)
            client.ask("POST", "/stop")
            client.wait_until_ready()
    wait_s = np.median(waits_s)
    print(f"a command: {start_s:.2f} s; Arm: {1000 * wait_s:.0f} ms, at worst {1000 * max(waits_s):.0f}")
    print(
        f"ratio: {wait_s / start_s:.3f}; rehearsing a new choice, before Arm: {np.median(rehearsals_s):.2f} s"
    )


def trials(size):
    """Ten simulated trials of 2 s against one run of 20 s, reports included. Target: at most 1.5 times."""

    def show(name, ten_s, one_s):
        print(f"{name:22}{ten_s:.2f} s against {one_s:.2f} s: {ten_s / one_s:.2f} times")

    def ten(session):
        for seed in range(10):
            session.run(duration_s=2 * size, seed=seed)

    def best_s(work):
        return min(timeit.repeat(work, number=1, repeat=2))

    def in_a_new_session():
        with hil.Session(road="iso-c") as session:
            ten(session)

    drive = "dry-run", "--road", "iso-c", "--duration"
    show("commands", command_s(*drive, str(2 * size), "--repeat", "10"), command_s(*drive, str(20 * size)))
    with hil.Session(road="iso-c") as session:
        session.run(duration_s=0.1)
        show(
            "in a started session",
            best_s(lambda: ten(session)),
            best_s(lambda: session.run(duration_s=20 * size)),
        )
    one_s = timeit.timeit(lambda: hil.run(road="iso-c", duration_s=20 * size), number=1)
    show("hil.Session, hil.run", timeit.timeit(in_a_new_session, number=1), one_s)


def drag(page, until_s):
    box = page.locator("#knob-1").bounding_box()
    middle, height = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(middle, height)
    page.mouse.down()
    while (now_s := time.monotonic()) < until_s:
        page.mouse.move(middle + box["width"] / 5 * np.sin(3 * now_s), height)
        time.sleep(1 / 60)
    page.mouse.up()


def slider(size):
    """The loop's lateness while a slider is dragged in Chromium, against no page. Target: the same."""
    duration_s, runs = 5 * size, {"no page": [], "a slider dragged": []}
    with lab("--out", "dragged") as running, chromium() as browser:
        client, page = Client(running.url), browser.new_page()
        for number, dragged in enumerate([False, True, True, False] * 2, start=1):
            client.choose(controller=1, duration_s=duration_s)
            page.goto(running.url if dragged else "about:blank")
            page.wait_for_timeout(500)
            client.ask("POST", "/arm")
            if dragged:
                page.locator("body.moving").wait_for()
                drag(page, time.monotonic() + duration_s - 0.3)
            time.sleep(0.6 if dragged else duration_s + 0.3)
            client.wait_until_ready()
            runs[[*runs][dragged]].append(hil.load_run(f"dragged/trial-{number:03}"))
    for name, own in runs.items():
        spread_us = np.percentile(np.concatenate([run["late_us"] for run in own]), [50, 99, 99.9, 100])
        print(
            f"{name:18}" + "median {:.1f}, 99 % {:.1f}, 99.9 % {:.1f}, worst {:.0f} µs".format(*spread_us),
            end="; ",
        )
        missed, changes = (
            sum(run.outcome.timing.missed_ticks for run in own),
            sum(len(run.changes) for run in own),
        )
        print(f"{missed} missed; {changes} changes; priority {own[0].outcome.timing.priority}")
    alone_us, dragged_us = ([np.percentile(run["late_us"], 99.9) for run in own] for own in runs.values())
    print("ratio at 99.9 %:", ratio_interval(dragged_us, alone_us).text())


def memory(size):
    """A hundred trials in one lab with a page open, each with another choice. Target: flat."""
    count = round(100 * size)
    with lab() as running, chromium() as browser:
        client, page, main = Client(running.url), browser.new_page(), psutil.Process(running.process.pid)
        page.goto(running.url)
        debugger = page.context.new_cdp_session(page)
        for number in range(1, count + 1):
            weights = [450.0 + number, 30.0, 5.0, 0.01, 0.01]
            client.choose(controller=1 + number % 2, weights=weights, seed=number, duration_s=0.3)
            client.ask("POST", "/arm")
            client.wait_until_ready()
            if number % max(count // 5, 1) == 0:
                debugger.send("HeapProfiler.collectGarbage")
                megabytes = {
                    each.cmdline()[-1]: each.memory_info().rss / 1e6 for each in (main, *main.children())
                }
                megabytes["the page's script"] = debugger.send("Runtime.getHeapUsage")["usedSize"] / 1e6
                print(
                    f"after {number:3}:",
                    ", ".join(f"{name} {used:.1f}" for name, used in megabytes.items()),
                    "MB",
                )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (arm, trials, slider, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="|".join(parts))
    parser.add_argument("--size", type=float, default=1.0, help="a factor on every duration and count")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in options.parts:
            print(f"\n{name}. {parts[name].__doc__}", flush=True)
            parts[name](options.size)
