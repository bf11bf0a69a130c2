"""The host's end of the cable to a bridge: a pyserial port that deals in messages."""

import os
import socket
from collections import deque
from contextlib import suppress

import serial
from serial.tools.list_ports import comports

from hil.drivers import protocol
from hil.drivers.base import DriverError
from hil.host import system

POLL_S = 0.1


class SerialLine:
    """Open from its creation. Every failure of the port is a DriverError."""

    def __init__(self, url: str, baud: int, write_timeout_s: float) -> None:
        self._url = url
        self._parser = protocol.Parser()
        self.inbox: deque[protocol.Received] = deque()  # read from the port, and not yet received
        try:
            self._port = serial.serial_for_url(
                system.linked_url(url) or url,
                baud,
                timeout=POLL_S,
                write_timeout=write_timeout_s,
                exclusive=True,
            )
        except (OSError, ValueError) as error:
            raise DriverError(
                f"cannot open {url}: {error}. Check --port and the cable, and that nothing else uses it"
            ) from None
        with suppress(AttributeError, NotImplementedError, ValueError):  # where the port has such a mode
            self._port.set_low_latency_mode(True)  # type: ignore[attr-defined, unused-ignore]
        with suppress(AttributeError):  # pyserial leaves a socket to hold short packets back
            self._port._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # type: ignore[attr-defined]

    def send(self, message: protocol.Message, prefix: bytes = b"") -> None:
        try:
            self._port.write(prefix + protocol.encode(message))
        except OSError as error:
            raise self._unplugged(error) from None

    def receive(self) -> protocol.Received | None:
        """The oldest message, or None if POLL_S brings no whole one."""
        if not self.inbox:
            try:
                wanted = max(self._port.in_waiting, protocol.READING_BYTES - len(self._parser.unfinished), 1)
                self.inbox += self._parser.feed(self._port.read(wanted))
            except OSError as error:
                raise self._unplugged(error) from None
        return self.inbox.popleft() if self.inbox else None

    def has_more(self) -> bool:
        try:
            return bool(self.inbox or self._port.in_waiting)
        except OSError as error:
            raise self._unplugged(error) from None

    def close(self) -> None:
        with suppress(OSError):
            self._port.close()

    def _unplugged(self, error: OSError) -> DriverError:
        return DriverError(f"the bridge on {self._url} was unplugged or has gone ({error})")


def port_names() -> list[str]:
    return [port.device for port in comports()]


def lasting_name(url: str) -> str:
    """A USB bridge may come back from an unplugging under another name, with its plate far from home."""
    for port in comports():
        if system.same_port(port.device, url):
            if port.serial_number:
                return f"USB serial number {port.serial_number}"
            if port.vid:  # many adapters have no number, so all of one make count as one rig
                return f"USB device {port.vid:04x}:{port.pid:04x}"
            return port.device
    return os.path.abspath(url) if os.path.lexists(url) else url  # noqa: PTH100
