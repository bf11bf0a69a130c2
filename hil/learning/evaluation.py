"""Monte Carlo comparison: every controller rides the same episodes, so that differences are paired."""

import copy
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing, redirect_stdout
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from controller.config import Config, load_config
from controller.design import Design, design_of, lqr_warnings
from controller.errors import InputError
from controller.policies.base import PolicyOutput, require_one_total
from controller.policies.loading import FROM_CONFIG, NO_POLICY, PolicySource
from controller.policies.naming import preview_s
from controller.policies.onnx_file import read_model
from controller.sets import Progress
from controller.specs import TOTAL
from controller.sweeps import Sweep, Variant, name_of, variants
from hil.learning.bound import least_rms_mps2
from hil.learning.episodes import Course, Measures
from hil.learning.results import NO_POLICIES, Evaluation, Result, cautions
from hil.learning.rivals import rivals
from hil.learning.side_by_side import ride_together
from hil.learning.workers import spread
from hil.roads import Road, RoadOptions
from hil.roads.naming import is_generated, scale_in, scaled_name
from hil.simulation.reference_rigs import on_rig
from hil.station.settings import Station, load_station
from hil.views.tradeoff import Tradeoff

BASELINE_TITLES = {
    "passive": "Passive",
    "lqr": "LQR",
    "retuned": "Retuned LQR",
    "mpc": "MPC",
    "isolator": "Isolator",
}
BASELINES = (*BASELINE_TITLES, "bound")
MAX_EPISODES = 1_000_000
# A batch's size never depends on the workers, and so neither does any result.
BATCH_TICKS, BATCH_EPISODES = 600_000, 500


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
    bounded: bool = False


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
    told = load_config(config)
    usual = [name for name in BASELINES if name != "isolator" or told.sensing.kind == "encoders"]
    if sweep is not None:
        baselines = (*NO_POLICIES, *(baselines or ()))
    elif baselines is None:
        baselines = usual
    if unknown := [name for name in baselines if name not in usual]:
        raise InputError(f"no baseline {unknown[0]!r} for this config: choose among {', '.join(usual)}")
    if not 1 <= episodes <= MAX_EPISODES:
        raise InputError(f"give between 1 and {MAX_EPISODES:,} episodes, not {episodes}")
    config, report = on_rig(told, rig), progress or (lambda *_: None)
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

    named, previews_s = _load(course, policies, policy_output, notes)
    asked_for = [str(each).lower() for each in (*baselines, *policies)]
    entries = [_Entry("passive", False, "passive")] if "passive" in asked_for else []
    entries.append(_Entry("lqr", False, None))
    for gated in gates:
        if gated and (len(gates) > 1 or set(NO_POLICY) & {str(each).lower() for each in policies}):
            entries.append(_Entry("lqr", True, None))
        tuned = rivals(course, told, baselines, previews_s or {0.0}, gated, notes, report)
        entries += [_Entry(name, gated, policy) for name, policy in tuned.items()]
        entries += [_Entry(name, gated, policy, policy_output, bool(sweep)) for name, policy in named.items()]

    seeds, bounded = range(seed, seed + episodes), "bound" in baselines and course.discomfort != "cost"
    tasks, scales = _tasks(entries, seeds, len(first.height_m), bounded), []
    least_mps2: list[float] = []
    parts: dict[tuple[str, bool], list[Measures]] = {(entry.name, entry.gated): [] for entry in entries}
    report("Riding", 0, len(tasks))
    for done, (ridden, task_scales, bounds_mps2) in enumerate(
        spread(partial(_ride, course=course), tasks, jobs, cluster)
    ):
        for entry, measures in zip(tasks[done].entries, ridden, strict=True):
            parts[entry.name, entry.gated].append(measures)
        scales += task_scales
        least_mps2 += bounds_mps2
        report("Riding", done + 1, len(tasks))

    joined = {
        who: {key: np.concatenate([part[key] for part in own]) for key in own[0]}
        for who, own in parts.items()
    }
    results = [
        Result(name, gated, measures, joined["lqr", False]) for (name, gated), measures in joined.items()
    ]
    road = scaled_name(scale_in(first.name)[0], min(scales), max(scales))
    notes = list(dict.fromkeys(notes + cautions(results, course.discomfort)))
    evaluation = Evaluation(
        course,
        road,
        seeds,
        results,
        notes,
        rig and rig.lower(),
        None,
        np.array(least_mps2) if bounded else None,
    )
    if sweep is None:
        return evaluation
    return replace(
        evaluation, tradeoff=_tradeoff(evaluation, name_of(varied), dict(zip(named, swept, strict=True)))
    )


def _load(
    course: Course, sources: Sequence[PolicySource], output: PolicyOutput, notes: list[str]
) -> tuple[dict[str, Any], set[float]]:
    """Each policy by a name of its own, and their previews. A bad one is refused here, before any work."""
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
    return named, {preview_s(each.policy.inputs) for each in tried if each.policy}


def _tasks(entries: list[_Entry], seeds: range, ticks: int, bounded: bool) -> list[_Task]:
    """Batches of episodes. One that has room takes several values of a sweep, and the rest get their own."""
    size, tasks = int(np.clip(BATCH_TICKS // ticks, 1, BATCH_EPISODES)), []
    for batch in (seeds[start : start + size] for start in range(0, len(seeds), size)):
        others, swept = ([each for each in entries if each.swept == wanted] for wanted in (False, True))
        at_once = size // len(batch)
        tasks.append(_Task(batch, others + swept[:at_once], bounded))
        tasks += [
            _Task(batch, swept[start : start + at_once]) for start in range(at_once, len(swept), at_once)
        ]
    return tasks


def _ride(task: _Task, course: Course) -> tuple[list[Measures], list[float], list[float]]:
    """A task's measures, its roads' scales and its bounds, on a worker. A policy's prints are kept apart."""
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
    to_bound = zip(episodes.rigs, episodes.road_m, strict=True) if task.bounded else ()
    bounds_mps2 = [least_rms_mps2(rig, road_m, episodes.judged) for rig, road_m in to_bound]
    return measures, [scale_in(road.name)[1] for road in roads], bounds_mps2


def _tradeoff(evaluation: Evaluation, policy: str, swept: Mapping[str, Variant]) -> Tradeoff:
    gates = {result.gated for result in evaluation.results if result.name in swept}
    points = []
    for result in sorted(evaluation.results, key=lambda result: result.name not in swept):
        variant = swept.get(result.name)
        label = variant.label(result.name) if variant else BASELINE_TITLES.get(result.name, result.name)
        if result.name == "lqr" and result.gated:
            label = "Gated LQR"
        elif result.name not in ("lqr", "passive") and len(gates) > 1 and not result.gated:
            label += ", no gate"
        points.append(result.point(label, variant.arguments if variant else {}))
    caption = evaluation.caption + ("" if True in gates else " No gate.")
    return Tradeoff(policy, caption, points, evaluation.notes)
