"""From whatever names a policy to the policy."""

import os
from pathlib import Path

from controller.config import Config, Lqr, shipped
from controller.design import design_of
from controller.errors import InputError, did_you_mean
from controller.policies.base import Policy
from controller.policies.parameters import retuned
from controller.policies.python import Function, PythonPolicy, defined_in
from controller.policies.systems import Linear, LinearPolicy, is_system, read_system, with_settings
from controller.specs import TOTAL, PolicyName, Spec, WithArguments, parse_spec, split_arguments

FROM_CONFIG = "<the config's>"
NO_POLICY = ("none", "lqr")
PASSIVE = "passive"
WITH_MEMORY, WITH_PREVIEW, ON_THE_STATE = "bench.onnx", "bench-preview.onnx", "bench-state.onnx"  # shipped

PolicySource = str | Path | Function | WithArguments | Linear | Policy | None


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
    if source is None or (isinstance(source, str | Path) and str(source).lower() in (*NO_POLICY, PASSIVE)):
        return None
    if isinstance(source, Policy):
        return source
    if isinstance(source, WithArguments):
        return PythonPolicy(source.function, episodes, str(source), None, source.arguments)
    if isinstance(source, Linear) or is_system(source):
        return LinearPolicy(source, config.rate_hz, episodes, "linear system", None)
    if not isinstance(source, str | Path):
        return PythonPolicy(source, episodes)
    _, file, call = PolicyName.of(str(source))
    if call is not None:
        return _from_python(Path(file), parse_spec(call), config, episodes)
    spec = Spec(file) if _is_file(file) else _with_arguments(file)
    if spec.name.endswith(".py"):
        raise InputError(f"no policy {file!r}: arguments follow a Python name, as in file.py:Name(gain=40)")
    if spec.name.lower() == "lqr":
        return _other_lqr(spec, config, episodes)
    for path in (Path(spec.name), shipped("models", spec.name)):
        if _is_file(path) and path.suffix.lower() == ".mat":
            system = with_settings(read_system(path), path.name, spec.arguments)
            return LinearPolicy(system, config.rate_hz, episodes, str(Spec(path.name, spec.arguments)), path)
        if _is_file(path):
            from controller.policies.onnx import OnnxPolicy  # onnxruntime loads only when it is needed

            return OnnxPolicy(path, config, episodes, spec.arguments)
    hint = did_you_mean(Path(spec.name), ".onnx")
    raise InputError(f"no policy {spec.name!r}: give an ONNX or MAT file, file.py:Name, lqr or passive{hint}")


def _is_file(path: str | Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (never raises)


def _with_arguments(text: str) -> Spec:
    name, arguments = split_arguments(text)
    return Spec(name, parse_spec(Path(name).suffix + arguments).arguments if arguments else {})


def _from_python(path: Path, spec: Spec, config: Config, episodes: int) -> Policy:
    example = shipped("models", "").parent / path  # the two folders are installed side by side
    if path.parent == Path("examples") and not _is_file(path) and _is_file(example):
        path = example
    thing, name = defined_in(path, spec.name), f"{path.name}:{spec}"
    if is_system(thing):
        return LinearPolicy(
            with_settings(thing, spec.name, spec.arguments), config.rate_hz, episodes, name, path
        )
    return PythonPolicy(thing, episodes, name, path, spec.arguments)


def _other_lqr(spec: Spec, config: Config, episodes: int) -> Policy:
    """`lqr(force_weight=0.02)`: a policy like any other, so the config's LQR stays the baseline."""
    spec.require_among(Lqr.model_fields)
    _, gain = retuned(design_of(config), config.lqr, spec.arguments)
    return LinearPolicy(
        Linear(([], [], [], -gain), output="total"), config.rate_hz, episodes, str(spec), None
    )
