"""What every policy is, whatever it was written in."""

import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Literal, cast, get_args

from numpy.typing import ArrayLike

from controller.arrays import Floats, Selection
from controller.errors import InputError
from controller.model import STATES
from controller.signals import POLICY_INPUTS
from controller.specs import split_arguments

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

    def reset(self, episodes: Selection) -> None:  # noqa: B027 - most policies have no memory
        """Forget the past of these episodes."""


def signals_for(inputs: Iterable[str], asker: str) -> list[str]:
    """The supervisor's signal that each of a policy's inputs stands for."""
    if unknown := [name for name in inputs if name not in POLICY_INPUTS]:
        raise InputError(f"{asker} asks for {unknown[0]!r}; a policy can see {', '.join(POLICY_INPUTS)}")
    return [POLICY_INPUTS[name] for name in inputs]


def checked_output(output: str) -> PolicyOutput:
    if output not in get_args(PolicyOutput):
        raise InputError(f"a policy's output is `adjustment` or `total`, not {output!r}")
    return cast(PolicyOutput, output)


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
