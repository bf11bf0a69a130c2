import numpy as np
import pytest

from controller.config import load_config
from controller.design import design_of
from controller.errors import InputError


@pytest.fixture
def load(tmp_path):
    def write_and_load(text, name="lab.yaml"):
        (tmp_path / name).write_bytes(text.encode())
        return load_config(tmp_path / name)

    return write_and_load


def test_a_file_changes_only_what_it_lists(load):
    config = load("extends: bench\nlqr: {force_weight: 1e-3}\nplant:\n  spring_n_per_m: 01040\n")
    assert config == load_config("bench", lqr={"force_weight": 0.001}, plant={"spring_n_per_m": 1040})


def test_files_chain_and_name_their_neighbours(load, tmp_path):
    (tmp_path / "mine.py").touch()
    load("extends: paper\npolicy: mine.py:Mine\nduration_s: 3", name="base.yaml")
    config = load("extends: base.yaml\nsimulation: {plant: {body_mass_kg: 3}}")
    assert (config.policy, config.duration_s) == (f"{tmp_path.resolve() / 'mine.py'}:Mine", 3)
    assert config.simulated_plant == load_config("paper", plant={"body_mass_kg": 3}).plant


def test_a_file_from_notepad_reads_the_same(load):
    assert load("\ufeff# Our rig\r\n\r\nExtends: BENCH\r\nRate_Hz: 5E2\r\n") == load_config(
        "bench", rate_hz=500
    )


@pytest.mark.parametrize(("text", "ticks"), [("", 3), ("rate_hz: 500", 1), ("rate_hz: 4000", 3)])
def test_the_usual_gap_is_three_ticks_or_as_many_as_fit_in_3_ms(load, text, ticks):
    assert load(f"extends: bench\n{text}").gate.missed_ticks == ticks
    assert load(f"extends: bench\n{text}\ngate: {{missed_ticks: 2}}").gate.missed_ticks == 2


def test_lqr_may_be_a_gain_or_a_whole_q():
    def gain(**lqr):
        return design_of(load_config("bench", lqr=lqr)).lqr_gain

    diagonal, coupled = np.diag([450, 30, 5, 0.01]), np.outer([20, 5, -3, 0], [20, 5, -3, 0])
    assert gain(gain=[0, 150, 0, 0]).tolist() == [0, 150, 0, 0]
    assert gain(state_weights=diagonal.tolist()) == pytest.approx(gain())
    step, cost = design_of(load_config("bench")).model.prompt, np.zeros((4, 4))
    for _ in range(20_000):  # Riccati's recursion
        expected = step.b @ cost @ step.a / (0.01 + step.b @ cost @ step.b)
        cost = coupled + step.a.T @ cost @ (step.a - np.outer(step.b, expected))
    assert gain(state_weights=coupled.tolist()) == pytest.approx(expected, rel=1e-6)
    for weights, message in (
        ((-coupled).tolist(), "semidefinite"),
        ([1, -1, 1, 1], "state_weights.1: .*greater than or equal to 0"),
    ):
        with pytest.raises(InputError, match=message):
            gain(state_weights=weights)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("plant:\n  body_mas_kg: 2", r"line 3: plant.body_mas_kg: unknown key; did you mean `body_mass_kg`"),
        ("zzz: 2", r"line 2: zzz: unknown key; use format, rate_hz"),
        ("rate_hz: 500\nrate_hz: 600", r"line 3: `rate_hz` is given twice"),
        ("rate_hz: .nan", r"line 2: rate_hz: .*finite"),
        ("rate_hz: true", r"line 2: rate_hz: .*number"),
        ("rate_hz: '500'", r"line 2: rate_hz: .*without quotes"),
        ("plant: {body_mass_kg: -1}", r"line 2: plant.body_mass_kg: .*above zero, not -1"),
        ("plant:\n  body_mass_kg: 2,45", r"line 3: .*2,45 with a decimal point"),
        ("limits: {travel_m: [0.017, -0.017]}", r"line 2: limits.travel_m: give \[lowest, highest\]"),
        ("limits: {force_n: [-1, null]}", r"line 2: limits.force_n.1"),
        ("gate: {solver: gurobi}", r"'daqp' or 'osqp'"),
        ("gate: {road: envelope, later_moves_s: [50]}", r"spans over 2000 ticks"),
        ("sensing: {kind: exact}", r"line 2: sensing: exact sensing has no delay"),
        ("\n".join(f"key{index}: 1" for index in range(9)), r"key4: .*\nand 4 more$"),
        ("format: 2", r"line 2: format"),
        ("plant: [", r"not valid YAML"),
        ("plant: !!python/object/apply:os.getcwd []", r"line 2: plant"),
        ("a: &a [1, 1]\nb: [*a, *a]", r"alias"),
        ("a: " + "[" * 5000 + "]" * 5000, r"nest at most"),
        ("#" * 200_000, r"too large"),
    ],
    ids=lambda text: text[:24],
)
def test_mistakes_are_refused_with_their_place(load, text, message):
    with pytest.raises(InputError, match=message):
        load(f"extends: bench\n{text}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: lab.yaml", "circle"),
        ("extends: bnech", "no config 'bnech'"),
        ("", "holds no settings"),
        ("rate_hz: 500", "extends:"),
        ("- 1", "key: value"),
    ],
)
def test_files_with_nothing_to_stand_on_are_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
