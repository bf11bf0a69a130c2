"""The serial protocol, as docs/serial-protocol.md specifies it: messages to bytes and back."""

import struct
import zlib
from enum import IntEnum
from typing import NamedTuple

from cobs import cobs

VERSION = 1
MAX_FRAME_BYTES = 128
MAX_LAG_TICKS = 0xFFFF
IN_LOCK_STEP = b"\0lock-step"  # after an emulator's name: its clock waits for the host


class Amplifiers(IntEnum):
    OFF = 0
    ON = 1
    EXPIRED = 2  # switched off by the watchdog, and latched


class Hello(NamedTuple):
    """Host to device: start a session."""

    session: int
    tick_ns: int
    watchdog_us: int
    channels: bytes  # travel, road and body encoders, accelerometer, suspension and road motors
    enable_lines: int  # bit n: digital output n is an enable
    running_levels: int


class Command(NamedTuple):
    """Host to device: the answer to the reading of `tick`."""

    tick: int
    enable: bool
    suspension_uv: int
    road_uv: int


class Goodbye(NamedTuple):
    """Host to device: end the session."""


class Welcome(NamedTuple):
    """Device to host: the session has started, unless it is refused."""

    session: int
    refused: bool
    text: bytes  # the device's name, or why it refuses


class Reading(NamedTuple):
    """Device to host, on every tick."""

    tick: int
    lag_ticks: int  # since the tick that the last accepted command answered
    amplifiers: int
    travel_count: int
    road_count: int
    body_count: int
    accel_uv: int


class Corrupt(NamedTuple):
    """Bytes that are no frame."""


class OtherVersion(NamedTuple):
    """A sound frame in a version that we do not speak."""

    version: int


Message = Hello | Command | Goodbye | Welcome | Reading
Received = Message | Corrupt | OtherVersion

LAYOUTS: dict[type[Message], tuple[int, struct.Struct]] = {
    Hello: (0x01, struct.Struct("<III6sQQ")),
    Command: (0x02, struct.Struct("<I?ii")),
    Goodbye: (0x03, struct.Struct("<")),
    Welcome: (0x81, struct.Struct("<I?64s")),
    Reading: (0x82, struct.Struct("<IHBiiii")),
}
_BY_CODE = {code: (kind, layout) for kind, (code, layout) in LAYOUTS.items()}


def encode(message: Message, version: int = VERSION) -> bytes:
    """COBS(version, type, fields, CRC-32), then a zero."""
    code, layout = LAYOUTS[type(message)]
    body = bytes((version, code)) + layout.pack(*message)
    return bytes(cobs.encode(body + _checksum(body))) + b"\0"


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4, "little")


READING_BYTES = len(encode(Reading(0, 0, 0, 0, 0, 0, 0)))


class Parser:
    """Finds the frames in a stream, however it is cut up and whatever else is in it."""

    def __init__(self) -> None:
        self.unfinished = b""

    def feed(self, data: bytes) -> list[Received]:
        *frames, rest = (self.unfinished + data).split(b"\0")
        self.unfinished = rest[:MAX_FRAME_BYTES]  # what is cut off was too long for a frame anyway
        return [_decode(frame) for frame in frames if frame]


def _decode(frame: bytes) -> Received:
    try:
        raw = cobs.decode(frame)
        body = raw[:-4]
        if len(frame) >= MAX_FRAME_BYTES or len(body) < 2 or raw[-4:] != _checksum(body):
            return Corrupt()
        if body[0] != VERSION:
            return OtherVersion(body[0])
        kind, layout = _BY_CODE[body[1]]
        return kind(*layout.unpack(body[2:]))
    except (cobs.DecodeError, KeyError, struct.error):
        return Corrupt()
