"""How long the motors may go without a new command."""

import math
from collections.abc import Iterator

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from controller.design import design_of
from controller.errors import InputError
from hil.roads.road import Road
from hil.station.plate import PlateModel
from hil.station.settings import Station

LONGEST_WATCHDOG_S = 0.05  # half a period of wheel hop: a force held for longer pushes the wrong way
SHORTEST_WATCHDOG_TICKS = 3
SPARE_TICKS = 2  # of the watchdog's: the tick before a gap, and the one in which the loop answers
ROUNDING_S = 1e-9
VENDOR_TICK_S = 0.001


def watchdog_s(station: Station, road: Road | None = None, config: Config | None = None) -> float:
    """How long the motors may hold their last command on `road`, or on any road. Whole milliseconds.

    That is what the road plate can bear, and what the suspension can under the gate of `config`.
    """
    time_s = min(longest_hold_s(station, road), LONGEST_WATCHDOG_S)
    if config:
        missed_ticks = design_of(config).longest_gap_ticks(station.ceilings.travel_m)
        shortest_s = math.ceil(round(SHORTEST_WATCHDOG_TICKS * config.tick_s * 1000, 6)) / 1000
        time_s = min(time_s, max((missed_ticks + SPARE_TICKS) * config.tick_s, shortest_s) + ROUNDING_S)
    return math.floor(time_s * 1000) / 1000


def max_missed_ticks(station: Station, config: Config, road: Road | None = None) -> int:
    """The most ticks in a row that the loop may miss, and still write before the watchdog expires."""
    time_s = watchdog_s(station, road)
    watchdog_ticks = round(time_s * config.rate_hz, 6)
    if watchdog_ticks < SHORTEST_WATCHDOG_TICKS:
        raise InputError(
            f"the road plate must be cut off within {time_s * 1000:g} ms, which is under "
            f"{SHORTEST_WATCHDOG_TICKS} ticks at {config.rate_hz:g} Hz; raise rate_hz or the station's "
            "road_plate.stopping_reserve_m, or lower its ceilings.road_speed_mps"
        )
    return math.floor(round(watchdog_s(station, road, config) * config.rate_hz, 6)) - SPARE_TICKS


def longest_hold_s(station: Station, road: Road | None = None) -> float:
    """How long the drive may hold its last current and still coast to rest short of either end.

    That is at the worst moment of `road` and of any way home from it, or else of any road that fits.
    """
    plate = station.road_plate
    ends_m = -plate.stroke_below_home_m, plate.stroke_above_home_m
    room_m = min(-ends_m[0], ends_m[1]) if road else plate.stopping_reserve_m
    holds_s = [
        _hold_s(dash_m, VENDOR_TICK_S, station, (-np.inf, dash_m[-1] + room_m))
        for dash_m in _dashes_m(station)
    ]
    if road:
        holds_s.append(_hold_s(road.height_m, 1 / road.rate_hz, station, ends_m))
    return max(min(holds_s), 0.0)


def _dashes_m(station: Station) -> Iterator[Floats]:
    """The worst ways to end at a height: dip away, turn as hard as allowed, dash back and brake late."""
    top_mps = station.ceilings.road_speed_mps
    ramp_s = min(top_mps / station.ceilings.road_accel_mps2, 1.0)
    for dash_s in (0.0, 0.005, 0.01, 0.02, 0.1):
        corners_s = np.cumsum([0, ramp_s, dash_s, 2 * ramp_s, dash_s, ramp_s])
        time_s = np.arange(0, corners_s[-1], VENDOR_TICK_S)
        speed_mps = top_mps * np.interp(time_s, corners_s, [0, -1, -1, 1, 1, 0])
        yield np.cumsum(speed_mps) * VENDOR_TICK_S


def _hold_s(command_m: Floats, tick_s: float, station: Station, ends_m: tuple[float, float]) -> float:
    """From speed v, a current i held for T and then cut carries the plate (v + accel i T) / drag further."""
    plate, model = station.road_plate, PlateModel(station, tick_s, delay_ticks=1, counted=True, ends=False)
    command_m = np.pad(np.asarray(command_m, dtype=float), (0, round(0.05 / tick_s) + 1), mode="edge")
    height_m, current_a = model.follow_with_currents(command_m)
    coasts_to_m = height_m + np.gradient(height_m, tick_s) / plate.drag_per_s  # friction only helps
    room_m = np.where(current_a > 0, ends_m[1] - coasts_to_m, coasts_to_m - ends_m[0])
    held_mps = plate.accel_mps2_per_a * np.abs(current_a) / plate.drag_per_s
    return float((room_m / np.maximum(held_mps, 1e-9)).min())
