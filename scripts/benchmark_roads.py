"""Time the loading of a long road beside pyarrow's bare read, and show how the cost grows.

python scripts/benchmark_roads.py [--samples 10000000] [--repeats 5]
"""

import argparse
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from controller.config import load_config
from hil.roads import RoadOptions, prepare_road
from hil.roads.files import read_profile
from hil.roads.generate import iso_profile
from hil.station import load_station

SPACING_M = 0.005
SPEED_MPS = 20.0


def write_road(path: Path, samples: int) -> None:
    """Class B on a 1 % grade, as a laser profiler would export it."""
    distance_m = np.arange(samples) * SPACING_M
    elevation_mm = 1000 * (iso_profile("B", samples, SPACING_M, seed=0) + 0.01 * distance_m)
    table = pa.table({"Distance (m)": distance_m.round(3), "Elevation (mm)": elevation_mm.round(3)})
    pyarrow.csv.write_csv(table, path)


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def peak_megabytes(job: Callable[[], object]) -> float:
    """NumPy's and Arrow's peaks added, which is at least the true peak. Arrow's is the largest so far."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak + pa.default_memory_pool().max_memory()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    config, station = load_config(), load_station()
    prepare_road("iso-c", config, station)  # loads the compiled kernels

    print("   samples   bare s   load s  ratio  prepare s  µs each  peak MB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "road.csv")
        bare, load = partial(pyarrow.csv.read_csv, path), partial(read_profile, path)
        prepare = partial(prepare_road, path, config, station, options=RoadOptions(SPEED_MPS))
        for samples in (arguments.samples // 4, arguments.samples // 2, arguments.samples):
            write_road(path, samples)
            bare_s, load_s = np.median(
                [(seconds(bare), seconds(load)) for _ in range(arguments.repeats)], axis=0
            )
            prepare_s = seconds(prepare)
            print(
                f"{samples:>10,} {bare_s:>8.3f} {load_s:>8.3f} {load_s / bare_s:>6.2f} {prepare_s:>10.2f} "
                f"{1e6 * prepare_s / samples:>8.2f} {peak_megabytes(prepare):>8.0f}"
            )


if __name__ == "__main__":
    main()
