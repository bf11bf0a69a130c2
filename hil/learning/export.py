"""From trained actors to one ONNX file, checked against them before it is written.

onnxruntime's cost is mostly per node, so normalisation and scaling are folded into the weights.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from jax.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from controller.arrays import Floats
from controller.config import Config
from controller.errors import InputError
from controller.model import STATES
from controller.policies.cell import Cell, CellPolicy
from controller.policies.onnx import ADJUSTMENT, OnnxPolicy, policy_metadata
from hil.host.saving import replacing
from hil.learning.network import Actor

IR_VERSION, OPSET = 8, 17  # the onnx package's own defaults run ahead of what onnxruntime loads
PROBES, CELL_PROBE_TICKS = 2048, 50
PROBE_SIZES = (0.01, 100.0)  # in spreads: from near rest to far into saturation
TOLERANCE = 1e-3  # of the action range, or of the action where that is larger


@dataclass(frozen=True)
class Switch:
    """`when_set` while the input `flag` is 1, and else `otherwise`; each with the inputs that it sees."""

    flag: str
    when_set: tuple[Actor, Sequence[str]]
    otherwise: tuple[Actor, Sequence[str]]

    def __call__(self, values: ArrayLike, inputs: Sequence[str]) -> jax.Array:
        given = jnp.asarray(values)
        when_set, otherwise = (
            actor(given[..., _places(seen, inputs)]) for actor, seen in (self.when_set, self.otherwise)
        )
        return jnp.where(given[..., inputs.index(self.flag)] > 0.5, when_set, otherwise)


def export_policy(
    policy: Actor | Switch,
    path: Path,
    config: Config,
    made_by: str,
    inputs: Sequence[str] = STATES,
) -> None:
    """Write `policy`, whose `inputs` are names from POLICY_INPUTS. `path` is replaced whole or not at all."""
    graph = Graph()
    output = graph.actor(policy, "input") if isinstance(policy, Actor) else graph.switch(policy, inputs)
    model = graph.model({"input": len(inputs)}, {ADJUSTMENT: (output, 1)})
    said = policy_metadata(config, tuple(inputs), made_by)
    write_checked(model, said, path, lambda draft: _acts_as(policy, draft, config, inputs))


def export_cell(
    cell: Cell, path: Path, config: Config, inputs: Sequence[str], made_by: str, more: Mapping[str, str]
) -> None:
    """As `export_policy`, for a policy with memory that gives the total force. `more` is further metadata."""
    graph, size = Graph(), cell.memory_size
    known = graph.node("Concat", "input", "memory", axis=1)
    for layer in cell.layers:
        known = graph.node(
            "Concat", known, graph.node("Clip", graph.node("MatMul", known, layer), -1, 1), axis=1
        )
    force, memory = (graph.node("MatMul", known, part) for part in np.hsplit(cell.output, [1]))
    model = graph.model(
        {"input": len(inputs), "memory": size}, {"force_n": (force, 1), "next_memory": (memory, size)}
    )

    def acts_as_cell(draft: Path) -> bool:
        file, own = OnnxPolicy(draft, config, 1), CellPolicy("", cell, tuple(inputs))
        walk = np.random.default_rng(0).normal(size=(CELL_PROBE_TICKS, 1, len(inputs))).cumsum(axis=0) * 1e-4
        got_n, wanted_n = (np.array([each.propose(values).item() for values in walk]) for each in (file, own))
        return bool(np.abs(got_n - wanted_n).max() <= TOLERANCE * np.ptp(config.limits.force_n))

    write_checked(
        model,
        {**policy_metadata(config, tuple(inputs), made_by), "output": "total", **more},
        path,
        acts_as_cell,
    )


def write_checked(
    model: onnx.ModelProto, said: dict[str, str], path: Path, is_right: Callable[[Path], bool]
) -> None:
    helper.set_model_props(model, said)
    onnx.checker.check_model(model)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(model.SerializeToString())
            if not is_right(draft):
                raise InputError(f"{path.name} was not written: it does not act as the trained network does")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def run_policy(path: Path, config: Config, values: Floats) -> Floats:
    """What the loop would get from a file for each row of `values` [rows, inputs], in newtons."""
    return OnnxPolicy(path, config, len(values)).propose(values).astype(float)


def probes(actor: Actor) -> Floats:
    """Inputs [PROBES, inputs] on which a copy of `actor` must agree with it."""
    sizes = np.geomspace(*PROBE_SIZES, PROBES)[:, None] * np.asarray(actor.spread)
    return np.asarray(actor.centre) + sizes * np.random.default_rng(0).normal(size=sizes.shape)


def _acts_as(policy: Actor | Switch, path: Path, config: Config, inputs: Sequence[str]) -> bool:
    branches = [(policy, inputs)] if isinstance(policy, Actor) else [policy.when_set, policy.otherwise]
    for actor, seen in branches:
        values = np.random.default_rng(0).integers(0, 2, (PROBES, len(inputs))).astype(float)  # flags
        values[:, _places(seen, inputs)] = probes(actor)
        trained_n = np.asarray(policy(values) if isinstance(policy, Actor) else policy(values, inputs))
        miss_n = np.abs(run_policy(path, config, values) - trained_n)
        if not (miss_n <= TOLERANCE * np.maximum(np.ptp(actor.range_n), np.abs(trained_n))).all():
            return False
    return True


def _places(names: Sequence[str], among: Sequence[str]) -> list[int]:
    return [among.index(name) for name in names]


class Graph:
    """Each method adds nodes and returns the name of their result."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def node(self, kind: str, *operands: Any, **attributes: Any) -> str:
        """An operand is an earlier result's name, or numbers."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        result = f"{kind.lower()}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def actor(self, actor: Actor, x: str) -> str:
        centre, spread = np.asarray(actor.centre, dtype=float), np.asarray(actor.spread, dtype=float)
        layers = [(np.asarray(weights, float), np.asarray(biases, float)) for weights, biases in actor.layers]
        weights, biases = layers[0]
        layers[0] = weights / spread[:, None], biases - centre / spread @ weights
        middle_n, half_n = np.mean(actor.range_n), np.ptp(actor.range_n) / 2
        if actor.bound != "tanh":
            weights, biases = layers[-1]
            layers[-1] = half_n * weights, half_n * biases + middle_n
        if actor.clip is not None:
            x = self.node("Max", x, centre - actor.clip * spread)
            x = self.node("Min", x, centre + actor.clip * spread)
        for layer in layers[:-1]:
            x = self.node(actor.activation.capitalize(), self.node("Gemm", x, *layer))
        x = self.node("Gemm", x, *layers[-1])
        if actor.bound == "tanh":
            return self.node("Gemm", self.node("Tanh", x), [[half_n]], [middle_n])
        return self.node("Clip", x, *actor.range_n) if actor.bound else x

    def switch(self, switch: Switch, inputs: Sequence[str]) -> str:
        def pick(names: Sequence[str]) -> str:
            return self.node("MatMul", "input", np.eye(len(inputs))[:, _places(names, inputs)])

        branches = [self.actor(actor, pick(seen)) for actor, seen in (switch.when_set, switch.otherwise)]
        return self.node("Where", self.node("Greater", pick([switch.flag]), 0.5), *branches)

    def embed(self, model: onnx.ModelProto, x: str) -> tuple[str, dict[str, tuple[str, int]]]:
        """One of our files, given `x`. Also each memory that it takes, with the next one and its width."""
        graph = onnx.compose.add_prefix(model, "under/").graph
        self._nodes += [helper.make_node("Identity", [x], [graph.input[0].name]), *graph.node]
        self._constants += graph.initializer
        return graph.output[0].name, {
            taken.name: (given.name, taken.type.tensor_type.shape.dim[1].dim_value)
            for taken, given in zip(graph.input[1:], graph.output[1:], strict=True)
        }

    def model(self, widths: Mapping[str, int], outputs: Mapping[str, tuple[str, int]]) -> onnx.ModelProto:
        """From the inputs' `widths`, and each output's result and width, all by name."""

        def rows(name: str, width: int) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])

        for name, (result, _) in outputs.items():
            (last,) = (node for node in self._nodes if node.output[0] == result)
            last.output[0] = name
        takes, gives = (
            [rows(*each) for each in widths.items()],
            [rows(name, outputs[name][1]) for name in outputs],
        )
        graph = helper.make_graph(self._nodes, "policy", takes, gives, self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets, producer_name="jounce")

    def _constant(self, values: ArrayLike) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype=np.float32), name))
        return name
