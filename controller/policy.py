"""What proposes an adjustment: an ONNX file, or a researcher's own Python."""

import copy
import runpy
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from controller.arrays import Episodes, Floats
from controller.errors import InputError
from controller.model import STATES
from controller.status import POLICY_INPUTS

Function = Callable[[Floats], Any]


class Policy(ABC):
    """Reads its inputs from `status`, and leaves a number for each episode in `output`: NaN on a failure."""

    name: str
    path: Path | None = None
    metadata: dict[str, str]
    notes: tuple[str, ...] = ()  # what the user should know before running it
    last_error: str | None = None
    inputs: tuple[str, ...]
    output: NDArray[Any]

    @abstractmethod
    def propose(self, status: Floats) -> None: ...

    def reset(self, episodes: Episodes) -> None:  # noqa: B027 - most policies have no memory
        """Forget the past of these episodes."""

    def _declare_inputs(self, names: Sequence[str]) -> None:
        if unknown := [name for name in names if name not in POLICY_INPUTS]:
            raise InputError(
                f"{self.name} asks for {unknown[0]!r}; a policy can see {', '.join(POLICY_INPUTS)}"
            )
        self.inputs = tuple(names)
        self._columns = np.array([POLICY_INPUTS.index(name) for name in names], dtype=np.int64)


class PythonPolicy(Policy):
    """A callable from the state to newtons. It may have `reset()`, and `inputs` to see more."""

    def __init__(self, function: Function, episodes: int, name: str = "", path: Path | None = None) -> None:
        self.name = name or getattr(function, "__name__", type(function).__name__)
        self.path, self.metadata = path, {}
        try:
            function = function() if isinstance(function, type) else function
            self._functions = [function, *(copy.deepcopy(function) for _ in range(episodes - 1))]
        except Exception as error:
            raise InputError(f"cannot create the policy {self.name}: {error!r}") from error
        if not callable(function):
            raise InputError(f"the policy {self.name} must be callable, from the state to newtons")
        self._declare_inputs(getattr(function, "inputs", STATES))
        self.output = np.zeros(episodes)

    def propose(self, status: Floats) -> None:
        for episode, function in enumerate(self._functions):
            try:
                value = function(status[episode].take(self._columns))
                self.output[episode] = value if type(value) is float else float(np.asarray(value).item())
            except (Exception, SystemExit) as error:
                self.output[episode], self.last_error = np.nan, _with_place(error)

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
        raise InputError(f"cannot load the policy file {path}: {_with_place(error)}") from error
    if name not in defined:
        raise InputError(f"{path} defines no {name!r}")
    return PythonPolicy(defined[name], episodes, f"{path.name}:{name}", path)


def _with_place(error: BaseException) -> str:
    """The error, and the first line of the user's own that led to it."""
    for frame, line in traceback.walk_tb(error.__traceback__):  # which reads no file: this runs in a tick
        if frame.f_globals.get("__name__") not in (__name__, "runpy"):
            return f"{error!r} in {Path(frame.f_code.co_filename).name}, line {line}"
    return repr(error)
