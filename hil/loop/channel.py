"""The memory that a run's processes share: commands go in, and a ring of records comes out."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from controller.signals import Records
from hil.host import system
from hil.loop.columns import ROW, Row, row_schema
from hil.loop.lifecycle import PHASES, Phase

CAPACITY = 16_384
TEXT_BYTES = 2048
LONG_TEXT_BYTES = 8192  # holds the names of all signals, or a change of all parameters


class Block(ctypes.Structure):
    _fields_ = (
        # From the operator.
        ("consent", ctypes.c_int64),  # to arming
        ("stop", ctypes.c_int64),  # gently: fade the policy out and go home
        ("policy_on", ctypes.c_int64),
        # From the parent.
        ("arm", ctypes.c_int64),
        ("abort", ctypes.c_int64),  # at once: cut the motors
        ("heartbeat_ns", ctypes.c_int64),
        ("changes_sent", ctypes.c_int64),  # the next only once the last has been taken
        # From the loop.
        ("changes_taken", ctypes.c_int64),
        ("phase", ctypes.c_int64),
        ("powered", ctypes.c_int64),  # the amplifiers have been on, so the plate may have left home
        ("deciding", ctypes.c_int64),  # inside the supervisor, where only the policy can hang
        ("priority", ctypes.c_int64),
        ("written", ctypes.c_int64),
        ("shaken", ctypes.c_int64),  # ticks of the shake-down, which leave no rows
        # From the recorder.
        ("saved", ctypes.c_int64),
        ("abort_text", ctypes.c_char * TEXT_BYTES),
        ("fault_text", ctypes.c_char * TEXT_BYTES),
        ("policy_error_text", ctypes.c_char * TEXT_BYTES),
        ("own_signals_text", ctypes.c_char * LONG_TEXT_BYTES),
        ("change_text", ctypes.c_char * LONG_TEXT_BYTES),
    )


RING_OFFSET = ctypes.sizeof(Block)


class Channel:
    """Send it to a child that was started with `share=[channel.memory]`, and both see the same.

    Each trial lays the ring out anew, by its `schema`, so send it again after `reset`.
    """

    def __init__(self, memory: system.SharedMemory) -> None:
        self.memory = memory
        self._map = memory.map()
        self.block = Block.from_buffer(self._map)
        self._lay_out()

    @classmethod
    @contextmanager
    def create(cls, capacity: int = CAPACITY) -> Iterator[Self]:
        capacity = int(
            min(capacity, max((system.largest_file_bytes() - RING_OFFSET) / ROW.dtype.itemsize, 1))
        )
        with system.SharedMemory.create(RING_OFFSET + capacity * ROW.dtype.itemsize) as memory:
            channel = cls(memory)
            channel.reset()
            yield channel

    def __reduce__(self) -> tuple[Any, ...]:
        return Channel, (self.memory,)

    def reset(self, own_signals: Sequence[str] = ()) -> None:
        """As before a trial: disarmed, with an empty ring. No helper may be at work."""
        ctypes.memset(ctypes.byref(self.block), 0, ctypes.sizeof(Block))
        self.block.policy_on, self.block.own_signals_text = 1, " ".join(own_signals).encode()
        self._lay_out()

    def _lay_out(self) -> None:
        self.schema = row_schema(self.block.own_signals_text.decode().split())
        numbers, width = np.frombuffer(self._map, offset=RING_OFFSET), len(self.schema)
        self.capacity = len(numbers) // width
        self._ring = numbers[: self.capacity * width].reshape(-1, width)

    def touch(self) -> None:
        """Take the ring's page faults now, before the first tick."""
        self._ring[:] = 0

    def append(self, row: Row) -> None:
        """The loop alone calls this, and only when `written - saved` is under the capacity."""
        written = self.block.written
        self._ring[written % self.capacity] = row.numbers
        self.block.written = written + 1

    def rows(self, first: int, last: int) -> Records:
        """A copy of rows `first` up to `last`, counted from the start of the run."""
        return self.schema.records(self._ring[np.arange(first, last) % self.capacity])

    @property
    def phase(self) -> Phase:
        return PHASES[self.block.phase]

    @phase.setter
    def phase(self, phase: Phase) -> None:
        self.block.phase = PHASES.index(phase)

    def abort(self, cause: str) -> None:
        """Ask the loop to cut the motors. The first cause stands."""
        if not self.block.abort:
            self.block.abort_text = _encode(cause)
            self.block.abort = 1

    @property
    def abort_cause(self) -> str:
        return str(self.block.abort_text, errors="replace")

    def report_fault(self, cause: str) -> None:
        """What goes wrong later is told after the first cause, never in its place."""
        if cause not in self.fault:
            self.block.fault_text = _encode(f"{self.fault}; after that, {cause}" if self.fault else cause)

    @property
    def fault(self) -> str:
        return str(self.block.fault_text, errors="replace")

    @property
    def policy_error(self) -> str:
        return str(self.block.policy_error_text, errors="replace")

    @policy_error.setter
    def policy_error(self, text: str) -> None:
        self.block.policy_error_text = _encode(text)


def _encode(text: str) -> bytes:
    return text.encode(errors="replace")[:TEXT_BYTES]
