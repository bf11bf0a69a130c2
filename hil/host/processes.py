"""Helper processes. Their work arrives by cloudpickle, so it may come from a lambda or a notebook."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, BinaryIO, NoReturn, Self, TypeVar

import cloudpickle

from controller.errors import InputError
from hil.host import system

PATIENCE_S = 5.0
_REPLY_MARK = b"\0reply "

Work = TypeVar("Work")


class Child:
    """`python -m module`, seen from the parent. Leaving the `with` block hangs up and waits for its end."""

    def __init__(self, module: str, share: Sequence[system.SharedMemory] = ()) -> None:
        self.process = system.spawn(module, share)
        assert self.process.stdin and self.process.stdout
        self._out, self._in = self.process.stdin, self.process.stdout
        self._has_work = False

    def send(self, work: Any) -> None:
        """Hand over one object, with our import path, so that the child finds the modules that we do."""
        message = pickle.dumps((sys.path, _packed(work)))
        self._has_work = True
        with suppress(OSError):  # a dead child shows in `reply`
            self._out.write(message)
            self._out.flush()

    def reply(self) -> Any:
        """Wait for the child's next `reply`. None if it has ended without one."""
        for line in self._in:
            printed, mark, answer = line.partition(_REPLY_MARK)
            if printed.strip():  # by some import, before the child had moved its pipes
                print(printed.decode(errors="replace").rstrip(), file=sys.stderr)
            if mark:
                return pickle.loads(bytes.fromhex(answer.decode()))
        return None

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def close(self) -> None:
        with suppress(OSError):
            self._out.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(PATIENCE_S if self._has_work else 0)
        self.process.kill()
        self.process.wait()
        self._in.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def copy_as_sent(work: Work) -> Work:
    """A copy such as a child would get. Trying it leaves the original as it was, closures and all."""
    packed = _packed(work)
    try:
        copy: Work = pickle.loads(packed)
    except Exception as error:
        raise InputError(f"the policy cannot be copied to the loop's process: {error!r}") from None
    return copy


def _packed(work: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(work))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"the policy or driver cannot be sent to the loop's process ({error}); "
            "let it open its files and sessions on first use, or give it as file.py:Name"
        ) from None


@cache
def _pipes() -> tuple[BinaryIO, BinaryIO]:
    """The pipes to the parent, moved to where a policy's `print` or `input` cannot touch them."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def receive() -> Any:
    """In a child: wait for the parent's `send`. Exits if the parent has gone."""
    try:
        sys.path[:], work = pickle.load(_pipes()[0])
    except (EOFError, pickle.UnpicklingError):
        sys.exit()
    return pickle.loads(work)


def reply(answer: Any) -> None:
    """In a child: answer the parent, if it is still there."""
    with suppress(OSError):
        os.write(_pipes()[1].fileno(), _REPLY_MARK + pickle.dumps(answer).hex().encode() + b"\n")


def on_hang_up(callback: Callable[[], object]) -> None:
    """In a child, after its last `receive`: call back, on a thread, the moment the parent closes or dies."""

    def listen() -> None:
        os.read(_pipes()[0].fileno(), 1)
        callback()

    threading.Thread(target=listen, daemon=True).start()


def leave() -> NoReturn:
    """In a child: end now. An orderly shutdown is slow, and waits for any thread that a policy started."""
    sys.stdout.flush()
    os._exit(0)
