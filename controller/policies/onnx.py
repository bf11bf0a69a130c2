"""A policy in one ONNX file: float32 [batch, inputs] in and [batch, 1] out, in SI units."""

import json
import math
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from controller.arrays import Floats
from controller.config import Config
from controller.errors import InputError
from controller.model import STATES
from controller.policies.base import Policy, checked_output
from controller.policies.onnx_file import read_model

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at import
import onnxruntime

onnxruntime.disable_telemetry_events()  # Windows ignores the variable

FORMAT = 1
ADJUSTMENT = "adjustment_n"  # a graph whose output has this name says that it adds to LQR
WARM_UP_RUNS = 20
SAME_PLANT = 0.02  # relative


def policy_metadata(config: Config, inputs: tuple[str, ...], made_by: str) -> dict[str, str]:
    """What an exported file says about itself."""
    return {
        "format": str(FORMAT),
        "inputs": ",".join(inputs),
        "rate_hz": repr(config.rate_hz),
        "plant": config.plant.model_dump_json(),
        "made_by": made_by,
    }


class OnnxPolicy(Policy):
    def __init__(self, path: Path, config: Config, episodes: int) -> None:
        self.name, self.path = path.name, path
        self._session = _open_session(path)
        self.metadata = dict(self._session.get_modelmeta().custom_metadata_map)
        names = self.metadata.get("inputs", ",".join(STATES))
        self.inputs = tuple(name.strip() for name in names.split(","))
        self._check_metadata(config)
        self._input = np.zeros((episodes, len(self.inputs)), dtype=np.float32)
        self._force_n = np.zeros(episodes, dtype=np.float32)
        batch = self._check_shapes() or episodes
        if "output" in self.metadata:
            self.output = checked_output(self.metadata["output"])
        elif self._session.get_outputs()[0].name == ADJUSTMENT:
            self.output = "adjustment"
        self._bindings = [self._bind(slice(first, first + batch)) for first in range(0, episodes, batch)]
        try:
            for _ in range(WARM_UP_RUNS):
                self._session.run_with_iobinding(self._bindings[0])
        except Exception as error:
            raise InputError(
                f"{path} does not map [batch, {len(self.inputs)}] to [batch, 1]: {error}"
            ) from None

    def propose(self, inputs: Floats) -> NDArray[np.float32]:
        self._input[:] = inputs
        for binding in self._bindings:
            self._session.run_with_iobinding(binding)
        return self._force_n

    def _check_metadata(self, config: Config) -> None:
        try:
            version = int(self.metadata.get("format", FORMAT))
            rate_hz = float(self.metadata.get("rate_hz", config.rate_hz))
            trained_on = {
                key: float(value) for key, value in json.loads(self.metadata.get("plant", "{}")).items()
            }
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{self.path} has unreadable metadata: {error}") from None
        if version > FORMAT:
            raise InputError(f"{self.path} has format {version}, from a later Jounce; upgrade to run it")
        if not math.isclose(rate_hz, config.rate_hz):
            raise InputError(
                f"{self.name} was made for {rate_hz:g} Hz and this config runs at {config.rate_hz:g} Hz; "
                "train one for it with `jounce train`, or use `--policy none`"
            )
        differences = [
            f"{key} {trained_on[key]:g}, here {value:g}"
            for key, value in config.plant
            if key in trained_on and not math.isclose(trained_on[key], value, rel_tol=SAME_PLANT)
        ]
        if differences:
            self.notes = (
                f"{self.name} was trained for another plant ({'; '.join(differences)}). "
                "The gate still holds; `jounce train` adapts it.",
            )

    def _check_shapes(self) -> int | None:
        """Returns 1 for a graph that takes one state at a time."""
        sides = (
            (self._session.get_inputs(), len(self.inputs), "input"),
            (self._session.get_outputs(), 1, "output"),
        )
        for tensors, width, side in sides:
            shape = [size if isinstance(size, int) else None for size in tensors[0].shape] if tensors else []
            fits = len(shape) == 2 and shape[0] in (None, 1) and shape[1] in (None, width)
            if len(tensors) != 1 or tensors[0].type != "tensor(float)" or not fits:
                found = ", ".join(f"{tensor.type} {tensor.shape}" for tensor in tensors) or "none"
                raise InputError(
                    f"{self.path} must have one float32 {side} of shape [batch, {width}]; it has {found}"
                )
        return 1 if self._session.get_inputs()[0].shape[0] == 1 else None

    def _bind(self, episodes: slice) -> onnxruntime.IOBinding:
        binding, given, taken = (
            self._session.io_binding(),
            self._input[episodes],
            self._force_n[episodes, None],
        )
        (source,), (result,) = self._session.get_inputs(), self._session.get_outputs()
        binding.bind_input(source.name, "cpu", 0, np.float32, given.shape, given.ctypes.data)
        binding.bind_output(result.name, "cpu", 0, np.float32, taken.shape, taken.ctypes.data)
        return binding


def _open_session(path: Path) -> onnxruntime.InferenceSession:
    graph = read_model(path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # they cost more than they save here
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # errors reach us as exceptions, and the loop must not write to a terminal
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(f"cannot load {path} as an ONNX model: {error}") from None
