"""A microcontroller bridge on a serial line. The bridge keeps the clock and the watchdog."""

import math
import os
import secrets
import socket
import time
from collections import Counter
from contextlib import suppress

import serial
from serial.tools.list_ports import comports

from controller.errors import InputError
from hil import system
from hil.drivers import protocol
from hil.drivers.base import Driver, DriverError, Sample, Setup, WatchdogExpired, capped
from hil.drivers.clock import StationClock
from hil.drivers.protocol import Amplifiers, Command, Goodbye, Hello, Reading, Welcome
from hil.station import ROLES

MOST_LINE_USE = 0.7
BITS_PER_BYTE = 10
HELLO_ATTEMPTS = 8  # opening a port resets some boards
HELLO_WAIT_S = 0.5
# Only how soon we report it, as the watchdog has long since acted. An emulator in lock-step waits 1 s.
SILENCE_S = 1.5
POLL_S = 0.1
MOST_SLOW_TICKS = 100  # in a row, on which commands took longer than the controller allows for


class SerialDriver(Driver):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        link = setup.station.serial
        self._url = setup.port or link.port or ""
        if not self._url:
            ports = ", ".join(port.device for port in comports()) or "none; `jounce emulate` makes one"
            raise InputError(f"give --port, or serial.port in the station file. Ports here: {ports}")
        needed_baud = protocol.READING_BYTES * BITS_PER_BYTE * setup.config.rate_hz / MOST_LINE_USE
        if link.baud < needed_baud:
            raise InputError(
                f"{link.baud} baud is too slow for {setup.config.rate_hz:g} Hz: "
                f"raise serial.baud in the station file to at least {math.ceil(needed_baud)}"
            )
        self._ceilings_v = setup.station.ceilings_v
        self._allowed_ticks = max(setup.config.sensing.delay_ticks, 1)
        self._port: serial.SerialBase | None = None
        self._start_session()

    def _start_session(self) -> None:
        self._parser = protocol.Parser()
        self._inbox: list[protocol.Message | protocol.Corrupt | protocol.OtherVersion] = []
        self._clock = StationClock(self.setup.config.tick_s)
        self._tick = -1  # of the newest reading
        self._enabled_tick: int | None = None
        self._expiry: WatchdogExpired | None = None
        self._mishaps: Counter[str] = Counter()  # since the bridge last took a prompt command
        self._slow_ticks = 0

    @property
    def address(self) -> str:
        """A USB bridge may come back from an unplugging under another name, with its plate far from home."""
        for port in comports():
            if system.same_port(port.device, self._url):
                if port.serial_number:
                    return f"USB serial number {port.serial_number}"
                if port.vid:  # many adapters have no number, so all of one make count as one rig
                    return f"USB device {port.vid:04x}:{port.pid:04x}"
                return port.device
        return os.path.abspath(self._url) if os.path.lexists(self._url) else self._url  # noqa: PTH100

    def open(self) -> None:
        baud = self.setup.station.serial.baud
        try:
            self._port = serial.serial_for_url(
                self._url, baud, timeout=POLL_S, write_timeout=SILENCE_S, exclusive=True
            )
        except (OSError, ValueError) as error:
            raise DriverError(
                f"cannot open {self._url}: {error}. Check --port and the cable, and that nothing else uses it"
            ) from None
        with suppress(AttributeError, NotImplementedError, ValueError):  # where the port has such a mode
            self._port.set_low_latency_mode(True)  # type: ignore[attr-defined, unused-ignore]
        with suppress(AttributeError):  # pyserial leaves a socket to hold short packets back
            self._port._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # type: ignore[attr-defined]
        if not any(self._shake_hands() for _ in range(HELLO_ATTEMPTS)):
            raise DriverError(
                f"no bridge answers on {self._url} at {baud} baud: check its power and firmware"
            )

    def _shake_hands(self) -> bool:
        self._start_session()
        hello = hello_for(self.setup, session=secrets.randbits(32))
        self._send(b"\0" + protocol.encode(hello))  # the zero ends whatever noise came before
        deadline_s = time.perf_counter() + HELLO_WAIT_S
        while self._inbox or time.perf_counter() < deadline_s:
            match self._next_message():
                case protocol.OtherVersion(version):
                    raise DriverError(
                        f"the bridge speaks protocol version {version} and we speak {protocol.VERSION}"
                    )
                case Welcome(hello.session, refused, text):
                    self.device = text.rstrip(b"\0").decode(errors="replace")
                    if refused:
                        raise DriverError(f"the bridge refuses: {self.device}")
                    return True
        return False

    def enable(self) -> None:
        if self._enabled_tick is None:
            self._enabled_tick, self._slow_ticks = self._tick + 1, 0

    def read(self) -> Sample:
        last_tick, newest = self._tick, None
        deadline_s = time.perf_counter() + SILENCE_S
        while newest is None or self._inbox or self._bytes_waiting():
            message = self._next_message()
            if isinstance(message, Reading) and message.tick > self._tick:
                self._take(message, unread=newest is not None)
                newest, deadline_s = message, time.perf_counter() + SILENCE_S
            elif message is not None:
                self._mishaps["repeated" if isinstance(message, Reading) else "corrupt"] += 1
            if time.perf_counter() > deadline_s and not self._inbox:
                raise DriverError(
                    f"no reading from the bridge for {SILENCE_S:g} s: {self._cause(silent=True)}"
                )
        if self._enabled_tick is not None and self._expiry is None and newest.tick == last_tick + 1:
            self._require_prompt(newest.lag_ticks)
        age_s = self._clock.age_s(newest.tick, time.perf_counter())
        if age_s > self.setup.config.tick_s / 2:  # no newer reading waits, so the clock may have slipped
            self._clock = StationClock(self.setup.config.tick_s)
        counts = newest.travel_count, newest.road_count, newest.body_count
        return Sample(newest.tick, *counts, newest.accel_uv / 1e6, age_s * 1e6)

    def _take(self, reading: Reading, unread: bool) -> None:
        if reading.lag_ticks <= 1:
            self._mishaps.clear()
        self._mishaps["lost"] += reading.tick - self._tick - 1
        self._mishaps["unread"] += unread
        self._tick = reading.tick
        was_enabled = (
            self._enabled_tick is not None and reading.tick - reading.lag_ticks >= self._enabled_tick
        )
        self.late_ticks += was_enabled and reading.lag_ticks > self._allowed_ticks
        if was_enabled and reading.amplifiers != Amplifiers.ON and self._expiry is None:
            self._expiry = WatchdogExpired(
                f"the bridge's watchdog expired after {self.setup.watchdog_s * 1000:g} ms: {self._cause()}"
                if reading.amplifiers == Amplifiers.EXPIRED
                else "the bridge switched its amplifiers off by itself"
            )
            raise self._expiry

    def _cause(self, silent: bool = False) -> str:
        for mishap in ("corrupt", "repeated", "lost"):
            if self._mishaps[mishap] > self._mishaps["unread"]:
                return f"{self._mishaps[mishap]} frames from it were {mishap}"
        if silent:
            return "its frames are lost, or it has stopped"
        if self._mishaps["unread"] > 1:
            return "this computer stalled, or frames came late and all at once"
        return "frames were late, or our commands were lost or corrupt on the way"

    def _require_prompt(self, lag_ticks: int) -> None:
        allowed = self._allowed_ticks
        self._slow_ticks = self._slow_ticks + 1 if lag_ticks > allowed else 0
        if self._slow_ticks > MOST_SLOW_TICKS:
            raise DriverError(
                f"frames are late: commands act {lag_ticks} ticks after their reading, where the config's "
                f"sensing.delay_ticks allows {allowed}. Use a faster link, or raise that"
            )

    def write(self, suspension_v: float, road_v: float) -> None:
        if self._expiry:
            raise self._expiry
        if self._enabled_tick is None:
            return self.disable()
        self._enabled_tick = min(self._enabled_tick, self._tick)
        suspension_uv = int(capped(suspension_v, self._ceilings_v[0]) * 1e6)
        road_uv = int(capped(road_v, self._ceilings_v[1]) * 1e6)
        return self._send(protocol.encode(Command(max(self._tick, 0), True, suspension_uv, road_uv)))

    def disable(self) -> None:
        self._enabled_tick = self._expiry = None
        if self._port:
            self._send(protocol.encode(Command(max(self._tick, 0), False, 0, 0)))

    def close(self) -> None:
        self._enabled_tick = None
        if self._port:
            with suppress(DriverError):  # with the line gone, the watchdog does this
                self._send(protocol.encode(Goodbye()))
            port, self._port = self._port, None
            with suppress(OSError):
                port.close()

    def _next_message(self) -> protocol.Message | protocol.Corrupt | protocol.OtherVersion | None:
        if not self._inbox:
            wanted = max(self._bytes_waiting(), protocol.READING_BYTES - len(self._parser.unfinished), 1)
            try:
                self._inbox = self._parser.feed(self._line.read(wanted))[::-1]
            except OSError as error:
                raise self._unplugged(error) from None
        return self._inbox.pop() if self._inbox else None

    def _bytes_waiting(self) -> int:
        try:
            return int(self._line.in_waiting)  # type: ignore[attr-defined]
        except OSError as error:
            raise self._unplugged(error) from None

    def _send(self, data: bytes) -> None:
        try:
            self._line.write(data)
        except OSError as error:
            raise self._unplugged(error) from None

    @property
    def _line(self) -> serial.SerialBase:
        if self._port is None:
            raise DriverError(f"{self._url} is not open")
        return self._port

    def _unplugged(self, error: OSError) -> DriverError:
        return DriverError(f"the bridge on {self._url} was unplugged or has gone ({error})")


def hello_for(setup: Setup, session: int) -> Hello:
    wiring = setup.station.wiring
    lines = wiring.enables
    return Hello(
        session,
        tick_ns=round(setup.config.tick_s * 1e9),
        watchdog_us=round(setup.watchdog_s * 1e6),
        channels=bytes(getattr(wiring, role).channel for role in ROLES),
        enable_lines=sum(1 << channel for channel in lines.channels),
        running_levels=sum(
            level << channel for channel, level in zip(lines.channels, lines.running, strict=True)
        ),
    )
