import ast
from pathlib import Path

import numpy as np
import onnx
import pytest
import trials
from onnx import helper, numpy_helper

import controller
from controller.budget import RESTORE_ABOVE
from controller.config import PRESETS, load_config
from controller.errors import InputError
from controller.model import STATES
from controller.policies.hostile import HOSTILE
from controller.policies.onnx import policy_metadata
from controller.signals import VERDICTS
from hil.simulation.rollout import Rollout, simulate

STATE = np.array([1e-4, 2e-3, -1e-4, 3e-3])
WEIGHTS = np.array([[100.0], [20], [-30], [4]])


@pytest.fixture
def linear(tmp_path):
    def write(weights=WEIGHTS, batch="batch", kind=np.float32, metadata=None, **saving):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
        graph = helper.make_graph(
            [helper.make_node("MatMul", ["x", "w"], ["y"])],
            "linear",
            [helper.make_tensor_value_info("x", element, [batch, weights.shape[0]])],
            [helper.make_tensor_value_info("y", element, [batch, weights.shape[1]])],
            [numpy_helper.from_array(weights.astype(kind), "w")],
        )
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        helper.set_model_props(model, metadata or {})
        onnx.save(model, tmp_path / "linear.onnx", **saving)
        return tmp_path / "linear.onnx"

    return write


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_loads_with_its_policy(preset):
    supervisor = controller.load(preset)
    decision = supervisor.step(STATE.tolist())
    assert supervisor.policy.name == {"bench": "bench-state.onnx", "paper": "paper.onnx"}[preset]
    assert supervisor.policy.metadata["made_by"]
    assert decision.verdict == "pass"
    assert decision.force == pytest.approx(decision.proposed - supervisor.design.lqr_gain @ STATE)


@pytest.mark.parametrize("batch", ["batch", 1])
def test_a_bare_onnx_file_takes_the_state(linear, batch):
    path = linear(batch=batch)
    assert controller.load("paper", path).step(STATE).proposed == pytest.approx(STATE @ WEIGHTS[:, 0])
    supervisor = controller.load("paper", str(path), episodes=3)
    supervisor.observe(np.outer([1.0, 2, 3], STATE))
    assert supervisor.propose() == pytest.approx(np.array([1, 2, 3]) * (STATE @ WEIGHTS[:, 0]))


def test_metadata_picks_and_orders_the_inputs(linear):
    path = linear(WEIGHTS[:2], metadata={"inputs": "budget_left, tyre_m"})
    assert controller.load("paper", path).step(STATE).proposed == pytest.approx(100 + 20 * STATE[2])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"weights": np.ones((5, 1))}, "takes 5 inputs"),
        ({"weights": np.ones((4, 2))}, "one force"),
        ({"kind": np.int64}, "floating-point"),
        ({"batch": 8}, "shape"),
        ({"metadata": {"rate_hz": "1000"}}, "made for 1000 Hz"),
        ({"metadata": {"rate_hz": "fast"}}, "unreadable metadata"),
        ({"metadata": {"format": "2"}}, "later Jounce"),
        ({"metadata": {"inputs": "a,b,c,d"}}, "asks for 'a'"),
        ({"metadata": {"inputs": "travel_m,tyre_m,budget_left,budget_n"}}, "--budget"),
    ],
)
def test_an_unfit_onnx_file_is_refused_at_load(linear, fault, message):
    with pytest.raises(InputError, match=message):
        controller.load("paper", linear(**fault))


def test_missing_and_broken_policies_are_refused(tmp_path):
    (tmp_path / "junk.onnx").write_text("not a model")
    (tmp_path / "bad.py").write_text("1 / 0")
    (tmp_path / "fine.py").write_text("number = 3")
    refusals = {
        "absent.onnx": "no policy",
        "junk.onnx": "cannot load",
        "bad.py:Name": "ZeroDivisionError.* in bad.py, line 1",
        "fine.py": "name the function",
        "fine.py:Name": "defines no",
        "fine.py:number": "callable",
    }
    for name, message in refusals.items():
        with pytest.raises(InputError, match=message):
            controller.load("paper", str(tmp_path / name))


def test_the_user_hears_of_a_policy_for_another_plant(linear):
    path = linear(metadata=policy_metadata(load_config("paper"), STATES, "a test"))
    assert not controller.load("paper", path).policy.notes
    (note,) = controller.load(load_config("paper", plant={"body_mass_kg": 3}), path).policy.notes
    assert "body_mass_kg 2.45, here 3" in note


def test_a_class_in_a_file_keeps_memory_until_reset(tmp_path):
    (tmp_path / "mine.py").write_text(
        "class Ramp:\n"
        "    def reset(self): self.force = 0.0\n"
        "    def __call__(self, state):\n"
        "        self.force += 0.125\n"
        "        return self.force\n"
    )
    supervisor = controller.load("paper", f"{tmp_path / 'mine.py'}:Ramp", policy_output="total")
    assert [supervisor.step(STATE).force for _ in range(2)] == pytest.approx([0.125, 0.25])
    supervisor.reset()
    assert supervisor.step(STATE).force == pytest.approx(0.125)


@pytest.mark.parametrize("output", ["adjustment", "total"])
@pytest.mark.parametrize(
    "policy", [lambda _: np.nan, lambda _: -np.inf, lambda _: 1 / 0, lambda _: None, lambda state: state]
)
def test_a_failing_policy_adjusts_nothing_and_is_counted(policy, output):
    supervisor = controller.load("paper", policy, policy_output=output)
    assert supervisor.step(STATE) == supervisor.step(STATE) == controller.load("paper", None).step(STATE)
    assert supervisor["policy_faults"][0] == 2
    assert supervisor.last_policy_error


def test_a_policy_file_imports_its_neighbours(tmp_path):
    (tmp_path / "my_gains.py").write_text("PUSH_N = 0.25")
    (tmp_path / "mine.py").write_text("from my_gains import PUSH_N\ndef push(state): return PUSH_N")
    assert controller.load("paper", f"{tmp_path / 'mine.py'}:push").step(STATE).proposed == 0.25


def test_a_policy_cannot_change_the_state_that_the_gate_sees():
    def tamper(state):
        state[:] = 0
        return 0.0

    assert controller.load("paper", tamper).step(STATE * 50) == controller.load("paper", None).step(
        STATE * 50
    )


@pytest.mark.parametrize("state", [[0, 0, 0], 0.0, [0, 0, 0, np.nan], "abcd", "1234", np.zeros((4, 4)), None])
@pytest.mark.parametrize("policy", [None, "passive"])
def test_a_bad_state_is_refused_and_leaves_no_trace(state, policy):
    supervisor = controller.load("paper", policy)
    with pytest.raises(InputError, match="four finite numbers"):
        supervisor.step(state)
    assert supervisor.step(STATE) == controller.load("paper", policy).step(STATE)


def test_authority_fades_the_policy_and_passive_drives_nothing():
    assert controller.load("paper", lambda _: 0.5).tick(STATE, 0.0, authority=0.25).proposed == 0.125
    assert controller.load("paper", "passive").step(STATE)[:2] == (0, "off")


def test_a_batch_decides_as_single_steps_do_and_reset_repeats_them():
    config = load_config("paper")
    batch = controller.load(config, HOSTILE["pump-body"](config, 0), episodes=3)
    single = controller.load(config, HOSTILE["pump-body"](config, 0))
    rollout, states = Rollout(batch, trials.jumpy_roads(config, 3, seed=1)), []
    for _ in range(rollout.ticks):
        rollout.observe()
        batch.act(batch.propose())
        states.append(rollout.plants.state[2].copy())
        rollout.advance()
    ride = simulate(batch, trials.jumpy_roads(config, 3, seed=1))
    for _ in range(2):
        single.reset()
        decisions = [single.step(state) for state in states]
        assert [decision.force for decision in decisions] == ride.outputs["force_n"][2].tolist()
        assert [decision.verdict for decision in decisions] == [VERDICTS[code] for code in ride.verdicts[2]]


def test_the_budget_withdraws_a_greedy_policy_before_it_runs_out():
    config = load_config("bench", budget={"force_rms_n": 1.0, "window_s": 1.0})
    supervisor = controller.load(config, lambda _: 3.0)
    rollout, history = Rollout(supervisor, np.zeros(5000)), []
    for _ in range(rollout.ticks):
        rollout.observe()
        supervisor.act(supervisor.propose())
        history.append(
            (*supervisor["budget_left"], *supervisor["over_budget"], rollout.advance()["force_n"][0])
        )
    left, over, force_n = np.array(history).T
    assert left.min() > 0
    assert np.sum(force_n**2) <= 1.0 * 6000
    restored = np.flatnonzero(np.diff(over) < 0) + 1
    assert len(restored) > 3
    assert (left[restored] >= RESTORE_ABOVE).all()


def test_nothing_under_the_design_takes_a_config():
    above = {"config", "design", "supervisor", "loading", "onnx", "hostile"}
    for path in Path(controller.__file__).parent.rglob("*.py"):
        names = {node.id for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Name)}
        assert path.stem in above or "Config" not in names, path


def test_controller_never_imports_hil_a_clock_or_a_terminal():
    forbidden = {"hil", "time", "datetime", "rich", "typer", "serial", "structlog"}
    for path in Path(controller.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", None) or alias.name for alias in node.names]
                assert not forbidden & {name.partition(".")[0] for name in names}, path


def test_lqr_is_another_name_for_no_policy():
    supervisor = controller.load("paper", "LQR")
    assert (supervisor.policy, supervisor.gated) == (None, True)


@pytest.mark.parametrize(("option", "file"), [("policy", "policy.onnx"), ("config", "identified.yaml")])
def test_a_folder_or_a_name_without_its_suffix_gets_a_hint(tmp_path, option, file):
    (tmp_path / file).touch()
    for given in (tmp_path, (tmp_path / file).with_suffix("")):
        with pytest.raises(InputError, match=f"did you mean .*{file}"):
            controller.load(**{option: given})


def test_step_refuses_a_batch():
    with pytest.raises(InputError, match="four finite numbers"):
        controller.load("paper", None, episodes=2).step([0, 0, 0, 0])
