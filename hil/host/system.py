"""Everything that depends on the operating system: clocks, priority, processes and shared memory."""

import ctypes
import gc
import io
import math
import mmap
import os
import re
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

PRIORITY = 45  # under the kernel's interrupt threads at 50, which deliver our USB samples
SPIN_NS = 700_000 if sys.platform == "win32" else 250_000  # how late a sleep may wake

_MATH_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
_PR_SET_TIMERSLACK, _PF_EXITING = 29, 0x4
_ES_CONTINUOUS, _ES_SYSTEM_REQUIRED = 0x8000_0000, 0x1
_STD_INPUT_HANDLE, _ENABLE_QUICK_EDIT, _ENABLE_EXTENDED_FLAGS = -10, 0x40, 0x80
_THREAD_PRIORITY_NORMAL, _THREAD_PRIORITY_TIME_CRITICAL = 0, 15
_PROCESS_POWER_THROTTLING, _THROTTLE_SPEED, _THROTTLE_TIMERS = 4, 0x1, 0x4
_LOOPBACK_URL = re.compile(rb"socket://127\.0\.0\.1:\d+")

if sys.platform == "win32":
    _HANG_UP = signal.SIGBREAK

    def _forbid_throttling(*choices: int) -> None:
        """Windows slows a process that shows no window. Forbid the first choice of ways that it knows."""
        with suppress(AttributeError):  # Wine has no such call
            inform = ctypes.windll.kernel32.SetProcessInformation
            for ways in choices:
                state = (ctypes.c_uint32 * 3)(1, ways, 0)  # the version, which ways we decide, which are on
                if inform(ctypes.c_void_p(-1), _PROCESS_POWER_THROTTLING, state, ctypes.sizeof(state)):
                    return

else:
    import resource

    _HANG_UP = signal.SIGHUP


def use_one_math_thread() -> None:
    """Call before importing NumPy: its idle worker threads would spin on the loop's cores."""
    for variable in _MATH_THREAD_VARIABLES:
        os.environ.setdefault(variable, "1")


def with_one_math_thread(environment: Mapping[str, str]) -> dict[str, str]:
    return {**environment, **dict.fromkeys(_MATH_THREAD_VARIABLES, "1")}


def escape_what_cannot_be_encoded() -> None:
    """Redirected output on Windows has a code page, which may lack a letter that we or a policy print."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def missing_runtime_advice(error: BaseException) -> str | None:
    """What to do, if `error` is how numba, onnxruntime or OSQP fail on a Windows that lacks MSVCP140.dll."""
    if re.search(r"DLL load failed|llvmlite\.dll", str(error)):
        return (
            "a library cannot be loaded. Install the latest Microsoft Visual C++ Redistributable (x64), "
            f"from https://aka.ms/vs/17/release/vc_redist.x64.exe, and try again. Python says: {error}"
        )
    return None


def sleep_until(deadline_ns: int) -> int:
    """Return the time once `time.perf_counter_ns` reaches the deadline: sleep most of the way, then spin."""
    sleep_ns = deadline_ns - time.perf_counter_ns() - SPIN_NS
    if sleep_ns > 0:
        time.sleep(sleep_ns / 1e9)
    while (now_ns := time.perf_counter_ns()) < deadline_ns:
        pass
    return now_ns


def request_realtime() -> bool:
    """Give the calling thread fine timers and, where that is allowed, real-time priority. Was it?"""
    if sys.platform == "win32":
        kernel = ctypes.windll.kernel32
        kernel.SetPriorityClass(ctypes.c_void_p(-1), subprocess.HIGH_PRIORITY_CLASS)  # -1: this process
        _forbid_throttling(_THROTTLE_SPEED | _THROTTLE_TIMERS, _THROTTLE_SPEED)  # Windows 11, or 10
        return bool(kernel.SetThreadPriority(ctypes.c_void_p(-2), _THREAD_PRIORITY_TIME_CRITICAL))
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_TIMERSLACK, 1, 0, 0, 0)
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(PRIORITY))
            return True
    return False


def give_back_realtime() -> None:
    """Undo `request_realtime`."""
    if sys.platform == "win32":
        kernel = ctypes.windll.kernel32
        kernel.SetThreadPriority(ctypes.c_void_p(-2), _THREAD_PRIORITY_NORMAL)
        kernel.SetPriorityClass(ctypes.c_void_p(-1), subprocess.NORMAL_PRIORITY_CLASS)
        _forbid_throttling(0)
    elif sys.platform == "linux":
        with suppress(OSError):  # only a privileged process may clear the flag
            os.sched_setscheduler(0, os.SCHED_OTHER | os.SCHED_RESET_ON_FORK, os.sched_param(0))
        ctypes.CDLL(None).prctl(_PR_SET_TIMERSLACK, 0, 0, 0, 0)  # 0: the default


class ThreadUsage(NamedTuple):
    processor_s: float
    preemptions: int  # how often the processor was taken from it, where the system tells


def thread_usage() -> ThreadUsage:
    """The calling thread's, so far."""
    if sys.platform == "linux":
        usage = resource.getrusage(resource.RUSAGE_THREAD)
        return ThreadUsage(usage.ru_utime + usage.ru_stime, usage.ru_nivcsw)
    return ThreadUsage(time.thread_time(), 0)


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """A collection can take many ticks. Reference counting still frees everything but cycles."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@contextmanager
def undisturbed() -> Iterator[None]:
    """Keep Windows from sleeping, and a click in its console from freezing this process."""
    with ExitStack() as restore:
        if sys.platform == "win32":
            kernel, mode = ctypes.windll.kernel32, ctypes.c_uint()
            kernel.SetThreadExecutionState(ctypes.c_uint(_ES_CONTINUOUS | _ES_SYSTEM_REQUIRED))
            restore.callback(kernel.SetThreadExecutionState, ctypes.c_uint(_ES_CONTINUOUS))
            console = ctypes.c_void_p(kernel.GetStdHandle(_STD_INPUT_HANDLE))
            if kernel.GetConsoleMode(console, ctypes.byref(mode)):
                kernel.SetConsoleMode(console, mode.value & ~_ENABLE_QUICK_EDIT | _ENABLE_EXTENDED_FLAGS)
                restore.callback(kernel.SetConsoleMode, console, mode.value)
        yield


@contextmanager
def on_stop_signals(handle: Callable[[signal.Signals], None]) -> Iterator[None]:
    """Call `handle` on Ctrl-C, on a request to terminate, and when the terminal goes away."""
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():  # no other thread may handle signals
            for number in (signal.SIGINT, signal.SIGTERM, _HANG_UP):
                previous = signal.signal(number, lambda caught, _: handle(signal.Signals(caught)))
                restore.callback(signal.signal, number, previous or signal.SIG_DFL)
        yield


def fate(pid: int) -> Literal["suspended", "killed"] | None:
    """Why a process is silent, where Linux tells: long before a dying one has closed its pipes."""
    with suppress(OSError, ValueError):
        if sys.platform == "linux":
            state, *_, flags = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:7]
            return "killed" if int(flags) & _PF_EXITING else "suspended" if state == b"T" else None
    return None


def largest_file_bytes() -> float:
    """The user's quota for one file, which also binds shared memory."""
    if sys.platform != "win32":
        limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        if limit != resource.RLIM_INFINITY:
            return limit
    return math.inf


def name_without_replacing(file: Path, name: Path) -> None:
    """Give `file` a name in one step, or raise FileExistsError. It may keep its old name too."""
    if sys.platform == "win32":
        file.rename(name)  # which replaces nothing here
    else:
        import fcntl

        try:
            os.link(file, name)
        except OSError:  # the name is taken, or there are no hard links, as on a memory stick
            folder = os.open(name.parent, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                if os.path.lexists(name):
                    raise FileExistsError(name) from None
                file.rename(name)
            finally:
                os.close(folder)


def enter_pressed() -> bool:
    """Has the operator pressed Enter in the terminal since we last asked? Never waits."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    if sys.platform == "win32":
        import msvcrt

        return msvcrt.kbhit() and msvcrt.getwch() == "\r"
    with suppress(OSError):
        in_foreground = os.tcgetpgrp(0) == os.getpgrp()  # a read from the background would suspend us
        return in_foreground and bool(select.select([0], [], [], 0)[0] and os.read(0, 1024))
    return False


def same_port(one: str, other: str) -> bool:
    """Do these name one serial port? Windows would open it to resolve a name, which resets some boards."""
    if sys.platform == "win32":
        return one.upper().removeprefix("\\\\.\\") == other.upper().removeprefix("\\\\.\\")
    return os.path.realpath(one) == os.path.realpath(other)


def linked_url(port: str) -> str | None:
    """The socket that `port` stands for, if it is the link of a `VirtualPort` that has one."""
    if not re.fullmatch(r"(?i)COM\d+|\\\\\.\\.*", port):  # Windows would open these to look at them
        with suppress(OSError, ValueError):
            path = Path(port)
            if (
                path.is_file()
                and path.stat().st_size < 100
                and _LOOPBACK_URL.fullmatch(url := path.read_bytes())
            ):
                return url.decode()
    return None


@dataclass(frozen=True)
class SharedMemory:
    """Zeroed memory for this process and those it spawns. It has no file, so no kill can leak it."""

    size: int
    key: int  # the descriptor of an unlinked file, or on Windows the number in the mapping's name

    @classmethod
    @contextmanager
    def create(cls, size: int) -> Iterator["SharedMemory"]:
        if sys.platform == "win32":
            memory = cls(size, uuid.uuid4().int)
            with memory.map():  # the mapping lives for as long as anyone holds it
                yield memory
        else:
            in_memory = hasattr(os, "memfd_create")  # a disk's write-back could stall the loop
            with (
                os.fdopen(os.memfd_create("jounce"), "r+b") if in_memory else tempfile.TemporaryFile() as file
            ):
                file.truncate(size)
                yield cls(size, file.fileno())

    def map(self) -> mmap.mmap:
        if sys.platform == "win32":
            return mmap.mmap(-1, self.size, tagname=f"jounce-{self.key}")
        return mmap.mmap(self.key, self.size)


def spawn(module: str, share: Sequence[SharedMemory] = ()) -> "subprocess.Popen[bytes]":
    """Start `python -m module` with pipes in and out, out of reach of the terminal's Ctrl-C."""
    # -P: a student's own `hil.py` or `random.py` in the working folder must not shadow a package.
    command = [sys.executable, "-P", "-m", module]
    environment = with_one_math_thread(os.environ)
    pipe = subprocess.PIPE
    if sys.platform == "win32":  # with a console of its own, it outlives the closing of ours
        flags = subprocess.CREATE_NO_WINDOW
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, creationflags=flags)
    descriptors = [memory.key for memory in share]
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, env=environment, pass_fds=descriptors, start_new_session=True
    )


class VirtualPort:
    """The device's end of a serial line: a pseudo-terminal, or on Windows a loopback socket.

    `url` is what a host gives as its port. Nothing blocks but `wait`, and hosts may come and go.
    A `link` is a symbolic link to the terminal, or a file that holds the socket's address.
    """

    def __init__(self, link: Path | None = None, use_socket: bool = sys.platform == "win32") -> None:
        self._cleanup = ExitStack()
        self._listener: socket.socket | None = None
        self._host: socket.socket | None = None
        self._device = -1
        if use_socket:
            self._listener = self._cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
            self.url = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"
            if link is not None:
                if linked_url(str(link)):
                    link.unlink()  # left behind by a killed emulator
                with link.open("x") as file:
                    file.write(self.url)
        elif sys.platform != "win32":
            import tty

            self._device, held_open = os.openpty()  # holding the host's end keeps ours readable
            self._cleanup.callback(os.close, self._device)
            self._cleanup.callback(os.close, held_open)
            tty.setraw(held_open)
            os.set_blocking(self._device, False)
            self.url = os.ttyname(held_open)
            if link is not None:
                if link.is_symlink() and link.readlink().parent == Path(self.url).parent:
                    link.unlink()  # left behind by a killed emulator
                link.symlink_to(self.url)
        if link is not None:
            self._cleanup.callback(link.unlink, missing_ok=True)
            self.url = str(link)

    def wait(self, timeout_s: float) -> bool:
        """Wait until `read` has something to do."""
        return bool(select.select([self._host or self._listener or self._device], [], [], timeout_s)[0])

    def read(self) -> bytes:
        """Whatever has arrived."""
        if not self.wait(0):
            return b""
        if self._listener is None:
            return os.read(self._device, 65536)
        if self._host is None:
            self._host, _ = self._listener.accept()
            self._host.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._host.setblocking(False)
            return self.read()
        with suppress(ConnectionError):
            if data := self._host.recv(65536):
                return data
        self._host.close()
        self._host = None
        return b""

    def write(self, data: bytes) -> None:
        """Send what fits. As on a real line, bytes that nobody takes are lost."""
        with suppress(BlockingIOError, ConnectionError):
            if self._listener is None:
                os.write(self._device, data)
            elif self._host is not None:
                self._host.send(data)

    def close(self) -> None:
        """Pull the plug. Safe to repeat."""
        if self._host is not None:
            self._host.close()
        self._cleanup.close()
