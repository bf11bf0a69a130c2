"""The serial cable, which may spoil, lose, repeat or delay what it carries."""

from collections import deque

from hil.emulator.faults import Fault

WIRE_FAULTS = ("corrupt", "lost", "repeated", "late")


class Wire:
    """One direction of the cable."""

    def __init__(self) -> None:
        self.fault: Fault | None = None
        self._in_flight: deque[tuple[float, bytes]] = deque()
        self._last_frame = b""

    def send(self, frame: bytes, now_s: float) -> None:
        match self.fault:
            case Fault("lost"):
                return
            case Fault("corrupt"):
                frame = frame[:-2] + bytes((frame[-2] % 255 + 1, 0))
            case Fault("repeated"):
                frame = self._last_frame
            case Fault("late", size=delay_s):
                now_s += delay_s - 1e-9
        self._last_frame = frame
        self._in_flight.append((now_s, frame))

    def arrived(self, now_s: float) -> bytes:
        data = b""
        while self._in_flight and self._in_flight[0][0] <= now_s:
            data += self._in_flight.popleft()[1]
        return data
