import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from command import call

import controller
from controller.config import load_config, shipped
from controller.errors import InputError
from controller.settings import changed
from hil.learning.checkpoint import save_checkpoint
from hil.learning.descent.curriculum import Curriculum
from hil.learning.descent.loss import fence
from hil.learning.descent.surrogate import Surrogate, cars_of
from hil.learning.episodes import scattered
from hil.learning.evaluation import evaluate
from hil.learning.folder import load_settings
from hil.learning.training import train
from hil.roads.generate import iso_road
from hil.simulation.rollout import simulate
from hil.station.settings import ENCODERS, load_station


@pytest.mark.parametrize("delay_ticks", [0.4, 1, 1.25, 2.6])
def test_the_surrogate_follows_the_simulator_whatever_the_true_delay(delay_ticks):
    """With no friction and next to no rounding, only a wrong delay could part them."""
    config = load_config(simulation={"delay_ticks": delay_ticks, "friction_n": 0})
    station = changed(load_station(), wiring={role: {"m_per_count": 1e-9} for role in ENCODERS})
    road_m, extra = iso_road(config, 1000, seed=3).height_m, np.array([300.0, -100, 0, -3])
    surrogate, road_mps = Surrogate(config), np.diff(road_m)[:, None] * config.rate_hz

    def simulated(rig):
        watching = changed(config, gate={"withdraw_on_model_error": False})
        supervisor = controller.load(watching, lambda state: extra @ state, gated=False)
        return simulate(supervisor, road_m, rigs=[rig], station=station).outputs["body_accel_mps2"][0, :-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jax.random, "uniform", lambda _, shape, **__: np.zeros(shape))
        start = cars_of([config]), surrogate.at_rest(1), road_mps, jax.random.key(0)
        accel_mps2 = surrogate.drive(lambda seen: seen @ extra, *start)[1].accel_mps2[:, 0]
    later = changed(config, simulation={"delay_ticks": delay_ticks + 0.1})
    assert np.std(accel_mps2 - simulated(config)) < np.std(accel_mps2 - simulated(later)) / 20


@pytest.mark.parametrize(("preset", "tolerance"), [("paper", 1e-4), ("bench", 0.1)])
def test_the_surrogate_rides_as_the_real_simulation_does(preset, tolerance):
    config = load_config(preset, gate={"withdraw_on_model_error": False})
    rig, extra = scattered(config, [1, -1, 0.5, -0.5]), np.array([300.0, -10, 0, -3])
    road_m = iso_road(config, config.ticks(2.0), seed=3).height_m
    supervisor = controller.load(config, lambda state: extra @ state, gated=False)
    real = simulate(supervisor, road_m, rigs=[rig]).outputs["body_accel_mps2"][0, :-1]

    surrogate, road_mps = Surrogate(config), np.diff(road_m)[:, None] * config.rate_hz
    _, trace = surrogate.drive(
        lambda seen: seen @ extra, cars_of([rig]), surrogate.at_rest(1), road_mps, jax.random.key(0)
    )
    assert np.std(trace.accel_mps2[:, 0] - real) < tolerance * real.std()


@pytest.mark.parametrize(("preset", "road"), [("paper", "envelope"), ("bench", "known")])
def test_the_fence_lies_where_the_gate_starts_to_refuse(preset, road):
    supervisor = controller.load(load_config(preset, gate={"road": road}), None, known_road=True)
    rays = np.random.default_rng(0).normal(size=(20, 5)) * [0.005, 0.05, 0.002, 0.05, 3]
    rows = fence(supervisor.design.sets, supervisor.design.lqr_gain, rays)
    for ray in rays:
        *state, action_n = ray / (rows @ ray).max()
        state, force_n = np.array(state), action_n - supervisor.design.lqr_gain @ state
        assert supervisor.gate.admits(0.99 * state, 0.99 * force_n)
        assert not supervisor.gate.admits(1.01 * state, 1.01 * force_n)


@pytest.fixture
def small(monkeypatch):
    sizes = {
        "curriculum.FENCE_ROWS": 16,
        "curriculum.TICKS_PER_UPDATE": 6000,
        "curriculum.MARKING_TICKS": 12_000,
        "curriculum.POOL_TICKS": 30_000,
        "imitation.STEPS": 50,
        "pupil.OnTheState.checkpoints": 3,
        "pupil.OnTheState.learning_rate": 0.005,
    }
    for name, value in sizes.items():
        monkeypatch.setattr(f"hil.learning.descent.{name}", value)


def test_descent_adapts_a_policy_to_a_softer_rig_and_resumes_exactly(small, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(shipped("models", "paper.onnx"), "old.onnx")
    Path("lab.yaml").write_text("extends: paper\npolicy: old.onnx\nplant: {spring_n_per_m: 600}")

    def save_and_keep(path, learner, notes):
        save_checkpoint(path, learner, notes)
        if notes["curve"][-1]["update"] == 46:
            shutil.copytree("whole", "halfway")

    monkeypatch.setattr("hil.learning.descent.training.save_checkpoint", save_and_keep)
    status, answer, err = call(
        capsys, "train", "--config", "lab.yaml", "--updates", 91, "--out", "whole", "--json"
    )
    assert status == 0 and "Adapting old.onnx" in err, err
    assert [row["update"] for row in answer["curves"]["descent"]] == [1, 46, 91]

    _, before, after = evaluate("lab.yaml", ["old.onnx", answer["policy"]], baselines=[], episodes=10).results
    assert after.mean("cost").value < before.mean("cost").value / 2
    supervisor = controller.load("lab.yaml", answer["policy"])
    assert "from old.onnx" in supervisor.policy.metadata["made_by"] and not supervisor.policy.notes
    assert supervisor.step([0, 0, 0, 0]).proposed == pytest.approx(0, abs=1e-5)

    Path("old.onnx").unlink()
    assert train(load_settings(Path("halfway")), Path("halfway")) == answer["curves"]
    assert Path("halfway/policy.onnx").read_bytes() == Path("whole/policy.onnx").read_bytes()


def curriculum(road):
    config = load_config("paper")
    return Curriculum(config, load_station(), road, seed=0)


def test_a_teacher_that_proposes_nothing_still_gives_a_fence(small):
    lessons = curriculum("paper")
    rows = lessons.loss(lessons.visit(None)).fence
    assert len(rows) > 1 and np.isfinite(rows).all()


def test_a_flat_road_is_refused(small):
    with pytest.raises(InputError, match="teaches nothing"):
        curriculum("flat")


def test_all_of_a_road_file_is_practised(small, tmp_path):
    time_s = np.arange(2000) / 100
    height_m = 1e-4 * np.sin(2 * np.pi * time_s) * (time_s > 14)
    np.savetxt(tmp_path / "late.csv", np.c_[time_s, height_m], delimiter=",", header="t_s,z_m", comments="")
    [lesson] = curriculum(str(tmp_path / "late.csv")).lessons
    assert np.abs(lesson.pool_mps).max(axis=1) == pytest.approx([0, 0, 2e-4 * np.pi, 2e-4 * np.pi], rel=0.01)


@pytest.mark.parametrize("name", ["format_1/training", "format_1/training_late", "format_2/training"])
def test_a_stored_training_resumes(small, name, tmp_path, monkeypatch):
    """The second is on `bench` with a true delay of 1.25 ticks, for which its checkpoint is a force short."""
    folder = shutil.copytree(Path(__file__).parents[1] / "stored" / name, tmp_path / name)
    with np.load(folder / "descent.npz") as stored:
        curve, episodes = json.loads(str(stored["notes"]))["curve"], stored["arr_23"].shape[1]
    settings = load_settings(folder)
    stretch_ticks = min(1500, settings.config.ticks(6.0))
    monkeypatch.setattr("hil.learning.descent.curriculum.TICKS_PER_UPDATE", episodes * stretch_ticks)
    monkeypatch.setattr("hil.learning.baselines.TUNING_TICKS", 500)
    resumed = train(settings.model_copy(update={"updates": 3}), folder)["descent"]
    assert resumed[:2] == curve and resumed[2]["update"] == 3
    assert resumed[2]["loss"] < 3 * max(curve[-1]["loss"], curve[-1]["score"])  # of the stored weights
