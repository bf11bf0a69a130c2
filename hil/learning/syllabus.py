"""What gradient descent practises on, what it aims for, and how the real supervisor marks the result."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import linprog

from controller.arrays import Floats
from controller.config import Config
from controller.errors import InputError
from controller.policy import Policy
from controller.sets import SafetySets
from controller.settings import changed
from controller.status import PROPOSED
from controller.supervisor import PolicySource
from hil.learning.course import SCATTER, TRAINING_SEED, TUNING_SEED, Course, Episodes, Measures, scattered
from hil.learning.export import export_policy
from hil.learning.network import Actor
from hil.learning.retune import BREACH_COST
from hil.learning.surrogate import Cars, Trace, cars_of
from hil.simulation import Rollout
from hil.station import Station

# Each road's share of the practice. A rig meets both steps and rough roads, which want opposite gains.
RIG_ROADS = {"square": 5, "iso-c": 4, "iso-d": 2, "pothole": 1}
TICKS_PER_UPDATE = 48_000
STRETCH_TICKS = 1500  # how far back a gradient reaches
LAP_S = 6.0
POOL_TICKS, MARKING_TICKS = 400_000, 24_000
CAR_POOL = 256
FENCE_ROWS, FENCE_EVERY_S = 256, 0.004

# The loss is discomfort as a share of LQR's, plus these weights on:
FORCE_RATE_WEIGHT = 0.004  # the mean square of the force's rate, over LQR's
TRAVEL_WEIGHT = 0.3  # the mean square of travel, over its limit's
PEAK_WEIGHT = 1.0  # acceleration beyond PEAK_SHARE of LQR's peak
FENCE_WEIGHT = 20.0  # going beyond FENCE_SHARE of the way to where the gate would step in
PEAK_SHARE, FENCE_SHARE = 0.8, 0.9


class Lesson(NamedTuple):
    course: Course
    episodes: int  # in each update
    pool_mps: Floats  # [roads, ticks] to practise on
    marking: Episodes
    lqr: dict[str, float]  # LQR's mean measures on those


class Aims(NamedTuple):
    """The loss. Arrays hold LQR's figures for each episode's road."""

    config: Config
    absolute: Floats  # 1 where discomfort is the mean of |acceleration|, and 0 where it is its RMS
    discomfort: Floats
    peak_mps2: Floats
    force_rate_n_per_s: Floats
    fence: Floats  # see `fence`

    def loss(self, trace: Trace) -> jax.Array:
        config, accel = self.config, jnp.abs(trace.accel_mps2)
        discomfort = jnp.where(self.absolute, accel.mean(axis=0), jnp.sqrt((accel**2).mean(axis=0) + 1e-9))
        force_rate = jnp.diff(trace.force_n, axis=0) * config.rate_hz / self.force_rate_n_per_s
        travel = trace.seen[:, 0] / np.abs(config.limits.travel_m).min()
        points = jnp.concatenate([trace.seen, trace.adjustment_n[:, None]], axis=1)
        points = points[:: config.ticks(FENCE_EVERY_S)].transpose(0, 2, 1)
        nearest = (jax.lax.stop_gradient(points) @ self.fence.T).argmax(axis=-1)
        reach = (points * jnp.asarray(self.fence)[nearest]).sum(axis=-1)
        return (
            (discomfort / self.discomfort).mean()
            + FORCE_RATE_WEIGHT * (force_rate**2).mean()
            + TRAVEL_WEIGHT * (travel**2).mean()
            + PEAK_WEIGHT * _beyond(accel / self.peak_mps2, PEAK_SHARE)
            + FENCE_WEIGHT * _beyond(reach, FENCE_SHARE)
        )


def _beyond(shares: jax.Array, allowed: float) -> jax.Array:
    """The mean square of how far each episode's worst tick goes over."""
    return (jax.nn.relu(shares.max(axis=0) - allowed) ** 2).mean()


def _means(measures: Measures) -> dict[str, float]:
    return {name: float(values.mean()) for name, values in measures.items()}


class Syllabus:
    def __init__(
        self, config: Config, sets: SafetySets, station: Station, roads: Sequence[str] | None, seed: int
    ) -> None:
        # The monitor would withdraw the policy from the very cars that it has to cope with.
        self.config = changed(config, gate={"withdraw_on_model_error": False})
        self.sets, self._random = sets, np.random.default_rng(seed)
        usual = RIG_ROADS if config.envelope.at_any_time else {"paper": 1}
        shares = dict.fromkeys(roads, 1) if roads else usual
        self._lap_ticks = config.ticks(LAP_S)
        self._stretch_ticks = min(STRETCH_TICKS, self._lap_ticks)
        per_share = TICKS_PER_UPDATE / self._stretch_ticks / sum(shares.values())
        self.lessons = [
            self._lesson(Course(self.config, sets, station, road, LAP_S), max(1, round(share * per_share)))
            for road, share in shares.items()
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

    def visit(self, teacher: PolicySource | Policy) -> Floats:
        """A teacher's states and proposals, [ticks, 5]."""
        visited = []
        for course, _, _, (road_m, rigs, _), _ in self.lessons:
            supervisor = course.supervisor(teacher, len(rigs))
            rollout = Rollout(supervisor, road_m, rigs, course.station)
            for _ in range(rollout.ticks):
                rollout.observe()
                supervisor.act(supervisor.propose())
                visited.append(supervisor.status[:, [0, 1, 2, 3, PROPOSED]])
                rollout.advance()
        return np.vstack(visited)

    def aims(self, visited: Floats) -> Aims:
        def figures(lesson: Lesson) -> list[float]:
            lqr, absolute = lesson.lqr, lesson.course.discomfort == "cost"
            ticks = lesson.marking.road_m[0, lesson.marking.judged].size
            discomfort = lqr[lesson.course.discomfort] / (ticks if absolute else 1)
            return [absolute, discomfort, lqr["peak_body_accel_mps2"], lqr["rms_force_rate_n_per_s"]]

        counts = [lesson.episodes for lesson in self.lessons]
        table = np.repeat([figures(lesson) for lesson in self.lessons], counts, axis=0)
        weight = np.linalg.norm(visited / visited.std(axis=0), axis=1) ** 2
        rays = self._random.choice(visited, FENCE_ROWS, p=weight / weight.sum())
        rays = rays + self._random.normal(size=rays.shape) * rays.std(axis=0) / 3
        return Aims(self.config, *table.T, fence(self.sets, rays))

    def score(self, actor: Actor) -> float:
        """Discomfort as a share of LQR's, with the gate on. Broken limits and a higher peak add to it."""
        marks = []
        with tempfile.TemporaryDirectory() as folder:
            export_policy(actor, draft := Path(folder) / "policy.onnx", self.config, "a checkpoint")
            for course, _, _, marking, lqr in self.lessons:
                mean = _means(course.ride(draft, marking))
                share, peak = (mean[name] / lqr[name] for name in (course.discomfort, "peak_body_accel_mps2"))
                marks.append(share + max(peak - 1, 0) + BREACH_COST * mean["broke_limit"])
        return float(np.average(marks, weights=[lesson.episodes for lesson in self.lessons]))

    def _lesson(self, course: Course, episodes: int) -> Lesson:
        ticks, varies = self._lap_ticks, course.varies
        first = TRAINING_SEED + int(self._random.integers(2**32))
        pool_m = course.episodes(range(first, first + (POOL_TICKS // ticks if varies else 1))).road_m
        pool_m = np.pad(pool_m, [(0, 0), (0, ticks + 1 - pool_m.shape[1])], mode="edge")
        count = max(1, MARKING_TICKS * 1000**2 // (ticks * round(self.config.rate_hz) ** 2)) if varies else 1
        marking = course.episodes(range(TUNING_SEED, TUNING_SEED + min(count, 1000)))
        lqr = _means(course.ride(None, marking))
        if not lqr["rms_force_rate_n_per_s"]:
            raise InputError(f"the road {course.name} does not move the car, so it teaches nothing")
        return Lesson(course, episodes, np.diff(pool_m) * self.config.rate_hz, marking, lqr)

    def _rig(self) -> Config:
        """Half are the config's own car. The others are scattered, where its model is of a real rig."""
        config, random = self.config, self._random
        if config.sensing.kind == "exact" or random.random() < 0.5:
            return config
        most_n = max(config.uncertainty.friction_n, config.simulation.friction_n)
        rig = scattered(config, np.clip(random.uniform(-1.5, 1.5, len(SCATTER)), -1, 1))
        return changed(rig, simulation={"friction_n": random.uniform(0, most_n)})


def fence(sets: SafetySets, rays: Floats) -> Floats:
    """Rows [rays, 5] with row · (state, action) ≤ 1 wherever the gate admits the action.

    Each touches that set where its ray leaves it: it is the dual of the LP that goes furthest along the ray.
    """
    now, later = np.hsplit(sets.rows, [5])
    furthest = -np.eye(1 + later.shape[1])[0]
    rows = []
    for ray in rays:
        result = linprog(furthest, np.column_stack([now @ ray, later]), sets.bounds, bounds=(None, None))
        if result.success:
            rows.append(result.ineqlin.marginals @ now / (result.ineqlin.marginals @ sets.bounds))
    return np.array(rows)
