"""The road plate: the position servo that we must close, and a model of the drive under it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numba import njit

from controller.arrays import Floats
from controller.config import Config
from controller.errors import InputError
from hil.station.settings import Station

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
        np.require(command_m, float, ["C", "W"]),
        servo_constants(station),
        drive_constants(station),
        station.wiring.road.m_per_count,
        config.simulated_delay_ticks,
        config.tick_s,
    )[0]


def require_steady_servo(config: Config, station: Station) -> None:
    """Refuses a rate, delay and gains at which the simulated plate oscillates, and offers calmer gains."""
    if has_ideal_road(config):
        return
    delay_ticks = max(config.sensing.delay_ticks, config.simulated_delay_ticks)
    stiffness, damping, ceiling_a = servo_constants(station)

    def swing_m(stiffness: float, damping: float) -> float:
        return _swing_m((stiffness, damping, ceiling_a), station, delay_ticks, config.tick_s)

    if (found_m := swing_m(stiffness, damping)) <= STEADY_M:
        return
    gains = "lower the station's road_plate.stiffness_a_per_m and tune its road_plate.damping_as_per_m"
    for share in 0.7 ** np.arange(1, 9):  # of the servo's natural frequency, at the same damping ratio
        softer = float(f"{stiffness * share**2:.2g}"), float(f"{damping * share:.2g}")
        if swing_m(*softer) <= STEADY_M:
            gains = (
                f"give the station file `road_plate: {{stiffness_a_per_m: {softer[0]:g}, "
                f"damping_as_per_m: {softer[1]:g}}}`"
            )
            break
    raise InputError(
        f"the road servo oscillates at rate_hz {config.rate_hz:g} with delay_ticks {delay_ticks}: "
        f"in rehearsal the plate still swings by {1000 * found_m:.2g} mm, {SETTLING_S:g} s after a move. "
        f"Raise rate_hz, shorten the delay, or {gains}"
    )


def _swing_m(servo: tuple[float, float, float], station: Station, delay_ticks: int, tick_s: float) -> float:
    """How far the plate still goes to and fro once it should have settled. Creeping one way is no swing."""
    drive = drive_constants(station)
    drive[-3:] = 0.0, -np.inf, np.inf  # friction may stop a swing after one move, and not after the next
    top_mps = station.ceilings.road_speed_mps
    ramp_s = min(top_mps / station.ceilings.road_accel_mps2, 1.0)
    corners_s = np.cumsum([0, ramp_s, 0.05, ramp_s])
    time_s = np.arange(0, corners_s[-1] + 3 * SETTLING_S + 2 * tick_s, tick_s)
    command_m = np.cumsum(np.interp(time_s, corners_s, [0, top_mps, top_mps, 0])) * tick_s
    height_m, _ = _follow(command_m, servo, drive, station.wiring.road.m_per_count, delay_ticks, tick_s)
    late_m = height_m[time_s >= corners_s[-1] + SETTLING_S]
    return float(min((np.maximum.accumulate(each) - each).max() for each in (late_m, -late_m)))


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
    plate, drive = station.road_plate, drive_constants(station)
    drive[-2:] = -np.inf, np.inf
    command_m = np.pad(np.asarray(command_m, dtype=float), (0, round(0.05 / tick_s) + 1), mode="edge")
    height_m, current_a = _follow(
        command_m, servo_constants(station), drive, station.wiring.road.m_per_count, 1, tick_s
    )
    coasts_to_m = height_m + np.gradient(height_m, tick_s) / plate.drag_per_s  # friction only helps
    room_m = np.where(current_a > 0, ends_m[1] - coasts_to_m, coasts_to_m - ends_m[0])
    held_mps = plate.accel_mps2_per_a * np.abs(current_a) / plate.drag_per_s
    return float((room_m / np.maximum(held_mps, 1e-9)).min())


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
