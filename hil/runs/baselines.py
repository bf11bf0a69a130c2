"""Gated LQR alone and the passive car, simulated on the motion that a run's road plate really made."""

from array import array
from pathlib import Path

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from controller.sets import SafetySets
from controller.supervisor import Supervisor
from hil.loop.channel import ROW
from hil.runs.columns import COLUMNS, INDEX
from hil.simulation.rollout import Rollout
from hil.station import Station

BITE = 4096  # ticks, which take under a tenth of a second


class _Car(Rollout):
    """A rollout that is told its road a tick at a time."""

    def __init__(self, supervisor: Supervisor, station: Station) -> None:
        super().__init__(supervisor, np.zeros(1), station=station)
        self.history = array("d")

    def drive(self, next_road_m: Floats) -> None:
        supervisor, road_m = self.supervisor, self._road_m[0].data
        for road_m[0] in next_road_m.tolist():
            if not supervisor.passive:
                self.observe()
                supervisor.act(supervisor.propose())
            self.history.frombytes(self.advance().tobytes())


class Baselines:
    """They can keep up with a run in progress, which spares a long one the wait at its end."""

    def __init__(self, config: Config, sets: SafetySets, station: Station) -> None:
        policies = {"lqr": None, "passive": "passive"}
        self._cars = {name: _Car(Supervisor(config, sets, each), station) for name, each in policies.items()}
        self._ticks_known = 1  # the road starts at zero

    def follow(self, journal: Path) -> bool:
        """Take a bite of what a simulation has recorded so far. Is there more?"""
        if journal.stat().st_size < (self._ticks_known + 1) * ROW.size:
            return False
        values = np.fromfile(journal, count=BITE * len(COLUMNS), offset=self._ticks_known * ROW.size)
        rows = values[: values.size - values.size % len(COLUMNS)].reshape(-1, len(COLUMNS))
        plate_m = rows[:, INDEX["true_road_m"]]
        if (rows[:, INDEX["elapsed_ticks"]] != 1).any() or np.isnan(plate_m).any():
            return False
        self._extend(plate_m)
        return len(rows) == BITE

    def _extend(self, plate_m: Floats) -> None:
        self._ticks_known += len(plate_m)
        for car in self._cars.values():
            car.drive(plate_m)

    def finish(self, plate_m: Floats) -> dict[str, Floats]:
        """Each car's outputs [ticks, 4], given the plate's height on every tick of the run."""
        self._extend(np.append(plate_m, plate_m[-1])[self._ticks_known :])
        return {name: np.frombuffer(car.history).reshape(-1, 4) for name, car in self._cars.items()}
