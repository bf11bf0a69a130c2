"""Batches of episodes in one process: the supervisor against simulated cars, with the road's motion given."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from controller.arrays import Floats
from controller.config import Config, Limits
from controller.model import output_bounds
from controller.signals import SUPERVISOR
from controller.supervisor import Supervisor
from hil.simulation.plant import Plants
from hil.station.settings import Station, load_station


class Rollout:
    """The supervisor's episodes from rest, a tick at a time: `observe`, `supervisor.act`, `advance`.

    `road_m` [episodes, ticks], or [ticks] for all, is where the plate stands (see road_plate.follow).
    `rigs` gives each episode the car in that config's `simulation`; by default the supervisor's own.
    """

    def __init__(
        self,
        supervisor: Supervisor,
        road_m: Floats,
        rigs: Sequence[Config] | None = None,
        station: Station | None = None,
    ) -> None:
        episodes = supervisor.episodes
        rigs = rigs or [supervisor.config] * episodes
        road_m = np.broadcast_to(road_m, (episodes, np.shape(road_m)[-1]))
        self.supervisor, self.plants = supervisor, Plants(rigs)
        self.tick, self.ticks = 0, road_m.shape[1]
        self._road_m = np.array(road_m.T, dtype=float, order="C")
        self.plants.road_m[:] = self._road_m[0]
        self._delay_ticks = np.array([rig.simulated_delay_ticks for rig in rigs], dtype=np.int64)
        self._written_n = np.zeros((episodes, self._delay_ticks.max() + 1))
        self._force_n = np.zeros(episodes)
        self._exact = supervisor.config.sensing.kind == "exact"
        self._readings = np.zeros((episodes, 3))
        if not self._exact:
            wiring = load_station(station).wiring
            self._m_per_count = wiring.travel.m_per_count, wiring.road.m_per_count, wiring.body.m_per_count
        supervisor.reset()

    def observe(self) -> None:
        """Bring the supervisor's estimate up to this tick."""
        plants = self.plants
        if not self._exact:
            _read(plants.state, plants.road_m, self._m_per_count, self._readings)
        self.supervisor.observe(plants.state if self._exact else self._readings)

    def advance(self) -> Floats:
        """Apply the supervisor's forces. Returns the tick's true outputs [episodes, 4], as model.OUTPUTS."""
        _delay(self.supervisor["force_n"], self._delay_ticks, self._written_n, self._force_n)
        self.tick += 1
        self.plants.advance(self._force_n, self._road_m[min(self.tick, self.ticks - 1)])
        return self.plants.outputs


@dataclass(frozen=True)
class Ride:
    outputs: Floats  # [episodes, ticks, 4]: true values, as model.OUTPUTS
    verdicts: NDArray[np.uint8]  # [episodes, ticks]: indices into signals.VERDICTS
    acted: NDArray[np.bool_]  # [episodes, ticks]: the policy had not failed, nor been withdrawn or held back
    held_back: NDArray[np.bool_]  # [episodes]: by the budget, on any tick
    limits: Limits

    @property
    def broke_limit(self) -> NDArray[np.bool_]:
        low, high = output_bounds(self.limits)
        return ~((self.outputs.min(axis=1) >= low) & (self.outputs.max(axis=1) <= high)).all(axis=1)


def simulate(
    supervisor: Supervisor,
    road_m: Floats,
    *,
    rigs: Sequence[Config] | None = None,
    authority: Floats | None = None,
    station: Station | None = None,
) -> Ride:
    """A whole Rollout under the supervisor's own policy, faded by `authority` [ticks]."""
    rollout = Rollout(supervisor, road_m, rigs, station)
    outputs = np.empty((rollout.ticks, supervisor.episodes, 4))
    flags = np.empty((*outputs.shape[:2], 4), dtype=np.float32)
    columns = [
        SUPERVISOR.names.index(name) for name in ("verdict", "over_budget", "model_failed", "policy_faults")
    ]
    for tick in range(rollout.ticks):
        rollout.observe()
        supervisor.act(supervisor.propose(), 1.0 if authority is None else authority[tick])
        outputs[tick], flags[tick] = rollout.advance(), supervisor.signals().take(columns, axis=1)
    verdicts, over_budget, withdrawn, faults = flags.T
    acted = (over_budget + withdrawn + np.diff(faults, prepend=0)) == 0
    held_back, limits = over_budget.max(axis=1) > 0, supervisor.config.limits
    return Ride(outputs.transpose(1, 0, 2), verdicts.astype(np.uint8), acted, held_back, limits)


@njit(cache=True)
def _read(
    states: Floats,
    road_m: Floats,
    m_per_count: tuple[float, float, float],
    readings: Floats,
) -> None:
    for episode in range(len(states)):
        travel_m, tyre_m = states[episode, 0], states[episode, 2]
        for encoder, true_m in enumerate((travel_m, road_m[episode], travel_m + tyre_m + road_m[episode])):
            readings[episode, encoder] = np.rint(true_m / m_per_count[encoder]) * m_per_count[encoder]


@njit(cache=True)
def _delay(decided_n: Floats, delay_ticks: NDArray[np.int64], written_n: Floats, force_n: Floats) -> None:
    """`written_n` holds each episode's latest forces, newest first."""
    for episode in range(len(decided_n)):
        for age in range(written_n.shape[1] - 1, 0, -1):
            written_n[episode, age] = written_n[episode, age - 1]
        written_n[episode, 0] = decided_n[episode]
        force_n[episode] = written_n[episode, delay_ticks[episode]]
