"""Time `evaluate` on a sweep of 20 values beside one value, for a skyhook in plain Python.

Both ride passive and LQR too, and neither the slow baselines, which would flatter the ratio. Each is timed in
this process on one core, by process time, and then as a whole command on every core, by the clock.

python scripts/benchmark_sweep.py [--repeats 3] [--no-commands]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from hil.learning.evaluation import evaluate

SKYHOOK = """
class Skyhook:
    output = "total"

    def __init__(self, gain=80):
        self.gain = gain

    def __call__(self, state):
        return -self.gain * state[1]
"""
GAINS = list(range(10, 210, 10))
CASES = {"square, one episode": ("square", 1), "iso-c, 10 episodes": ("iso-c", 10)}
MAIN = "from hil.cli.main import main; main()"


def call_s(policy: str, road: str, episodes: int, gains: list[int]) -> float:
    start = time.process_time()
    evaluate("bench", [policy], sweep={"gain": gains}, road=road, episodes=episodes, jobs=1)
    return time.process_time() - start


def command_s(policy: str, road: str, episodes: int, gains: list[int]) -> float:
    options = ["--policy", policy, "--road", road, "--episodes", str(episodes)]
    with tempfile.TemporaryDirectory() as out:
        options += ["--sweep", f"gain={','.join(map(str, gains))}", "--out", out]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", MAIN, "evaluate", *options], check=True, capture_output=True)
        return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-commands", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "skyhook.py").write_text(SKYHOOK, encoding="utf-8")
        policy = f"{Path(folder, 'skyhook.py')}:Skyhook"
        evaluate("bench", [policy], sweep={"gain": GAINS}, duration_s=0.5, jobs=1)  # loads and compiles
        for timed in (call_s,) if given.no_commands else (call_s, command_s):
            for title, case in CASES.items():
                one_s, all_s = (
                    min(timed(policy, *case, gains) for _ in range(given.repeats)) for gains in ([100], GAINS)
                )
                print(f"{timed.__name__[:-2]}, {title}: {all_s:.2f} s / {one_s:.2f} s = {all_s / one_s:.2f}")
