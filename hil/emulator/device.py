"""The station as a device of its own: a bridge and the simulated rig at the far end of a serial line."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from controller.config import Config
from hil.drivers import protocol
from hil.emulator.bridge import Bridge
from hil.emulator.cable import WIRE_FAULTS, Wire
from hil.emulator.faults import Fault, miswired
from hil.host.system import VirtualPort
from hil.simulation.station import SimulatedStation
from hil.station.kinds import station_kind
from hil.station.settings import ENCODERS, Station


class Tick(NamedTuple):
    """A row of the log: where the rig truly was at `time_s`, and what it applied from then on."""

    time_s: float
    force_n: float
    travel_m: float
    road_m: float
    suspension_v: float
    road_v: float
    enabled: int
    tick: int
    answered_tick: int  # the tick of the reading that the last accepted command answered
    body_accel_mps2: float
    tyre_m: float


class Emulator:
    """Keeps its own time, host or no host.

    When this process is itself stalled its clock stops, rather than charge the lost time to the host.
    With `lock_step_s`, a tick lasts until the host has answered; one that has kept silent for that long
    is left behind by the wall clock. `faults` may be added to at any time.
    """

    def __init__(
        self,
        config: Config,
        station: Station,
        *,
        faults: Iterable[Fault] = (),
        lock_step_s: float | None = None,
        seed: int = 0,
    ) -> None:
        station_kind(config, station).require_a_rig()
        self.rig = SimulatedStation(config, station, seed)
        self.rig.advance()  # loads compiled code before the clock starts
        self.rig.tick = 0
        self.faults = list(faults)
        self.plugged_in = True
        self._station = station
        self._tick_s, self._lock_step_s = config.tick_s, lock_step_s
        self._bridge = Bridge(self.rig, config.tick_s, lock_step=lock_step_s is not None)
        self._readings, self._commands = Wire(), Wire()
        self._from_host, self._to_host, self._to_bridge = (protocol.Parser() for _ in range(3))
        self._active: list[Fault] = []
        self._armed_tick = math.inf
        self._shown_tick = self._answered_tick = -1  # by the host's count
        self._host_is_silent = False
        self._due_s = -math.inf

    def serve(self, port: VirtualPort) -> Iterator[Tick]:
        """Run for as long as the ticks are taken."""
        self._port = port
        while True:
            yield self._step()

    def _step(self) -> Tick:
        """Send a reading, listen until the tick is over, and move the rig on."""
        rig = self.rig
        self._apply_faults()
        self._listen(await_answer=self._send_reading() and not self._host_is_silent)
        if any(fault.kind == "no-watchdog" for fault in self._active):
            rig.fed_tick = rig.tick
        if rig.enabled:
            self._armed_tick = min(self._armed_tick, rig.tick)
        time_s, tick, (travel_m, road_m, _) = self._now_s, rig.tick, rig.positions_m
        rig.advance()
        applied, true = (*rig.applied_v, int(rig.enabled)), rig.plants.outputs[0]
        ride = float(true["body_accel_mps2"]), float(true["tyre_m"])
        return Tick(time_s, rig.force_n, travel_m, road_m, *applied, tick, rig.fed_tick, *ride)

    @property
    def _now_s(self) -> float:
        return round(self.rig.tick * self._tick_s, 9)

    def _apply_faults(self) -> None:
        armed_s = (self.rig.tick - self._armed_tick) * self._tick_s
        active = [fault for fault in self.faults if fault.is_active(armed_s)]
        if active == self._active:
            return
        for fault in active:
            if fault.kind == "jump" and fault not in self._active:
                self.rig.zero_m[ENCODERS.index(fault.role)] -= fault.size
            elif fault.kind == "unplug":
                self.plugged_in = False
                self._port.close()
        self._active = active
        self.rig.rewire(miswired(self._station, active))
        on_line = {fault.role or "readings": fault for fault in active if fault.kind in WIRE_FAULTS}
        self._readings.fault, self._commands.fault = on_line.get("readings"), on_line.get("commands")

    def _send_reading(self) -> bool:
        """Does the host now have something new to answer?"""
        if reading := self._bridge.reading():
            self._readings.send(protocol.encode(reading), self._now_s)
        data = self._readings.arrived(self._now_s)
        if not (data and self.plugged_in):
            return False
        self._port.write(data)
        shown_before = self._shown_tick
        for message in self._to_host.feed(data):
            if isinstance(message, protocol.Reading):
                self._shown_tick = max(self._shown_tick, message.tick)
        return self._shown_tick > shown_before

    def _listen(self, await_answer: bool) -> None:
        if await_answer and self._lock_step_s is not None:
            while self._bridge.session and self._answered_tick < self._shown_tick:
                if not self._port.wait(self._lock_step_s):
                    self._host_is_silent = True
                    break
                self._receive()
        else:
            now_s = time.perf_counter()
            self._due_s = max(self._due_s + self._tick_s, now_s + self._tick_s / 2)
            time.sleep(self._due_s - now_s)
        self._receive()

    def _receive(self) -> None:
        for message in self._from_host.feed(self._port.read() if self.plugged_in else b""):
            self._host_is_silent = False
            if isinstance(message, protocol.Command):
                self._answered_tick = max(self._answered_tick, message.tick)
                self._commands.send(protocol.encode(message), self._now_s)
            elif welcome := self._bridge.receive(message):
                self._port.write(b"\0" + protocol.encode(welcome))
                self._readings, self._commands, self._active = Wire(), Wire(), []
                self._armed_tick, self._shown_tick, self._answered_tick = math.inf, -1, -1
                self.rig.rewire(self._station)
                self._apply_faults()
        for message in self._to_bridge.feed(self._commands.arrived(self._now_s)):
            self._bridge.receive(message)
