"""The gate's tests at full size: hostile policies, the cost of gating, HiGHS, and wrong models.

The first two are of the envelope; check_known_road.py has their like for a known road.
"""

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
from controller.config import load_config
from controller.design import design_of, under_envelope
from controller.policies.hostile import HOSTILE
from hil.simulation.rollout import Rollout

SEED = 100_000  # beyond those of the tests
GATES = {
    "paper": load_config("paper"),
    "envelope": under_envelope(load_config()),
    "known road": load_config(),
}


def hostile(size):
    paper, bench = GATES["paper"], GATES["envelope"]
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
    for name, config in GATES.items():
        cases = list(oracle.cases(design_of(config).sets, round(50_000 * size), SEED))
        for gate in ({}, {"warm_pivots": 0}, {"solver": "osqp"}, {"solver": "osqp", "warm_pivots": 0}):
            osqp_alone = len(gate) == 2  # too slow for every case
            supervisor = controller.load(load_config(config, gate=gate), None, known_road=True)
            counts = oracle.compare(supervisor, cases[:: 21 if osqp_alone else 1])
            print(name, gate or "defaults", counts, flush=True)
            faults = ["unsafe"] if "solver" in gate else ["unsafe", "refused", "far", "effort"]
            passed &= not any(counts[fault] for fault in faults)
    return passed


def wrong_model(size):
    bench = load_config("bench")
    rigs, worst_m = trials.corner_rigs(bench), {}
    for gate in ("envelope", "known road"):
        for name, (policy, road) in trials.wrong_model_attacks(bench, round(9000 * size)).items():
            supervisor = controller.load(GATES[gate], policy, episodes=len(rigs), known_road=True)
            travel_m = np.abs(trials.simulate(supervisor, road, rigs=rigs).outputs["travel_m"])
            worst_m[gate, name] = travel_m.max()
            print(f"{gate:10} {name:44} worst travel {1e3 * travel_m.max():.2f} mm on {len(rigs)} rigs")
    return max(worst_m.values()) < bench.simulation.end_stop_m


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
