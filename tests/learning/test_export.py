from dataclasses import replace

import jax
import numpy as np
import onnx
import pytest

import controller
from controller.config import load_config
from controller.errors import InputError
from controller.model import STATES
from hil.learning.export import Switch, export_policy, run_policy
from hil.learning.network import Actor, init_layers

PAPER = load_config("paper")
SPREAD = np.array([0.01, 0.1, 0.002, 0.3, 1.0])


def actor(inputs=4, seed=0, **settings):
    layers = init_layers(jax.random.key(seed), [inputs, 16, 16, 1], last_scale=2.0)
    return Actor(layers, SPREAD[:inputs] / 3, SPREAD[:inputs], **{"range_n": (-1.0, 3.0)} | settings)


def by_hand(actor, values):
    x = np.clip((values - actor.centre) / actor.spread, -(actor.clip or np.inf), actor.clip or np.inf)
    for weights, biases in actor.layers[:-1]:
        x = x @ np.asarray(weights) + np.asarray(biases)
        x = np.tanh(x) if actor.activation == "tanh" else np.maximum(x, 0)
    x = (x @ np.asarray(actor.layers[-1][0]) + np.asarray(actor.layers[-1][1]))[:, 0]
    return 1 + 2 * {"tanh": np.tanh(x), "clip": np.clip(x, -1, 1), None: x}[actor.bound]


@pytest.mark.parametrize(
    ("clip", "activation", "bound"), [(1.5, "relu", "tanh"), (10.0, "tanh", "clip"), (None, "relu", None)]
)
def test_the_file_gives_the_networks_answer_into_saturation(tmp_path, clip, activation, bound):
    network = actor(clip=clip, activation=activation, bound=bound)
    export_policy(network, tmp_path / "a.onnx", PAPER, "a test")
    values = np.random.default_rng(1).normal(size=(300, 4)) * SPREAD[:4] * np.geomspace(0.1, 50, 300)[:, None]
    assert run_policy(tmp_path / "a.onnx", PAPER, values) == pytest.approx(by_hand(network, values), abs=1e-3)


def test_scaling_costs_no_node_and_the_file_says_how_it_was_made(tmp_path):
    export_policy(actor(bound=None), tmp_path / "a.onnx", PAPER, "a test")
    model = onnx.load(tmp_path / "a.onnx")
    assert [node.op_type for node in model.graph.node] == ["Gemm", "Relu", "Gemm", "Relu", "Gemm"]
    assert (model.ir_version, model.opset_import[0].version) == (8, 17)
    assert controller.load("paper", tmp_path / "a.onnx").policy.metadata["made_by"] == "a test"


def test_a_switch_follows_its_flag(tmp_path):
    inputs, safe, opt = (*STATES, "jump"), actor(5, seed=1), actor()
    export_policy(Switch("jump", (safe, inputs), (opt, STATES)), tmp_path / "a.onnx", PAPER, "a test", inputs)
    values = np.random.default_rng(1).normal(size=(50, 5)) * SPREAD
    values[:, 4] = np.arange(50) % 2
    expected = np.where(values[:, 4], by_hand(safe, values), by_hand(opt, values[:, :4]))
    assert run_policy(tmp_path / "a.onnx", PAPER, values) == pytest.approx(expected, abs=1e-4)


def test_a_diverged_network_leaves_the_old_file_alone(tmp_path):
    (tmp_path / "a.onnx").write_bytes(b"old")
    with pytest.raises(InputError, match="was not written"):
        export_policy(replace(actor(), centre=np.full(4, np.nan)), tmp_path / "a.onnx", PAPER, "a test")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a.onnx", b"old")]
