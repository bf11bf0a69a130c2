"""LQR with no gate, and the passive car, simulated on the motion that a run's road plate really made."""

import shutil
from array import array
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from controller.arrays import Floats
from controller.design import Design
from controller.supervisor import Supervisor
from hil.host.saving import replacing
from hil.loop.channel import ROW
from hil.loop.columns import COLUMNS, INDEX
from hil.runs import folder as files
from hil.simulation.rollout import Rollout
from hil.station.settings import Station

if TYPE_CHECKING:
    from hil.runs.run import Run

BITE = 4096  # ticks, which take under a tenth of a second


class _Car(Rollout):
    """A rollout that is told its road a tick at a time."""

    def __init__(self, supervisor: Supervisor, station: Station) -> None:
        super().__init__(supervisor, np.zeros(1), station=station)

    def drive(self, next_road_m: Floats) -> Floats:
        """The outputs [ticks, 4] of each tick on the way to these heights."""
        supervisor, road_m, outputs = self.supervisor, self._road_m[0].data, array("d")
        for road_m[0] in next_road_m.tolist():
            if not supervisor.passive:
                self.observe()
                supervisor.act(supervisor.propose())
            outputs.frombytes(self.advance().tobytes())
        return np.array(outputs).reshape(-1, 4)


class Baselines:
    """They can keep up with a run in progress, in the file `spool`, which spares it a wait at its end."""

    def __init__(self, design: Design, station: Station, spool: IO[bytes] | None = None) -> None:
        self._design, self._station, self._spool = design, station, spool or BytesIO()
        self._restart()

    def follow(self, journal: Path) -> bool:
        """Take a bite of what a simulation has recorded so far. Is there more?"""
        offset = self._ticks_known * ROW.size
        if journal.stat().st_size < offset + ROW.size:
            return False
        values = np.fromfile(journal, count=BITE * len(COLUMNS), offset=offset)
        rows = values[: values.size - values.size % len(COLUMNS)].reshape(-1, len(COLUMNS))
        plate_m = rows[:, INDEX["true_road_m"]]
        if (rows[:, INDEX["elapsed_ticks"]] != 1).any() or np.isnan(plate_m).any():
            return False
        outputs = self._drive(plate_m)
        with suppress(OSError):
            if self._spool.write(outputs.tobytes()) == outputs.nbytes:
                return len(rows) == BITE
        self._restart()  # the disk is full, which is the recorder's to tell
        return False

    def rest_of(self, run: "Run") -> Iterator[Floats]:
        """Both cars' outputs [ticks, 2, 4] on the ticks that they have yet to follow, a piece at a time."""
        known, plate_m = self._ticks_known, np.zeros(0)
        for plate_m in run.plate_m():
            yield self._drive(plate_m[known:])
            known = max(known - len(plate_m), 0)
        yield self._drive(plate_m[-1:])  # the plate stands still through the last tick

    def save(self, run: "Run") -> None:
        header = {"descr": "<f8", "fortran_order": False, "shape": (run.span_ticks, len(self._cars), 4)}
        with replacing(run.folder / files.BASELINES) as path, path.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)
            self._spool.seek(0)
            shutil.copyfileobj(self._spool, file)
            for outputs in self.rest_of(run):
                file.write(outputs.tobytes())

    def _restart(self) -> None:
        supervisors = (Supervisor(self._design, policy, gated=False) for policy in (None, "passive"))
        self._cars = [_Car(supervisor, self._station) for supervisor in supervisors]
        self._ticks_known = 1  # the road starts at zero
        self._spool.truncate(self._spool.seek(0))

    def _drive(self, next_road_m: Floats) -> Floats:
        self._ticks_known += len(next_road_m)
        return np.stack([car.drive(next_road_m) for car in self._cars], axis=1)
