"""How long the motors may go without a new command."""

import math

from controller.config import Config
from controller.errors import InputError
from hil.roads.road import Road
from hil.station.plate import longest_hold_s
from hil.station.settings import Station

LONGEST_WATCHDOG_S = 0.05  # half a period of wheel hop: a force held for longer pushes the wrong way
SHORTEST_WATCHDOG_TICKS = 3


def watchdog_s(station: Station, road: Road | None = None) -> float:
    """How long the motors may hold their last command on `road`, or on any road. Whole milliseconds."""
    return math.floor(min(longest_hold_s(station, road), LONGEST_WATCHDOG_S) * 1000) / 1000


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
    return math.floor(watchdog_ticks) - 2
