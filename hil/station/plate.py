"""The road plate: the position servo that we must close, and a model of the drive under it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numba import njit

from controller.arrays import Floats
from controller.config import Config
from hil.station.delay import acting, push, queue_length
from hil.station.settings import RoadPlate, Station

if TYPE_CHECKING:
    from hil.roads.road import Road

SUBSTEPS = 4
VENDOR_TICK_S = 0.001
SETTLING_S = 0.1  # after a brisk move, a sound servo has stopped swinging by then
STEADY_M = 2e-5  # about ten counts of the vendor's encoder


@njit("f8(f8, f8, f8, f8, f8, f8)", cache=True)
def servo_current_a(
    command_m: float, height_m: float, speed_mps: float, stiffness: float, damping: float, ceiling_a: float
) -> float:
    """The vendor's law: proportional on the error, derivative on the measurement."""
    return min(max(stiffness * (command_m - height_m) - damping * speed_mps, -ceiling_a), ceiling_a)


@njit(inline="always")
def _substep(
    height_m: float, speed_mps: float, current_a: float, drive: Floats, step_s: float
) -> tuple[float, float]:
    accel_mps2_per_a, drag_per_s, friction_mps2, lowest_m, highest_m = drive
    free_mps = (speed_mps + accel_mps2_per_a * current_a * step_s) / (1 + drag_per_s * step_s)
    next_mps = np.sign(free_mps) * max(abs(free_mps) - friction_mps2 * step_s, 0.0)
    height_m += (speed_mps + next_mps) / 2 * step_s
    if lowest_m < height_m < highest_m:
        return height_m, next_mps
    return min(max(height_m, lowest_m), highest_m), 0.0


@njit(cache=True)
def advance_plate(
    height_m: float, speed_mps: float, current_a: float, drive: Floats, tick_s: float
) -> tuple[float, float]:
    """Height and speed after a tick of `current_a` at the motor. `drive` is from `drive_constants`."""
    for _ in range(SUBSTEPS):
        height_m, speed_mps = _substep(height_m, speed_mps, current_a, drive, tick_s / SUBSTEPS)
    return height_m, speed_mps


@njit(inline="always")
def advance_queued_plate(
    height_m: float, speed_mps: float, currents_a: Floats, delays_ticks: Floats, drive: Floats, tick_s: float
) -> tuple[float, float]:
    """The same, under a queue of currents that are on their way to the motor."""
    for index in range(SUBSTEPS):
        current_a = acting(currents_a, delays_ticks, index / SUBSTEPS, 1 / SUBSTEPS)
        height_m, speed_mps = _substep(height_m, speed_mps, current_a, drive, tick_s / SUBSTEPS)
    return height_m, speed_mps


def drive_constants(plate: RoadPlate) -> Floats:
    ends_m = -plate.stroke_below_home_m, plate.stroke_above_home_m
    return np.array([plate.accel_mps2_per_a, plate.drag_per_s, plate.friction_mps2, *ends_m])


def servo_constants(station: Station) -> tuple[float, float, float]:
    plate = station.road_plate
    return plate.stiffness_a_per_m, plate.damping_as_per_m, station.ceilings.road_current_a


class Servos:
    """The station's servo for each rig of a batch, with no limiter: commands must keep to the ceilings."""

    def __init__(self, station: Station, tick_s: float, rigs: int) -> None:
        self._law, self._tick_s = servo_constants(station), tick_s
        self.current_a, self._last_read_m = np.zeros((2, rigs))

    def chase(self, command_m: Floats, read_m: Floats, elapsed_ticks: int) -> None:
        _chase(self.current_a, self._last_read_m, command_m, read_m, elapsed_ticks * self._tick_s, self._law)


class PlateModel:
    """The plate under its servo, from rest at home. It resumes where the last block of commands ended.

    The servo reads whole counts only if `counted`. A `copy.deepcopy` goes its own way from then on.
    """

    def __init__(self, station: Station, tick_s: float, delay_ticks: float, counted: bool = False) -> None:
        self.drive = drive_constants(station.road_plate)
        self._law, self._tick_s = servo_constants(station), tick_s
        self._m_per_count = station.wiring.road.m_per_count if counted else 0.0
        self._delays_ticks = np.full(queue_length(delay_ticks), float(delay_ticks))
        self._currents_a = np.zeros_like(self._delays_ticks)
        self._motion = np.zeros(3)  # height, speed, and the height last read

    def follow(self, command_m: Floats) -> Floats:
        """Where the plate stands as each of these commands is given."""
        return self.follow_with_currents(command_m)[0]

    def follow_with_currents(self, command_m: Floats) -> tuple[Floats, Floats]:
        """That, and the mean current at the motor through each tick."""
        queues, command_m = (self._currents_a, self._delays_ticks), np.require(command_m, float, ["C", "W"])
        return _follow(
            command_m, self._motion, *queues, self._law, self.drive, self._m_per_count, self._tick_s
        )


def has_ideal_road(config: Config) -> bool:
    """With exact sensing there is no station: the road is wherever it is told to be."""
    return config.sensing.kind == "exact"


def follow(command_m: Floats, config: Config, station: Station) -> Floats:
    """Where the simulated plate stands on each tick when the servo is given `command_m`."""
    if has_ideal_road(config):
        return command_m
    return PlateModel(station, config.tick_s, config.simulated_delay_ticks, counted=True).follow(command_m)


def longest_hold_s(station: Station, road: "Road | None" = None) -> float:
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
    plate, model = station.road_plate, PlateModel(station, tick_s, delay_ticks=1, counted=True)
    model.drive[-2:] = -np.inf, np.inf
    command_m = np.pad(np.asarray(command_m, dtype=float), (0, round(0.05 / tick_s) + 1), mode="edge")
    height_m, current_a = model.follow_with_currents(command_m)
    coasts_to_m = height_m + np.gradient(height_m, tick_s) / plate.drag_per_s  # friction only helps
    room_m = np.where(current_a > 0, ends_m[1] - coasts_to_m, coasts_to_m - ends_m[0])
    held_mps = plate.accel_mps2_per_a * np.abs(current_a) / plate.drag_per_s
    return float((room_m / np.maximum(held_mps, 1e-9)).min())


@njit(cache=True)
def _chase(
    currents_a: Floats,
    last_read_m: Floats,
    command_m: Floats,
    read_m: Floats,
    step_s: float,
    law: tuple[float, float, float],
) -> None:
    for rig in range(len(currents_a)):
        read_mps, last_read_m[rig] = (read_m[rig] - last_read_m[rig]) / step_s, read_m[rig]
        currents_a[rig] = servo_current_a(command_m[rig], read_m[rig], read_mps, *law)


@njit(cache=True)
def _follow(
    command_m: Floats,
    motion: Floats,
    queue_a: Floats,
    delays_ticks: Floats,
    law: tuple[float, float, float],
    drive: Floats,
    m_per_count: float,
    tick_s: float,
) -> tuple[Floats, Floats]:
    heights_m, currents_a = np.empty_like(command_m), np.empty_like(command_m)
    height_m, speed_mps, last_read_m = motion
    for tick in range(len(command_m)):
        read_m = np.rint(height_m / m_per_count) * m_per_count if m_per_count else height_m
        push(queue_a, servo_current_a(command_m[tick], read_m, (read_m - last_read_m) / tick_s, *law))
        heights_m[tick], currents_a[tick], last_read_m = (
            height_m,
            acting(queue_a, delays_ticks, 0.0, 1.0),
            read_m,
        )
        height_m, speed_mps = advance_queued_plate(height_m, speed_mps, queue_a, delays_ticks, drive, tick_s)
    motion[:] = height_m, speed_mps, last_read_m
    return heights_m, currents_a
