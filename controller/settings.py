"""Strict YAML settings: every mistake is refused with its place and the likely fix."""

import difflib
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from controller.errors import InputError

MAX_BYTES = 100_000
MAX_NESTING = 10
MOST_PROBLEMS_TOLD = 5

Keys = tuple[str | int, ...]
Places = dict[Keys, str]


class Section(BaseModel):
    """An immutable group of settings with no unknown keys, no NaN and no silent conversions."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


SectionT = TypeVar("SectionT", bound=Section)


class _Loader(yaml.SafeLoader):
    """YAML 1.2 scalars. Under 1.1, `1e-3` is text, `010` is 8 and `off` is false."""

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


for _tag, _pattern in {
    "null": r"~|null|",
    "bool": r"true|false",
    "int": r"[-+]?\d{1,18}",
    "float": r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|\.inf)|\.nan",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"({_pattern})$", re.I), None)
_Loader.add_constructor("tag:yaml.org,2002:int", lambda _, node: int(node.value))


def read_yaml(path: Path) -> tuple[dict[str, Any], Places]:
    """The file's settings, and the line that each key stands on."""
    places: Places = {(): str(path)}
    seen: set[int] = set()

    def convert(node: yaml.Node, keys: Keys) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return loader.construct_object(node)
        if id(node) in seen:
            raise InputError(f"{path}: an alias may stand for a single value only")
        seen.add(id(node))
        if isinstance(node, yaml.SequenceNode):
            return tuple(convert(item, (*keys, index)) for index, item in enumerate(node.value))
        mapping = {}
        for key_node, value_node in node.value:
            key = str(key_node.value).lower()
            place = f"{path}, line {key_node.start_mark.line + 1}"
            if key in mapping:
                raise InputError(f"{place}: `{key}` is given twice; keep one")
            places[*keys, key] = place
            mapping[key] = convert(value_node, (*keys, key))
        return mapping

    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 1000} kB, too large for a settings file")
        loader, root = _Loader(""), _parsed(path, path.read_bytes())
        values = convert(root, ()) if root else {}
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not values:
        raise InputError(f"{path} holds no settings; it may not have been saved")
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `key: value` lines")
    return values, places


@lru_cache(maxsize=16)  # each trial of a session reads its files again
def _parsed(path: Path, text: bytes) -> yaml.Node | None:
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise InputError(f"{path}: settings nest at most {MAX_NESTING} deep")
    return _Loader(text).get_single_node()


def merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, section by section."""
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if nested else value
    return merged


def validate(schema: type[SectionT], values: dict[str, Any], places: Places | None = None) -> SectionT:
    """Check `values`, which may also come from JSON, against `schema`."""
    try:
        return schema.model_validate(with_tuples(values))
    except ValidationError as error:
        problems = [_explain(schema, problem, places or {(): "settings"}) for problem in error.errors()]
        if len(problems) > MOST_PROBLEMS_TOLD:
            problems[MOST_PROBLEMS_TOLD:] = [f"and {len(problems) - MOST_PROBLEMS_TOLD} more"]
        raise InputError("\n".join(problems)) from None


def changed(section: SectionT, **changes: Any) -> SectionT:
    """A validated copy, as in `changed(config, lqr={"force_weight": 0.1})`."""
    return validate(type(section), merge(section.model_dump(), changes))


def with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: with_tuples(item) for key, item in value.items()}
    return tuple(map(with_tuples, value)) if isinstance(value, list | tuple) else value


def _explain(schema: type[BaseModel], problem: ErrorDetails, places: Places) -> str:
    keys, given = problem["loc"], problem["input"]
    place = next(places[keys[:depth]] for depth in range(len(keys), -1, -1) if keys[:depth] in places)
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        known = _keys_of(schema, keys[:-1])
        close = difflib.get_close_matches(str(keys[-1]), known, n=1, cutoff=0.5)
        message = "unknown key; " + (f"did you mean `{close[0]}`?" if close else f"use {', '.join(known)}")
    elif problem["type"] == "missing":
        message = "missing; give it, or start the file with `extends:` and a preset's name"
    elif isinstance(given, str) and re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", given):
        message = f"write {given} with a decimal point and no thousands separator"
    elif isinstance(given, str) and problem["type"] in ("float_type", "int_type"):
        message = f"give a number, without quotes or a unit, not {given!r}"
    elif not isinstance(given, dict):
        message = f"{message.replace('tuple', 'list').replace('Tuple', 'List')}, not {given!r}"
    return f"{place}: {'.'.join(map(str, keys))}: {message}" if keys else f"{place}: {message}"


def _keys_of(schema: type[BaseModel], keys: Keys) -> list[str]:
    for key in keys:
        annotation: Any = schema.model_fields[str(key)].annotation
        schema = (get_args(annotation) or (annotation,))[0]
    return list(schema.model_fields)
