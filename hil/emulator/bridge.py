"""What a bridge's firmware does, here around the simulated station."""

from hil.drivers import protocol
from hil.drivers.protocol import Amplifiers, Command, Goodbye, Hello, Reading, Welcome
from hil.simulation.station import NOWHERE, SimulatedStation

NAME = "Jounce emulator"


class Bridge:
    def __init__(self, rig: SimulatedStation, tick_s: float, lock_step: bool = False) -> None:
        self._rig, self._name = rig, NAME.encode() + protocol.IN_LOCK_STEP * lock_step
        self._tick_ns = round(tick_s * 1e9)
        self._first_tick = 0
        self.session: Hello | None = None

    def receive(self, message: object) -> Welcome | None:
        """Act on a message from the host. Returns the reply, if it has one."""
        match message:
            case protocol.OtherVersion():
                return Welcome(0, True, f"this bridge speaks version {protocol.VERSION}".encode())
            case Hello():
                return self._greet(message)
            case Goodbye():
                self._end_session()
            case Command() if self.session:
                self._obey(message, self.session)
        return None

    def reading(self) -> Reading | None:
        """What to send on this tick."""
        if self.session is None:
            return None
        rig = self._rig
        travel, road, body, accelerometer = self.session.channels[:4]
        return Reading(
            rig.tick - self._first_tick,
            min(rig.tick - rig.fed_tick, protocol.MAX_LAG_TICKS),
            Amplifiers.EXPIRED if rig.expired else Amplifiers(rig.enabled),
            rig.encoders[travel],
            rig.encoders[road],
            rig.encoders[body],
            round(rig.analog_in_v[accelerometer] * 1e6),
        )

    def _greet(self, hello: Hello) -> Welcome:
        self._end_session()
        if hello.tick_ns != self._tick_ns:
            refusal = f"it runs at {1e9 / self._tick_ns:g} Hz; give `jounce emulate` the same --config"
            return Welcome(hello.session, True, refusal.encode())
        if max(hello.channels) >= NOWHERE:
            return Welcome(hello.session, True, b"no such channel")
        self._rig.zero_encoders()
        self.session, self._first_tick, self._rig.fed_tick = hello, self._rig.tick + 1, self._rig.tick
        return Welcome(hello.session, False, self._name)

    def _end_session(self) -> None:
        self._rig.disable()
        self._rig.expired, self.session = False, None

    def _obey(self, command: Command, session: Hello) -> None:
        rig = self._rig
        if not command.enable:  # an order to stop is never too old
            rig.disable()
            rig.expired = False
        answered_tick = self._first_tick + command.tick
        if rig.expired or not rig.fed_tick <= answered_tick <= rig.tick:
            return
        if command.enable:
            if not rig.enabled:
                rig.enable(session.watchdog_us / 1e6)
            # With the enables at other levels than the rig's, the bridge is on but its amplifiers are not.
            if _runs_amplifiers(session, rig):
                suspension, road = session.channels[4:]
                rig.analog_out_v[suspension] = command.suspension_uv / 1e6
                rig.analog_out_v[road] = command.road_uv / 1e6
        rig.fed_tick = answered_tick  # not the present tick: a late command buys no extra time


def _runs_amplifiers(session: Hello, rig: SimulatedStation) -> bool:
    enables = rig.station.wiring.enables
    return all(
        session.enable_lines >> channel & 1 and session.running_levels >> channel & 1 == level
        for channel, level in zip(enables.channels, enables.running, strict=True)
    )
