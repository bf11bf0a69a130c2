"""Time the supervisor beside the plain stack, under both gates, and `evaluate` and `design`.

Every contender is fed the same recorded inputs, in turns of a few hundred ticks, so that they share the
machine's moods. Roads and seeds come from --seed.
"""

import argparse
import gc
import tempfile
import time
from functools import cache, partial
from pathlib import Path

from hil.host.system import use_one_math_thread

use_one_math_thread()

import highspy
import numpy as np
import onnx
from onnx import helper, numpy_helper
from plain_stack import PlainKnownRoad, PlainStack

import controller
from controller.config import PRESETS, load_config, shipped
from controller.design import Design, design_of, under_envelope
from controller.signals import SUPERVISOR, Verdict
from hil.learning.evaluation import evaluate
from hil.roads.generate import GENERATORS, paper_road
from hil.simulation.rollout import Rollout
from hil.station.kinds import station_kind
from hil.station.settings import load_station

TURN_TICKS = 250
TURN_NS = 100_000_000
WIDTH = 64
SAME_FORCE_N = 0.01


def write_network(path, weights, force_n):
    """A 64 × 64 tanh network that gives about force_n × tanh(weights · state)."""
    layers = [
        np.tile(np.reshape(weights, (4, 1)), WIDTH),
        np.eye(WIDTH) * 2,
        np.full((WIDTH, 1), force_n / WIDTH),
    ]
    nodes = []
    for index in range(3):
        nodes.append(helper.make_node("MatMul", [f"x{index}", f"w{index}"], [f"y{index}"]))
        nodes.append(helper.make_node("Tanh", [f"y{index}"], [f"x{index + 1}"]))
    graph = helper.make_graph(
        nodes[:-1],
        "benchmark",
        [helper.make_tensor_value_info("x0", onnx.TensorProto.FLOAT, ["batch", 4])],
        [helper.make_tensor_value_info("y2", onnx.TensorProto.FLOAT, ["batch", 1])],
        [
            numpy_helper.from_array(layer.astype(np.float32), f"w{index}")
            for index, layer in enumerate(layers)
        ],
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def networks(folder, config):
    """Quiet adds a little damping; hostile pumps the suspension's resonance at full force."""
    full_n = 2 * config.limits.force_n[1]
    return {
        "quiet": write_network(Path(folder, "quiet.onnx"), [0, -2, 0, 0], 5),
        "hostile": write_network(Path(folder, "hostile.onnx"), [0, 1e3, 0, -1e3], full_n),
    }


def road_m(config, ticks, seed):
    if config.road == "paper":
        return paper_road(config, ticks, seed, min_jump_spacing_s=1).height_m
    halves = [GENERATORS[name](config, ticks // 2, seed).height_m for name in ("iso-c", "square")]
    return station_kind(config, load_station()).follow(np.concatenate([halves[0], halves[0][-1] + halves[1]]))


def record(config, policy, ticks, seed):
    """The supervisor's signals on each tick of one episode."""
    supervisor = controller.load(config, policy)
    rollout, rows = Rollout(supervisor, road_m(config, ticks, seed)), []
    for _ in range(rollout.ticks):
        rollout.observe()
        supervisor.act(supervisor.propose())
        rows.append(supervisor.signals()[0])
        rollout.advance()
    return np.array(rows)


def race(contenders, inputs, turn_ns=TURN_NS, afterwards=lambda: None):
    """Microseconds per call for each contender. A slow one leaves its turn once its time is up."""
    times = {name: [] for name in contenders}
    gc.disable()
    for first in range(0, len(inputs), TURN_TICKS):
        for name, call in contenders.items():
            turn_ends = time.perf_counter_ns() + turn_ns
            for item in inputs[first : first + TURN_TICKS]:
                started = time.perf_counter_ns()
                call(item)
                times[name].append(time.perf_counter_ns() - started)
                afterwards()
                if started > turn_ends:
                    break
    gc.enable()
    return {name: np.array(taken) / 1e3 for name, taken in times.items()}


def show(title, times):
    print(title)
    ours = np.percentile(times["Jounce"], [50, 99])
    for name, taken in times.items():
        median, tail = figures = np.percentile(taken, [50, 99])
        ratios = "" if name == "Jounce" else "   {:.1f} / {:.1f} times ours".format(*figures / ours)
        print(f"  {name:24} median {median:8.1f} µs   99th {tail:8.1f} µs{ratios}")


def time_ticks(folder, ticks, seed):
    """From the encoders to the force, on a known road. No tick may be skipped, so OSQP cannot take part."""
    config = load_config("bench")
    plate_m = road_m(config, ticks, seed)
    for mood, policy in networks(folder, config).items():
        supervisor = controller.load(config, policy, known_road=True)
        rollout, inputs, forces_n, solved = Rollout(supervisor, plate_m), [], [0.0], []
        readings_m = rollout.plants.sensed(supervisor.measures)[0]
        for _ in range(rollout.ticks):
            inputs.append((tuple(readings_m.tolist()), forces_n[-1]))
            rollout.step()
            forces_n.append(supervisor["force_n"].item())
            solved.append(supervisor["verdict"].item() != Verdict.PASS.code)

        supervisor.reset()
        supervisor.ride(plate_m)
        plain = PlainKnownRoad(supervisor.design, policy, plate_m)
        contenders = {
            "Jounce": lambda given, tick=supervisor.tick: tick(*given),
            "plain stack": lambda given, tick=plain.tick: tick(*given),
        }
        # The loop traces the road ahead after its write, and the plain stack is given it whole.
        times = race(contenders, inputs, np.inf, afterwards=supervisor.look_ahead)
        show(f"tick, bench, known road, {mood} policy", times)
        if any(solved):
            title = f"  of these, the {np.mean(solved):.0%} that did not simply pass"
            show(title, {name: taken[solved] for name, taken in times.items()})
        assert supervisor["force_n"] == forces_n[-1], "the supervisor did not repeat its own ride"
        plain = PlainKnownRoad(supervisor.design, policy, plate_m)
        apart_n = np.abs([plain.tick(*given) for given in inputs] - np.array(forces_n[1:]))
        print(f"  the forces are within {SAME_FORCE_N:g} N on {np.mean(apart_n < SAME_FORCE_N):.2%} of ticks")


def time_steps(folder, ticks, seed):
    """From a given state to the force, under the envelope."""
    for preset in PRESETS:
        config = under_envelope(load_config(preset))
        for mood, policy in networks(folder, config).items():
            states = list(record(config, policy, ticks, seed)[:, :4].copy())
            supervisor = controller.load(config, policy)
            contenders = {
                "Jounce": supervisor.step,
                "plain stack": PlainStack(supervisor.design.sets, policy).step,
                "plain stack on OSQP": PlainStack(supervisor.design.sets, policy, "osqp").step,
            }
            show(f"step, {preset}, envelope, {mood} policy", race(contenders, states))


def time_gate(folder, ticks, seed, with_peers):
    config = load_config("paper")
    rows = record(config, networks(folder, config)["hostile"], ticks, seed)
    supervisor, policy = controller.load(config, None), Path(folder, "hostile.onnx")
    records, gate = SUPERVISOR.records(rows), supervisor.gate
    active = records["verdict"] != Verdict.PASS.code
    cases = list(zip(rows[active, :4], records["proposed_n"][active], strict=True))
    total_n = {id(state): np.array([action - supervisor.design.lqr_gain @ state]) for state, action in cases}

    def ours(case):
        gate.decide(case[0][None], total_n[id(case[0])], gate.bounds, 1)

    plain, on_osqp = (
        PlainStack(supervisor.design.sets, policy),
        PlainStack(supervisor.design.sets, policy, "osqp"),
    )
    contenders = {
        "Jounce": ours,
        "plain stack": lambda case: plain.gate(*case),
        "plain stack on OSQP": lambda case: on_osqp.gate(*case),
    }
    if with_peers:
        from peers import ampyc_filter, cbfpy_filter

        contenders |= {"cbfpy": cbfpy_filter(config), "ampyc": ampyc_filter(config)}
    show(
        "gate alone, paper, constraints active",
        race(contenders, cases),
    )


def time_evaluate(ticks, seed):
    """Whole episodes on one core, roads and measures included, beside a Python loop over the plain stack."""
    for preset, road, episodes in (("paper", "paper", ticks // 12), ("bench", "iso-c", ticks // 240)):
        config = load_config(preset)
        policy = shipped("models", config.policy)
        ride = partial(evaluate, config, [policy], baselines=[], road=road, seed=seed, jobs=1)
        ride(episodes=2)
        started = time.perf_counter()
        controllers = len(ride(episodes=episodes).results)  # LQR always rides too
        ours = controllers * episodes * config.ticks(config.duration_s) / (time.perf_counter() - started)

        started, count = time.perf_counter(), 0
        for episode in range(max(episodes // 20, 1)):
            height_m = GENERATORS[road](config, config.ticks(config.duration_s), seed + episode).height_m
            for path in (policy, None):
                count += plain_episode(config, path, station_kind(config, load_station()).follow(height_m))
        plain = count / (time.perf_counter() - started)
        print(f"evaluate, {preset}: {ours:,.0f} ticks/s; plain loop {plain:,.0f}: {ours / plain:.1f} times")


def plain_episode(config, policy, road_m):
    """The plain stack, with our own compiled plant around it. Returns its ticks."""
    design, supervisor, path = design_of(config), _ungated(config), shipped("models", config.policy)
    rollout, force_n = Rollout(supervisor, road_m), supervisor["force_n"]
    sensed = rollout.plants.sensed(supervisor.measures)[0]
    stack = PlainKnownRoad(design, path, road_m) if design.knows_road and policy else _stack(config, path)
    for _ in range(rollout.ticks):
        if not policy:  # plain LQR, which has no gate
            rollout.observe()
            force_n[0] = -design.lqr_gain @ supervisor.state[0]
        else:
            force_n[0] = (
                stack.tick(sensed.tolist(), force_n.item()) if design.knows_road else stack.step(sensed)
            )
        rollout.advance()
    return rollout.ticks


@cache
def _ungated(config):
    return controller.load(config, None, gated=False)


@cache
def _stack(config, policy):
    return PlainStack(design_of(config).sets, policy)


def needed_by_highs(rows, bounds):
    """One warm LP a row: can it be broken while the others hold?"""
    rows = rows / np.abs(rows).max(axis=0)
    count, width = rows.shape
    solver, columns, free = highspy.Highs(), np.arange(width, dtype=np.int32), highspy.kHighsInf
    solver.setOptionValue("output_flag", False)
    solver.addVars(width, np.full(width, -free), np.full(width, free))
    starts = np.arange(count, dtype=np.int32) * width
    solver.addRows(
        count, np.full(count, -free), bounds, rows.size, starts, np.tile(columns, count), rows.ravel()
    )
    needed = []
    for index in range(count):
        solver.changeColsCost(width, columns, -rows[index])
        solver.changeRowBounds(index, -free, bounds[index] + 1)
        solver.run()
        if -solver.getObjectiveValue() > bounds[index] + 1e-7:
            needed.append(index)
            solver.changeRowBounds(index, -free, bounds[index])
    return np.array(needed)


def time_design(seed):
    spring = 900 * np.random.default_rng(seed).uniform(1, 1.05)  # no margins are remembered for this plant
    config = load_config("bench", plant={"spring_n_per_m": spring})
    builds = {
        "known road": Design(config).build_sets,
        "envelope": Design(under_envelope(config)).build_sets,
        "envelope, HiGHS a row": partial(Design(under_envelope(config)).build_sets, needed=needed_by_highs),
    }
    taken = []
    Design(config).build_sets()  # for its imports
    for name, build in builds.items():
        started = time.perf_counter()
        rows = len(build().bounds)
        taken.append(time.perf_counter() - started)
        print(f"design, bench, {name:22} {taken[-1]:6.2f} s, {rows} rows")
    print(f"  {taken[2] / taken[1]:.1f} times ours")
    for rate_hz in (10_000, 20_000):
        started = time.perf_counter()
        Design(load_config(config, rate_hz=rate_hz)).build_sets()
        ratio = (time.perf_counter() - started) / taken[0]
        print(f"  on a known road at {rate_hz} Hz: {ratio:.1f} times as long")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ticks", type=int, default=24_000)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--peers", action="store_true", help="needs `pip install cbfpy ampyc`")
    parser.add_argument("--only", choices=["tick", "step", "gate", "evaluate", "design"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.only in (None, "tick"):
            time_ticks(folder, options.ticks, options.seed)
        if options.only in (None, "step"):
            time_steps(folder, options.ticks, options.seed)
        if options.only in (None, "gate"):
            time_gate(folder, options.ticks, options.seed, options.peers)
        if options.only in (None, "evaluate"):
            time_evaluate(options.ticks, options.seed)
        if options.only in (None, "design"):
            time_design(options.seed)


if __name__ == "__main__":
    main()
