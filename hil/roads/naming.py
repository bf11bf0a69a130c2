"""From a generator's name and arguments to its road, and how a road's name tells that it was scaled."""

import inspect
import os
import re
from dataclasses import replace
from typing import Any, TypeGuard

from pydantic import TypeAdapter, ValidationError

from controller.config import Config
from controller.errors import InputError
from controller.settings import with_tuples
from controller.specs import Spec, parse_spec, written
from hil.roads.condition import tick_count
from hil.roads.generate import GENERATORS, ISO_CLASSES
from hil.roads.road import Road
from hil.roads.stepped_sine import stepped_sine_s

_SCALED = re.compile(r"(?s)(?P<name>.*) scaled to (?P<percent>\d[\d.]*(?:e[+-]\d+)?) %(?: \(iso-c.* %\))?")
_ISO = re.compile(r"iso-(?P<letter>[a-h])(?P<arguments>\(.*\))?")


def generator_of(text: str) -> str:
    """The name without its arguments."""
    return text.partition("(")[0].strip().lower()


def is_generated(source: object) -> TypeGuard[str]:
    """Whether it names a generator. `bump (2)` does not, if there is such a file or run."""
    if not isinstance(source, str) or generator_of(source) not in GENERATORS:
        return False
    return "(" not in source or not os.path.exists(source)  # noqa: PTH110 (never raises)


def generated(text: str, config: Config, duration_s: float | None, seed: int) -> Road:
    """The road that `bump` or `bump(height_m=0.008)` names, before it is fitted to a station."""
    spec = Spec(generator_of(text), parse_spec(text).arguments)
    try:
        arguments = _checked_arguments(spec)
        if duration_s is None and spec.name == "stepped-sine":
            duration_s = stepped_sine_s(config, arguments.get("frequencies_hz"))
        ticks = tick_count(duration_s or config.duration_s, config)
        return replace(GENERATORS[spec.name](config, ticks, seed, **arguments), name=str(spec))
    except InputError as error:
        raise InputError(f"the road {spec}: {error}") from None


def scaled(road: Road, factor: float, note: str) -> Road:
    name, before = scale_in(road.name)
    return replace(road.reshaped(factor * road.height_m, note), name=scaled_name(name, before * factor))


def scaled_name(name: str, lowest: float, highest: float | None = None) -> str:
    """The name of a road at one scale, or of roads at a range of them.

    The ISO classes differ only in size, so a scaled one also says what it has become.
    """

    def percent(times: float = 1.0) -> str:
        ends = dict.fromkeys(f"{float(f'{100 * times * end:.3g}'):g}" for end in (lowest, highest or lowest))
        return f"{'–'.join(ends)} %"

    if percent() == "100 %":
        return name
    if not (iso := _ISO.fullmatch(name)) or iso["letter"] == "c":
        return f"{name} scaled to {percent()}"
    times = 2.0 ** (ISO_CLASSES.index(iso["letter"].upper()) - ISO_CLASSES.index("C"))
    return f"{name} scaled to {percent()} (iso-c{iso['arguments'] or ''} at {percent(times)})"


def scale_in(name: str) -> tuple[str, float]:
    """A road's name as it was before any scaling, and the factor since."""
    found = _SCALED.fullmatch(str(name))
    return (found["name"], float(found["percent"]) / 100) if found else (str(name), 1.0)


def parameters_of(name: str) -> dict[str, inspect.Parameter]:
    """The arguments that a user may give a generator."""
    generator = GENERATORS[name]
    _config, _ticks, _seed, *own = inspect.signature(generator).parameters.values()
    return {each.name: each for each in own if each.name not in getattr(generator, "keywords", ())}


def _checked_arguments(spec: Spec) -> dict[str, Any]:
    types = {key: each.annotation for key, each in parameters_of(spec.name).items()}
    spec.require_among(types)
    arguments = {}
    for key, value in spec.arguments.items():
        try:
            arguments[key] = TypeAdapter(types[key]).validate_python(with_tuples(value), strict=True)
        except ValidationError as error:
            why = error.errors()[0]["msg"].removeprefix("Input ").replace("valid tuple", "list in [brackets]")
            raise InputError(f"{key}={written(value)} {why[0].lower()}{why[1:]}") from None
    return arguments
