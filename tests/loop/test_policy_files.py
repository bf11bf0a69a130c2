"""A run must hold all that decided its policy's answers."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import controller
import hil
from controller.config import load_config
from controller.errors import InputError
from hil.learning.folder import START, save_settings
from hil.learning.settings import Settings
from hil.runs.verify import verify

STATE = np.array([1e-4, 2e-3, -1e-4, 3e-3])
GAIN = np.array([[100], [20], [-30], [4]], np.float32)
node = helper.make_node


def floats(name, width=1):
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", width])


def write(path, *last_nodes, gain=GAIN, **saving):
    """A linear policy, whose force `last_nodes` turn into y."""
    constants = {"gain": gain, "half": np.float32(0.5), "yes": np.True_, "no": np.False_}
    graph = helper.make_graph(
        [node("MatMul", ["x", "gain"], ["force"]), *(last_nodes or [node("Identity", ["force"], ["y"])])],
        "policy",
        [floats("x", 4)],
        [floats("y")],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    Path(path).parent.mkdir(exist_ok=True)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path, **saving
    )
    return path


def branch(operator):
    return helper.make_graph([node(operator, ["force"], [operator])], operator, [], [floats(operator)])


def adjustment_n(path):
    return controller.load("paper", path).step(STATE).proposed


@pytest.fixture
def renamed():
    """A policy in two files, with other weights of the same name in the working folder."""
    apart = {"save_as_external_data": True, "location": "net.onnx.data", "size_threshold": 0}
    write("export/net.onnx", **apart)
    write("other/net.onnx", gain=-GAIN, **apart)
    shutil.copy("other/net.onnx.data", ".")
    return Path("export/net.onnx").rename("export/renamed.onnx")


@pytest.mark.parametrize(
    "last",
    [
        node("RandomNormalLike", ["force"], ["y"]),
        node("RandomUniformLike", ["force"], ["y"], seed=1.0),
        node("Dropout", ["force", "half", "yes"], ["y"]),
        node("If", ["no"], ["y"], then_branch=branch("RandomNormalLike"), else_branch=branch("Identity")),
    ],
    ids=["noise", "seeded", "dropout", "in a branch"],
)
def test_a_random_policy_is_refused_at_load(last):
    with pytest.raises(InputError, match="one input gives different outputs"):
        controller.load("paper", write("random.onnx", last))


@pytest.mark.parametrize("inputs", [["force"], ["force", "half", "no"]])
def test_dropout_that_is_switched_off_runs(inputs):
    assert adjustment_n(write("plain.onnx", node("Dropout", inputs, ["y"]))) == pytest.approx(
        STATE @ GAIN[:, 0]
    )


def test_a_run_keeps_the_weights_from_beside_the_file(renamed):
    run = hil.run(policy=renamed, duration_s=0.3)
    shutil.rmtree("export")
    assert adjustment_n(run.folder / "policy.onnx") == pytest.approx(STATE @ GAIN[:, 0])
    assert verify(run).exact


def test_a_training_keeps_the_weights(renamed):
    settings = Settings.model_construct(config=load_config(), start=str(renamed))
    save_settings(settings, Path("training"))
    shutil.rmtree("export")
    assert adjustment_n(Path("training", START)) == pytest.approx(STATE @ GAIN[:, 0])


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"cut")])
def test_weights_never_come_from_the_working_folder(renamed, damage):
    damage(Path("export/net.onnx.data"))
    with pytest.raises(InputError, match=r"weights in export.net\.onnx\.data"):
        controller.load("paper", renamed)


def test_weights_count_towards_the_size_limit(renamed, monkeypatch):
    monkeypatch.setattr("controller.policies.onnx_file.MAX_BYTES", renamed.stat().st_size + GAIN.nbytes - 1)
    with pytest.raises(InputError, match="too large"):
        controller.load("paper", renamed)
