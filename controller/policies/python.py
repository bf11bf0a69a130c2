"""A researcher's own Python as a policy."""

import copy
import inspect
import runpy
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from controller.arrays import Floats, Selection
from controller.errors import InputError
from controller.model import STATES
from controller.policies.base import Policy, checked_output, with_place
from controller.specs import Spec

Function = Callable[[Floats], Any]


class PythonPolicy(Policy):
    """A callable from the state to newtons. It may have `reset()`, `inputs` and `output`.

    `arguments` go to a class as it is created, and to any other callable with each call.
    """

    def __init__(
        self,
        function: Function,
        episodes: int,
        name: str = "",
        path: Path | None = None,
        arguments: Mapping[str, Any] = MappingProxyType({}),
    ) -> None:
        self.name = name or getattr(function, "__name__", type(function).__name__)
        self.path = path
        self._keywords = {} if isinstance(function, type) else dict(arguments)
        try:
            function = function(**arguments) if isinstance(function, type) else function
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
                value = function(inputs[episode], **self._keywords)
                self._force_n[episode] = (
                    value if isinstance(value, float) else float(np.asarray(value).item())
                )
            except (Exception, SystemExit) as error:
                self._force_n[episode], self.last_error = np.nan, with_place(error)
        return self._force_n

    def reset(self, episodes: Selection) -> None:
        for episode in np.atleast_1d(np.arange(len(self._functions))[episodes]):
            try:
                getattr(self._functions[episode], "reset", lambda: None)()
            except Exception as error:
                raise InputError(f"the policy {self.name} failed to reset: {error!r}") from error


def load_python_policy(path: Path, spec: Spec, episodes: int) -> PythonPolicy:
    """The function or class that `spec` names in a Python file, which is run to find it."""
    if not spec.name:
        raise InputError(f"name the function or class to use, as in {path}:Controller")
    folder = str(path.parent.resolve())
    if folder not in sys.path:  # so that it can import its neighbours; last, so that they shadow nothing
        sys.path.append(folder)
    try:
        defined = runpy.run_path(str(path))
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load the policy file {path}: {with_place(error)}") from error
    if spec.name not in defined:
        raise InputError(f"{path} defines no {spec.name!r}")
    if spec.arguments and (keywords := _keywords_of(defined[spec.name])) is not None:
        spec.require_among(keywords)
    return PythonPolicy(defined[spec.name], episodes, f"{path.name}:{spec}", path, spec.arguments)


def _keywords_of(function: Any) -> list[str] | None:
    """The arguments that it may be given by name, the state apart. None if it takes any, or does not say."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return None
    return [each.name for each in parameters[0 if isinstance(function, type) else 1 :]]
