"""From whatever names a policy to the policy."""

import os
from pathlib import Path

from controller.config import Config, shipped
from controller.errors import InputError, did_you_mean
from controller.policies.base import Policy
from controller.policies.python import Function, PythonPolicy, load_python_policy
from controller.specs import TOTAL, PolicyName, WithArguments, parse_spec

FROM_CONFIG = "<the config's>"
NO_POLICY = ("none", "lqr")
PASSIVE = "passive"

PolicySource = str | Path | Function | WithArguments | Policy | None


def is_passive(source: PolicySource) -> bool:
    return isinstance(source, str) and source.lower() == PASSIVE


def load_policy(source: PolicySource, config: Config, episodes: int = 1) -> Policy | None:
    """None for LQR alone, and for the passive car."""
    if isinstance(source, str) and source == FROM_CONFIG:
        ours = config.policy and shipped("models", config.policy)  # never a namesake in the working folder
        source = ours if ours and ours.is_file() else config.policy
    if isinstance(source, str) and source.lower().startswith(TOTAL):
        if policy := load_policy(source[len(TOTAL) :], config, episodes):
            policy.output = "total"
        return policy
    if source is None or str(source).lower() in (*NO_POLICY, PASSIVE):
        return None
    if isinstance(source, Policy):
        return source
    if isinstance(source, WithArguments):
        return PythonPolicy(source.function, episodes, str(source), None, source.arguments)
    if not isinstance(source, str | Path):
        return PythonPolicy(source, episodes)
    _, file, call = PolicyName.of(str(source))
    if call is not None:
        return load_python_policy(Path(file), parse_spec(call), episodes)
    for path in (Path(source), shipped("models", str(source))):
        if os.path.isfile(path):  # noqa: PTH113 (never raises)
            from controller.policies.onnx import OnnxPolicy  # onnxruntime loads only when it is needed

            return OnnxPolicy(path, config, episodes)
    if file.endswith(")"):
        raise InputError(f"no policy {file!r}: arguments follow a Python name, as in file.py:Name(gain=40)")
    hint = did_you_mean(Path(source), ".onnx")
    raise InputError(f"no policy {str(source)!r}: give an ONNX file, file.py:Name, lqr or passive{hint}")
