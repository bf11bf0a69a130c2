"""Policies with memory: the isolator, its likenesses in JAX, and its training."""

import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from command import call

import controller
from controller.config import load_config, shipped
from controller.design import design_of
from controller.errors import InputError
from controller.policies.cell import CellPolicy
from controller.policies.guide import Guidance, Guide
from controller.policies.isolator import Isolator, Tuning
from controller.policies.onnx_file import with_metadata
from hil.learning.checkpoint import save_checkpoint
from hil.learning.descent.memory import curriculum, ideal, surrogate
from hil.learning.evaluation import evaluate
from hil.learning.export import export_cell
from hil.learning.folder import load_settings
from hil.learning.training import starting_point, train
from hil.roads.generate import bump_road, iso_road
from hil.simulation.reference_rigs import REFERENCE_RIGS
from hil.simulation.rollout import simulate
from hil.simulation.timing import Timing
from hil.station.settings import ENCODERS, load_station

ACCEL = "body_accel_mps2"
ROUGH_M = iso_road(load_config(), 2000, seed=3).height_m


def known(rig):
    """A config that describes this reference rig exactly."""
    true = REFERENCE_RIGS[rig]
    return load_config(
        plant=true.plant.model_dump(),
        sensing={"delay_ticks": true.delay_ticks},
        simulation={"friction_n": true.friction_n},
        gate={"withdraw_on_model_error": False},
    )


def by_hand(config, preview_s=0, follow_rad_per_s=None):
    isolator = Isolator(design_of(config), Guide(config.rate_hz, preview_s, follow_rad_per_s))
    return isolator.cell(Tuning(), Guidance()), isolator.inputs


def ride(config, policy, road_m=ROUGH_M, **setting):
    policy = CellPolicy("by hand", *policy) if isinstance(policy, tuple) else policy
    return simulate(controller.load(config, policy, gated=False), road_m, **setting).outputs[0]


@pytest.mark.parametrize("rig", ["datasheet", "light", "stiff"])
def test_the_isolator_leaves_the_body_less_than_friction_alone_would_give_it(rig):
    config = known(rig)
    friction_mps2 = config.simulation.friction_n / config.plant.body_mass_kg
    assert ride(config, by_hand(config))[ACCEL].std() < friction_mps2 / 3


def test_missed_ticks_do_not_jolt_the_body():
    config, gaps = known("datasheet"), Timing(missed={tick for tick in range(2000) if tick % 53 >= 50})
    in_gaps, lqr = (ride(config, policy, timing=gaps)[ACCEL] for policy in (by_hand(config), None))
    assert in_gaps.std() < lqr.std() / 4


@pytest.mark.parametrize("rig", ["light", "stiff"])
def test_the_surrogate_rides_as_the_simulator_does_with_friction_and_a_fractional_delay(rig):
    config = known(rig)
    (cell, inputs), cars = by_hand(config), surrogate.cars_of([config])
    counts_m = [load_station().wiring.scale(role) for role in ENCODERS]
    roads = np.pad(ROUGH_M, 1, mode="edge")[:, None], np.zeros((len(ROUGH_M), 1, 0))
    _, trace = surrogate.drive(
        config, counts_m, cell, cars, surrogate.at_rest(cars, cell), *roads, jax.random.key(0)
    )
    real = ride(config, (cell, inputs))
    assert np.std(trace.travel_m[:, 0] - real["travel_m"]) < 0.1 * real["travel_m"].std()
    assert trace.accel_mps2.std() == pytest.approx(real[ACCEL].std(), rel=0.2)


def test_the_body_does_what_the_guide_wants_as_the_ideal_car_takes_it_to():
    config = known("datasheet")
    road_m, stride = bump_road(config, 3001, length_s=0.6).height_m, ideal.stride_ticks(config)
    heights_m = road_m[:2001:stride, None], road_m[::stride, None]
    trace = ideal.drive(
        config, Guide(config.rate_hz, 0.64, 8), Guidance(), ideal.cars_of([config]), *heights_m
    )
    real = ride(config, by_hand(config, 0.64, 8), road_m)[:2000:stride]
    assert np.abs(trace.travel_m[:, 0] - real["travel_m"]).max() < 0.1 * np.abs(real["travel_m"]).max()


def test_an_exported_cell_rides_as_it_did(tmp_path):
    config = known("heavy")
    cell, inputs = by_hand(config, 0.5)
    export_cell(cell, tmp_path / "cell.onnx", config, inputs, "a test", {})
    from_file, direct = (ride(config, each)["force_n"] for each in (tmp_path / "cell.onnx", (cell, inputs)))
    assert np.std(from_file - direct) < 0.03 * direct.std()


@pytest.mark.parametrize(
    ("given", "preview_s", "memory", "expected"),
    [
        (None, None, True, ("bench.onnx", True, 0)),
        (None, 0.5, True, ("bench-preview.onnx", True, 0.5)),
        (None, None, False, ("bench-state.onnx", False, 0)),
        ("bench-preview.onnx", None, True, ("bench-preview.onnx", True, 1)),
        ("bench-preview.onnx", 0, True, ("bench-preview.onnx", True, 0)),
        ("bench-state.onnx", None, True, ("bench-state.onnx", False, 0)),
    ],
)
def test_adapting_starts_from_the_shipped_policy_of_the_kind_asked_for(given, preview_s, memory, expected):
    config = load_config(plant={"spring_n_per_m": 1000})
    start, *rest = starting_point(config, given, preview_s, memory)
    assert (Path(start).name, *rest) == expected


def test_training_trades_comfort_for_tyre_load_and_resumes_exactly(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, value in {"LAP_S": 3.0, "LANES_ON_ONE_ROAD": 4, "STRETCH_LANES": 4, "CAR_POOL": 4}.items():
        monkeypatch.setattr(curriculum, name, value)
    monkeypatch.setattr("hil.learning.descent.memory.pupil.WithMemory.learning_rate", 0.06)

    def save_and_keep(path, learner, notes):
        save_checkpoint(path, learner, notes)
        if len(notes["curve"]) == 2:
            shutil.copytree("whole", "halfway")

    monkeypatch.setattr("hil.learning.descent.training.save_checkpoint", save_and_keep)
    asked = "--from", "bench-preview.onnx", "--road", "iso-c", "--tyre-weight", 1, "--updates", 101
    status, answer, err = call(capsys, "train", *asked, "--out", "whole", "--json")
    assert status == 0, err
    policies = ["bench-preview.onnx", answer["policy"]]
    _, before, after = evaluate(
        "bench", policies, baselines=[], road="iso-c", episodes=2, duration_s=3
    ).results
    assert after.name.endswith("with 1 s of preview")
    assert after.mean("rms_tyre_load_n").value < 0.8 * before.mean("rms_tyre_load_n").value
    assert after.mean(f"rms_{ACCEL}").value > before.mean(f"rms_{ACCEL}").value

    assert train(load_settings(Path("halfway")), Path("halfway")) == answer["curves"]
    assert Path("halfway/policy.onnx").read_bytes() == Path("whole/policy.onnx").read_bytes()


def test_a_file_whose_weights_are_damaged_is_refused(tmp_path, capsys):
    damaged = with_metadata(shipped("models", "bench.onnx").read_bytes(), {"weights": '{"gains": [1]}'})
    (tmp_path / "bad.onnx").write_bytes(damaged)
    status, _, err = call(capsys, "train", "--from", tmp_path / "bad.onnx", "--out", tmp_path / "out")
    assert status == 2 and "--from none" in err


def test_a_bare_supervisor_gets_the_policy_that_needs_only_the_state():
    assert controller.load("bench").policy.name == "bench-state.onnx"
    with pytest.raises(InputError, match="accelerometer"):
        controller.load("bench", "bench.onnx").step([0.002, 0, 0, 0])
