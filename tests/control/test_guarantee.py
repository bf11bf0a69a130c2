"""The guarantee, against the simulated plant and HiGHS. scripts/check_gate.py goes on for longer."""

import numpy as np
import oracle
import pytest
import trials

import controller
from controller.config import load_config
from controller.design import design_of, under_envelope
from controller.policies.base import Policy
from controller.policies.hostile import HOSTILE
from controller.signals import Verdict
from hil.simulation.rollout import simulate

PAPER, BENCH = load_config("paper"), load_config("bench")


@pytest.fixture(scope="module")
def roads():
    return {PAPER: trials.jumpy_roads(PAPER, 10, seed=0), BENCH: trials.bench_roads(BENCH, 2500, seed=0)}


@pytest.mark.parametrize("config", [PAPER, BENCH], ids=["paper", "bench"])
@pytest.mark.parametrize("name", HOSTILE)
def test_hostile_policies_break_limits_only_without_the_gate(config, name, roads):
    ride = trials.hostile_ride(config, name, roads[config])
    assert not ride.broke_limit.any()
    if config is BENCH:
        assert Verdict.RECOVER.code not in ride.verdicts
    if name != "nan":  # which proposes nothing
        assert trials.hostile_ride(config, name, roads[config], gated=False).broke_limit.all()


@pytest.mark.parametrize(
    "changes",
    [
        {"sensing": {"delay_ticks": 0}},
        {"sensing": {"delay_ticks": 4}},
        {"rate_hz": 500},
        {"plant": {"force_gain": 0.8}},
        {"simulation": {"friction_n": 0.5}},
    ],
    ids=str,
)
def test_the_guarantee_holds_on_other_configs(changes):
    config = load_config("bench", **changes)
    rough = trials.bench_roads(BENCH, 2000, seed=1)[1:]
    rough = [road * 0.999 / design_of(config).envelope_ratio(road) for road in rough]
    for name in ("pump-travel", "random"):
        supervisor = controller.load(config, HOSTILE[name](config, 1), episodes=2)
        assert not simulate(supervisor, np.array(rough)).broke_limit.any()
        assert not supervisor["model_failed"].any()


def test_the_gate_helps_lqr_and_costs_a_comfort_gain_little():
    roads, gain = trials.paper_roads(PAPER, 400), trials.comfort_gain(PAPER)
    gated, free = (trials.linear_ride(PAPER, None, roads, gate).broke_limit.sum() for gate in (True, False))
    assert gated < free
    gated, free = (trials.paper_cost(trials.linear_ride(PAPER, gain, roads, gate)) for gate in (True, False))
    assert gated < 1.05 * free


@pytest.mark.parametrize("config", [PAPER, under_envelope(BENCH), BENCH], ids=["paper", "envelope", "known"])
def test_the_gate_agrees_with_highs(config):
    cases = list(oracle.cases(design_of(config).sets, 400, seed=0))
    for gate in ({}, {"warm_pivots": 3}, {"warm_pivots": 0}):
        counts = oracle.compare(controller.load(load_config(config, gate=gate), None, known_road=True), cases)
        assert 100 < counts.pop("certified") < counts.pop("cases")
        assert not any(counts.values()), counts
    osqp = load_config(config, gate={"solver": "osqp", "warm_pivots": 0})
    on_osqp = controller.load(osqp, None, known_road=True)
    counts = oracle.compare(on_osqp, cases[::11])
    assert counts["unsafe"] == 0 < counts["certified"]


def test_a_solver_out_of_iterations_leaves_the_stored_plan_in_charge(roads):
    starved = load_config("bench", gate={"warm_pivots": 0, "max_iterations": 1})
    ride = trials.hostile_ride(starved, "random", roads[BENCH])
    assert not ride.broke_limit.any()


def test_on_a_wrong_model_the_policy_is_withdrawn_before_an_end_stop():
    rigs = trials.corner_rigs(BENCH)[:16]
    attacks = trials.wrong_model_attacks(BENCH, 2000)
    for name in ("pump-travel on the square wave", "slow push to 2 N, then an edge of -20 mm"):
        policy, road = attacks[name]
        supervisor = controller.load(BENCH, policy, episodes=len(rigs))
        ride = simulate(supervisor, road[:2200], rigs=rigs)
        assert np.abs(ride.outputs["travel_m"]).max() < BENCH.simulation.end_stop_m
        assert supervisor["model_failed"].all()
        assert not supervisor["authority"].any()


def test_a_policy_that_scribbles_on_its_inputs_cannot_fool_the_gate():
    class Scribbler(Policy):
        name = "scribbler"

        def propose(self, inputs):
            while inputs.base is not None:
                inputs = inputs.base
            inputs *= 0.1
            return 30.0

    config = load_config()
    road_m = trials.bench_roads(config, 600, 0)[0]
    rides = [simulate(controller.load(config, policy), road_m) for policy in (Scribbler(), lambda _: 30.0)]
    assert not rides[0].broke_limit.any()
    assert np.array_equal(rides[0].outputs, rides[1].outputs)


@pytest.mark.parametrize("side", [1, -1])
def test_the_envelope_allows_for_a_zero_that_was_taken_off_balance(side):
    config = load_config(
        uncertainty={"friction_n": 1.0, "off_balance_n": 1.0},
        envelope={"jump_mps": 0.05},
        simulation={"friction_n": 1.0},
    )
    supervisor = controller.load(config, lambda _: 60.0 * side)
    traces = simulate(supervisor, np.zeros(1200), stuck_m=side * 0.99 / 900)
    assert 0.015 < np.abs(traces.outputs["travel_m"]).max() <= 0.017
