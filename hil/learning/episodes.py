"""Numbered episodes, each a road and a car, and how a controller rides them."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from controller.arrays import Floats
from controller.config import Config
from controller.design import Design
from controller.errors import InputError
from controller.policies.base import PolicyOutput
from controller.policies.loading import PolicySource
from controller.settings import changed
from controller.signals import OVERRIDES
from controller.supervisor import Supervisor
from hil.roads import Road, RoadOptions
from hil.roads.naming import generator_of, is_generated, scale_in
from hil.runs.metrics import Sizes
from hil.simulation.rollout import simulate
from hil.simulation.timing import PUNCTUAL, Timing
from hil.station.kinds import station_kind
from hil.station.prepare import prepare_road
from hil.station.settings import Station
from hil.views.replay import recalled

# `--seed` stays below 2³², so nothing is ever evaluated on a seed that it was tuned or trained on.
TUNING_SEED, TRAINING_SEED = 2**33, 2**34
SCATTER = {"body_mass_kg": 0.1, "wheel_mass_kg": 0.1, "spring_n_per_m": 0.2, "tyre_spring_n_per_m": 0.2}

Measures = dict[str, NDArray[Any]]  # a value for each episode
# The measures that are true or false. The last: on some tick, the force was not the policy's own.
EVENTS = ("broke_limit", "policy_failed", "withdrawn", "held_back", "interfered")
SHARES = ("overridden", "acted")  # of an episode's ticks


class Episodes(NamedTuple):
    road_m: Floats  # [episodes, ticks]: the plate's motion
    rigs: Sequence[Config]
    judged: slice  # the ticks between the road's fades
    command_m: Floats | None = None  # what the plate was told, which a policy may see ahead


@dataclass(frozen=True)
class Course:
    """An episode's seed draws its road, as `--seed` does for a run, and with `scatter` its car."""

    design: Design
    station: Station
    road: str | Path | Road
    duration_s: float | None = None
    options: RoadOptions = RoadOptions()  # noqa: RUF009 (frozen)
    scatter: bool = False

    @property
    def config(self) -> Config:
        return self.design.config

    def prepared(self, seed: int) -> Road:
        return prepare_road(
            recalled(self.road, self.config),
            self.config,
            self.station,
            duration_s=self.duration_s,
            seed=seed,
            options=self.options,
        )

    def roads(self, seeds: Sequence[int]) -> list[Road]:
        return [self.prepared(seed) for seed in (seeds if is_generated(self.road) else seeds[:1])]

    def episodes(self, seeds: Sequence[int], roads: Sequence[Road] = ()) -> Episodes:
        roads = roads or self.roads(seeds)
        road_m = np.array([station_kind(self.config, self.station).follow(road.height_m) for road in roads])
        ticks, fade = road_m.shape[1], self.config.ticks(roads[0].fade_s)
        if ticks - 2 * fade < 2:
            raise InputError(f"{self.name} is over too soon to judge a ride; give a longer --duration")
        rigs = [self._rig(seed) for seed in seeds]
        command_m = np.array([road.height_m for road in roads])
        return Episodes(
            np.broadcast_to(road_m, (len(seeds), ticks)), rigs, slice(fade, ticks - fade), command_m
        )

    def supervisor(
        self,
        policy: PolicySource,
        episodes: int,
        gated: bool = True,
        policy_output: PolicyOutput = "adjustment",
    ) -> Supervisor:
        return Supervisor(self.design, policy, policy_output=policy_output, episodes=episodes, gated=gated)

    def ride(
        self,
        policy: PolicySource,
        episodes: Episodes,
        gated: bool = True,
        policy_output: PolicyOutput = "adjustment",
        timing: Timing = PUNCTUAL,
    ) -> Measures:
        """Limits are judged on every tick, and all else between the fades."""
        supervisor = self.supervisor(policy, len(episodes.rigs), gated, policy_output)
        with closing(supervisor):
            traces = simulate(
                supervisor,
                episodes.road_m,
                rigs=episodes.rigs,
                station=self.station,
                timing=timing,
                command_m=episodes.command_m,
            )
        outputs, verdicts = traces.outputs[:, episodes.judged], traces.verdicts[:, episodes.judged]
        sizes = Sizes(self.config.rate_hz).add(outputs).metrics()
        tyres_n_per_m = np.array([rig.simulated_plant.tyre_spring_n_per_m for rig in episodes.rigs])
        overridden = np.isin(verdicts, [verdict.code for verdict in OVERRIDES]).mean(axis=1)
        acted = traces.acted[:, episodes.judged].mean(axis=1)
        return {
            "cost": np.abs(outputs["body_accel_mps2"]).sum(axis=1),
            **sizes,
            "rms_tyre_load_n": tyres_n_per_m * sizes["rms_tyre_m"],
            "overridden": overridden,
            "acted": acted,
            "interfered": (overridden > 0) | (acted < 1),
            "held_back": traces.held_back,
            "broke_limit": traces.broke_limit,
            "policy_failed": supervisor["policy_faults"] > 0,
            "withdrawn": supervisor["model_failed"] > 0,
        }

    @property
    def name(self) -> str:
        return self.road.name if isinstance(self.road, Road) else Path(self.road).name

    @property
    def varies(self) -> bool:
        """Whether one episode differs from the next."""
        return self.scatter or not np.array_equal(*self.episodes([0, 1]).road_m)

    @property
    def discomfort(self) -> str:
        """The measure that controllers are tuned for: the paper's cost on its road, and else RMS."""
        return "cost" if generator_of(scale_in(self.name)[0]) == "paper" else "rms_body_accel_mps2"

    def _rig(self, seed: int) -> Config:
        if not self.scatter:
            return self.config
        return scattered(self.config, np.random.default_rng([seed, 1]).uniform(-1, 1, len(SCATTER)))


def scattered(config: Config, shares: Sequence[float] | Floats) -> Config:
    """`config` with another simulated car: each of SCATTER is off by its share, from -1 to 1, of the most."""
    plant = config.simulated_plant.model_dump()
    for (name, most), share in zip(SCATTER.items(), shares, strict=True):
        plant[name] *= 1 + most * float(share)
    return changed(config, simulation={"plant": plant})
