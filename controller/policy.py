"""What proposes an adjustment: an ONNX file, or a researcher's own Python."""

import copy
import runpy
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from controller.arrays import Episodes, Floats, Indices
from controller.errors import InputError
from controller.model import STATES
from controller.status import POLICY_INPUTS

Function = Callable[[Floats], Any]
PolicyOutput = Literal["adjustment", "total"]


class Policy(ABC):
    """Gets a copy of the inputs that it asked for, and returns a force: it holds nothing of the gate's."""

    name: str
    inputs: tuple[str, ...] = STATES
    output: PolicyOutput | None = None  # what its force means, if it says so itself
    path: Path | None = None
    metadata: Mapping[str, str] = MappingProxyType({})
    notes: tuple[str, ...] = ()  # what the user should know before running it
    last_error: str | None = None

    @abstractmethod
    def propose(self, inputs: Floats) -> ArrayLike:
        """Newtons [episodes] from `inputs` [episodes, inputs]. NaN or an exception is a failure."""

    def reset(self, episodes: Episodes) -> None:  # noqa: B027 - most policies have no memory
        """Forget the past of these episodes."""


def input_columns(policy: Policy) -> Indices:
    """Where each of a policy's inputs lies among POLICY_INPUTS."""
    if unknown := [name for name in policy.inputs if name not in POLICY_INPUTS]:
        raise InputError(
            f"{policy.name} asks for {unknown[0]!r}; a policy can see {', '.join(POLICY_INPUTS)}"
        )
    return np.array([POLICY_INPUTS.index(name) for name in policy.inputs], dtype=np.int64)


def checked_output(output: str) -> PolicyOutput:
    if output not in get_args(PolicyOutput):
        raise InputError(f"a policy's output is `adjustment` or `total`, not {output!r}")
    return cast(PolicyOutput, output)


def require_one_total(policies: Iterable[Policy | None], output: PolicyOutput) -> None:
    """--total-force describes one policy, so in a comparison it must be plain which."""
    unsaid = [policy.name for policy in policies if policy and policy.output is None]
    if output == "total" and len(unsaid) > 1:
        raise InputError(
            f"--total-force describes one policy, and it could mean {' or '.join(unsaid)}. Leave it out, and "
            'write total:NAME for each that gives the whole force, or let it declare output = "total"'
        )


class PythonPolicy(Policy):
    """A callable from the state to newtons. It may have `reset()`, `inputs` and `output`."""

    def __init__(self, function: Function, episodes: int, name: str = "", path: Path | None = None) -> None:
        self.name = name or getattr(function, "__name__", type(function).__name__)
        self.path = path
        try:
            function = function() if isinstance(function, type) else function
            self._functions = [function, *(copy.deepcopy(function) for _ in range(episodes - 1))]
        except Exception as error:
            raise InputError(f"cannot create the policy {self.name}: {error!r}") from error
        if not callable(function):
            raise InputError(f"the policy {self.name} must be callable, from the state to newtons")
        self.inputs = tuple(getattr(function, "inputs", STATES))
        if isinstance(
            output := getattr(function, "output", None), str
        ):  # a PID may keep its last force there
            self.output = checked_output(output)
        self._force_n = np.zeros(episodes)

    def propose(self, inputs: Floats) -> Floats:
        for episode, function in enumerate(self._functions):
            try:
                value = function(inputs[episode])
                self._force_n[episode] = value if type(value) is float else float(np.asarray(value).item())
            except (Exception, SystemExit) as error:
                self._force_n[episode], self.last_error = np.nan, with_place(error)
        return self._force_n

    def reset(self, episodes: Episodes) -> None:
        for episode in np.atleast_1d(np.arange(len(self._functions))[episodes]):
            try:
                getattr(self._functions[episode], "reset", lambda: None)()
            except Exception as error:
                raise InputError(f"the policy {self.name} failed to reset: {error!r}") from error


def load_python_policy(path: Path, name: str, episodes: int) -> PythonPolicy:
    """The function or class `name` in a Python file, which is run to find it."""
    if not name:
        raise InputError(f"name the function or class to use, as in {path}:Controller")
    folder = str(path.parent.resolve())
    if folder not in sys.path:  # so that it can import its neighbours; last, so that they shadow nothing
        sys.path.append(folder)
    try:
        defined = runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load the policy file {path}: {with_place(error)}") from error
    if name not in defined:
        raise InputError(f"{path} defines no {name!r}")
    return PythonPolicy(defined[name], episodes, f"{path.name}:{name}", path)


def with_place(error: BaseException) -> str:
    """The error, and the first line of the user's own that led to it."""
    for frame, line in traceback.walk_tb(error.__traceback__):  # which reads no file: this runs in a tick
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("controller", "runpy"):
            return f"{error!r} in {Path(frame.f_code.co_filename).name}, line {line}"
    return repr(error)
