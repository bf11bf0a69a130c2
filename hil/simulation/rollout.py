"""Batches of episodes in one process: the supervisor against simulated rigs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controller.arrays import Floats
from controller.config import Config, Limits
from controller.model import OUTPUTS, output_bounds
from controller.signals import BOUNDED, Records, as_matrix
from controller.supervisor import Supervisor
from hil.simulation.accelerometer import Accelerometers
from hil.simulation.plant import OUTPUT, Plants
from hil.simulation.timing import PUNCTUAL, Timing
from hil.station.course import Course
from hil.station.plate import Servos
from hil.station.settings import ENCODERS, RoadPlate, Station, load_station
from hil.station.shake_down import ShakeDown


class Rollout:
    """The supervisor's episodes from rest. A tick is `step`, or `observe`, `supervisor.act`, `advance`.

    `road_m` [episodes, ticks], or [ticks] for all, is where the road plate stands. Given `plates`, each
    episode's true road drive, it is instead the command to the station's servo, which runs closed loop.
    A gate that knows the road is told of it. Under any other, its ticks to come may be rewritten through the
    attribute `road_m`. With `plates`, `stop_ticks` says when Stop is pressed in which episodes.

    `rigs` gives each episode that config's `simulation`; by default the supervisor's own. Friction holds each
    one's travel `stuck_m` off balance, before any shake-down. `command_m` is the road that a policy sees
    ahead, where `road_m` is not itself the command.
    """

    def __init__(
        self,
        supervisor: Supervisor,
        road_m: Floats,
        rigs: Sequence[Config] | None = None,
        station: Station | None = None,
        *,
        plates: Sequence[RoadPlate] | None = None,
        timing: Timing = PUNCTUAL,
        stuck_m: Floats | float = 0.0,
        command_m: Floats | None = None,
        stop_ticks: Mapping[int, int] | None = None,
        between_ticks: bool | None = None,
    ) -> None:
        episodes, config, station = supervisor.episodes, supervisor.config, load_station(station)
        road_m = np.broadcast_to(road_m, (episodes, np.shape(road_m)[-1]))
        self._road_m = np.array(road_m.T, dtype=float, order="C")
        self.supervisor, self.road_m = supervisor, self._road_m.T
        self.plants = plants = Plants(
            rigs or [config] * episodes, station, plates=plates, timing=timing, between_ticks=between_ticks
        )
        plants.calibrate(config.calibration)
        plants.stick(stuck_m)
        if np.any(stuck_m) and config.shake_down:
            _shake_down(plants, ShakeDown(supervisor.design, episodes))
        plants.place(0.0 if plates else self._road_m[0])
        self.tick, self.ticks = 0, len(self._road_m)
        self.elapsed_ticks = 1  # since the last tick that was not missed
        self._missed, self._force_n = timing.missed, supervisor["force_n"]
        self._measured = plants.sensed(supervisor.measures)
        self.servos = Servos(station, config.tick_s, episodes) if plates else None
        self._accelerometers = Accelerometers(plants, rigs or [config], timing.seed)
        self._reads_accelerometer = supervisor.reads_accelerometer
        supervisor.command(road_m if command_m is None else command_m)
        supervisor.reset()
        self.courses = [Course(each_m, config, station) for each_m in road_m] if plates else []
        self._stop_ticks = dict(stop_ticks or {})
        for episode, each_m in enumerate(road_m):
            supervisor.ride(self.courses[episode].forecast_m() if plates else each_m, episode)

    def step(self, authority: float = 1.0) -> Records:
        """A whole tick under the supervisor's own policy. On a missed one, the supervisor is not called."""
        if self.tick not in self._missed:
            self.observe()
            self.supervisor.act(self.supervisor.propose(), authority, self.elapsed_ticks)
        return self.advance()

    def observe(self) -> None:
        """Bring the supervisor's estimate up to this tick."""
        if self._reads_accelerometer:
            self.supervisor.accel_mps2[:] = self._accelerometers.read_mps2()
        self.supervisor.observe(self._measured, self.elapsed_ticks)

    def advance(self) -> Records:
        """Write the supervisor's latest forces. Returns a view of the tick's true outputs, by OUTPUT."""
        plants, servos, missed = self.plants, self.servos, self.tick in self._missed
        if servos is None:
            plants.advance(self._force_n, self._road_m[min(self.tick + 1, self.ticks - 1)])
        else:
            if not missed:
                read_m = plants.readings_m[:, ENCODERS.index("road")]
                servos.chase(self._road_m[min(self.tick, self.ticks - 1)], read_m, self.elapsed_ticks)
                self._head_home()
            plants.drive(self._force_n, servos.current_a)
        self.tick += 1
        self.elapsed_ticks = self.elapsed_ticks + 1 if missed else 1
        return plants.outputs

    def _head_home(self) -> None:
        for episode in [episode for episode, tick in self._stop_ticks.items() if tick <= self.tick]:
            course = self.courses[episode]
            if course.head_home(self.tick, partial(self.supervisor.change_road, episode=episode)):
                self.road_m[episode, self.tick :] = [*map(course.command_m, range(self.tick, self.ticks))]
                del self._stop_ticks[episode]


def _shake_down(plants: Plants, shake_down: ShakeDown) -> None:
    while not shake_down.is_over:
        plants.advance(shake_down.force_n(plants.readings_m, 1), np.zeros(len(plants.state)))
    plants.zero_encoders()
    plants.forget_extremes()


@dataclass(frozen=True)
class Traces:
    """What a batch did. A missed tick repeats the verdict before it."""

    outputs: Records  # [episodes, ticks]: true values, by OUTPUT
    extremes: Records  # [episodes]: by EXTREMES
    road_m: Floats  # [episodes, ticks]: where the road plate truly stood
    verdicts: NDArray[np.uint8]  # [episodes, ticks]: each Verdict's code
    acted: NDArray[np.bool_]  # [episodes, ticks]: the policy had not failed, nor been withdrawn or held back
    held_back: NDArray[np.bool_]  # [episodes]: by the budget, on any tick
    limits: Limits

    @property
    def broke_limit(self) -> NDArray[np.bool_]:
        inside = np.ones(len(self.outputs), dtype=bool)
        for name, low, high in zip(OUTPUTS, *output_bounds(self.limits), strict=True):
            if name in BOUNDED.names:
                inside &= (self.extremes[f"lowest_{name}"] >= low) & (
                    self.extremes[f"highest_{name}"] <= high
                )
            else:
                inside &= ((self.outputs[name] >= low) & (self.outputs[name] <= high)).all(axis=1)
        return ~inside


def simulate(
    supervisor: Supervisor, road_m: Floats, *, authority: Floats | None = None, **setting: Any
) -> Traces:
    """A whole Rollout, which `setting` goes to, with the policy faded by `authority` [ticks]."""
    rollout = Rollout(supervisor, road_m, **setting)
    plants, shape = rollout.plants, (rollout.ticks, supervisor.episodes)
    outputs, plate_m, true_outputs = (
        np.empty((*shape, len(OUTPUT))),
        np.empty(shape),
        as_matrix(plants.outputs),
    )
    flags = {
        name: np.empty(shape, np.float32)
        for name in ("verdict", "over_budget", "model_failed", "tracking_failed", "policy_faults")
    }
    copies = [(history, supervisor[name]) for name, history in flags.items()]
    for tick in range(rollout.ticks):
        plate_m[tick] = plants.road_m
        rollout.step(1.0 if authority is None else authority[tick])
        outputs[tick] = true_outputs
        for history, now in copies:
            history[tick] = now
    verdicts, over_budget, off_model, off_course, faults = (history.T for history in flags.values())
    return Traces(
        outputs=OUTPUT.records(outputs).T,
        extremes=plants.extremes,
        road_m=plate_m.T,
        verdicts=verdicts.astype(np.uint8),
        acted=(over_budget + off_model + off_course + np.diff(faults, prepend=0)) == 0,
        held_back=over_budget.max(axis=1) > 0,
        limits=supervisor.config.limits,
    )
