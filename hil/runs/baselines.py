"""LQR with no gate, and the passive car, simulated on the motion that a run's road plate really made."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from controller.arrays import Floats
from controller.design import Design
from controller.signals import Schema, as_matrix
from hil.host.saving import replacing
from hil.loop.columns import ROW
from hil.runs import folder as files
from hil.simulation.plant import OUTPUT, Plants
from hil.station.servo import clip
from hil.station.settings import Station

if TYPE_CHECKING:
    from hil.runs.run import Run

TICKS_AT_ONCE = 4096  # they take under a tenth of a second


class _PassiveCar:
    def __init__(self, design: Design, station: Station) -> None:
        self._plants = Plants([design.config], station)

    def drive(self, next_road_m: Floats) -> Floats:
        """The outputs [ticks, OUTPUT] of each tick on the way to these heights."""
        return as_matrix(self._plants.play(np.zeros(len(next_road_m)), next_road_m))


class _LqrCar:
    """The design's estimator and gain, with nothing between them and the motor but the force's limits."""

    def __init__(self, design: Design, station: Station) -> None:
        self._design, self._plants = design, Plants([design.config], station)
        self._estimator, self._force_n = design.estimator(), np.zeros(1)

    def drive(self, next_road_m: Floats) -> Floats:
        plants, estimator, force_n = self._plants, self._estimator, self._force_n
        measured, estimate, now = (
            plants.sensed(estimator.measures),
            estimator.state[0],
            as_matrix(plants.outputs),
        )
        gain, (lowest_n, highest_n) = self._design.lqr_gain, self._design.config.limits.force_n
        outputs = np.empty((len(next_road_m), len(OUTPUT)))
        for tick, road_m in enumerate(np.array(next_road_m)[:, None]):
            estimator.update(measured, force_n, 1)
            force_n[0] = clip(-float(gain.dot(estimate)), lowest_n, highest_n)
            plants.advance(force_n, road_m)
            outputs[tick] = now
        return outputs


class Baselines:
    """They can keep up with a run in progress, in the file `spool`, which spares it a wait at its end."""

    def __init__(self, design: Design, station: Station, spool: IO[bytes] | None = None) -> None:
        self._design, self._station, self._spool = design, station, spool or BytesIO()
        self._restart()

    def follow(self, journal: Path, row: Schema = ROW) -> bool:
        """Simulate the next ticks that a simulated run has recorded. Is there more?"""
        offset = self._ticks_known * row.dtype.itemsize
        count = min((journal.stat().st_size - offset) // row.dtype.itemsize, TICKS_AT_ONCE)
        if count < 1:
            return False
        rows = np.fromfile(journal, row.dtype, count, offset=offset)
        plate_m = rows["true_road_m"]
        if (rows["elapsed_ticks"] != 1).any() or np.isnan(plate_m).any():
            return False
        outputs = self.drive(plate_m)
        with suppress(OSError):
            if self._spool.write(outputs.tobytes()) == outputs.nbytes:
                return len(rows) == TICKS_AT_ONCE
        self._restart()  # the disk is full, which is the recorder's to tell
        return False

    def rest_of(self, run: "Run") -> Iterator[Floats]:
        """Both cars' outputs [ticks, 2, OUTPUT] on the ticks that they have yet to follow, in pieces."""
        known, plate_m = self._ticks_known, np.zeros(0)
        for plate_m in run.plate_m():
            yield self.drive(plate_m[known:])
            known = max(known - len(plate_m), 0)
        yield self.drive(plate_m[-1:])  # the plate stands still through the last tick

    def save(self, run: "Run") -> None:
        header = {
            "descr": "<f8",
            "fortran_order": False,
            "shape": (run.span_ticks, len(self._cars), len(OUTPUT)),
        }
        with replacing(run.folder / files.BASELINES) as path, path.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            self._spool.seek(0)
            shutil.copyfileobj(self._spool, file)
            for outputs in self.rest_of(run):
                file.write(outputs.tobytes())

    def _restart(self) -> None:
        self._cars = _LqrCar(self._design, self._station), _PassiveCar(self._design, self._station)
        self._ticks_known = 1  # the road starts at zero
        self._spool.truncate(self._spool.seek(0))

    def drive(self, next_road_m: Floats) -> Floats:
        """Both cars' outputs [ticks, 2, OUTPUT] on the way to these heights."""
        self._ticks_known += len(next_road_m)
        return np.stack([car.drive(next_road_m) for car in self._cars], axis=1)
