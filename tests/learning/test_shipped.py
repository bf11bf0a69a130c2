"""A short form of scripts/check_policies.py."""

from itertools import product

import numpy as np
import pytest

import controller
from controller.config import load_config
from controller.policies.naming import preview_s
from hil.learning.episodes import scattered
from hil.learning.evaluation import evaluate
from hil.roads.generate import square_road
from hil.simulation.rollout import simulate

RMS = "rms_body_accel_mps2"


def test_the_paper_policy_costs_a_twentieth_of_lqr():
    policy = evaluate("paper", baselines=[], episodes=300, seed=7000).results[-1]
    assert policy.ratio("cost").high < 0.05
    assert policy.mean("broke_limit").low < 0.002


@pytest.mark.parametrize(("road", "most"), [("square", (0.55, 0.35)), ("iso-c", (0.1, 0.07))])
def test_the_bench_policies_suit_both_roads_without_the_gates_help(road, most):
    """Here `square` counts with its first edge, which even a preview comes too late for."""
    policies = ["bench.onnx", "bench-preview.onnx"]
    _, *ours = evaluate(
        "bench", policies, baselines=[], road=road, episodes=2, seed=7000, duration_s=6
    ).results
    for policy, share in zip(ours, most, strict=True):
        assert policy.ratio(RMS).value < share
        assert policy.ratio("peak_body_accel_mps2").value < 1
        assert policy.mean("rms_force_rate_n_per_s").value < 200
        assert not policy.interfered and not policy.measures["broke_limit"].any()


@pytest.mark.parametrize("policy", ["bench.onnx", "bench-preview.onnx"])
def test_after_a_step_the_body_comes_back_to_the_middle(policy):
    config = load_config()
    road_m = np.pad(square_road(config, 300).height_m, (0, 9000), mode="edge")
    last = simulate(controller.load(config, policy, gated=False), road_m).outputs[:, -1000:]
    assert np.abs(last["travel_m"]).max() < 1e-3
    assert last["body_accel_mps2"].std() < 0.03


def test_the_state_policy_brings_every_corner_to_rest_with_no_friction_to_help():
    config = load_config(gate={"withdraw_on_model_error": False}, simulation={"friction_n": 0.0})
    rigs = [scattered(config, shares) for shares in product((-1, 1), repeat=4)]
    road_m = np.pad(square_road(config, 300).height_m, (0, 5000), mode="edge")
    last = simulate(controller.load(config, episodes=16), road_m, rigs=rigs).outputs[:, -1000:]
    assert np.abs(last["travel_m"]).max() < 2e-4
    assert last["body_accel_mps2"].std(axis=1).max() < 0.02


@pytest.mark.parametrize("preset", ["bench", "paper"])
def test_a_presets_policy_is_causal_and_says_how_it_was_made(preset):
    policy = controller.load(preset, known_road=True).policy
    assert preview_s(policy.inputs) == 0
    assert "rode best with the gate on" in policy.metadata["made_by"]
