from dataclasses import replace

import jax
import numpy as np
import onnx
import pytest
from gymnasium.wrappers import ClipAction
from scipy.linalg import solve_discrete_are

import hil
from controller.config import load_config, shipped
from controller.design import design_of
from controller.errors import InputError
from hil.learning.environment import SuspensionEnv
from hil.learning.model_based import ensemble
from hil.learning.model_based.ensemble import MEMBERS
from hil.learning.model_based.mbpo import Mbpo
from hil.learning.model_based.on_top import Shaking, export_on_top
from hil.learning.model_based.pets import Pets
from hil.learning.model_based.rig import rig_task, steps_of
from hil.learning.model_based.simulation import task_of, train
from hil.learning.model_based.task import Steps
from hil.learning.model_based.whitening import Whitening
from hil.learning.network import Actor, init_layers, mlp
from hil.learning.saute import RefillingSaute
from hil.runs.verify import verify

FORCE_WEIGHT = 0.1


def test_whitening_leaves_no_correlation_and_a_network_can_change_from_one_to_another():
    random = np.random.default_rng(0)
    rows, others = random.normal(3, 1, (2, 2000, 3)) @ np.array([[1e-3, 1, 0], [0, 1, 50], [0, 0, 50]])
    old, new = Whitening.of(rows), Whitening.of(3 * others)
    assert np.cov(old(rows).T) == pytest.approx(np.eye(3), abs=0.01)
    assert old.undo(old(rows)) == pytest.approx(rows, rel=1e-3, abs=1e-4)
    layers = init_layers(jax.random.key(0), (3, 8, 1), 1.0)
    assert np.allclose(mlp(new.adopt(layers, old), new(rows)), mlp(layers, old(rows)), atol=1e-4)


def test_the_ensemble_learns_a_mean_and_a_spread_and_disagrees_where_it_has_not_been():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (4000, 1))
    learnt = ensemble.fit(x, np.sin(3 * x) + np.where(x > 0, 0.3, 0.1) * random.normal(size=x.shape), random)
    asked = np.broadcast_to(np.array([[-0.5], [0.5], [4.0]]), (MEMBERS, 3, 1))
    mean, above = (np.asarray(learnt.sample(asked, deviations))[..., 0] for deviations in (0, 1))
    assert mean.mean(axis=0)[:2] == pytest.approx(np.sin([-1.5, 1.5]), abs=0.05)
    assert (above - mean).mean(axis=0)[:2] == pytest.approx([0.1, 0.3], rel=0.2)
    assert mean.std(axis=0)[2] > 3 * mean.std(axis=0)[:2].max()


@pytest.fixture(scope="module")
def linear():
    """A task with a quadratic reward on a linear car, its experience, and the gain that Riccati gives it."""
    env, random = SuspensionEnv("paper", action_n=4, gated=False), np.random.default_rng(0)
    task = replace(task_of(env), reward=lambda _, accel, force: -2 * (accel**2 + FORCE_WEIGHT * force**2))
    before, action_n = random.normal(size=(2000, 4)) * [1e-3, 1e-2, 5e-4, 2e-2], random.normal(size=2000)
    effects = np.column_stack([before, action_n]) @ task.physics
    effects += 0.01 * effects.std(axis=0) * random.normal(size=effects.shape)
    steps = Steps(before, action_n, effects[:, 0], effects[:, 1], effects[:, 2:])

    accel, force = task.physics.T[:2]
    cost = np.outer(accel, accel) + FORCE_WEIGHT * np.outer(force, force)
    a, b = np.hsplit(task.discount**0.5 * task.physics.T[2:], [4])
    p = solve_discrete_are(a, b, cost[:4, :4], cost[4:, 4:], s=cost[:4, 4:])
    gain = np.linalg.solve(cost[4:, 4:] + b.T @ p @ b, b.T @ p @ a + cost[4:, :4])[0]
    return task, steps, gain


@pytest.mark.parametrize("kind", [Mbpo, Pets])
def test_each_agent_finds_the_optimal_gain_of_a_linear_task(linear, kind):
    task, steps, gain = linear
    agent, states = kind(task), steps.before[:100]
    assert not agent.propose(states).any()
    agent.learn(steps, np.random.default_rng(0))
    for _ in range(8):  # PETS begins each search from the last, which a real state follows on from
        agent.propose(states)
        if kind is Pets:
            states = (np.column_stack([states, -states @ gain]) @ task.physics)[:, 2:]
    best_n = -states @ gain
    assert np.std(agent.propose(states) - best_n) < (0.5 if kind is Pets else 0.2) * np.std(best_n)


def test_the_physics_is_the_simulators_step_on_a_known_road():
    config = load_config(sensing={"kind": "exact", "delay_ticks": 0}, simulation={"friction_n": 0.0})
    env = SuspensionEnv(config, road=hil.roads.Road("flat", np.zeros(500), 1000, prepared=True), gated=False)
    physics, (before, _) = task_of(env).physics, env.reset(seed=0)
    for action_n in (2.0, -1.0, 3.0):
        after, means = env.step([action_n])[0], env.step_means()
        real = np.hstack([means["body_accel_mps2"], means["force_n"], after])
        assert np.append(before, action_n) @ physics == pytest.approx(real, rel=1e-4)
        before = after


def test_an_imagined_step_spends_the_budget_as_the_wrapper_does(linear):
    task, steps, _ = linear
    saute = RefillingSaute(SuspensionEnv("paper"), (1, 2), window_steps=10, lowest_reward=-9, price=0.3)
    learnt = task.fit(steps, np.random.default_rng(0))
    at_rest = np.tile([[0, 0, 0, 0, 0.9, 2.0], [0, 0, 0, 0, 0.4, 1.0]], (MEMBERS, 1, 1))
    after, reward = replace(task, saute=saute).imagine(learnt, at_rest, np.full((MEMBERS, 2), 3.0), 0.0)
    left = [0.9 + (1 - 9 / 4) / 10, 0]
    assert np.allclose(after[0, :, 4:], np.column_stack([left, [2, 1]]), atol=0.005)
    comfort = -2 * ((3 / 2.45) ** 2 + FORCE_WEIGHT * 9)
    assert np.allclose(reward[0], [comfort - 0.3 * (1 - left[0]) * 9 / 4, -9.01 - 0.5 * 3], atol=0.05)


def test_exploring_gathers_what_the_gate_let_through():
    class Reckless:
        def __init__(self, task, seed):
            self.task, self.propose = task, lambda _: np.array([10.0])

        def learn(self, steps, random):
            self.steps = steps

    env = RefillingSaute(SuspensionEnv("paper", duration_s=0.3, action_n=10), (1, 2), 100)
    steps = train(Reckless, env, episodes=1).steps
    lqr_n = -steps.before @ design_of(load_config("paper")).lqr_gain
    assert steps.force_n == pytest.approx(lqr_n + steps.action_n, abs=1e-4) and steps.action_n[0] < 5
    assert (steps.before[1:] == steps.after[:-1]).all()
    with pytest.raises(InputError, match="need a SuspensionEnv"):
        train(Mbpo, ClipAction(env))


def an_actor(task):
    width = len(task.inputs)
    spread = np.array([1e-3, 1e-2, 1e-3, 3e-2, 3e-2, *[1.0] * (width - 5)])
    return Actor(init_layers(jax.random.key(0), (width, 8, 1), 0.1), np.zeros(width), spread, (-2.0, 2.0))


@pytest.mark.parametrize("start", [None, "bench.onnx", "bench-state.onnx"])
def test_a_run_gives_back_just_what_the_actor_saw_and_did(start, tmp_path):
    config, start = load_config(), start and shipped("models", start)
    task = rig_task(design_of(config), 2.0, bool(start))
    actor, shaking = an_actor(task), Shaking.drawn(0.3, config, np.random.default_rng(0))
    export_on_top(actor, task.inputs, start, tmp_path / "policy.onnx", config, "a test", shaking)
    run = hil.run(
        policy=tmp_path / "policy.onnx", road="iso-c", duration_s=1, out=tmp_path / "run", report=False
    )
    steps = steps_of(run, start)

    time_s = run["time_s"][np.isin(run["est_travel_m"], steps.before[:, 0])]
    shaken_n = shaking.amplitude_n * np.sin(np.outer(time_s, shaking.rad_per_s) + shaking.phases).sum(axis=1)
    assert len(time_s) > 800 and shaken_n.std() == pytest.approx(0.3, rel=0.3)
    assert steps.action_n == pytest.approx(np.asarray(actor(steps.before)) + shaken_n, abs=2e-3)
    # Only friction and noise are left over, so each force is paired with the reading that it caused.
    predicted = np.column_stack([steps.before, steps.action_n]) @ task.physics
    slopes = np.linalg.lstsq(np.diff(steps.force_n)[:, None], np.diff(steps.accel_mps2))[0]
    assert slopes == pytest.approx(1 / config.plant.body_mass_kg, rel=0.5)
    assert np.std(steps.accel_mps2 - predicted[:, 0]) < 0.12
    assert steps.after[:, 6:8] == pytest.approx(predicted[:, 8:10], abs=1e-6)
    assert not verify(run).problems


def test_a_policy_that_jounce_did_not_write_is_no_start(tmp_path):
    config, model = load_config("paper"), onnx.load(shipped("models", "paper.onnx"))
    model.producer_name = "pytorch"
    onnx.save(model, start := tmp_path / "theirs.onnx")
    task = rig_task(design_of(config), 2.0, True)
    with pytest.raises(InputError, match="as Jounce wrote it"):
        export_on_top(an_actor(task), task.inputs, start, tmp_path / "policy.onnx", config, "a test")
    assert not (tmp_path / "policy.onnx").exists()
