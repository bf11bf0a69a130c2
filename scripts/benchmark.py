"""Every figure in docs/performance.md, in an hour. Needs `pip install cbfpy ampyc stable-baselines3`."""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = (
    ["benchmark_step.py", "--peers"],
    ["benchmark_loop.py"],
    ["benchmark_lab.py"],
    ["benchmark_roads.py"],
    ["benchmark_reports.py"],
    ["benchmark_training.py"],
    ["benchmark_sweep.py"],
)

if __name__ == "__main__":
    for script, *arguments in BENCHMARKS:
        print(f"\n== {script}", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments], check=True)
