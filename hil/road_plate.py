"""The road plate: the position servo that we must close, and a model of the drive under it."""

import numpy as np
from numba import njit

from controller.arrays import Floats
from controller.config import Config
from hil.station import Station

SUBSTEPS = 4
VENDOR_TICK_S = 0.001


@njit("f8(f8, f8, f8, f8, f8, f8)", cache=True)
def servo_current_a(
    command_m: float, height_m: float, speed_mps: float, stiffness: float, damping: float, ceiling_a: float
) -> float:
    """The vendor's law: proportional on the error, derivative on the measurement."""
    return min(max(stiffness * (command_m - height_m) - damping * speed_mps, -ceiling_a), ceiling_a)


@njit("UniTuple(f8, 2)(f8, f8, f8, f8[::1], f8)", cache=True)
def advance_plate(
    height_m: float, speed_mps: float, current_a: float, drive: Floats, tick_s: float
) -> tuple[float, float]:
    """Height and speed one tick later. `drive` is from `drive_constants`."""
    accel_mps2_per_a, drag_per_s, friction_mps2, lowest_m, highest_m = drive
    step_s = tick_s / SUBSTEPS
    for _ in range(SUBSTEPS):
        free_mps = (speed_mps + accel_mps2_per_a * current_a * step_s) / (1 + drag_per_s * step_s)
        next_mps = np.sign(free_mps) * max(abs(free_mps) - friction_mps2 * step_s, 0.0)
        height_m += (speed_mps + next_mps) / 2 * step_s
        speed_mps = next_mps
        if not lowest_m < height_m < highest_m:
            height_m, speed_mps = min(max(height_m, lowest_m), highest_m), 0.0
    return height_m, speed_mps


def drive_constants(station: Station) -> Floats:
    plate = station.road_plate
    ends_m = -plate.stroke_below_home_m, plate.stroke_above_home_m
    return np.array([plate.accel_mps2_per_a, plate.drag_per_s, plate.friction_mps2, *ends_m])


def servo_constants(station: Station) -> tuple[float, float, float]:
    plate = station.road_plate
    return plate.stiffness_a_per_m, plate.damping_as_per_m, station.ceilings.road_current_a


def has_ideal_road(config: Config) -> bool:
    """With exact sensing there is no station: the road is wherever it is told to be."""
    return config.sensing.kind == "exact"


def follow(command_m: Floats, config: Config, station: Station) -> Floats:
    """Where the simulated plate stands on each tick when the servo is given `command_m`."""
    if has_ideal_road(config):
        return command_m
    return _follow(
        np.array(command_m, dtype=float),
        servo_constants(station),
        drive_constants(station),
        station.wiring.road.m_per_count,
        config.simulated_delay_ticks,
        config.tick_s,
    )[0]


def longest_hold_s(station: Station) -> float:
    """How long the drive may hold its last current, on any road within the ceilings, and miss the end.

    From speed v, a current i that is held for T and then cut carries the plate (v + accel i T) / drag
    further; friction only helps. The worst roads turn at full acceleration, dash at an end of the usable
    stroke and brake as late as they may, so we try every tick of those.
    """
    plate, ceilings = station.road_plate, station.ceilings
    top_mps = ceilings.road_speed_mps
    ramp_s = min(top_mps / ceilings.road_accel_mps2, 1.0)
    drive = drive_constants(station)
    drive[-2:] = -np.inf, np.inf
    holds_s = []
    for dash_s in (0.0, 0.005, 0.1):
        corners_s = np.cumsum([0, ramp_s, 0.05, 2 * ramp_s, dash_s, ramp_s, 0.05])
        time_s = np.arange(0, corners_s[-1], VENDOR_TICK_S)
        road_mps = top_mps * np.interp(time_s, corners_s, [0, -1, -1, 1, 1, 0, 0])
        road_m = np.cumsum(road_mps) * VENDOR_TICK_S
        height_m, current_a = _follow(
            road_m, servo_constants(station), drive, station.wiring.road.m_per_count, 1, VENDOR_TICK_S
        )
        coast_m = np.gradient(height_m, VENDOR_TICK_S) / plate.drag_per_s
        room_m = road_m[-1] + plate.stopping_reserve_m - height_m - coast_m
        held_mps = np.maximum(plate.accel_mps2_per_a * current_a / plate.drag_per_s, 1e-9)
        holds_s.append((room_m / held_mps)[time_s > corners_s[2] + ramp_s].min())
    return max(float(min(holds_s)), 0.0)


@njit(cache=True)
def _follow(
    command_m: Floats,
    servo: tuple[float, float, float],
    drive: Floats,
    m_per_count: float,
    delay_ticks: int,
    tick_s: float,
) -> tuple[Floats, Floats]:
    heights_m = np.empty_like(command_m)
    currents_a = np.zeros(len(command_m) + delay_ticks)
    height_m = speed_mps = last_read_m = 0.0
    for tick in range(len(command_m)):
        heights_m[tick] = height_m
        read_m = round(height_m / m_per_count) * m_per_count
        read_mps = (read_m - last_read_m) / tick_s
        currents_a[tick + delay_ticks] = servo_current_a(command_m[tick], read_m, read_mps, *servo)
        height_m, speed_mps = advance_plate(height_m, speed_mps, currents_a[tick], drive, tick_s)
        last_read_m = read_m
    return heights_m, currents_a[: len(command_m)]
