"""A short form of scripts/check_policies.py."""

from itertools import product

import numpy as np
import pytest

import controller
from controller.config import load_config
from hil.learning.episodes import scattered
from hil.learning.evaluation import evaluate
from hil.roads.generate import square_road
from hil.simulation.rollout import simulate

RMS = "rms_body_accel_mps2"


def test_the_paper_policy_costs_a_twentieth_of_lqr():
    policy = evaluate("paper", baselines=[], episodes=300, seed=7000).results[-1]
    assert policy.ratio("cost").high < 0.05
    assert policy.mean("broke_limit").low < 0.002


@pytest.mark.parametrize(("road", "most"), [("square", 0.7), ("iso-c", 0.33)])
def test_the_bench_policy_suits_both_roads(road, most):
    policy = evaluate("bench", baselines=[], road=road, episodes=3, seed=7000, duration_s=6).results[-1]
    assert policy.ratio(RMS).value < most
    assert policy.ratio("peak_body_accel_mps2").value < 1
    assert policy.ratio("rms_force_rate_n_per_s").value < 3
    assert not policy.measures["broke_limit"].any()
    assert not policy.measures["withdrawn"].any()


def test_the_bench_policy_brings_every_corner_to_rest_with_no_friction_to_help():
    config = load_config(gate={"withdraw_on_model_error": False}, simulation={"friction_n": 0.0})
    rigs = [scattered(config, shares) for shares in product((-1, 1), repeat=4)]
    road_m = np.pad(square_road(config, 300).height_m, (0, 5000), mode="edge")
    last = simulate(controller.load(config, episodes=16), road_m, rigs=rigs).outputs[:, -1000:]
    assert np.abs(last["travel_m"]).max() < 2e-4
    assert last["body_accel_mps2"].std(axis=1).max() < 0.02


@pytest.mark.parametrize("preset", ["bench", "paper"])
def test_a_shipped_policy_sees_only_the_state_and_says_how_it_was_made(preset):
    policy = controller.load(preset).policy
    assert len(policy.inputs) == 4
    assert "rode best with the gate on" in policy.metadata["made_by"]
