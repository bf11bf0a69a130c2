"""The only road to the road motor: a limiter on the command, then the vendor's position law."""

import math
from inspect import unwrap

import numpy as np

from controller.arrays import Floats
from hil.station.plate import servo_constants, servo_current_a
from hil.station.settings import Station

HOMING_MPS = 0.05
HOMING_MPS2 = 0.5
ROUNDING = 1 + 1e-6  # a road that sits exactly on a ceiling passes unchanged
_servo_law = unwrap(servo_current_a)  # for one line of arithmetic, calling compiled code is the slower way


def clip(value: float, low: float, high: float) -> float:
    """Several times quicker than `min` of `max`."""
    return low if value < low else high if value > high else value


class RoadServo:
    def __init__(self, station: Station, tick_s: float) -> None:
        self._tick_s = tick_s
        self._lowest_m, self._highest_m = station.road_plate.usable_m
        self._top_mps = station.ceilings.road_speed_mps * ROUNDING
        self._top_mps2 = station.ceilings.road_accel_mps2 * ROUNDING
        self._law = servo_constants(station)
        self.command_m = 0.0
        self._command_mps = 0.0
        self._height_m = 0.0
        self._step_s = tick_s

    def current_a(self, wanted_m: float, height_m: float, elapsed_ticks: int) -> float:
        """Move `command_m` towards `wanted_m`, within stroke, speed and acceleration, and chase it."""
        step_s = elapsed_ticks * self._tick_s
        change_mps = self._top_mps2 * (step_s + self._step_s) / 2
        last_m, last_mps, top_mps = self.command_m, self._command_mps, self._top_mps
        wanted_mps = (wanted_m - last_m) / step_s
        allowed_mps = clip(clip(wanted_mps, last_mps - change_mps, last_mps + change_mps), -top_mps, top_mps)
        command_m = wanted_m if allowed_mps == wanted_mps else last_m + allowed_mps * step_s
        self.command_m = command_m = clip(command_m, self._lowest_m, self._highest_m)
        self._command_mps, self._step_s = (command_m - last_m) / step_s, step_s

        speed_mps = (height_m - self._height_m) / step_s
        self._height_m = height_m
        return _servo_law(command_m, height_m, speed_mps, *self._law)


def way_home(station: Station, tick_s: float, height_m: float, rise_m: float) -> Floats:
    """Commands that the limiter passes unchanged: brake as hard as a road may, then go gently to zero."""
    change_m = station.ceilings.road_accel_mps2 * tick_s**2
    rises_m = np.sign(rise_m) * np.arange(abs(rise_m) - change_m, 0, -change_m)
    braking_m = np.clip(height_m + np.append(rises_m, 0).cumsum(), *station.road_plate.usable_m)

    stopped_m = braking_m[-1]
    top_mps = min(HOMING_MPS, station.ceilings.road_speed_mps)
    top_mps2 = min(HOMING_MPS2, station.ceilings.road_accel_mps2)
    ticks = math.ceil((abs(stopped_m) / top_mps + top_mps / top_mps2) / tick_s) if stopped_m else 0
    from_an_end_s = np.minimum(np.arange(ticks) + 1, ticks - np.arange(ticks)) * tick_s
    gone = np.minimum(top_mps2 * from_an_end_s, top_mps).cumsum()
    return np.concatenate([braking_m, stopped_m - stopped_m * (gone / gone[-1:])])
