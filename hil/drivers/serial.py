"""A microcontroller bridge on a serial line. The bridge keeps the clock and the watchdog."""

import math
import secrets
import time
from collections import Counter, deque
from contextlib import closing, suppress

from controller.errors import InputError
from hil.drivers import protocol
from hil.drivers.base import Driver, DriverError, Sample, Setup, WatchdogExpired, capped
from hil.drivers.clock import StationClock
from hil.drivers.protocol import Amplifiers, Command, Goodbye, Hello, Reading, Welcome
from hil.drivers.serial_line import SerialLine, lasting_name, port_names
from hil.station.settings import ROLES

MOST_LINE_USE = 0.7
BITS_PER_BYTE = 10
HELLO_ATTEMPTS = 8  # opening a port resets some boards
HELLO_WAIT_S = 0.5
# Only how soon we report it, as the watchdog has long since acted. An emulator in lock-step waits 1 s.
SILENCE_S = 1.5
MOST_SLOW_TICKS = 100  # in a row, on which commands took longer than the controller allows for


class SerialDriver(Driver):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        link = setup.station.serial
        self._url = setup.port or link.port or ""
        if not self._url:
            ports = ", ".join(port_names()) or "none; `jounce emulate` makes one"
            raise InputError(f"give --port, or serial.port in the station file. Ports here: {ports}")
        needed_baud = protocol.READING_BYTES * BITS_PER_BYTE * setup.config.rate_hz / MOST_LINE_USE
        if link.baud < needed_baud:
            raise InputError(
                f"{link.baud} baud is too slow for {setup.config.rate_hz:g} Hz: "
                f"raise serial.baud in the station file to at least {math.ceil(needed_baud)}"
            )
        self._ceilings_v = setup.station.ceilings_v
        self._allowed_ticks = max(round(setup.config.sensing.delay_ticks), 1)
        self._line: SerialLine | None = None
        self._start_session()

    def _start_session(self) -> None:
        self._clock = StationClock(self.setup.config.tick_s)
        self._tick = -1  # of the newest reading
        self._enabled_tick: int | None = None
        self._expiry: WatchdogExpired | None = None
        self._mishaps: Counter[str] = Counter()  # since the bridge last took a prompt command
        self._slow_ticks = 0
        self._on_the_way: deque[int] = deque()  # the ticks of commands that the bridge has yet to take

    @property
    def address(self) -> str:
        return lasting_name(self._url)

    def open(self) -> None:
        baud = self.setup.station.serial.baud
        self._line = SerialLine(self._url, baud, write_timeout_s=SILENCE_S)
        if not any(self._shake_hands(self._line) for _ in range(HELLO_ATTEMPTS)):
            raise DriverError(
                f"no bridge answers on {self._url} at {baud} baud: check its power and firmware"
            )

    def _shake_hands(self, line: SerialLine) -> bool:
        self._start_session()
        hello = hello_for(self.setup, session=secrets.randbits(32))
        line.send(hello, prefix=b"\0")  # the zero ends whatever noise came before
        deadline_s = time.perf_counter() + HELLO_WAIT_S
        while line.inbox or time.perf_counter() < deadline_s:
            match line.receive():
                case protocol.OtherVersion(version):
                    raise DriverError(
                        f"the bridge speaks protocol version {version} and we speak {protocol.VERSION}"
                    )
                case Welcome(hello.session, refused, text):
                    self.device = text.partition(b"\0")[0].decode(errors="replace")
                    self.lock_step = protocol.IN_LOCK_STEP in text
                    if refused:
                        raise DriverError(f"the bridge refuses: {self.device}")
                    return True
        return False

    def enable(self) -> None:
        if self._enabled_tick is None:
            self._enabled_tick, self._slow_ticks = self._tick + 1, 0

    def read(self) -> Sample:
        line, last_tick, newest = self._open_line(), self._tick, None
        deadline_s = time.perf_counter() + SILENCE_S
        while newest is None or line.has_more():
            message = line.receive()
            if isinstance(message, Reading) and message.tick > self._tick:
                self._take(message, unread=newest is not None)
                newest, deadline_s = message, time.perf_counter() + SILENCE_S
            elif message is not None:
                self._mishaps["repeated" if isinstance(message, Reading) else "corrupt"] += 1
            if time.perf_counter() > deadline_s and not line.inbox:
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
        # The lag also grows in a gap, when no command is sent. That is a missed tick, and not a late one.
        while self._on_the_way and self._on_the_way[0] <= reading.tick - reading.lag_ticks:
            self._on_the_way.popleft()
        if was_enabled and self._on_the_way:
            self.late_ticks += reading.tick - self._on_the_way[0] >= self._allowed_ticks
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
            self.disable()
            return
        self._enabled_tick = min(self._enabled_tick, self._tick)
        suspension_uv = int(capped(suspension_v, self._ceilings_v[0]) * 1e6)
        road_uv = int(capped(road_v, self._ceilings_v[1]) * 1e6)
        self._open_line().send(Command(max(self._tick, 0), True, suspension_uv, road_uv))
        self._on_the_way.append(self._tick)

    def disable(self) -> None:
        self._enabled_tick = self._expiry = None
        if self._line:
            self._line.send(Command(max(self._tick, 0), False, 0, 0))

    def close(self) -> None:
        line, self._line, self._enabled_tick = self._line, None, None
        if line:
            with closing(line), suppress(DriverError):  # with the line gone, the watchdog does this
                line.send(Goodbye())

    def _open_line(self) -> SerialLine:
        if self._line is None:
            raise DriverError(f"{self._url} is not open")
        return self._line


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
