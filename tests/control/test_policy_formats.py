"""Linear systems against their own libraries, and ONNX files against the reference evaluator."""

import control
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from scipy import signal
from scipy.io import savemat

import controller
from controller.config import load_config
from controller.errors import InputError
from controller.policies.loading import load_policy
from controller.policies.systems import Linear

BENCH = load_config("bench")
RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(size=(200, 4))
A, B, C, D = np.array([[-30, 200], [-200, -5]]), *(RANDOM.normal(size=s) for s in ((2, 4), (1, 2), (1, 4)))
SYSTEM = control.ss(A, 100 * B, C, D)


def forces(source, values=VALUES):
    """Of two episodes, after a reset. The second gets the first's inputs, halved."""
    policy = load_policy(source, BENCH, episodes=2)
    for _ in range(2):
        policy.reset(slice(None))
        force_n = [np.array(policy.propose(np.array([row, row / 2]))) for row in values]
    return np.transpose(force_n)


@pytest.mark.parametrize(
    ("system", "step_s"),
    [
        (SYSTEM, 1e-3),
        (SYSTEM.sample(1e-3), 1e-3),
        (SYSTEM.sample(0.01), 0.01),
        (control.ss([], [], [], D), 1),
    ],
)
def test_python_control_gives_its_forced_response(system, step_s):
    expected_n = control.forced_response(system, np.arange(len(VALUES)) * step_s, VALUES.T).outputs[0]
    assert forces(system) == pytest.approx(np.array([expected_n, expected_n / 2]), abs=1e-9)
    assert load_policy(system, BENCH).rate_hz == (1 / step_s if system.dt else None)


def test_transfer_functions_and_labels():
    time_s = np.arange(len(VALUES)) * 1e-3
    expected_n = [signal.lsim(([40, gain], [1, 25]), VALUES[:, gain], time_s)[1] for gain in (0, 1)]
    two = control.tf([[[40, 0], [40, 1]]], [[[1, 25], [1, 25]]], inputs=["tyre_m", "time_s"], outputs="total")
    assert forces(two, VALUES[:, :2])[0] == pytest.approx(sum(expected_n), abs=1e-9)
    assert (load_policy(two, BENCH).inputs, load_policy(two, BENCH).output) == (("tyre_m", "time_s"), "total")
    one = Linear(signal.lti([40, 0], [1, 25]), inputs="tyre_m")
    assert forces(one, VALUES[:, :1])[0] == pytest.approx(expected_n[0], abs=1e-9)


def test_a_mat_file_and_the_copy_that_a_run_keeps(tmp_path):
    sampled = SYSTEM.sample(0.01)
    savemat(tmp_path / "k.mat", {"a": sampled.A, "b": sampled.B, "c": sampled.C, "d": sampled.D, "Ts": 0.01})
    policy = load_policy(f"{tmp_path / 'k.mat'}(output='total')", BENCH)
    (tmp_path / "kept.mat").write_bytes(policy.stored())
    kept = load_policy(tmp_path / "kept.mat", BENCH)
    assert (kept.output, kept.rate_hz) == ("total", 100)
    assert np.array_equal(forces(tmp_path / "kept.mat"), forces(sampled))


@pytest.mark.parametrize(
    ("system", "words"),
    [
        (control.tf([1, 0], [1]), "no proper"),
        (control.tf([1], [1, 1]), "takes 1 input, and 4 are named"),
        (control.ss(A, B, np.eye(2), 0), "one output"),
        (Linear((A, B.T, C, D)), "one output"),
        (SYSTEM.sample(0.0025), "2.5 ticks"),
        (Linear(SYSTEM.sample(0.01), rate_hz=50), "discrete at 100 Hz"),
    ],
)
def test_an_unfit_system_is_refused(system, words):
    with pytest.raises(InputError, match=words):
        load_policy(system, BENCH)


def save(path, nodes, inputs, outputs, constants, kind=np.float32, metadata=None):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    sides = (
        [helper.make_tensor_value_info(n, element, s) for n, s in side.items()] for side in (inputs, outputs)
    )
    weights = [numpy_helper.from_array(np.asarray(value, kind), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "policy", *sides, weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def product(path, shape, weights=D[0], **options):
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"]), helper.make_node("ReduceSum", ["x"], ["value"])]
    return save(path, nodes, {"x": shape}, {"y": None, "value": None}, {"w": weights}, **options)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [[4], [1, 4], ["batch", 4], [1, 1, 4], ["time", "batch", "n"]])
@pytest.mark.parametrize("weights", [D[0], D.T])
def test_any_shape_runs_and_the_first_output_is_the_action(tmp_path, shape, weights, kind):
    path, expected_n = product(tmp_path / "p.onnx", shape, weights, kind=kind), VALUES[:9] @ D[0]
    tolerance = 20 * float(np.finfo(kind).eps)
    assert forces(path, VALUES[:9]) == pytest.approx(np.array([expected_n, expected_n / 2]), abs=tolerance)


def test_an_lstm_remembers_through_a_whole_run(tmp_path):
    nodes = [
        helper.make_node("LSTM", ["x", "w", "r", "", "", "h", "c"], ["all", "h2", "c2"], hidden_size=3),
        helper.make_node("MatMul", ["h2", "out"], ["y"]),
        helper.make_node("Neg", ["h2"], ["other"]),
    ]
    memory, shapes = [1, 1, 3], {"w": (1, 12, 4), "r": (1, 12, 3), "out": (3, 1)}
    constants = {name: RANDOM.normal(size=shape) for name, shape in shapes.items()}
    outputs = {"y": [1, 1, 1], "other": memory, "h2": memory, "c2": memory}
    path = save(
        tmp_path / "p.onnx", nodes, {"x": ["time", 1, 4], "h": memory, "c": memory}, outputs, constants
    )
    zeros = np.zeros(memory, np.float32)
    for force_n, values in zip(forces(path), (VALUES, VALUES / 2), strict=True):
        at_once = {"x": values[:, None].astype(np.float32), "h": zeros, "c": zeros}
        (hidden,) = ReferenceEvaluator(str(path)).run(["all"], at_once)
        assert force_n == pytest.approx((hidden @ constants["out"]).ravel(), abs=1e-4)


def test_settings_need_no_editing_of_the_file_and_stay_in_the_copy(tmp_path):
    path = product(tmp_path / "p (1).onnx", [1, 4])
    assert "scale_n" in load_policy(path, BENCH).notes[0]
    with pytest.raises(InputError, match="history=2"):
        load_policy(f"{path}(inputs=['jump', 'tyre_m'])", BENCH)
    policy = load_policy(f"{path}(inputs='jump, tyre_m', history=2, rate_hz=100, scale_n=5)", BENCH)
    (tmp_path / "kept.onnx").write_bytes(policy.stored())
    for each in policy, load_policy(tmp_path / "kept.onnx", BENCH):
        assert (each.inputs, each.notes) == (("jump@-0.01", "tyre_m@-0.01", "jump", "tyre_m"), ())
        assert each.propose(VALUES[:1]) == pytest.approx(5 * VALUES[:1] @ D[0], abs=1e-5)


def test_a_slower_file_is_held_unless_it_was_trained_in_another_loop(tmp_path):
    supervisor = controller.load("bench", product(tmp_path / "p.onnx", [4], metadata={"rate_hz": "500"}))
    proposed = [supervisor.step(state * 1e-4).proposed for state in VALUES[:4]]
    assert proposed == pytest.approx(VALUES[[0, 0, 2, 2]] @ D[0] * 1e-4, rel=1e-4)
    with pytest.raises(InputError, match="made for 100 Hz"):
        load_policy("paper.onnx", BENCH)
    assert load_policy("paper.onnx(rate_hz=100)", BENCH).rate_hz == 100
