"""What the loop asks of a station. Drivers deal in counts and volts; the wiring gives them meaning."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from controller.config import Config
from hil.station.settings import Station

if TYPE_CHECKING:
    from hil.simulation.plant import Plants


class DriverError(RuntimeError):
    """The station cannot be reached or trusted. The message tells the operator why."""


class WatchdogExpired(DriverError):
    """The station has switched its amplifiers off by itself. Until `disable`, reads may raise this too."""


class Sample(NamedTuple):
    """One reading, by role: the driver has already picked the channels that the wiring names."""

    tick: int  # by the station's clock; it jumps when ticks were missed
    travel_count: int
    road_count: int
    body_count: int
    accel_v: float
    late_us: float = 0.0  # how long after its tick the sample was handed over, where that is known


@dataclass(frozen=True)
class Setup:
    config: Config
    station: Station
    watchdog_s: float
    port: str | None = None
    realtime: bool = False  # only a simulation has the choice
    seed: int = 0


class Driver(ABC):
    """Called in this order: open, then read and write on every tick, enable and disable at will, close.

    Creating a driver touches no device. Every method may raise DriverError.
    """

    hardware = True  # false only where nothing real can move
    device = ""  # once open, what the far end calls itself; a check on one device vouches for no other
    lock_step = False  # once open: an emulator whose clock waits for the host, and so keeps no real time
    late_ticks = 0  # on which a command was overdue at the motors
    plants: "Plants | None" = None  # the true motion, which only a simulation knows

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @property
    def address(self) -> str:
        """Names the rig from one run to the next, without touching it."""
        return self.setup.port or type(self).__name__

    @abstractmethod
    def open(self) -> None:
        """Connect with the amplifiers off, zero the encoders and start the clock."""

    @abstractmethod
    def enable(self) -> None:
        """Start the station's watchdog and switch the amplifiers on, at the latest with the next write."""

    @abstractmethod
    def read(self) -> Sample:
        """Wait for the next tick and return the newest sample, never a stale one."""

    @abstractmethod
    def write(self, suspension_v: float, road_v: float) -> None:
        """Set both motors and feed the watchdog."""

    @abstractmethod
    def disable(self) -> None:
        """Zero both motors and switch the amplifiers off. Safe to repeat."""

    @abstractmethod
    def close(self) -> None:
        """Disable and let go of the device. Safe to repeat, and after a failed open."""


@contextmanager
def opened(driver: Driver) -> Iterator[None]:
    """Open for the length of a block. A failure to close is told after an earlier one, never in its place."""
    first = None
    try:
        driver.open()
        yield
    except DriverError as error:
        first = error
        raise
    finally:
        try:
            driver.close()
        except DriverError as error:
            if first is None:
                raise
            if str(error) != str(first):
                raise DriverError(f"{first}; after that, {error}") from None


def capped(volts: float, ceiling_v: float) -> float:
    """A driver's last look at a command before it reaches a motor."""
    if not math.isfinite(volts):
        raise DriverError(f"a motor was commanded {volts} V")
    return min(max(volts, -ceiling_v), ceiling_v)
