import jax
import numpy as np
import pytest

import controller
from controller.config import load_config
from controller.errors import InputError
from hil.learning import descent, syllabus
from hil.learning.aims import fence
from hil.learning.course import scattered
from hil.learning.descent import train_by_descent
from hil.learning.evaluation import evaluate
from hil.learning.surrogate import Surrogate, cars_of
from hil.roads.generate import iso_road
from hil.simulation.rollout import simulate


@pytest.mark.parametrize(("preset", "tolerance"), [("paper", 1e-4), ("bench", 0.1)])
def test_the_surrogate_rides_as_the_real_simulation_does(preset, tolerance):
    config = load_config(preset, gate={"withdraw_on_model_error": False})
    rig, extra = scattered(config, [1, -1, 0.5, -0.5]), np.array([300.0, -10, 0, -3])
    road_m = iso_road(config, config.ticks(2.0), seed=3).height_m
    supervisor = controller.load(config, lambda state: extra @ state, gated=False)
    real = simulate(supervisor, road_m, rigs=[rig]).outputs[0, :-1, 1]

    surrogate, road_mps = Surrogate(config), np.diff(road_m)[:, None] * config.rate_hz
    _, trace = surrogate.drive(
        lambda seen: seen @ extra, cars_of([rig]), surrogate.at_rest(1), road_mps, jax.random.key(0)
    )
    assert np.std(trace.accel_mps2[:, 0] - real) < tolerance * real.std()


def test_the_fence_lies_where_the_gate_starts_to_refuse():
    supervisor = controller.load("paper", None)
    rays = np.random.default_rng(0).normal(size=(20, 5)) * [0.005, 0.05, 0.002, 0.05, 3]
    rows = fence(supervisor.sets, rays)
    for ray in rays:
        *state, action_n = ray / (rows @ ray).max()
        state, force_n = np.array(state), action_n - supervisor.sets.gain @ state
        assert supervisor.gate.admits(0.99 * state, 0.99 * force_n)
        assert not supervisor.gate.admits(1.01 * state, 1.01 * force_n)


def test_descent_improves_a_poor_policy_and_resumes_exactly(tmp_path, monkeypatch):
    for name, value in {"FENCE_ROWS": 16, "TICKS_PER_UPDATE": 6000, "MARKING_TICKS": 12_000}.items():
        monkeypatch.setattr(syllabus, name, value)
    monkeypatch.setattr(syllabus, "POOL_TICKS", 30_000)
    monkeypatch.setattr(descent, "IMITATION_STEPS", 50)
    monkeypatch.setattr(descent, "CHECKPOINTS", 3)
    monkeypatch.setattr(descent, "LEARNING_RATE", 0.005)
    (tmp_path / "poor.py").write_text("def law(x):\n    return 450 * x[0]\n")
    config, poor = load_config("paper"), f"{tmp_path}/poor.py:law"
    kept = tmp_path / "kept.npz"

    def keep_the_middle_checkpoint(description, update, updates):
        if update == 46:
            kept.write_bytes((tmp_path / "whole.npz").read_bytes())

    def train(name, **settings):
        paths = {"path": tmp_path / f"{name}.onnx", "checkpoint": tmp_path / f"{name}.npz"}
        return train_by_descent(config, start=poor, updates=91, **paths, **settings)

    curve = train("whole", progress=keep_the_middle_checkpoint)
    assert [point["update"] for point in curve] == [1, 46, 91]
    assert train("kept") == curve
    assert (tmp_path / "kept.onnx").read_bytes() == (tmp_path / "whole.onnx").read_bytes()

    _, before, after = evaluate(config, [poor, tmp_path / "whole.onnx"], baselines=[], episodes=10).results
    assert after.mean("cost").value < before.mean("cost").value / 2
    supervisor = controller.load(config, tmp_path / "whole.onnx")
    assert "from poor.py:law" in supervisor.policy.metadata["made_by"]
    assert supervisor.step([0, 0, 0, 0]).proposed == pytest.approx(0, abs=1e-5)


def test_a_flat_road_is_refused(tmp_path):
    with pytest.raises(InputError, match="teaches nothing"):
        train_by_descent(load_config("paper"), tmp_path / "policy.onnx", roads=["flat"])
