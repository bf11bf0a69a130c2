"""Running an ONNX graph as people export them: of any shape and float type, and with or without memory."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controller.arrays import Floats, Selection
from controller.errors import InputError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import
import onnxruntime

onnxruntime.disable_telemetry_events()  # Windows ignores the variable

FLOATS = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(float16)": np.float16}
WARM_UP_RUNS = 20

Array = NDArray[Any]


def open_session(graph: bytes, name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # they cost more than they save here
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # errors reach us as exceptions, and the loop must not write to a terminal
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(f"cannot load {name} as an ONNX model: {error}") from None


class Graph:
    """Its first input takes `width` numbers, and its first output is the action.

    Each further input is memory: zero at the start, and then what the further output of its shape last gave.
    """

    def __init__(self, session: onnxruntime.InferenceSession, width: int, episodes: int, name: str) -> None:
        self._session, takes, gives = session, session.get_inputs(), session.get_outputs()
        if not (takes and gives) or any(each.type not in FLOATS for each in (*takes, gives[0])):
            found = ", ".join(f"{each.name} {each.type}" for each in (*takes, *gives[:1]))
            raise InputError(f"{name} must take and give floating-point numbers; it has {found}")
        shapes = [_shape_holding(takes[0].shape, width, name), *(_shape(each.shape) for each in takes[1:])]
        given = [np.zeros(shape, FLOATS[each.type]) for each, shape in zip(takes, shapes, strict=True)]
        results = self._try(given, name)
        if results[0].size != 1:
            raise InputError(
                f"{name} must give one force, but its first output has {results[0].size} numbers"
            )
        paired = _paired(given, results, [each.name for each in takes], name)

        def for_each_episode(like: Array) -> Array:
            return np.zeros((episodes, *like.shape), like.dtype)

        inputs = {each.name: for_each_episode(like) for each, like in zip(takes, given, strict=True)}
        outputs = {gives[place].name: for_each_episode(results[place]) for place in (0, *paired)}
        (values, *memories), (action, *news) = inputs.values(), outputs.values()
        self._values, self._action = values.reshape(episodes, width), action.reshape(episodes)
        self._memories = list(zip(memories, news, strict=True))
        if episodes > 1 and not memories and self._takes_a_batch(values, action, name):
            batch = {takes[0].name: values[:, 0]}, {gives[0].name: action[:, 0]}
            self._bindings = [self._bind(*batch, slice(None))]
        else:
            self._bindings = [self._bind(inputs, outputs, episode) for episode in range(episodes)]
        for _ in range(WARM_UP_RUNS):
            session.run_with_iobinding(self._bindings[0])

    def __call__(self, values: Floats) -> Array:
        self._values[:] = values
        for binding in self._bindings:
            self._session.run_with_iobinding(binding)
        for memory, new in self._memories:
            memory[:] = new
        return self._action

    def reset(self, episodes: Selection) -> None:
        for memory, _ in self._memories:
            memory[episodes] = 0

    def _try(self, given: Sequence[Array], name: str) -> list[Array]:
        names = [each.name for each in self._session.get_inputs()]
        try:
            return [
                np.asarray(each) for each in self._session.run(None, dict(zip(names, given, strict=True)))
            ]
        except Exception as error:
            raise InputError(f"{name} fails on an input of shape {[*given[0].shape]}: {error}") from None

    def _takes_a_batch(self, values: Array, action: Array, name: str) -> bool:
        """Only [batch, n] does: with more axes, the first may be time."""
        declared = self._session.get_inputs()[0].shape
        if len(declared) != 2 or isinstance(declared[0], int) or values.shape[1] != 1 or action.ndim < 2:
            return False
        try:
            return self._try([values[:, 0]], name)[0].shape == action[:, 0].shape
        except InputError:
            return False

    def _bind(self, inputs: dict[str, Array], outputs: dict[str, Array], part: int | slice) -> Any:
        binding = self._session.io_binding()
        for bind, arrays in (binding.bind_input, inputs), (binding.bind_output, outputs):
            for name, array in arrays.items():
                bind(name, "cpu", 0, array.dtype.type, array[part, ...].shape, array[part, ...].ctypes.data)
        return binding


def _shape(declared: Sequence[Any]) -> list[int]:
    return [size if isinstance(size, int) else 1 for size in declared]


def _shape_holding(declared: Sequence[Any], width: int, name: str) -> list[int]:
    """The last axis of free size takes up what the others leave, unless it is the batch's."""
    shape = _shape(declared)
    free = [axis for axis, size in enumerate(declared) if not isinstance(size, int)]
    if free and (free[-1] or len(shape) == 1) and all(shape):
        shape[free[-1]] = max(width // math.prod(shape), 1)
    if (count := math.prod(shape)) != width:
        hint = f"{name}(inputs='tyre_m, tyre_m@-0.01, ...')"
        if width and count and count % width == 0:
            hint += f", or if they are the last {count // width} of each, as {name}(history={count // width})"
        raise InputError(
            f"{name} takes {count} inputs, of shape {shape}, and {width} are named; name them as {hint}"
        )
    return shape


def _paired(given: Sequence[Array], results: Sequence[Array], names: Sequence[str], name: str) -> list[int]:
    """The place of each memory's output. They pair up from the end, since a value may follow the action."""
    places, place = [], len(results) - 1
    for memory, memory_name in zip(given[:0:-1], names[:0:-1], strict=True):
        while place and (results[place].shape, results[place].dtype) != (memory.shape, memory.dtype):
            place -= 1
        if not place:
            raise InputError(
                f"{name} has a further input, {memory_name}, and no output of shape {[*memory.shape]} to "
                "pair with it as memory; export it with all its signals in the first input"
            )
        places.append(place)
        place -= 1
    return places[::-1]
