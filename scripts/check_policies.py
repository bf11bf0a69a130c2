"""The figures that docs/evaluation.md gives for the shipped policies. Exits with 1 if a target is missed.

Every reference rig but `datasheet` goes a lab's way first: `identify`, and then `jounce train` with and
without preview. Those results are kept in --folder and used again; delete it to start afresh. Each ride
goes through the ONNX file, the supervisor, the gate, the encoders and the road servo, and is judged on
true values. Road files are driven at 20 m/s for up to 12 s; write FILE@SPACING@UNITS@COLUMN if need be.
"""

import argparse
import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from controller.config import Config, load_config
from controller.design import design_of
from controller.policies.linear import Gains
from controller.policies.loading import WITH_MEMORY, WITH_PREVIEW, PolicySource
from controller.signals import OVERRIDES
from hil.identification import identify, read_logs, run_experiment
from hil.learning.baselines import hand_made_isolator, retuned_gain
from hil.learning.episodes import Course
from hil.learning.evaluation import evaluate
from hil.learning.folder import POLICY
from hil.roads import Road, RoadOptions
from hil.runs.metrics import Sizes
from hil.simulation.reference_rigs import REFERENCE_RIGS, on_rig
from hil.simulation.rollout import simulate
from hil.simulation.timing import Timing
from hil.station.settings import load_station, with_drive

SEED, ROUGH_SEEDS, DURATION_S = 1_000_000, 4, 12.0
FIRST_EDGE_S = 1.5  # of `square`, which comes with no warning; only the RMS figures leave it out
SHAPES = (
    "square(height_m=0.01)",
    "square(height_m=0.015, period_s=1.6)",
    "square(period_s=8)",
    "bump",
    "pothole",
)
# The most of LQR's RMS acceleration, by preview: on `square`, and on rough roads.
AS_SHIPPED, ADAPTED = {0: (0.55, 0.10), 1: (0.08, 0.07)}, {0: (0.70, 0.18), 1: (0.12, 0.13)}
MOST_N_PER_S, MOST_TRAINING_S = 200, 120
GAPS = Timing(missed={tick for tick in range(round(1000 * DURATION_S)) if tick % 203 >= 200})
STATION = load_station()

missed: list[str] = []


class Ride(NamedTuple):
    rms_mps2: float
    tyre_m: float
    rate_n_per_s: float
    peak_mps2: float
    not_its_own: int  # ticks that were overridden, or on which it was withdrawn
    broke_limit: bool


def target(what: str, value: float, most: float) -> str:
    if value <= most:
        return ""
    missed.append(f"{what}: {value:.3g}, not {most:.3g}")
    return "!"


def identified(rig: str, folder: Path) -> Path:
    if not (path := folder / f"{rig}.yaml").exists():
        true = on_rig(load_config(), rig)
        mass_kg = true.simulated_plant.body_mass_kg
        run = run_experiment(true, mass_kg, None, out=folder / f"{rig}-experiment", report=False)
        changes = identify(read_logs([run.folder]), "bench", mass_kg).changes
        path.write_text(json.dumps({"extends": "bench", **changes}), encoding="utf-8")
    return path


def adapted(config: Path, preview_s: int) -> Path:
    out = config.with_name(f"{config.stem}-preview-{preview_s}")
    if not out.exists():
        command = "train", "--config", config, "--preview", str(preview_s), "--out", out, "--json"
        started = time.perf_counter()
        program = sys.executable, "-c", "from hil.cli.main import main; main()"
        subprocess.run([*program, *command], check=True, stdout=subprocess.DEVNULL)
        took_s = time.perf_counter() - started
        print(f"{out.name}: trained in {took_s:.0f} s{target(out.name, took_s, MOST_TRAINING_S)}")
    return out / POLICY


def ride(course: Course, policy: PolicySource, roads: list[Road], **setting: Timing) -> list[Ride]:
    """With the gate on, but for plain LQR."""
    config, ticks = course.config, max(len(road.height_m) for road in roads)
    traces = simulate(
        course.supervisor(policy, len(roads), gated=policy is not None),
        np.array([np.pad(road.height_m, (0, ticks - len(road.height_m)), mode="edge") for road in roads]),
        plates=[with_drive(STATION, config.simulation.road_drive).road_plate] * len(roads),
        **setting,
    )
    not_its_own = np.isin(traces.verdicts, [verdict.code for verdict in OVERRIDES]) | ~traces.acted
    rides = []
    for index, road in enumerate(roads):
        outputs, fade = traces.outputs[index, : len(road.height_m)], config.ticks(road.fade_s)
        first = config.ticks(FIRST_EDGE_S) if road.name.startswith("square") else fade
        sizes = Sizes(config.rate_hz).add(outputs[first : len(outputs) - fade]).metrics()
        means = (sizes[f"rms_{name}"] for name in ("body_accel_mps2", "tyre_m", "force_rate_n_per_s"))
        peak_mps2 = np.abs(outputs["body_accel_mps2"]).max()
        rides.append(Ride(*means, peak_mps2, not_its_own[index].sum(), traces.broke_limit[index]))
    return rides


def together(rides: list[Ride]) -> Ride:
    table = np.array(rides, float)
    return Ride(*table[:, :3].mean(axis=0), *table[:, 3:].max(axis=0))


def row(what: str, ours: Ride, lqr: Ride, most: float | None = None, rival: Ride | None = None) -> None:
    """Only a row with a `most` is held to the targets."""
    share, peak = ours.rms_mps2 / lqr.rms_mps2, ours.peak_mps2 / lqr.peak_mps2
    figures = {
        "RMS": (share, 3, min(most or 0, rival.rms_mps2 / lqr.rms_mps2 if rival else 1)),
        "tyre load": (ours.tyre_m / lqr.tyre_m, 2, np.inf),
        "peak": (peak, 2, 1),
        "N/s": (ours.rate_n_per_s, 0, MOST_N_PER_S),
        "not its own": (ours.not_its_own, 0, 0),
    }
    cells = (
        f"{name} {value:.{places}f}{target(f'{what}, {name}', value, limit) if most else ''}"
        for name, (value, places, limit) in figures.items()
    )
    print(f"{what:72}", *cells, target(f"{what}, broken limits", ours.broke_limit, 0), sep="  ", flush=True)


def check_rig(rig: str, told: Config, policies: dict[int, PolicySource], files: list[str]) -> None:
    square = Course(design_of(on_rig(told, rig)), STATION, "square", DURATION_S)
    rough = [replace(square, road="iso-c"), *(on_file(square, argument) for argument in files)]
    courses = [square, *rough, *(replace(square, road=name) for name in SHAPES)]
    roads = [each.roads(range(SEED, SEED + (ROUGH_SEEDS if each is rough[0] else 1))) for each in courses]

    def by_course(policy: PolicySource) -> list[Ride]:
        rides = iter(ride(square, policy, [road for own in roads for road in own]))
        return [together([next(rides) for _ in own]) for own in roads]

    lqr, ours = by_course(None), {preview_s: by_course(policy) for preview_s, policy in policies.items()}
    for index, course in enumerate(courses):
        name, retuned = f"{rig}, {roads[index][0].name}", None
        if is_rough := any(course is each for each in rough):
            gain, _ = retuned_gain(course)
            retuned = together(ride(course, Gains(course.design.lqr_gain - gain), roads[index]))
            row(f"{name}, retuned gain", retuned, lqr[index])
        for preview_s, most in (AS_SHIPPED if rig == "datasheet" else ADAPTED).items():
            seeing = " with preview" * preview_s
            if index < 2:
                by_hand = hand_made_isolator(course, told, preview_s)
                row(f"{name}, by hand{seeing}", together(ride(course, by_hand, roads[index])), lqr[index])
            held_to = most[is_rough] if index <= len(rough) else None
            row(f"{name}, policy{seeing}", ours[preview_s][index], lqr[index], held_to, retuned)
    in_gaps = (ride(square, each, roads[1][:1], timing=GAPS)[0] for each in (policies[0], None))
    row(f"{rig}, iso-c, policy, missing 3 ticks in every 203", *in_gaps)


def on_file(course: Course, argument: str) -> Course:
    name, spacing, units, column, *_ = f"{argument}@@@".split("@")
    options = RoadOptions(20.0, units or None, float(spacing) if spacing else None, column=column or None)
    road = replace(course, road=name, options=options).prepared(0)
    return replace(course, road=road, duration_s=None)


def check_paper(episodes: int) -> None:
    print(f"paper, {episodes} episodes; all but LQR are gated")
    results = evaluate("paper", baselines=("retuned", "mpc"), episodes=episodes, seed=SEED).results
    for each in results:
        broke = ", ".join(f"{100 * share:.2f}" for share in each.mean("broke_limit"))
        cost, ratio, tyre = (
            each.mean("cost").text(),
            each.ratio("cost").text(),
            each.ratio("rms_tyre_m").text(),
        )
        print(f"  {each.name}: cost {cost}, {ratio} of LQR's; tyre load {tyre}; broke a limit, %: {broke}")
    target("paper, cost against LQR", results[-1].ratio("cost").value, 0.05)
    target("paper, % of episodes with a broken limit", 100 * results[-1].mean("broke_limit").value, 0.2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roads", nargs="*", metavar="FILE", help="held to the target for rough roads")
    parser.add_argument("--only", action="append", choices=[*REFERENCE_RIGS, "paper"], help="repeat for more")
    parser.add_argument("--folder", type=Path, default=Path("runs", "check-policies"))
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    for rig in given.only or [*REFERENCE_RIGS, "paper"]:
        if rig == "paper":
            check_paper(5000)
        elif rig == "datasheet":
            check_rig(rig, load_config(), {0: WITH_MEMORY, 1: WITH_PREVIEW}, given.roads)
        else:
            config = identified(rig, given.folder)
            check_rig(
                rig, load_config(config), {each: adapted(config, each) for each in ADAPTED}, given.roads
            )
    sys.exit("\n  ".join(["Missed:", *missed]) if missed else 0)


if __name__ == "__main__":
    main()
