"""One policy with each of several values for its arguments."""

import math
import re
from collections.abc import Iterable, Mapping
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

from controller.errors import InputError
from controller.specs import (
    PolicyName,
    Spec,
    WithArguments,
    parse_spec,
    parse_values,
    split_arguments,
    written,
)

MAX_VARIANTS = 200

Sweep = Mapping[str, Iterable[Any]]  # each argument's values; several arguments give every combination


class Variant(NamedTuple):
    arguments: dict[str, Any]  # the swept ones
    policy: str | WithArguments

    def label(self, name: str) -> str:
        """Such as `gain=10`, with whatever a result adds to the policy's `name`."""
        listed = ", ".join(f"{key}={written(value)}" for key, value in self.arguments.items())
        return listed + name.partition(str(self.policy))[2]


def parse_sweep(texts: Iterable[str]) -> dict[str, list[Any]]:
    """From each `gain=10,20,40`."""
    sweep: dict[str, list[Any]] = {}
    for text in texts:
        key, equals, values = (part.strip() for part in text.partition("="))
        if not equals or not key.isidentifier() or re.search(r",\s*\w+\s*=", re.sub("'.*?'", "", values)):
            raise InputError(f"cannot read {text[:80]}: write --sweep gain=10,20,40, once for each argument")
        if key in sweep:
            raise InputError(f"{key} is swept twice; give all its values in one --sweep")
        sweep[key] = parse_values(values, key)
    return sweep


def variants(policy: Any, sweep: Sweep) -> list[Variant]:
    """In the order given, the last argument changing fastest. A swept value replaces the policy's own."""
    if not isinstance(sweep, Mapping) or not sweep:
        raise InputError(f'a sweep gives each argument its values, as in {{"gain": [10, 20]}}, not {sweep!r}')
    values = {key: _literals(key, each) for key, each in sweep.items()}
    if math.prod(map(len, values.values())) > MAX_VARIANTS:
        raise InputError(f"a sweep may have at most {MAX_VARIANTS} values, or combinations of them")
    combinations = (dict(zip(values, each, strict=True)) for each in product(*values.values()))
    return [Variant(arguments, _given(policy, arguments)) for arguments in combinations]


def _literals(key: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"give a list of values for {key}, not {values!r}")
    literals = [
        parse_spec(str(Spec("sweep", {key: each}))).arguments[key]
        for each in islice(values, MAX_VARIANTS + 1)
    ]
    if not literals:
        raise InputError(f"give at least one value for {key}")
    if twice := [each for each in literals if literals.count(each) > 1]:
        raise InputError(f"{key} has the value {written(twice[0])} twice; decimals take a point")
    return literals


def _given(policy: Any, arguments: dict[str, Any]) -> str | WithArguments:
    if policy is None:
        raise InputError("a sweep varies a policy's arguments; name the policy, as in --policy file.py:Name")
    if not isinstance(policy, str | Path):
        return WithArguments(policy, arguments)
    name = PolicyName.of(str(policy))
    if name.call == "":
        raise InputError(f"name the function or class to sweep, as in {name.file}:Controller")
    bare, own = split_arguments(str(name))
    return str(Spec(bare, {**parse_spec(own).arguments, **arguments}))


def name_of(policy: Any) -> str:
    return str(policy if isinstance(policy, str | Path) else WithArguments(policy, {}))
