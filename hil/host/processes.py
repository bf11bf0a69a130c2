"""Helper processes. Their work arrives by cloudpickle, so it may come from a lambda or a notebook."""

import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any, NoReturn, Self, TypeVar

import cloudpickle

from controller.errors import InputError
from hil.host import system

PATIENCE_S = 5.0
_WAKE_S = 0.1  # on Windows Ctrl-C interrupts neither a pipe nor a lock, so no wait is longer than this
_REPLY_MARK = b"\0reply "
_PING = "are you there?"

Work = TypeVar("Work")


class Child:
    """`python -m module`, seen from the parent. Leaving the `with` block hangs up and waits for its end."""

    def __init__(self, module: str, share: Sequence[system.SharedMemory] = ()) -> None:
        self._module, self._share = module, share
        self.process = system.spawn(module, share)
        assert self.process.stdin and self.process.stdout
        self._has_worked = False
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        threading.Thread(target=_write_messages, args=(self.process.stdin, self._outbox), daemon=True).start()
        self._replies: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=_read_replies, args=(self.process.stdout, self._replies), daemon=True).start()

    def send(self, work: Any) -> None:
        """Hand over one object. The child takes on our import path, working folder and environment."""
        self._write((sys.path, Path.cwd(), dict(os.environ), _packed(work)))
        self._has_worked = True

    def reply(self, timeout_s: float = math.inf) -> Any:
        """Wait for the child's next `reply`. None if it has ended without one, or the time is up."""
        deadline_s = time.monotonic() + timeout_s
        while (left_s := deadline_s - time.monotonic()) > 0:
            with suppress(Empty):
                answer = self._replies.get(timeout=min(left_s, _WAKE_S))
                if answer is None:
                    self._replies.put(None)  # for whoever asks next
                return answer
        return None

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def revived(self) -> "Child":
        """This child if it is waiting for work, and otherwise a new one in its place."""
        if self.alive and self._has_worked:
            self._write(_PING)
            if self.reply(PATIENCE_S) != _PING:
                self.kill()
        if self.alive:
            return self
        self.kill()
        return Child(self._module, self._share)

    def close(self) -> None:
        try:
            self._hang_up()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(PATIENCE_S if self._has_worked else 0)
        finally:
            self.kill()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self._hang_up()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self, message: object) -> None:
        self._outbox.put(pickle.dumps(message))

    def _hang_up(self) -> None:
        self._outbox.put(None)


def _write_messages(pipe: IO[bytes], outbox: SimpleQueue[bytes | None]) -> None:
    with suppress(OSError), pipe:  # a dead child shows in `reply`
        while message := outbox.get():
            pipe.write(message)
            pipe.flush()


def _read_replies(pipe: IO[bytes], replies: SimpleQueue[Any]) -> None:
    try:
        with pipe:
            for line in pipe:
                printed, mark, answer = line.partition(_REPLY_MARK)
                if printed.strip():  # by some import, before the child had moved its pipes
                    print(printed.decode(errors="replace").rstrip(), file=sys.stderr)
                if mark:
                    replies.put(pickle.loads(bytes.fromhex(answer.decode())))
    finally:
        replies.put(None)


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


class _Parent:
    """Seen from a child. The pipes are moved to where a policy's `print` or `input` cannot touch them."""

    def __init__(self) -> None:
        self._in, self.out = os.fdopen(os.dup(0), "rb"), os.dup(1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        system.escape_what_cannot_be_encoded()
        self.messages: SimpleQueue[Any] = SimpleQueue()
        self.gone = threading.Event()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                self.messages.put(pickle.load(self._in))
        self.gone.set()
        self.messages.put(None)


_parent = cache(_Parent)


def receive() -> Any:
    """In a child: wait for the parent's next `send`. None once the parent has gone."""
    while (message := _parent().messages.get()) == _PING:
        reply(_PING)
    if message is None:
        return None
    sys.path[:], folder, environment, work = message
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(system.with_one_math_thread(environment))
    return pickle.loads(work)


def reply(answer: Any) -> None:
    """In a child: answer the parent, if it is still there."""
    with suppress(OSError, ValueError):
        sys.stdout.flush()  # what a policy printed
    with suppress(OSError):
        os.write(_parent().out, _REPLY_MARK + pickle.dumps(answer).hex().encode() + b"\n")


def on_hang_up(callback: Callable[[], object]) -> None:
    """In a child: call back, on a thread, the moment the parent closes or dies."""
    gone = _parent().gone
    threading.Thread(target=lambda: gone.wait() and callback(), daemon=True).start()


def leave() -> NoReturn:
    """In a child: end now. An orderly shutdown is slow, and waits for any thread that a policy started."""
    sys.stdout.flush()
    os._exit(0)
