"""Monte Carlo comparison: every controller rides the same episodes, so that differences are paired."""

import copy
import math
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from controller.config import Config, load_config
from controller.design import Design, design_of, lqr_warnings
from controller.errors import InputError
from controller.policies.base import PolicyOutput, require_one_total
from controller.policies.linear import Gains
from controller.policies.loading import FROM_CONFIG, NO_POLICY, PolicySource
from controller.policies.mpc import Mpc
from controller.policies.onnx_file import read_model
from controller.sets import Progress
from controller.specs import TOTAL
from controller.sweeps import Sweep, Variant, name_of, variants
from hil.learning.baselines import retuned_gain
from hil.learning.episodes import EVENTS, SHARES, Course, Measures
from hil.learning.side_by_side import ride_together
from hil.learning.workers import spread
from hil.roads import Road, RoadOptions
from hil.roads.naming import is_generated, scale_in, scaled_name
from hil.simulation.reference_rigs import on_rig
from hil.station.settings import Station, load_station
from hil.views.intervals import CONFIDENCE, Interval, mean_interval, ratio_interval
from hil.views.tradeoff import KEPT, Point, Tradeoff

FORMAT = 1
BASELINE_TITLES = {"passive": "Passive", "lqr": "LQR", "retuned": "Retuned LQR", "mpc": "MPC"}
BASELINES, SWEEP_BASELINES = tuple(BASELINE_TITLES), ("passive", "lqr")
MAX_EPISODES = 1_000_000
# A batch's size never depends on the workers, and so neither does any result.
BATCH_TICKS, BATCH_EPISODES = 600_000, 500


@dataclass(frozen=True)
class Result:
    """One controller's measures, and those of the config's LQR with no gate, which could only spoil it."""

    name: str
    gated: bool
    measures: Measures
    lqr: Measures

    def mean(self, measure: str) -> Interval:
        return (share_interval if measure in EVENTS else mean_interval)(self.measures[measure])

    def ratio(self, measure: str) -> Interval:
        return ratio_interval(self.measures[measure], self.lqr[measure])

    def point(self, label: str, arguments: Mapping[str, Any]) -> Point:
        return Point(
            label,
            "simulated",
            {name: self.mean(name) for name in KEPT},
            arguments,
            self.gated,
            overridden=float(self.measures["overridden"].mean()),
            acted=1.0 if self.name in SWEEP_BASELINES else float(self.measures["acted"].mean()),
            broke_limit=bool(self.measures["broke_limit"].any()),
        )

    def facts(self) -> dict[str, Any]:
        sizes = [name for name in self.measures if name not in (*EVENTS, *SHARES)]
        return {
            "name": self.name,
            "gate": self.gated,
            "mean": {name: self.mean(name)._asdict() for name in self.measures},
            "ratio_to_lqr": {name: self.ratio(name)._asdict() for name in sizes},
            "worst": {name: self.measures[name].max() for name in sizes},
        }


@dataclass(frozen=True)
class Evaluation:
    course: Course
    road: str  # its name, with the scales that the episodes had
    seeds: range
    results: list[Result]
    notes: list[str]
    rig: str | None = None
    tradeoff: Tradeoff | None = None  # of a sweep

    @property
    def caption(self) -> str:
        span = f"{len(self.seeds):,} episodes from seed {self.seeds.start}, with 95 % confidence intervals"
        cars = ", with scattered cars" if self.course.scatter else ""
        rig = f" with the {self.rig} rig" if self.rig else ""
        return f"Simulated{rig} on {self.road}{cars}: {span if len(self.seeds) > 1 else 'one episode'}."

    def facts(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "source": "simulated",
            "rig": self.rig,
            "road": self.road,
            "seed": self.seeds.start,
            "episodes": len(self.seeds),
            "scatter": self.course.scatter,
            "confidence": CONFIDENCE,
            "controllers": [result.facts() for result in self.results],
            "notes": self.notes,
        }


class _File(NamedTuple):
    """A policy's file, which travels with each batch since a cluster's workers may not share our disk."""

    path: str
    name: str
    suffix: str  # ":Name(arguments)" for Python
    contents: bytes
    total: bool

    def source(self, scratch: Path) -> str:
        """The file itself where it is at hand, since Python may read what lies beside it; else a copy."""
        path = Path(self.path)
        if not path.is_file() or path.read_bytes() != self.contents:
            path = scratch / self.name
            path.write_bytes(self.contents)
        return f"{TOTAL * self.total}{path}{self.suffix}"


class _Entry(NamedTuple):
    name: str
    gated: bool
    policy: Any
    output: PolicyOutput = "adjustment"
    swept: bool = False


class _Task(NamedTuple):
    seeds: range
    entries: list[_Entry]


def evaluate(
    config: str | Path | Config = "bench",
    policies: Sequence[PolicySource] = (FROM_CONFIG,),
    *,
    sweep: Sweep | None = None,
    baselines: Sequence[str] | None = None,
    gates: Sequence[bool] = (True,),
    road: str | Path | Road | None = None,
    episodes: int = 100,
    seed: int = 0,
    scatter: bool = False,
    duration_s: float | None = None,
    road_options: RoadOptions = RoadOptions(),  # noqa: B008 (frozen)
    policy_output: PolicyOutput = "adjustment",
    rig: str | None = None,
    station: Path | Station | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Ride `policies` and `baselines` on the episodes from `seed` on, with the gate as in each of `gates`.

    The work goes to `jobs` processes, by default one for each core, or to the Dask scheduler at `cluster`.
    With a `sweep`, such as {"gain": [10, 20]}, the one policy rides with each value. Passive and LQR then
    always ride, and the other baselines only if they are asked for.
    """
    if sweep is not None:
        baselines = (*SWEEP_BASELINES, *(baselines or ()))
    elif baselines is None:
        baselines = BASELINES
    if unknown := [name for name in baselines if name not in BASELINES]:
        raise InputError(f"no baseline {unknown[0]!r}: choose among {', '.join(BASELINES)}")
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"give between 1 and {MAX_EPISODES:,} episodes, not {episodes}")
    config, report = on_rig(load_config(config), rig), progress or (lambda *_: None)
    if sweep is not None:
        if len(policies) != 1:
            raise InputError("a sweep varies the arguments of one policy; give just that one")
        varied = config.policy if policies[0] is FROM_CONFIG else policies[0]
        swept = variants(varied, sweep)
        policies = [variant.policy for variant in swept]
    design, road = Design(config, design_of(config).find_sets(progress)), road or config.road
    course = Course(design, load_station(station), road, duration_s, road_options, scatter)
    first = course.prepared(seed)
    notes = [*lqr_warnings(config), *first.notes]
    if not is_generated(road):  # read once, and here
        course = replace(course, road=first, duration_s=None, options=RoadOptions())
    if episodes > 1 and not course.varies:
        episodes = 1
        notes.append("One episode was run, since all would be alike. A random road or --scatter varies them.")

    named = _load(course, policies, policy_output, notes)
    asked_for = [str(each).lower() for each in (*baselines, *policies)]
    entries = [_Entry("passive", False, "passive")] if "passive" in asked_for else []
    entries.append(_Entry("lqr", False, None))
    for gated in gates:
        if gated and (len(gates) > 1 or set(NO_POLICY) & {str(each).lower() for each in policies}):
            entries.append(_Entry("lqr", True, None))
        entries += _baselines(course, baselines, gated, notes, report)
        entries += [_Entry(name, gated, policy, policy_output, bool(sweep)) for name, policy in named.items()]

    seeds = range(seed, seed + episodes)
    tasks, scales = _tasks(entries, seeds, len(first.height_m)), []
    parts: dict[tuple[str, bool], list[Measures]] = {(entry.name, entry.gated): [] for entry in entries}
    report("Riding", 0, len(tasks))
    for done, (ridden, task_scales) in enumerate(spread(partial(_ride, course=course), tasks, jobs, cluster)):
        for entry, measures in zip(tasks[done].entries, ridden, strict=True):
            parts[entry.name, entry.gated].append(measures)
        scales += task_scales
        report("Riding", done + 1, len(tasks))

    joined = {
        who: {key: np.concatenate([part[key] for part in own]) for key in own[0]}
        for who, own in parts.items()
    }
    results = [
        Result(name, gated, measures, joined["lqr", False]) for (name, gated), measures in joined.items()
    ]
    road = scaled_name(scale_in(first.name)[0], min(scales), max(scales))
    notes = list(dict.fromkeys(notes + _cautions(results)))
    evaluation = Evaluation(course, road, seeds, results, notes, rig and rig.lower())
    if sweep is None:
        return evaluation
    return replace(
        evaluation, tradeoff=_tradeoff(evaluation, name_of(varied), dict(zip(named, swept, strict=True)))
    )


def share_interval(happened: Any) -> Interval:
    """The share of episodes in which something happened, by Clopper and Pearson: it holds for rare events."""
    count, total, tail = float(np.sum(happened)), len(happened), (1 - CONFIDENCE) / 2
    if total < 2:
        return Interval(count, math.nan, math.nan)
    low = betaincinv(count, total - count + 1, tail) if count else 0.0
    high = betaincinv(count + 1, total - count, 1 - tail) if count < total else 1.0
    return Interval(count / total, float(low), float(high))


def _load(
    course: Course, sources: Sequence[PolicySource], output: PolicyOutput, notes: list[str]
) -> dict[str, Any]:
    """Each policy by a name of its own, tried once here so that a bad one is refused before any work."""
    named: dict[str, Any] = {}
    tried = [course.supervisor(copy.deepcopy(source), 1, gated=False) for source in sources]
    require_one_total([supervisor.policy for supervisor in tried], output)
    for source, supervisor in zip(sources, tried, strict=True):
        with redirect_stdout(sys.stderr), closing(supervisor):
            supervisor.require_working_policy()
        if policy := supervisor.policy:  # the others are baselines
            notes += policy.notes
            name = str(source) if isinstance(source, str | Path) and source != FROM_CONFIG else policy.name
            name = policy.titled(name)
            if name in (*named, *BASELINES):
                raise InputError(f"{name} is to be compared twice; give each policy once, by its own name")
            named[name] = source
            if path := policy.path:
                suffix, total = policy.name.removeprefix(path.name), policy.output == "total"
                contents = read_model(path) if policy.kind == "onnx" else path.read_bytes()
                named[name] = _File(str(path.absolute()), path.name, suffix, contents, total)
    return named


def _baselines(
    course: Course, names: Sequence[str], gated: bool, notes: list[str], report: Progress
) -> list[_Entry]:
    policies: dict[str, Any] = {}
    if {"retuned", "mpc"} & set(names):
        report("Retuning LQR", 0, 1)
        gain = retuned_gain(course, gated)
        listed = ", ".join(f"{each:.4g}" for each in gain)
        notes.append(f"With the gate {'on' if gated else 'off'}, the retuned gain is [{listed}].")
        policies |= {"retuned": Gains(course.design.lqr_gain - gain), "mpc": Mpc(course.design, gain)}
    return [_Entry(name, gated, policy) for name, policy in policies.items() if name in names]


def _tasks(entries: list[_Entry], seeds: range, ticks: int) -> list[_Task]:
    """Batches of episodes. One that has room takes several values of a sweep, and the rest get their own."""
    size, tasks = int(np.clip(BATCH_TICKS // ticks, 1, BATCH_EPISODES)), []
    for batch in (seeds[start : start + size] for start in range(0, len(seeds), size)):
        others, swept = ([each for each in entries if each.swept == wanted] for wanted in (False, True))
        at_once = size // len(batch)
        tasks.append(_Task(batch, others + swept[:at_once]))
        tasks += [
            _Task(batch, swept[start : start + at_once]) for start in range(at_once, len(swept), at_once)
        ]
    return tasks


def _ride(task: _Task, course: Course) -> tuple[list[Measures], list[float]]:
    """A task's measures and its roads' scales, on a worker. What a policy prints is kept apart."""
    roads = course.roads(task.seeds)
    episodes, measures = course.episodes(task.seeds, roads), []
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):

        def fresh(policy: Any) -> Any:
            return policy.source(Path(scratch)) if isinstance(policy, _File) else copy.deepcopy(policy)

        for (swept, gated, output), alike in groupby(task.entries, attrgetter("swept", "gated", "output")):
            sources = (fresh(entry.policy) for entry in alike)
            if swept:
                measures += ride_together(course, sources, episodes, gated, output)
            else:
                measures += [course.ride(source, episodes, gated, output) for source in sources]
    return measures, [scale_in(road.name)[1] for road in roads]


def _tradeoff(evaluation: Evaluation, policy: str, swept: Mapping[str, Variant]) -> Tradeoff:
    gates = {result.gated for result in evaluation.results if result.name in swept}
    points = []
    for result in sorted(evaluation.results, key=lambda result: result.name not in swept):
        variant = swept.get(result.name)
        label = variant.label(result.name) if variant else BASELINE_TITLES[result.name]
        if result.name == "lqr" and result.gated:
            label = "Gated LQR"
        elif result.name not in ("lqr", "passive") and len(gates) > 1 and not result.gated:
            label += ", no gate"
        points.append(result.point(label, variant.arguments if variant else {}))
    caption = evaluation.caption + ("" if True in gates else " No gate.")
    return Tradeoff(policy, caption, points, evaluation.notes)


def _cautions(results: list[Result]) -> list[str]:
    what = {
        "policy_failed": "raised an error or gave no finite number",
        "withdrawn": "was withdrawn by the model monitor, which --no-monitor turns off",
        "held_back": "was held back by its budget",
    }
    return [
        f"In {count:.0f} of {len(result.measures[event])} episodes"
        f"{'' if result.gated else ' with the gate off'}, {result.name} {text}. "
        f"It acted on {100 * result.measures['acted'].mean():.1f} % of all ticks, and the rest are LQR's."
        for result in results
        for event, text in what.items()
        if result.name not in ("passive", "lqr") and (count := result.measures[event].sum())
    ]
