"""Time the loading of a long road beside pyarrow's bare read, and show how the cost grows.

Arrow cannot read the copy that is annotated with comments and a footer: both ratios are to the plain file.

python scripts/benchmark_roads.py [--samples 10000000] [--repeats 5]
"""

import argparse
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from controller.config import load_config
from hil.roads import RoadOptions
from hil.roads.files import read_profile
from hil.roads.generate import iso_profile
from hil.station.prepare import prepare_road
from hil.station.settings import load_station

SPACING_M = 0.005
SPEED_MPS = 20.0


def write_road(path: Path, samples: int) -> None:
    """Class B on a 1 % grade, as a laser profiler would export it."""
    distance_m = np.arange(samples) * SPACING_M
    elevation_mm = 1000 * (iso_profile("B", samples, SPACING_M, seed=0) + 0.01 * distance_m)
    table = pa.table({"Distance (m)": distance_m.round(3), "Elevation (mm)": elevation_mm.round(3)})
    pyarrow.csv.write_csv(table, path)


def annotate(path: Path, annotated: Path) -> None:
    """The same road with a comment every thousand rows, and a footer."""
    with path.open("rb") as rows, annotated.open("wb") as file:
        while section := b"".join(islice(rows, 1000)):
            file.write(section + b"# event marker, lane 1\n")
        file.write(b"\nEnd of data\n")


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

    print("   samples   bare s   load s  ratio  annotated s  ratio  prepare s  µs each  peak MB")
    with tempfile.TemporaryDirectory() as folder:
        path, annotated = Path(folder, "road.csv"), Path(folder, "annotated.csv")
        reads = (
            partial(pyarrow.csv.read_csv, path),
            partial(read_profile, path),
            partial(read_profile, annotated),
        )
        prepare = partial(prepare_road, path, config, station, options=RoadOptions(SPEED_MPS))
        for samples in (arguments.samples // 4, arguments.samples // 2, arguments.samples):
            write_road(path, samples)
            annotate(path, annotated)
            bare_s, load_s, annotated_s = np.median(
                [list(map(seconds, reads)) for _ in range(arguments.repeats)], axis=0
            )
            prepare_s = seconds(prepare)
            print(
                f"{samples:>10,} {bare_s:>8.3f} {load_s:>8.3f} {load_s / bare_s:>6.2f} "
                f"{annotated_s:>12.3f} {annotated_s / bare_s:>6.2f} {prepare_s:>10.2f} "
                f"{1e6 * prepare_s / samples:>8.2f} {peak_megabytes(prepare):>8.0f}"
            )


if __name__ == "__main__":
    main()
