"""From whatever names a policy to the policy."""

from pathlib import Path

from controller.config import Config, shipped
from controller.errors import InputError, did_you_mean
from controller.policies.base import Policy
from controller.policies.python import Function, PythonPolicy, load_python_policy

FROM_CONFIG = "<the config's>"
NO_POLICY = ("none", "lqr")
PASSIVE = "passive"
TOTAL = "total:"  # before a policy's name: it gives the whole force

PolicySource = str | Path | Function | Policy | None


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
    if not isinstance(source, str | Path):
        return PythonPolicy(source, episodes)
    file, python, name = f"{source}:".rpartition(".py:")
    if python and not {"/", "\\"} & set(name):
        return load_python_policy(Path(f"{file}.py"), name.removesuffix(":"), episodes)
    for path in (Path(source), shipped("models", str(source))):
        if path.is_file():
            from controller.policies.onnx import OnnxPolicy  # onnxruntime loads only when it is needed

            return OnnxPolicy(path, config, episodes)
    hint = did_you_mean(Path(source), ".onnx")
    raise InputError(f"no policy {str(source)!r}: give an ONNX file, file.py:Name, lqr or passive{hint}")
