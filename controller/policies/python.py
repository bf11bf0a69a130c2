"""A researcher's own Python as a policy."""

import copy
import inspect
import re
import runpy
import sys
import warnings
from collections.abc import Callable, Mapping
from operator import attrgetter
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np

from controller.arrays import Floats, Selection
from controller.errors import InputError
from controller.model import STATES
from controller.policies.base import Policy, checked_number, checked_output, checked_values, with_place
from controller.policies.naming import listed
from controller.specs import Spec

Function = Callable[[Floats], Any]

MOST_NAMES = 64  # of signals, and of parameters
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,49}")  # MATLAB takes it as a variable's


class PythonPolicy(Policy):
    """A callable from its inputs to newtons, with any of the attributes in docs/controllers.md.

    `arguments` go to a class as it is created, and to any other callable with each call. One that it does
    not take sets the parameter of that name.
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
        keywords = _keywords_of(function) if arguments else None
        taken = {key: value for key, value in arguments.items() if keywords is None or key in keywords}
        self._keywords = {} if isinstance(function, type) else taken
        spec = Spec(getattr(function, "__name__", self.name), arguments)
        try:
            function = function(**taken) if isinstance(function, type) else function
            self._functions = [function, *(copy.deepcopy(function) for _ in range(episodes - 1))]
        except Exception as error:
            raise InputError(f"cannot create the policy {self.name}: {error!r}") from error
        if not callable(function):
            raise InputError(f"the policy {self.name} must be callable, from the state to newtons")
        self._read_attributes(function)
        if keywords is not None:
            spec.require_among(dict.fromkeys([*keywords, *self.parameters]))
        self.change({key: value for key, value in arguments.items() if key not in taken})
        checked_values(self.values(), self.parameters, self.name)
        self._force_n, self.own = np.zeros(episodes), np.zeros((episodes, len(self.signals)))
        self._own_of = attrgetter(*self.signals) if self.signals else None

    def propose(self, inputs: Floats) -> Floats:
        for episode, function in enumerate(self._functions):
            try:
                value = function(inputs[episode], **self._keywords)
                self._force_n[episode] = (
                    value if isinstance(value, float) else float(np.asarray(value).item())
                )
            except (Exception, SystemExit) as error:
                self._force_n[episode], self.last_error = np.nan, with_place(error)
                continue
            if self._own_of:
                try:
                    self.own[episode] = self._own_of(function)
                except Exception as error:
                    self._force_n[episode] = np.nan
                    self.last_error = f"each of its signals must be an attribute with one number: {error!r}"
        return self._force_n

    def values(self) -> dict[str, Any]:
        first = self._functions[0]
        return {name: self._keywords.get(name, getattr(first, name, None)) for name in self.parameters}

    def change(self, values: Mapping[str, float]) -> None:
        self._keywords |= {name: value for name, value in values.items() if name in self._keywords}
        for function in self._functions:
            for name, value in values.items():
                setattr(function, name, value)

    def reset(self, episodes: Selection) -> None:
        self.own[episodes] = 0
        for episode in np.atleast_1d(np.arange(len(self._functions))[episodes]):
            try:
                getattr(self._functions[episode], "reset", lambda: None)()
            except Exception as error:
                raise InputError(f"the policy {self.name} failed to reset: {error!r}") from error

    def close(self) -> None:
        for function in self._functions:
            try:
                getattr(function, "close", lambda: None)()
            except (Exception, SystemExit) as error:  # the trial is over, and its result stands
                warnings.warn(f"the policy {self.name} failed to close: {with_place(error)}", stacklevel=1)

    def _read_attributes(self, function: Function) -> None:
        self.inputs = listed(getattr(function, "inputs", STATES), f"inputs of {self.name}")
        output = getattr(function, "output", None)
        if isinstance(output, str):  # a PID may keep its last force there
            self.output = checked_output(output)
        self.rate_hz, self.latency_s = getattr(function, "rate_hz", None), getattr(function, "latency_s", 0.0)
        self.signals = self._names(getattr(function, "signals", ()), "signals")
        ranges = getattr(function, "parameters", {})
        ranges = {} if callable(ranges) else ranges  # a PyTorch module has a method of that name
        try:
            self.parameters = {
                name: (checked_number(low, name), checked_number(high, name, low))
                for name, (low, high) in ranges.items()
            }
        except (TypeError, ValueError, AttributeError):
            raise InputError(
                f'{self.name} must give each parameter a finite range, as {{"gain": (0, 200)}}'
            ) from None
        if "lqr" in self._names(ranges, "parameters"):
            raise InputError(f"{self.name} has a parameter called lqr, which stands for LQR's own; rename it")

    def _names(self, given: Any, what: str) -> tuple[str, ...]:
        names = listed(given, f"{what} of {self.name}")
        if len(names) > MOST_NAMES or len(set(names)) < len(names) or not all(map(NAME.fullmatch, names)):
            raise InputError(
                f"{what} of {self.name} must be up to {MOST_NAMES} different names of its attributes, "
                "each of up to 50 ASCII letters, digits and underscores"
            )
        return names


def defined_in(path: Path, name: str) -> Any:
    """What a Python file calls `name`. The file is run to find it."""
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
    return defined[name]


def _keywords_of(function: Any) -> list[str] | None:
    """The arguments that it may be given by name, the state apart. None if it takes any, or does not say."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        return None
    return [each.name for each in parameters[0 if isinstance(function, type) else 1 :]]
