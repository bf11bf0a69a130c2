"""Time the loop: `python scripts/benchmark_loop.py [PART ...]`; `--help` lists the parts.

Give `--size 0.02` for a quick look. At size 1, the soak takes ten minutes and its empty loop two.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from hil.host import system

system.use_one_math_thread()

import numpy as np
import psutil

import hil
from controller.config import load_config
from controller.policies.hostile import HOSTILE
from hil.drivers import Setup, create_driver
from hil.drivers.clock import Clock
from hil.drivers.sim import SimDriver
from hil.emulator.bridge import NAME
from hil.station.records import record_check
from hil.station.settings import load_station

JOUNCE = [sys.executable, "-c", "from hil.cli.main import main; main()"]
SEED = 7171


def spread(microseconds):
    return "median {:.1f}, 99 % {:.1f}, 99.9 % {:.1f}, worst {:.0f} µs".format(
        *np.percentile(microseconds, [50, 99, 99.9, 100])
    )


class Stopwatch(SimDriver):
    """Gives, in place of lateness, the last tick's time in the loop: all but the simulated station's own."""

    spent_ns = resumed_ns = 0

    def read(self):
        spent_ns, self.spent_ns = self.spent_ns + time.perf_counter_ns() - self.resumed_ns, 0
        sample = super().read()._replace(late_us=spent_ns / 1000)
        self.resumed_ns = time.perf_counter_ns()
        return sample

    def write(self, suspension_v, road_v):
        self.spent_ns = time.perf_counter_ns() - self.resumed_ns
        super().write(suspension_v, road_v)
        self.resumed_ns = time.perf_counter_ns()


def tick(size):
    """From read to write and on through recording. Target: 99 % under 100 µs."""
    hostile = {name: HOSTILE[name](load_config(), SEED) for name in ("pump-travel", "random")}
    for name, policy in {"shipped": ..., **hostile}.items():
        for realtime in (False, True):
            run = hil.run(
                driver=Stopwatch,
                policy=policy,
                duration_s=30 * size,
                seed=SEED,
                realtime=realtime,
                report=False,
            )
            tick_us = run["late_us"][1:]
            fills_hz = 1e6 / np.percentile(tick_us, 99)
            pace = "paced" if realtime else "flat out"
            print(f"{name} policy, {pace}: {spread(tick_us)}; the 99th percentile fills {fills_hz:.0f} Hz")


class Busy:
    """A policy with 20 inputs of every kind, and 8 signals of its own."""

    now = ("body_velocity_mps", "measured_travel_m", "measured_body_m", "body_accel_mps2", "applied_force_n")
    inputs = (*now, *(f"{name}@{ago_s}" for name in now for ago_s in (-0.01, -0.1)), "time_s")
    inputs += tuple(f"road_m@{ahead_s}" for ahead_s in (0.05, 0.1, 0.2, 0.4))
    signals = tuple("abcdefgh")

    def __call__(self, inputs):
        self.a, self.b, self.c, self.d, self.e, self.f, self.g, self.h = inputs[:8].tolist()
        return -20 * self.a


def inputs(size):
    """A paced tick with 20 inputs and 8 own signals, beside the same law alone. Target: 99 % under 100 µs."""
    for name, policy in {"the state": lambda state: -20 * state[1], "20 inputs, 8 signals": Busy}.items():
        run = hil.run(driver=Stopwatch, policy=policy, duration_s=30 * size, realtime=True, report=False)
        print(f"{name}: {spread(run['late_us'][1:])}; {run.outcome.policy_error or 'never withdrawn'}")


def beside(size):
    """A policy beside the loop that oversleeps. Target: no more ticks missed than with no sleep."""

    class Sleeper:
        inputs, rate_hz, latency_s = ("time_s",), 100, 0.01

        def __init__(self, sleep_s):
            self.sleep_s = sleep_s

        def __call__(self, inputs):
            time.sleep(self.sleep_s * (inputs[0] >= 0.5))
            return 0.0

    for sleep_s in (0, 0.03, 1e6):
        run = hil.run(policy=Sleeper(sleep_s), duration_s=1 + 10 * size, realtime=True, report=False)
        missed = run.outcome.timing.missed_ticks
        print(
            f"sleeping {sleep_s:g} s: {missed} ticks missed; {run.outcome.policy_error or 'never withdrawn'}"
        )


def rates(size):
    """Paced runs under a hostile policy, each faster than the last. The simulated station shares the tick."""
    for rate_hz in (1000, 2000, 4000, 5000, 6000, 8000, 10_000):
        config = load_config(rate_hz=rate_hz)
        policy = HOSTILE["pump-travel"](config, SEED)
        run = hil.run(config, policy=policy, duration_s=20 * size, seed=SEED, realtime=True, report=False)
        print(
            f"{rate_hz} Hz: {run.summary['timing']['missed_ticks']} of {run.span_ticks} ticks missed; "
            f"deciding {spread(run['compute_us'])}; {'ok' if run.ok else 'failed'}"
        )


def empty_loop(ticks, port):
    """The same clock and priority, with nothing to do. Returns its lateness and its missed ticks."""
    late_us, tick = np.zeros(ticks), -1
    with ExitStack() as stack:
        if port:
            driver = create_driver("serial", Setup(load_config(), load_station(), 0.05, port))
            stack.enter_context(closing(driver)).open()
        clock = Clock(0.001)
        system.request_realtime()
        stack.enter_context(system.no_garbage_collection())
        for index in range(ticks):
            if port:
                tick, *_, late_us[index] = driver.read()
                driver.write(0.0, 0.0)
            else:
                tick, late_us[index] = clock.wait_for(tick + 1)
    return late_us, tick + 1 - ticks + (0 if port else int((late_us // 1000).sum()))


def beside_an_empty_loop(run, duration_s, port=None):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        empty_us, empty_missed = pool.submit(empty_loop, round(1000 * duration_s), port).result()
    timing = run.summary["timing"]
    print(
        f"the loop: {spread(run['late_us'])}; {timing['missed_ticks']} missed; priority {timing['priority']}"
    )
    print(f"empty:    {spread(empty_us)}; {empty_missed} missed")
    print(f"ratio at 99.9 %: {np.percentile(run['late_us'], 99.9) / np.percentile(empty_us, 99.9):.2f}")


def lateness(size):
    """Waking at 1 kHz. Target: the 99.9th percentile within twice an empty loop's."""
    beside_an_empty_loop(hil.run(road="iso-c", duration_s=60 * size, realtime=True, report=False), 60 * size)


@contextmanager
def memory_watch():
    """Prints how each process's resident memory changed while the loop ran, and the most that it ever had."""
    running, peaks, done = defaultdict(list), defaultdict(float), threading.Event()

    def watch():
        while not done.wait(0.25):
            now = {}
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    for name in {"dry-run", "hil.loop", "hil.loop.recorder"}.intersection(child.cmdline()):
                        now[name] = child.memory_info().rss / 1e6
            for name, megabytes in now.items():
                peaks[name] = max(peaks[name], megabytes)
                if megabytes and now.get("hil.loop"):
                    running[name].append(megabytes)

    threading.Thread(target=watch, daemon=True).start()
    yield
    done.set()
    for name, samples in running.items():
        early, late = samples[len(samples) // 4], samples[len(samples) * 19 // 20]
        print(f"{name}: {early:.0f} MB a quarter in, {late:.0f} near the end, {peaks[name]:.0f} at most")


def timed(*arguments, **settings):
    start_s = time.perf_counter()
    result = subprocess.run([*JOUNCE, *arguments], capture_output=True, text=True, check=True, **settings)
    return time.perf_counter() - start_s, result


def dry_run(size):
    """The whole command, report included, over an hour of rough road. Target: 40 times real time."""
    for duration_s in (600 * size, 3600 * size):
        with memory_watch():
            wall_s, _ = timed(
                "dry-run", "--road", "iso-c", "--seed", str(SEED), "--duration", str(duration_s)
            )
        print(f"{duration_s:g} s in {wall_s:.1f} s: {duration_s / wall_s:.1f} times real time")


def start_up(size):
    """A 1 s dry run beside its libraries' imports, and the first run ever beside the second."""
    short, libraries = (
        ["dry-run", "--duration", "1"],
        "numpy, scipy.linalg, numba, onnxruntime, pyarrow, pydantic",
    )
    with tempfile.TemporaryDirectory() as empty:
        uncompiled = os.environ | {"NUMBA_CACHE_DIR": empty}
        first_s, second_s = (timed("dry-run", env=uncompiled)[0] for _ in range(2))
    print(f"the first dry-run: {first_s:.1f} s / {second_s:.2f} s = {first_s / second_s:.1f}")
    importing = partial(subprocess.run, [sys.executable, "-c", f"import {libraries}"], check=True)
    turns_s = [(timed(*short)[0], timeit.timeit(importing, number=1), timed("--help")[0]) for _ in range(5)]
    run_s, import_s, help_s = np.median(turns_s, axis=0)
    print(f"a 1 s dry-run: {run_s:.2f} s / {import_s:.2f} s = {run_s / import_s:.2f}; --help: {help_s:.2f} s")
    _, result = timed("dry-run", env=os.environ | {"NUMBA_DEBUG_CACHE": "1"})
    print("kernels compiled by a later one:", (result.stdout + result.stderr).count("data saved"))


def soak(size):
    """Ten minutes at 1 kHz through the emulator. Target: flat memory, and no record lost."""
    emulator = subprocess.Popen([*JOUNCE, "emulate"], stdout=subprocess.PIPE, text=True)
    try:
        port = emulator.stdout.readline().strip()
        record_check("serial", load_station(), NAME, passed=True)
        with memory_watch():
            run = hil.run(
                driver="serial", port=port, policy="bench.onnx", road="iso-c", duration_s=600 * size, yes=True
            )
        print(f"{run.summary['ended']} after {run.summary['duration_s']:g} s; fault: {run.summary['fault']}")
        print(f"{run.events[-1]['rows']} rows written by the loop, {len(run)} in the run")
        beside_an_empty_loop(run, 120 * size, port)
    finally:
        emulator.terminate()
        emulator.wait()


if __name__ == "__main__":
    parts = {
        part.__name__.replace("_", "-"): part
        for part in (tick, inputs, beside, rates, lateness, dry_run, start_up, soak)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="|".join(parts))
    parser.add_argument("--size", type=float, default=1.0, help="a factor on every duration")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["JOUNCE_HOME"] = scratch
        for name in options.parts:
            print(f"\n{name}. {parts[name].__doc__}", flush=True)
            parts[name](options.size)
        os.chdir(Path.home())
