"""What the road plate is told on each tick: a road, and then the way home. The gate is told the same."""

from collections.abc import Callable, Iterator

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from hil.station.kinds import station_kind
from hil.station.settings import Station

PIECE_TICKS = 256
NOTICE_S = 0.008  # from offering the gate a way home to taking it, which spreads the gate's work over ticks
SERVO_SETTLES_S = 0.2

ChangeRoad = Callable[[Floats], Iterator[bool]]  # as Supervisor.change_road


class Course:
    def __init__(self, road_m: Floats, config: Config, station: Station) -> None:
        self._road_m, self._kind = road_m, station_kind(config, station)
        self._notice_ticks, self._settling_ticks = config.ticks(NOTICE_S), config.ticks(SERVO_SETTLES_S)
        self.leaving_tick, self._home_m = len(road_m), self._way_home(len(road_m))
        self._offers, self._offered_tick, self._offered_m = 0, -1, self._home_m
        self._attempt: Iterator[bool] = iter(())

    def command_m(self, tick: int) -> float:
        if tick < self.leaving_tick:
            return float(self._road_m.item(tick))
        return float(self._home_m.item(min(tick - self.leaving_tick, len(self._home_m) - 1)))

    def is_over(self, tick: int) -> bool:
        return tick >= self.leaving_tick + len(self._home_m)

    def forecast_m(self) -> Iterator[Floats]:
        """Where the plate is expected on each tick from the first, a piece at a time."""
        return self._forecast_m(self._road_m[: self.leaving_tick], self._home_m)

    def head_home(self, tick: int, change_road: ChangeRoad) -> bool:
        """Call after each write from Stop on. The road is left only once the gate has a plan for that.

        Returns whether that was settled on this tick.
        """
        if tick >= self._offered_tick:
            self._offers += 1  # each gives longer notice, in case that is what the last one lacked
            if (leaving_tick := tick + self._offers * self._notice_ticks) >= self.leaving_tick:
                return False
            self._offered_tick = leaving_tick
            self._offered_m = self._way_home(self._offered_tick)
            # The servo soon forgets how it started, so the forecast need not go back to the beginning.
            first = max(tick - self._settling_ticks, 0)
            pieces_m = self._forecast_m(self._road_m[first : self._offered_tick], self._offered_m)
            self._attempt = change_road(np.concatenate([*pieces_m])[tick - first :])
        if taken := next(self._attempt, False):
            self.leaving_tick, self._home_m = self._offered_tick, self._offered_m
        return taken

    def _forecast_m(self, road_m: Floats, home_m: Floats) -> Iterator[Floats]:
        follow, start_m = self._kind.forecaster(), road_m[0]
        for part_m in road_m, home_m, np.full(self._settling_ticks, home_m[-1]):
            for first in range(0, len(part_m), PIECE_TICKS):
                yield follow(part_m[first : first + PIECE_TICKS] - start_m) + start_m

    def _way_home(self, leaving_tick: int) -> Floats:
        before_m, last_m = self._road_m[max(leaving_tick - 2, 0)], self._road_m[leaving_tick - 1]
        return self._kind.way_home(last_m, last_m - before_m)
