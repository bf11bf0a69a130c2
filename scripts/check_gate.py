"""The gate's tests at full size: hostile policies, the cost of gating, HiGHS, and wrong models."""

import argparse
import itertools
import sys
from pathlib import Path

from hil.host.system import use_one_math_thread

use_one_math_thread()
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import numpy as np
import oracle
import trials

import controller
from controller.config import PRESETS, load_config
from controller.policies.hostile import HOSTILE
from hil.simulation.rollout import Rollout

SEED = 100_000  # beyond those of the tests


def hostile(size):
    paper, bench = load_config("paper"), load_config("bench")
    episodes = round(1000 * size)
    groups = {
        "paper's road": (paper, trials.paper_roads(paper, episodes, SEED, spacing_s=1)),
        "paper, dense jumps": (paper, trials.jumpy_roads(paper, episodes, SEED)),
        "bench": (bench, trials.bench_roads(bench, round(200_000 * size), SEED)),
    }
    failed = False
    for (title, (config, roads)), name in itertools.product(groups.items(), HOSTILE):
        gated, free = (trials.hostile_ride(config, name, roads, gate, SEED) for gate in (True, False))
        travel_mm, accel = (
            1e3 * gated.outputs["travel_m"].max(),
            np.abs(gated.outputs["body_accel_mps2"]).max(),
        )
        print(
            f"{title:20} {name:12} limits broken in {gated.broke_limit.sum()} of {len(roads)} episodes "
            f"({free.broke_limit.sum()} without the gate); peaks {travel_mm:.2f} mm, {accel:.3f} m/s²"
        )
        failed |= gated.broke_limit.any()
    return not failed


def price(size):
    config = load_config("paper")
    roads = trials.paper_roads(config, round(5000 * size), SEED)
    broken = [trials.linear_ride(config, None, roads, gated).broke_limit.mean() for gated in (True, False)]
    gain = trials.comfort_gain(config)
    cost = [trials.paper_cost(trials.linear_ride(config, gain, roads, gated)) for gated in (True, False)]
    print("LQR breaks a limit in {:.2%} of episodes with the gate and {:.2%} without".format(*broken))
    print(
        f"A comfort gain costs {cost[0]:.3f} with it and {cost[1]:.3f} without: {cost[0] / cost[1] - 1:+.1%}"
    )
    return broken[0] <= broken[1] and cost[0] < 1.05 * cost[1]


def highs(size):
    passed = True
    for preset in PRESETS:
        cases = list(oracle.cases(controller.load(preset, None).design.sets, round(50_000 * size), SEED))
        for gate in ({}, {"warm_pivots": 0}, {"solver": "osqp"}, {"solver": "osqp", "warm_pivots": 0}):
            osqp_alone = len(gate) == 2  # too slow for every case
            supervisor = controller.load(load_config(preset, gate=gate), None)
            counts = oracle.compare(supervisor, cases[:: 21 if osqp_alone else 1])
            print(preset, gate or "defaults", counts, flush=True)
            faults = ["unsafe"] if "solver" in gate else ["unsafe", "refused", "far", "effort"]
            passed &= not any(counts[fault] for fault in faults)
    return passed


def wrong_model(size):
    config = load_config("bench")
    rigs = trials.corner_rigs(config)
    worst_mm = {}
    for name, (policy, road) in trials.wrong_model_attacks(config, round(9000 * size)).items():
        ride = trials.simulate(controller.load(config, policy, episodes=len(rigs)), road, rigs=rigs)
        worst_mm[name] = 1e3 * np.abs(ride.outputs["travel_m"]).max()
        print(f"{name:44} worst travel {worst_mm[name]:.2f} mm on {len(rigs)} rigs")
    return max(worst_mm.values()) < 1e3 * config.simulation.end_stop_m


def false_alarms(size):
    config = load_config("bench")
    roads = trials.bench_roads(config, round(400_000 * size), SEED)
    worst = 0.0
    for policy in ("bench.onnx", HOSTILE["random"](config, SEED), HOSTILE["pump-travel"](config, SEED)):
        supervisor = controller.load(config, policy, episodes=len(roads))
        rollout = Rollout(supervisor, roads)
        for _ in range(rollout.ticks):
            rollout.step()
            worst = max(worst, *supervisor["model_error"].tolist())
    print(f"In {3 * roads.size * config.tick_s / 60:.0f} minutes: model error up to {worst:.2f} of its bound")
    return worst <= 1


CHECKS = {check.__name__: check for check in (hostile, price, highs, wrong_model, false_alarms)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument("--size", type=float, default=1.0, help="a share of the full size")
    options = parser.parse_args()
    failures = [name for name in options.only if not CHECKS[name](options.size)]
    sys.exit(f"Failed: {', '.join(failures)}" if failures else 0)
