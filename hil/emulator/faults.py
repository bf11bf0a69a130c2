"""Faults for the emulator, each written KIND[:ROLE][=SIZE][@START[+DURATION]]."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from controller.errors import InputError
from hil.simulation.station import NOWHERE
from hil.station.settings import ENCODERS, MOTORS, ROLES, SCALE_KEYS, Station

_DIRECTIONS = ("", "readings", "commands")
_PAIRS = tuple(f"{a},{b}" for group in (ENCODERS, MOTORS) for a in group for b in group if a != b)

# The roles that each kind takes, and its size where it has one.
KINDS: dict[str, tuple[tuple[str, ...], float | None]] = {
    "unplug": (("",), None),
    "corrupt": (_DIRECTIONS, None),
    "lost": (_DIRECTIONS, None),
    "repeated": (_DIRECTIONS, None),
    "late": (_DIRECTIONS, 0.06),  # seconds
    "jump": (ENCODERS, 0.01),  # metres
    "dead": (ROLES, None),  # a sensor freezes, a motor goes slack
    "flip": (ROLES, None),
    "scale": (ROLES, 4.0),  # times the signal, or the force
    "swap": (_PAIRS, None),
    "no-watchdog": (("",), None),
}

_NUMBER = r"\d{1,6}(?:\.\d*)?|\.\d+"
_SYNTAX = re.compile(rf"([a-z-]+)(?::([a-z_,]+))?(?:=({_NUMBER}))?(?:@({_NUMBER})(?:\+({_NUMBER}))?)?")


@dataclass(frozen=True)
class Fault:
    kind: str
    role: str
    size: float
    start_s: float | None  # from when the amplifiers first go on in a session; None: from power-on
    duration_s: float

    def is_active(self, armed_s: float) -> bool:
        return self.start_s is None or self.start_s <= armed_s + 1e-9 < self.start_s + self.duration_s


def parse_fault(text: str) -> Fault:
    match = _SYNTAX.fullmatch(text.strip().lower())
    if not match or match[1] not in KINDS:
        raise InputError(
            f"no fault {text!r}: write KIND[:ROLE][=SIZE][@START[+DURATION]], as in lost@2+0.05, "
            f"with one of {', '.join(KINDS)}"
        )
    kind, role, size, start_s, duration_s = match.groups("")
    roles, usual_size = KINDS[kind]
    if role not in roles:
        choice = f"one of {' '.join(roles).strip()}" if any(roles) else "no role"
        raise InputError(f"fault {text!r}: {kind} takes {choice}")
    if size and (usual_size is None or not 1e-6 <= float(size) <= 100):
        raise InputError(f"fault {text!r}: {kind} takes {'a size up to 100' if usual_size else 'no size'}")
    return Fault(
        kind,
        role,
        float(size or usual_size or 0),
        float(start_s) if start_s else None,
        float(duration_s or math.inf),
    )


def miswired(station: Station, faults: Iterable[Fault]) -> Station:
    """How a station with these faults is really wired."""
    for fault in faults:
        if fault.kind == "swap":
            first, second = fault.role.split(",")
            channels = [getattr(station.wiring, role).channel for role in (first, second)]
            station = rewired(rewired(station, first, channel=channels[1]), second, channel=channels[0])
        elif fault.kind == "dead":
            station = rewired(station, fault.role, channel=NOWHERE)
        elif fault.kind in ("flip", "scale"):
            gain = -1 if fault.kind == "flip" else fault.size if fault.role in MOTORS else 1 / fault.size
            key = SCALE_KEYS[fault.role]
            station = rewired(station, fault.role, **{key: gain * station.wiring.scale(fault.role)})
    return station


def rewired(station: Station, role: str, **changes: float) -> Station:
    """Unchecked, as a fault need not make sense."""
    connection = getattr(station.wiring, role).model_copy(update=changes)
    return station.model_copy(update={"wiring": station.wiring.model_copy(update={role: connection})})
