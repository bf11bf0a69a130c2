"""How a policy or a road is named with its arguments: `name(key=value, ...)`. Nothing here runs as code."""

import ast
import cmath
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from controller.errors import InputError

TOTAL = "total:"  # before a policy's name: it gives the whole force
MAX_CHARACTERS = 2000
MAX_NESTING = 4

LITERALS = "a finite number, 'text' in quotes, True, False, None, or a [list], (tuple) or {dict} of those"
_BACKSLASH = "\ue000"  # stands in for one during parsing, so that 'C:\new' holds no line break
_PYTHON_POLICY = re.compile(r"(?s)(?P<file>.*?\.py)(?::(?P<call>[^/\\(]*(?:\(.*)?))?")
_ARGUMENTS_START = re.compile(r"\(\s*\w+\s*=")
_TOKEN = re.compile(r"""(?s)'[^']*'|"[^"]*"|.""")


@dataclass(frozen=True)
class Spec:
    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        """The text that `parse_spec` reads back as this."""
        listed = ", ".join(f"{key}={written(value)}" for key, value in self.arguments.items())
        return f"{self.name}({listed})" if listed else self.name

    def require_among(self, known: Collection[str]) -> None:
        if unknown := [key for key in self.arguments if key not in known]:
            takes = f"it takes {', '.join(known)}" if known else "it takes none"
            raise InputError(f"{self.name} has no argument {unknown[0]!r}; {takes}")


@dataclass(frozen=True)
class WithArguments:
    """What `file.py:Name(gain=40)` says, for a class or function that is at hand."""

    function: Callable[..., Any]
    arguments: Mapping[str, Any]

    def __str__(self) -> str:
        return str(Spec(getattr(self.function, "__name__", type(self.function).__name__), self.arguments))


class PolicyName(NamedTuple):
    """The parts of `total:folder/file.py:Name(gain=40)`."""

    total: str  # the prefix, or empty
    file: str  # or a word, such as lqr
    call: str | None  # what follows a Python file's colon; None for anything but a Python file

    @classmethod
    def of(cls, text: str) -> "PolicyName":
        total = TOTAL if text.lower().startswith(TOTAL) else ""
        rest = text[len(total) :]
        found = _PYTHON_POLICY.fullmatch(rest)
        return cls(total, found["file"], found["call"] or "") if found else cls(total, rest, None)

    def __str__(self) -> str:
        return f"{self.total}{self.file}:{self.call}" if self.call else f"{self.total}{self.file}"


def parse_spec(text: str) -> Spec:
    """`name`, or `name(key=value, ...)` with literals for values. A backslash is a plain character."""
    name, bracket, rest = (part.strip() for part in text.partition("("))
    if not bracket:
        return Spec(name)
    form = f"write it as {name[:40]}(key=value, ...), with a point in decimals"
    match _parsed(f"_({rest}", text, form):
        case ast.Call(ast.Name(), [], keywords) if rest.endswith(")") and all(each.arg for each in keywords):
            keys = [str(each.arg) for each in keywords]
        case _:
            raise InputError(f"cannot read {text}: {form}")
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise InputError(f"{text} gives {twice[0]} twice")
    return Spec(name, {key: _literal(each.value, key) for key, each in zip(keys, keywords, strict=True)})


def split_arguments(text: str) -> tuple[str, str]:
    """A policy's name before its `(key=value, ...)`, and that. Other brackets are part of a path."""
    call = PolicyName.of(text).call
    if call:
        start = len(text) - len(call) + len(call.partition("(")[0])
    else:
        found = _ARGUMENTS_START.search(text) if text.endswith(")") else None
        start = found.start() if found else len(text)
    return text[:start].rstrip(), text[start:]


def parse_values(text: str, key: str) -> list[Any]:
    """The literals in `10, 20, 40`, which are for the argument `key`."""
    form = f"give values for {key} with commas between them"
    match _parsed(f"[{text}\n]", text, form):
        case ast.List(values):
            return [_literal(value, key) for value in values]
    raise InputError(f"cannot read {text}: {form}")


def written(value: Any) -> str:
    """A value as a spec holds it."""
    value = value.tolist() if hasattr(value, "tolist") else value  # from NumPy
    if isinstance(value, str):
        quote = '"' if "'" in value else "'"
        return f"{quote}{value}{quote}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{written(key)}: {written(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(written, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(written, value))}{',' * (len(value) == 1)})"
    return repr(value)


def split_specs(text: str) -> list[str]:
    """Split at the commas that are not among a spec's arguments, whatever brackets a path may have."""
    items, start, place = [], 0, 0
    while place < len(text):
        if _ARGUMENTS_START.match(text, place):
            place = _closed_at(text, place)
        elif text[place] == ",":
            items.append(text[start:place])
            start = place + 1
        place += 1
    return [item.strip() for item in (*items, text[start:]) if item.strip()]


def _closed_at(text: str, opened_at: int) -> int:
    depth = 0
    for token in _TOKEN.finditer(text, opened_at):
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth:
            return token.start()
    return len(text)


def _parsed(source: str, text: str, form: str) -> ast.expr:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{text[:40]}... is over {MAX_CHARACTERS} characters; read long data from a file")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.replace("\\", _BACKSLASH), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"cannot read {text}: {form}") from None


def _literal(node: ast.expr, key: str) -> Any:
    try:
        return _checked(ast.literal_eval(node), key, MAX_NESTING)
    except InputError:
        raise
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise InputError(f"the value of {key} is no literal; give {LITERALS}") from None


def _checked(value: Any, key: str, levels_left: int) -> Any:
    def within(values: Iterable[Any]) -> list[Any]:
        if not levels_left:
            raise InputError(f"the value of {key} is nested over {MAX_NESTING} deep")
        return [_checked(each, key, levels_left - 1) for each in values]

    if isinstance(value, str):
        return value.replace(_BACKSLASH, "\\")
    if isinstance(value, dict):
        return dict(zip(within(value), within(value.values()), strict=True))
    if isinstance(value, list | tuple):
        return type(value)(within(value))
    if value is None or cmath.isfinite(value):
        return value
    raise ValueError
