"""The road plate: the position servo that we must close, and a model of the drive under it."""

import numpy as np
from numba import njit

from controller.arrays import Floats
from controller.kernels import inlined, kernel
from hil.station.delay import acting, push, queue_length
from hil.station.settings import RoadPlate, Station

SUBSTEPS = 4


@kernel
def servo_current_a(
    command_m: float, height_m: float, speed_mps: float, stiffness: float, damping: float, ceiling_a: float
) -> float:
    """The vendor's law: proportional on the error, derivative on the measurement."""
    return min(max(stiffness * (command_m - height_m) - damping * speed_mps, -ceiling_a), ceiling_a)


@inlined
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


@kernel
def advance_plate(
    height_m: float, speed_mps: float, current_a: float, drive: Floats, tick_s: float
) -> tuple[float, float]:
    """Height and speed after a tick of `current_a` at the motor. `drive` is from `drive_constants`."""
    for _ in range(SUBSTEPS):
        height_m, speed_mps = _substep(height_m, speed_mps, current_a, drive, tick_s / SUBSTEPS)
    return height_m, speed_mps


@inlined
def advance_queued_plate(
    height_m: float,
    speed_mps: float,
    currents_a: Floats,
    delays_ticks: Floats,
    drive: Floats,
    tick_s: float,
    lag_ticks: float,
) -> tuple[float, float]:
    """The same, under a queue of currents on their way. To so slow a drive, a lag is just more delay."""
    for index in range(SUBSTEPS):
        current_a = acting(currents_a, delays_ticks, index / SUBSTEPS - lag_ticks, 1 / SUBSTEPS)
        height_m, speed_mps = _substep(height_m, speed_mps, current_a, drive, tick_s / SUBSTEPS)
    return height_m, speed_mps


def drive_constants(plate: RoadPlate, ends: bool = True) -> Floats:
    ends_m = (-plate.stroke_below_home_m, plate.stroke_above_home_m) if ends else (-np.inf, np.inf)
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

    The servo reads whole counts only if `counted`, and without `ends` the stroke has none.
    A `copy.deepcopy` goes its own way from then on.
    """

    def __init__(
        self, station: Station, tick_s: float, delay_ticks: float, *, counted: bool = False, ends: bool = True
    ) -> None:
        self._drive = drive_constants(station.road_plate, ends)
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
            command_m, self._motion, *queues, self._law, self._drive, self._m_per_count, self._tick_s
        )


@kernel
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
        height_m, speed_mps = advance_queued_plate(
            height_m, speed_mps, queue_a, delays_ticks, drive, tick_s, 0.0
        )
    motion[0], motion[1], motion[2] = height_m, speed_mps, last_read_m
    return heights_m, currents_a
