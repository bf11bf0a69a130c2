"""Every figure that docs/evaluation.md gives for the shipped policies. Exits with 1 if a target is missed.

Road files given as arguments are ridden too, at 20 m/s; write FILE@SPACING@UNITS@COLUMN if need be.
"""

import argparse
import sys
from itertools import product
from typing import Any

import numpy as np

from controller.config import Config, load_config
from controller.design import design_of
from hil.learning.episodes import SCATTER, Course, Episodes, scattered
from hil.learning.evaluation import Result, evaluate
from hil.roads import RoadOptions
from hil.simulation.rollout import simulate
from hil.station.settings import load_station

SEED = 1_000_000
RMS, PEAK, RATE = "rms_body_accel_mps2", "peak_body_accel_mps2", "rms_force_rate_n_per_s"
FRICTIONS_N = (0.0, 0.5, 1.0)
SCATTERED_ROADS = 3  # the two generated ones and the first file
SETTLING_S = 6.0
AT_REST_M, AT_REST_MPS2 = 2e-4, 0.02

missed: list[str] = []


def target(what: str, value: float, most: float) -> None:
    print(f"  {what}: {value:.3g} (at most {most:g}){'' if value <= most else '  MISSED'}")
    if not value <= most:
        missed.append(what)


def ride(config: Config, policy: str, baselines: tuple[str, ...] = (), **settings: Any) -> list[Result]:
    """Plain LQR first, and the policy last."""
    return evaluate(config, [policy], baselines=baselines, seed=SEED, **settings).results


def check_paper(policy: str, episodes: int) -> None:
    print(f"paper, {episodes} episodes; all but LQR are gated")
    results = ride(load_config("paper"), policy, ("retuned", "mpc"), episodes=episodes)
    for each in results:
        broke = ", ".join(f"{100 * share:.2f}" for share in each.mean("broke_limit"))
        cost, ratio = each.mean("cost").text(), each.ratio("cost").text()
        print(f"  {each.name}: cost {cost}, {ratio} of LQR's; broke a limit, % (with interval): {broke}")
    target("cost against LQR", results[-1].ratio("cost").value, 0.05)
    target("% of episodes with a broken limit", 100 * results[-1].mean("broke_limit").value, 0.2)


def check_road(policy: str, episodes: int, most: float, **road: Any) -> None:
    print(f"bench, {road['road']}")
    lqr, retuned, ours = ride(load_config(), policy, ("retuned",), episodes=episodes, **road)
    target(f"RMS against LQR, {ours.ratio(RMS).text()}", ours.ratio(RMS).value, most)
    target("peak against LQR", ours.ratio(PEAK).value, 1)
    target("episodes with a broken limit", ours.measures["broke_limit"].sum(), 0)
    print(f"  LQR's RMS {lqr.mean(RMS).text()} m/s²; a gain retuned for this road", end="")
    print(f" has {retuned.ratio(RMS).text()} of it, and {retuned.ratio(PEAK).text()} of its peak")
    print(f"  force rate {ours.mean(RATE).text()} N/s; LQR's {lqr.mean(RATE).text()}", end="")
    print(f", the retuned gain's {retuned.mean(RATE).text()}")
    print(f"  worst travel {1000 * ours.measures['peak_travel_m'].max():.1f} mm", end="")
    print(f"; ticks overridden {100 * ours.measures['overridden'].mean():.2f} %")
    for friction_n, monitored in product(FRICTIONS_N, (False, True)):
        config = load_config(
            simulation={"friction_n": friction_n}, gate={"withdraw_on_model_error": monitored}
        )
        if not monitored or friction_n > config.uncertainty.friction_n:
            ours = ride(config, policy, episodes=episodes, **road)[-1]
            how = "with the model monitor" if monitored else "RMS against LQR"
            print(f"  at {friction_n:g} N of friction, {how}: {ours.ratio(RMS).text()}", end="")
            print(f"; {ours.measures['broke_limit'].sum()} broke a limit")


def check_scatter(policy: str, cars: int, road: str, road_options: RoadOptions) -> None:
    """The 16 corners, and cars drawn inside them, each against LQR on the same car."""
    config = load_config(gate={"withdraw_on_model_error": False})
    course = Course(design_of(config), load_station(None), road, options=road_options, scatter=True)
    road_m, rigs, judged, _ = course.episodes(range(SEED, SEED + 16 + cars))
    episodes = Episodes(road_m, [*corners(config), *rigs[16:]], judged)
    lqr, ours = course.ride(None, episodes, gated=False), course.ride(policy, episodes)
    target(f"scattered, {len(rigs)} cars: worst RMS against LQR", (ours[RMS] / lqr[RMS]).max(), 1)
    for name, each in {"policy": ours, "LQR": lqr}.items():
        peaks = f"{each[PEAK].max():.2f} m/s² and {1000 * each['peak_travel_m'].max():.1f} mm"
        print(f"  scattered, {name}: worst peaks {peaks}; {each['broke_limit'].sum()} broke a limit")


def check_rest(policy: str) -> None:
    """With no friction to help, does every corner come to rest after one edge of the square wave?"""
    config = load_config(gate={"withdraw_on_model_error": False}, simulation={"friction_n": 0.0})
    course, rigs = Course(design_of(config), load_station(None), "square", 1.5), corners(config)
    road_m = np.pad(course.episodes([0]).road_m[0], (0, config.ticks(SETTLING_S)), mode="edge")
    outputs = simulate(course.supervisor(policy, len(rigs)), road_m, rigs=rigs).outputs
    last = outputs[:, -config.ticks(1.0) :]
    print(f"bench, the 16 corners with no friction, {SETTLING_S:g} s after an edge")
    target("travel, mm", 1000 * np.abs(last["travel_m"]).max(), 1000 * AT_REST_M)
    target("RMS acceleration, m/s²", last["body_accel_mps2"].std(axis=1).max(), AT_REST_MPS2)


def corners(config: Config) -> list[Config]:
    return [scattered(config, shares) for shares in product((-1, 1), repeat=len(SCATTER))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "roads", nargs="*", metavar="FILE", help="the first is held to the rough road's target"
    )
    parser.add_argument("--size", type=float, default=1.0, help="the share of the episodes to run")
    parser.add_argument("--paper", default="paper.onnx", metavar="FILE", help="instead of the shipped policy")
    parser.add_argument("--bench", default="bench.onnx", metavar="FILE", help="instead of the shipped policy")
    given = parser.parse_args()
    episodes, cars = max(2, round(20 * given.size)), round(34 * given.size)

    check_paper(given.paper, max(2, round(5000 * given.size)))
    roads = [("square", RoadOptions(), 0.7), ("iso-c", RoadOptions(), 0.33)]
    for index, argument in enumerate(given.roads):
        name, spacing, units, column, *_ = f"{argument}@@@".split("@")
        options = RoadOptions(20.0, units or None, float(spacing) if spacing else None, column=column or None)
        roads.append((name, options, 1.0 if index else 0.33))
    for index, (road, options, most) in enumerate(roads):
        check_road(given.bench, episodes, most, road=road, road_options=options)
        if index < SCATTERED_ROADS:
            check_scatter(given.bench, cars, road, options)
    check_rest(given.bench)
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
