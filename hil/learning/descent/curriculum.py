"""What gradient descent practises on, and how the real supervisor marks the result."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from controller.design import design_of
from controller.errors import InputError
from controller.policies.loading import PolicySource
from controller.settings import changed
from hil.learning.baselines import BREACH_COST
from hil.learning.curves import MARKS, Row
from hil.learning.descent.loss import WEIGHTS, Loss, fence
from hil.learning.descent.surrogate import Cars, cars_of
from hil.learning.episodes import (
    SCATTER,
    TRAINING_SEED,
    TUNING_SEED,
    Course,
    Episodes,
    Measures,
    scattered,
)
from hil.roads.naming import is_generated
from hil.simulation.rollout import Rollout
from hil.station.kinds import station_kind
from hil.station.settings import Station

# Each road's share of the practice. A rig meets both steps and rough roads, which want opposite gains.
RIG_ROADS = {"square": 10, "iso-c": 3, "iso-d": 2, "pothole": 1}
TICKS_PER_UPDATE = 48_000
STRETCH_TICKS = 1500  # how far back a gradient reaches
LAP_S = 6.0
POOL_TICKS, MARKING_TICKS = 300_000, 100_000
CAR_POOL = 256
FENCE_ROWS = 256


class Lesson(NamedTuple):
    course: Course
    episodes: int  # in each update
    pool_mps: Floats  # [roads, ticks] to practise on
    marking: Episodes
    lqr: dict[str, float]  # LQR's mean measures on those


def _means(measures: Measures) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in measures.items()}


def laps_of(road_m: Floats, ticks: int) -> Floats:
    """A whole road as laps [laps, ticks] that each start at zero. They overlap just enough to be full."""
    ticks = min(ticks, len(road_m))
    starts = np.linspace(0, len(road_m) - ticks, math.ceil(len(road_m) / ticks)).astype(int)
    return np.array([road_m[start : start + ticks] - road_m[start] for start in starts])


def unmonitored(config: Config) -> Config:
    """The monitor would withdraw the policy from the very cars that it has to cope with."""
    return changed(config, gate={"withdraw_on_model_error": False})


def require_motion(lqr_force_rate_n_per_s: float, course: Course) -> None:
    if not lqr_force_rate_n_per_s:
        raise InputError(f"{course.name} does not move the car, so it teaches nothing")


class Curriculum:
    """On `road`, or else on the usual roads for this kind of config."""

    def __init__(
        self, config: Config, station: Station, road: str | None, seed: int, tyre_weight: float = 0.0
    ) -> None:
        self.config, self._tyre_weight = unmonitored(config), tyre_weight
        self.design, self._random = design_of(self.config), np.random.default_rng(seed)
        self._kind = station_kind(config, station)
        usual = RIG_ROADS if config.envelope.at_any_time else {"paper": 1}
        shares = {road: 1} if road else usual
        self._lap_ticks = config.ticks(LAP_S)
        self._stretch_ticks = min(STRETCH_TICKS, self._lap_ticks)
        per_share = TICKS_PER_UPDATE / self._stretch_ticks / sum(shares.values())
        self.lessons = [
            self._lesson(
                Course(self.design, station, name, LAP_S if is_generated(name) else None),
                max(1, round(share * per_share)),
            )
            for name, share in shares.items()
        ]

    def stretches(self) -> Iterator[tuple[Cars, Floats, bool]]:
        """Without end: cars, the road's velocity [ticks, episodes], and whether a lap starts from rest."""
        random, garage = self._random, cars_of([self._rig() for _ in range(CAR_POOL)])
        while True:
            road_mps = np.vstack([random.choice(each.pool_mps, each.episodes) for each in self.lessons]).T
            road_mps = road_mps * random.choice([-1, 1], road_mps.shape[1])
            chosen = random.integers(CAR_POOL, size=road_mps.shape[1])
            cars = Cars(*(part[..., chosen] for part in garage))
            for first in range(0, len(road_mps) - self._stretch_ticks + 1, self._stretch_ticks):
                yield cars, road_mps[first : first + self._stretch_ticks], first == 0

    def visit(self, teacher: PolicySource) -> Floats:
        """A teacher's states and proposals, [ticks, 5]."""
        visited = []
        for lesson in self.lessons:
            course, (road_m, rigs, *_) = lesson.course, lesson.marking
            supervisor = course.supervisor(teacher, len(rigs))
            rollout = Rollout(supervisor, road_m, rigs, course.station)
            for _ in range(rollout.ticks):
                rollout.step()
                visited.append(np.column_stack([supervisor.state, supervisor["proposed_n"]]))
        return np.vstack(visited)

    def loss(self, visited: Floats) -> Loss:
        def figures(lesson: Lesson) -> list[float]:
            lqr, absolute = lesson.lqr, lesson.course.discomfort == "cost"
            ticks = lesson.marking.road_m[0, lesson.marking.judged].size
            discomfort = lqr[lesson.course.discomfort] / (ticks if absolute else 1)
            sizes = "peak_body_accel_mps2", "rms_force_rate_n_per_s", "rms_tyre_m"
            return [absolute, discomfort, *(lqr[name] for name in sizes)]

        counts = [lesson.episodes for lesson in self.lessons]
        by_episode = np.repeat(list(map(figures, self.lessons)), counts, axis=0).T
        spread = visited.std(axis=0)  # a teacher may propose nothing
        weight = np.linalg.norm(visited / np.where(spread, spread, 1), axis=1) ** 2
        rays = self._random.choice(visited, FENCE_ROWS, p=weight / weight.sum())
        rays = rays + self._random.normal(size=rays.shape) * rays.std(axis=0) / 3
        edge = fence(self.design.sets, self.design.lqr_gain, rays)
        return Loss(self.config, WEIGHTS[type(self._kind)], self._tyre_weight, edge, *by_episode)

    def mark(self, policy: Path) -> Row:
        """As shares of LQR's, with the gate on. Broken limits and a higher peak add to the score."""
        marks = []
        for course, _, _, marking, lqr in self.lessons:
            mean = _means(course.ride(policy, marking))
            share, peak, tyre = (
                mean[name] / lqr[name] for name in (course.discomfort, "peak_body_accel_mps2", "rms_tyre_m")
            )
            cost = math.sqrt(share**2 + self._tyre_weight * tyre**2)
            marks.append(
                [cost + max(peak - 1, 0) + BREACH_COST * mean["broke_limit"], share, tyre, mean["overridden"]]
            )
        means = np.average(marks, axis=0, weights=[lesson.episodes for lesson in self.lessons])
        return dict(zip(MARKS, means.tolist(), strict=True))

    def _lesson(self, course: Course, episodes: int) -> Lesson:
        ticks, marks = self._lap_ticks, max(1, MARKING_TICKS // self._lap_ticks)
        if is_generated(course.road):
            first = TRAINING_SEED + int(self._random.integers(2**32))
            pool_m = course.episodes(
                range(first, first + (POOL_TICKS // ticks if course.varies else 1))
            ).road_m
            marking_m, _, judged, _ = course.episodes(range(TUNING_SEED, TUNING_SEED + marks))
        else:
            pool_m = laps_of(course.episodes([0]).road_m[0], ticks)
            marking_m, judged = pool_m[np.arange(marks) * len(pool_m) // marks], slice(None)
        pool_m = np.pad(pool_m, [(0, 0), (0, ticks + 1 - pool_m.shape[1])], mode="edge")
        marking = Episodes(marking_m, [self._rig() for _ in marking_m], judged)
        lqr = _means(course.ride(None, marking))
        require_motion(lqr["rms_force_rate_n_per_s"], course)
        return Lesson(course, episodes, np.diff(pool_m) * self.config.rate_hz, marking, lqr)

    def _rig(self) -> Config:
        """Where the model is of a real rig, half the cars are scattered; half of those have no friction."""
        config, random = self.config, self._random
        if not self._kind.describes_a_rig or random.random() < 0.5:
            return config
        most_n = max(config.uncertainty.friction_n, config.simulation.friction_n)
        rig = scattered(config, np.clip(random.uniform(-1.5, 1.5, len(SCATTER)), -1, 1))
        return changed(rig, simulation={"friction_n": most_n * max(random.uniform(-1, 1), 0.0)})
