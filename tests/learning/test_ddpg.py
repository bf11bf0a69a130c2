import jax
import numpy as np
import pytest

import controller
from controller.config import load_config, shipped
from controller.design import design_of
from controller.model import STATES
from hil.learning.ddpg.agent import Agent, Tuning
from hil.learning.ddpg.explorer import REVERSION, Explorer
from hil.learning.ddpg.simulation import typical_range
from hil.learning.environment import SuspensionEnv
from hil.learning.episodes import Course
from hil.learning.export import run_policy
from hil.learning.network import Actor, init_layers
from hil.simulation.rollout import Rollout
from hil.station.settings import load_station


def course(name, road):
    config = load_config(name)
    return Course(design_of(config), load_station(), road)


def an_actor(last_scale):
    layers = init_layers(jax.random.key(0), (4, 16, 16, 1), last_scale)
    return Actor(layers, np.full(4, 0.1), np.full(4, 0.5), (-2.0, 2.0), clip=1.5)


def test_without_noise_the_explorer_is_the_actor():
    actor, states = an_actor(3.0), np.random.default_rng(0).normal(size=(50, 4))
    assert list(map(Explorer(actor), states)) == pytest.approx(np.asarray(actor(states)), abs=1e-5)


def test_its_noise_is_ornstein_uhlenbeck_and_held_for_a_step():
    explorer = Explorer(an_actor(0.0), noise=0.05, step_ticks=2)
    first, second = np.reshape([explorer(np.zeros(4)) for _ in range(20_000)], (-1, 2)).T
    assert (first == second).all()
    assert first.std() == pytest.approx(2 * 0.05 / np.sqrt(1 - (1 - REVERSION) ** 2), rel=0.06)
    assert np.corrcoef(first[1:], first[:-1])[0, 1] == pytest.approx(1 - REVERSION, abs=0.02)


def test_a_refused_action_leaves_a_real_and_a_virtual_experience():
    env = SuspensionEnv("paper", duration_s=0.4, action_n=8, penalty=None, explore=True)
    agent = Agent(np.array([[-1] * 4, [1] * 4]), 8.0, Tuning(noise=1.0), seed=0)
    agent.update = lambda *_: None  # which would be compiled for this range alone
    _, *infos = agent.learn(env, seed=0)
    virtual = np.flatnonzero(agent.experience[:, -2] == -100)
    real = np.delete(agent.experience, virtual, axis=0)
    assert 0 < len(virtual) == sum(info["refused"] for info in infos)
    assert real[:, -3] == pytest.approx([info["applied_n"] for info in infos])
    assert (agent.experience[virtual, :8] == agent.experience[virtual - 1, :8]).all()
    assert (agent.experience[virtual, -3] != agent.experience[virtual - 1, -3]).all()


def test_updates_find_the_best_action_of_a_known_problem():
    agent, random = Agent(np.array([[-1] * 4, [1] * 4]), 2.0, Tuning(), seed=0), np.random.default_rng(0)
    states = random.uniform(-1, 1, (2000, 4))
    for state, action_n in zip(states, random.uniform(-2, 2, 2000), strict=True):
        agent.remember(
            state, state, action_n, action_n, -((action_n - state[0]) ** 2), False, terminated=True
        )
    for _ in range(40):
        agent.update(random)
    assert np.abs(agent.actor(states) - states[:, 0]).mean() < 0.1


def test_inputs_are_normalised_by_what_admissible_actions_reach():
    low, high = typical_range(SuspensionEnv("paper", inputs=(*STATES, "jump"), explore=True), seed=0)
    assert -0.015 < low[0] < -0.001 and 0.001 < high[0] < 0.015
    assert (low[4], high[4]) == (0, 1)


def test_the_shipped_agents_beat_lqr_without_the_gate():
    paper = course("paper", "paper")
    trials = paper.episodes(range(200))
    lqr = paper.ride(None, trials, gated=False)
    for name in ("opt", "safe", "combined"):
        agent = paper.ride(f"paper-{name}.onnx", trials, gated=False)
        assert agent["cost"].mean() < 0.68 * lqr["cost"].mean()
        assert agent["broke_limit"].sum() <= lqr["broke_limit"].sum()


def test_the_shipped_combination_is_safe_on_a_jump_and_else_opt():
    jumps = np.arange(40) % 2
    values = np.column_stack([np.random.default_rng(0).normal(0, 0.003, (40, 4)), jumps])
    opt, safe, combined = (
        run_policy(shipped("models", f"paper-{name}.onnx"), load_config("paper"), seen)
        for name, seen in (("opt", values[:, :4]), ("safe", values), ("combined", values))
    )
    assert combined == pytest.approx(np.where(jumps, safe, opt), abs=1e-5)


def test_the_shipped_saute_policy_keeps_each_budget_and_uses_a_larger_one():
    road_m, rms_mps2 = course("bench", "iso-c").episodes(range(3)).road_m, []
    for budget_n in (0.6, 1.0, 1.5):
        config = load_config("bench", budget={"force_rms_n": budget_n})
        supervisor = controller.load(config, "bench-saute.onnx", episodes=3)
        rollout, accel_mps2 = Rollout(supervisor, road_m), []
        for _ in range(rollout.ticks):
            rollout.observe()
            supervisor.act(supervisor.propose())
            accel_mps2.append(rollout.advance()["body_accel_mps2"].copy())
            assert not supervisor["over_budget"].any()
        rms_mps2.append(np.std(accel_mps2))
    assert rms_mps2[0] > rms_mps2[1] > rms_mps2[2]
