"""The laps that a policy with memory practises on, and the cars that it meets there."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from controller.arrays import Floats
from controller.config import MAX_DELAY_TICKS, Config
from controller.design import design_of
from controller.settings import changed
from hil.learning.descent.curriculum import laps_of, require_motion, unmonitored
from hil.learning.descent.memory import ideal
from hil.learning.descent.memory.surrogate import cars_of
from hil.learning.episodes import TRAINING_SEED, TUNING_SEED, Course, Episodes, Measures
from hil.roads import Road
from hil.roads.generate import step_road
from hil.roads.naming import is_generated
from hil.station.settings import Station

LAP_S, STRETCH_S, UNJUDGED_S = 8.0, 0.5, 1.5
LAPS_A_LANE, LANES_ON_ONE_ROAD = 6, 24
STRETCH_LANES = 16
CAR_POOL = 128
# How far a rig may be from its config:
PLANT_SHARE, FRICTION_SHARE, DELAY_TICKS = 0.03, 0.2, 0.15
BREAKAWAY_SHARE, COGGING_SHARE, BIAS_MPS2 = 0.4, 0.2, 0.01  # half the cars have some of these


class Kind(NamedTuple):
    """Of road. An update takes a lap of it for each lane."""

    name: str
    lanes: int
    weight: float
    draw: Callable[[Config, np.random.Generator], str | Road]
    lead_in_s: float = 0.0  # comfort counts from then on


def _drawn(road: str, **ends: tuple[float, float]) -> Callable[[Config, np.random.Generator], str]:
    def draw(_: Config, random: np.random.Generator) -> str:
        return f"{road}({', '.join(f'{name}={random.uniform(*each):.3g}' for name, each in ends.items())})"

    return draw


def _stairs(config: Config, random: np.random.Generator) -> Road:
    """Without these, a policy learns to bet that a road which went up will next come down."""
    rises_m = np.diff([0, *random.uniform(-0.007, 0.02, 4)]).clip(-0.015, 0.015)
    starts_s = random.uniform(0.4, 1.9, len(rises_m)).cumsum()
    steps = (step_road(config, config.ticks(LAP_S), 0, *each) for each in zip(rises_m, starts_s, strict=True))
    return Road("stairs", np.sum([step.height_m for step in steps], axis=0), config.rate_hz)


# What is too high is scaled to fit the rig, so many edges are as high as any can be.
KINDS = (
    Kind("rough", 4, 1.0, _drawn("iso-c", speed_mps=(8, 30))),
    Kind("harsh", 7, 0.3, _drawn("iso-d", speed_mps=(15, 90))),
    Kind("sine", 2, 0.05, _drawn("sine", amplitude_m=(0.001, 0.008), frequency_hz=(1, 12))),
    Kind("square", 8, 1.0, _drawn("square", height_m=(0.012, 0.026), period_s=(2, 6)), lead_in_s=1.0),
    Kind("bump", 4, 0.1, _drawn("bump", height_m=(0.006, 0.02), length_s=(0.15, 0.8), period_s=(1.5, 4))),
    Kind("step", 3, 0.1, _drawn("step", height_m=(0.01, 0.026), start_s=(0.05, 1.2))),
    Kind("stairs", 4, 0.1, _stairs),
)


class Ride(NamedTuple):
    """Some lanes' cars and roads. The lanes are on the last axis, but for `cars`."""

    cars: Any
    plate_m: Any
    command_m: Any  # as far past the end as a policy sees
    lqr: Measures  # over the whole lap


class Lesson(NamedTuple):
    """Of one update: whole laps for the guide, and for the isolator the next stretch of a few others."""

    laps: Ride
    stretch: Ride  # its `plate_m` runs from the tick before to the tick after
    from_rest: Any


class Curriculum:
    """On `road`, or else on KINDS. `marking` holds other laps, on the config's own car."""

    def __init__(
        self, config: Config, station: Station, road: str | None, seed: int, ahead_ticks: int
    ) -> None:
        self.config, self._random = unmonitored(config), np.random.default_rng(seed)
        self.stretch_ticks, self._ahead_ticks = config.ticks(STRETCH_S), ahead_ticks
        self._lap_ticks = round(LAP_S / STRETCH_S) * self.stretch_ticks
        self._course = course = Course(design_of(self.config), station, road or "square")
        self.kinds = (Kind(course.name, LANES_ON_ONE_ROAD, 1.0, lambda *_: road),) if road else KINDS
        lanes = np.array([kind.lanes for kind in self.kinds])
        self.lane_kinds = np.repeat(np.arange(len(lanes)), lanes)
        first = TRAINING_SEED + int(self._random.integers(2**32))
        self._laps, self._lap_kinds = self._draw(LAPS_A_LANE * lanes, first)
        self.marking, self.marking_kinds = self._draw((lanes + 3) // 4, TUNING_SEED)
        self._lqr = course.ride(None, self._laps._replace(judged=slice(None)), gated=False)
        self.marking_lqr = course.ride(None, self.marking, gated=False)
        require_motion(self._lqr["rms_force_rate_n_per_s"].max(), course)
        rigs = [self._rig() for _ in range(CAR_POOL)]
        self._cars, self._ideal_cars = cars_of(rigs), ideal.cars_of(rigs)

    def ride(self, policy: Any) -> Measures:
        """Over the marking laps, with the gate on."""
        return self._course.ride(policy, self.marking)

    def lessons(self) -> Iterator[Lesson]:
        """Without end. The isolator's lanes are staggered, so that one update is much like the next."""
        random, ticks, stride = self._random, self.stretch_ticks, ideal.stride_ticks(self.config)
        plate_m = np.pad(self._laps.road_m, ((0, 0), (1, 1)), mode="edge").astype(np.float32)
        assert self._laps.command_m is not None
        command_m = np.pad(self._laps.command_m, ((0, 0), (0, self._ahead_ticks + stride)), mode="edge")
        command_m, moving = command_m.astype(np.float32), self._lqr["rms_force_rate_n_per_s"] > 0
        pools = [np.flatnonzero(moving & (self._lap_kinds == kind)) for kind in self.lane_kinds]
        # The isolator is tuned where sliding turns most often: mostly on the first kind.
        stretch_pools = [pools[0]] * (STRETCH_LANES // 2) + pools[:: -(-2 * len(pools) // STRETCH_LANES)]

        def draw(pools: list[Any]) -> Any:
            laps = [pool[random.integers(len(pool))] for pool in pools]
            return np.array(
                [laps, random.integers(CAR_POOL, size=len(laps)), random.choice([-1, 1], len(laps))]
            )

        def ride(garage: Any, drawn: Any, plate_ticks: Any, command_ticks: Any) -> Ride:
            laps, cars, signs = drawn
            heights_m = signs * plate_m[laps, plate_ticks], signs * command_m[laps, command_ticks]
            lqr = {name: values[laps] for name, values in self._lqr.items()}
            return Ride(type(garage)(*(part[cars] for part in garage)), *heights_m, lqr)

        whole = (
            np.arange(1, self._lap_ticks + 2, stride)[:, None],
            np.arange(0, command_m.shape[1], stride)[:, None],
        )
        drawn, starts = draw(stretch_pools), np.zeros(len(stretch_pools), int)
        ends = ticks * (1 + np.arange(len(starts)) % (self._lap_ticks // ticks))
        while True:
            part = (starts + np.arange(ticks + more)[:, None] for more in (2, self._ahead_ticks))
            yield Lesson(
                ride(self._ideal_cars, draw(pools), *whole), ride(self._cars, drawn, *part), starts == 0
            )
            starts = (starts + ticks) % ends
            ends = np.where(starts == 0, self._lap_ticks, ends)
            drawn = np.where(starts == 0, draw(stretch_pools), drawn)

    def _draw(self, counts: Any, first_seed: int) -> tuple[Episodes, Any]:
        """So many laps of each kind, and each lap's kind. A road file gives all the laps that it holds."""
        random, course = np.random.default_rng(first_seed), self._course
        ticks, kinds = self._lap_ticks, np.repeat(np.arange(len(counts)), counts)
        if is_generated(course.road):
            drawn = [
                replace(course, road=self.kinds[kind].draw(self.config, random), duration_s=LAP_S).episodes(
                    [first_seed + lap]
                )
                for lap, kind in enumerate(kinds)
            ]
            heights_m = [
                np.vstack([getattr(each, part) for each in drawn]) for part in ("road_m", "command_m")
            ]
        else:
            whole = course.episodes([0])
            heights_m = [laps_of(getattr(whole, part)[0], ticks) for part in ("road_m", "command_m")]
            if first_seed == TUNING_SEED:
                heights_m = [each[:: -(-len(each) // len(kinds))] for each in heights_m]
            kinds = np.zeros(len(heights_m[0]), int)
        plate_m, command_m = (_filled(each, ticks) for each in heights_m)
        # A lap may be cut off in mid-edge, and the gate braces for so sudden a stop.
        judged = slice(ticks - self.config.ticks(UNJUDGED_S))
        return Episodes(plate_m, [self.config] * len(kinds), judged, command_m), kinds

    def _rig(self) -> Config:
        config, random = self.config, self._random
        own, worn = config.simulation, random.integers(2) * random.uniform(size=3)
        plant = {
            name: value * (1 + random.uniform(-1, 1) * PLANT_SHARE) for name, value in config.simulated_plant
        }
        delay_ticks = config.simulated_delay_ticks + random.uniform(-1, 1) * DELAY_TICKS
        simulation = {
            "plant": plant,
            "delay_ticks": float(np.clip(delay_ticks, 0, MAX_DELAY_TICKS)),
            "friction_n": own.friction_n * (1 + random.uniform(-1, 1) * FRICTION_SHARE),
            "breakaway_share": own.breakaway_share or float(BREAKAWAY_SHARE * worn[0]),
            "cogging_n": own.cogging_n or float(COGGING_SHARE * worn[1] * own.friction_n),
            "accel_bias_mps2": float(BIAS_MPS2 * worn[2]),
        }
        return changed(config, simulation=simulation)


def _filled(laps_m: Floats, ticks: int) -> Floats:
    return np.pad(laps_m[:, :ticks], ((0, 0), (0, max(ticks - laps_m.shape[1], 0))), mode="edge")
