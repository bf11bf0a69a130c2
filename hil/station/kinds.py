"""The kinds of station that a config's `sensing.kind` names, behind one interface."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numba import njit

from controller.arrays import Floats
from controller.config import Config
from controller.errors import InputError
from controller.model import STATES
from hil.station import monitors, settings, steadiness
from hil.station.plate import PlateModel
from hil.station.servo import way_home
from hil.station.settings import ENCODERS, Station, with_drive


class StationKind(ABC):
    """What is measured, and what the road does with a command."""

    describes_a_rig: ClassVar[bool]  # so it may run on one, and its model is never quite right
    encoders: ClassVar[tuple[str, ...]]  # whose counts are the measurement
    measured_columns: ClassVar[tuple[str, ...]]  # of a run: what the supervisor was given
    rehearsal_is_exact: ClassVar[bool]  # in a run, the road moves just as `follow` says
    envelope_share: ClassVar[float]  # the most of the envelope that a road is fitted to

    usable_m: tuple[float, float]  # the lowest and highest command
    stroke_limits_m: tuple[float, float]  # and where the road may then stand
    top_mps: float
    top_mps2: float

    @abstractmethod
    def follow(self, command_m: Floats) -> Floats:
        """Where the simulated road stands on each tick."""

    @abstractmethod
    def forecaster(self) -> Callable[[Floats], Floats]:
        """From one piece of commands after another, where the controller's model expects the road."""

    @abstractmethod
    def way_home(self, height_m: float, rise_m: float) -> Floats:
        """The commands that follow one at this height, which rose by `rise_m` in its tick."""

    @abstractmethod
    def rate_limited(self, command_m: Floats, rate_hz: float) -> Floats:
        """A command that keeps to the top speed and acceleration."""

    @abstractmethod
    def require_steady_road(self) -> None: ...

    @abstractmethod
    def require_within_ceilings(self) -> None: ...

    def require_a_rig(self) -> None:
        if not self.describes_a_rig:
            raise InputError(
                "this config senses the exact state, which only --driver sim gives, "
                "so it describes no station; use `bench`"
            )


class EncoderStation(StationKind):
    """Three encoders, and a road plate under a servo."""

    describes_a_rig = True
    encoders = ENCODERS
    measured_columns = tuple(f"{role}_m" for role in ENCODERS)
    rehearsal_is_exact = False
    # A run is judged on the road encoder, whose counts add up to 1 % to the rehearsal's share.
    # Missed ticks and a drive that is off its constants add more; docs/roads.md has the measurement.
    envelope_share = 0.97

    def __init__(self, config: Config, station: Station) -> None:
        self._config, self._station = config, station
        self.usable_m, self.stroke_limits_m = station.road_plate.usable_m, monitors.stroke_limits_m(station)
        self.top_mps, self.top_mps2 = station.ceilings.road_speed_mps, station.ceilings.road_accel_mps2

    def follow(self, command_m: Floats) -> Floats:
        config = self._config
        station = with_drive(self._station, config.simulation.road_drive)
        delay_ticks = config.simulated_delay_ticks + config.simulation.amplifier_lag_ticks
        return PlateModel(station, config.tick_s, delay_ticks, counted=True).follow(command_m)

    def forecaster(self) -> Callable[[Floats], Floats]:
        config = self._config
        station = with_drive(self._station, config.calibration.road_drive)
        return PlateModel(station, config.tick_s, config.sensing.delay_ticks, ends=False).follow

    def way_home(self, height_m: float, rise_m: float) -> Floats:
        return way_home(self._station, self._config.tick_s, height_m, rise_m)

    def rate_limited(self, command_m: Floats, rate_hz: float) -> Floats:
        return _chase(command_m, self.top_mps / rate_hz, self.top_mps2 / rate_hz**2)

    def require_steady_road(self) -> None:
        steadiness.require_steady_servo(self._config, self._station)

    def require_within_ceilings(self) -> None:
        settings.require_within_ceilings(self._config, self._station)


class ExactStation(StationKind):
    """The paper's: the state itself is measured, and the road is wherever it is told to be."""

    describes_a_rig = False
    encoders = ()
    measured_columns = tuple(f"true_{name}" for name in STATES)
    rehearsal_is_exact = True
    envelope_share = 1.0
    usable_m = stroke_limits_m = (-math.inf, math.inf)
    top_mps = top_mps2 = math.inf

    def follow(self, command_m: Floats) -> Floats:
        return command_m

    def forecaster(self) -> Callable[[Floats], Floats]:
        return self.follow

    def way_home(self, height_m: float, rise_m: float) -> Floats:
        """It has no home, and stays where it is."""
        return np.array([height_m])

    def rate_limited(self, command_m: Floats, rate_hz: float) -> Floats:
        return command_m

    def require_steady_road(self) -> None:
        """It has no servo."""

    def require_within_ceilings(self) -> None:
        """It has none."""


def station_kind(config: Config, station: Station) -> StationKind:
    return ExactStation() if config.sensing.kind == "exact" else EncoderStation(config, station)


@njit(cache=True)
def _chase(wanted_m: Floats, top_step_m: float, top_change_m: float) -> Floats:
    heights_m = np.zeros_like(wanted_m)
    step_m = 0.0
    for tick in range(1, len(wanted_m)):
        behind_m = wanted_m[tick - 1] - heights_m[tick - 1]
        # Catch up no faster than braking at half the ceiling can undo by the time the gap has closed.
        catch_up_m = np.sign(behind_m) * min(abs(behind_m), math.sqrt(top_change_m * abs(behind_m)))
        free_m = wanted_m[tick] - wanted_m[tick - 1] + catch_up_m
        step_m = min(max(free_m, step_m - top_change_m, -top_step_m), step_m + top_change_m, top_step_m)
        heights_m[tick] = heights_m[tick - 1] + step_m
    return heights_m
