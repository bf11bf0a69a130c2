"""What every policy is, whatever it was written in."""

import math
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, cast, get_args

import numpy as np
from numpy.typing import ArrayLike

from controller.arrays import Floats, Selection
from controller.errors import InputError
from controller.model import STATES
from controller.policies.naming import preview_s
from controller.specs import split_arguments

PolicyOutput = Literal["adjustment", "total"]
PolicyKind = Literal["python", "onnx", "linear"]


class Answer(NamedTuple):
    force_n: Floats  # [episodes]; NaN where the policy failed
    own: Floats  # [episodes, signals]


class Policy(ABC):
    """Gets a copy of the inputs that it asked for, and returns a force: it holds nothing of the gate's."""

    name: str
    kind: PolicyKind = "python"
    inputs: tuple[str, ...] = STATES
    output: PolicyOutput | None = None  # what its force means, if it says so itself
    rate_hz: float | None = None  # None: on every tick
    latency_s: float = 0.0
    signals: tuple[str, ...] = ()
    own: Floats = np.zeros((1, 0))  # [episodes, signals], as of its last call
    parameters: Mapping[str, tuple[float, float]] = MappingProxyType({})  # each one's lowest and highest
    path: Path | None = None
    metadata: Mapping[str, str] = MappingProxyType({})
    notes: tuple[str, ...] = ()  # what the user should know before running it
    last_error: str | None = None

    @abstractmethod
    def propose(self, inputs: Floats) -> ArrayLike:
        """Newtons [episodes] from `inputs` [episodes, inputs]. NaN or an exception is a failure."""

    def propose_into(self, force_n: Floats, inputs: Floats) -> Floats:
        """As `propose`, with NaN and a `last_error` in place of any exception."""
        try:
            force_n[:] = self.propose(inputs)
        except (Exception, SystemExit) as error:
            force_n[:], self.last_error = np.nan, with_place(error)
        return force_n

    def ask(self, inputs: Floats) -> Callable[[], Answer]:
        """Put a question now. What this returns is called when the answer is due."""
        answer = Answer(self.propose_into(np.empty(len(inputs)), inputs), self.own.copy())
        return lambda: answer

    def values(self) -> dict[str, float]:
        """Of its `parameters`."""
        return {}

    def change(self, values: Mapping[str, float]) -> None:  # noqa: B027 - most have no parameters
        """From its next call on. The caller has checked them."""

    def reset(self, episodes: Selection) -> None:  # noqa: B027 - most have no memory
        """Forget the past of these episodes."""

    def close(self) -> None:  # noqa: B027 - most hold nothing open
        """After a trial."""

    def stored(self) -> bytes | None:
        """A file of its `kind` for the run to keep. A callable has none."""
        return self.path.read_bytes() if self.path else None

    def titled(self, name: str) -> str:
        """`name` as results show it, since seeing the road ahead is an advantage that no other has."""
        ahead_s = preview_s(self.inputs)
        return f"{name} with {ahead_s:g} s of preview" if ahead_s else name


def checked_output(output: str) -> PolicyOutput:
    if output not in get_args(PolicyOutput):
        raise InputError(f"a policy's output is `adjustment` or `total`, not {output!r}")
    return cast(PolicyOutput, output)


def checked_number(value: Any, what: str, lowest: float = -math.inf, highest: float = math.inf) -> float:
    if not (isinstance(value, Real) and lowest <= float(value) <= highest and math.isfinite(value)):
        within = f" from {lowest:g} to {highest:g}" if math.isfinite(lowest) or math.isfinite(highest) else ""
        raise InputError(f"{what} must be a finite number{within}, not {value!r}")
    return float(value)


def checked_values(
    values: Mapping[str, Any], ranges: Mapping[str, tuple[float, float]], owner: str
) -> dict[str, float]:
    if unknown := [name for name in values if name not in ranges]:
        raise InputError(f"{owner} has no parameter {unknown[0]!r}; it has {', '.join(ranges) or 'none'}")
    return {name: checked_number(each, f"{name} of {owner}", *ranges[name]) for name, each in values.items()}


def require_one_total(policies: Iterable[Policy | None], output: PolicyOutput) -> None:
    """--total-force describes one policy, with any arguments, so in a comparison it must be plain which."""
    silent = [policy for policy in policies if policy and policy.output is None]
    unsaid = [
        name for _, name in dict.fromkeys((each.path, split_arguments(each.name)[0]) for each in silent)
    ]
    if output == "total" and len(unsaid) > 1:
        raise InputError(
            f"--total-force describes one policy, and it could mean {' or '.join(unsaid)}. Leave it out, and "
            'write total:NAME for each that gives the whole force, or let it declare output = "total"'
        )


def with_place(error: BaseException) -> str:
    """The error, and the first line of the user's own that led to it."""
    for frame, line in traceback.walk_tb(error.__traceback__):  # which reads no file: this runs in a tick
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("controller", "runpy"):
            return f"{error!r} in {Path(frame.f_code.co_filename).name}, line {line}"
    return repr(error)
