"""Checks on every sample, before it is acted on. Each raises Fault; docs/faults.md lists them."""

import math

from controller.config import GAP_SPACING_S, Config
from hil.station.settings import Station

IMPOSSIBLE_MPS = 3.0  # thrice what a plate reaches when it swings from stop to stop
IMPOSSIBLE_ROAD_SPEEDS = 5  # times the ceiling
STILL_S = 0.1
STILL_TYRE_M = 0.003  # 7 N through the tyre moves both plates, whatever their friction
TYRE_MEAN_S = 0.1  # but under a body that a policy holds still, the wheel may hop by more
STILL_FORCE_N = 5.0
FORCE_MEAN_S = 0.02  # at a limit, the gate answers a single count with a spike of over 5 N
STILL_ROAD_S = 0.005  # at the current ceiling, and longer in proportion below it
STILL_ROAD_SHARE = 0.25  # of that ceiling; friction may hold less
DISAGREEMENT_M = 0.004  # the motor pushes between the plates, so the tyre's mean deflection is zero
DISAGREEMENT_S = 0.5
SATURATED_SHARE = 0.98
SATURATED_S = 1.0
OVERRUN_SHARE = 0.5
OVERRUN_S = 1.0
MOST_LONG_GAPS = 2  # at once; after that, one in each GAP_SPACING_S


class Fault(Exception):
    """A reason to cut the motors, in words for the operator."""


def ticks_since(last_tick: int, tick: int) -> int:
    if tick <= last_tick:
        raise Fault("the rig sent a stale sample: its clock did not advance")
    return tick - last_tick


def stroke_limits_m(station: Station) -> tuple[float, float]:
    """Where the road plate may stand: what a road may command, and a little for the servo's overshoot."""
    (lowest_m, highest_m), overshoot_m = (
        station.road_plate.usable_m,
        station.road_plate.stopping_reserve_m / 4,
    )
    return lowest_m - overshoot_m, highest_m + overshoot_m


class Monitors:
    """What the sensors and motors of any station, real or simulated, must do."""

    def __init__(self, config: Config, station: Station) -> None:
        plate, ceilings = station.road_plate, station.ceilings
        self._tick_s = config.tick_s
        self._road_jump_mps = IMPOSSIBLE_ROAD_SPEEDS * ceilings.road_speed_mps
        self._lowest_m, self._highest_m = stroke_limits_m(station)
        # The servo has no feed-forward, so at top speed it trails by this much.
        drag_as_per_m = plate.damping_as_per_m + plate.drag_per_s / plate.accel_mps2_per_a
        trail_m = drag_as_per_m * ceilings.road_speed_mps / plate.stiffness_a_per_m
        self._following_m = trail_m + plate.stopping_reserve_m / 2
        self._pushing_a = STILL_ROAD_SHARE * ceilings.road_current_a
        self._most_futile_as = STILL_ROAD_S * ceilings.road_current_a
        self._saturated_a = SATURATED_SHARE * ceilings.road_current_a
        low_n, high_n = config.limits.force_n
        self._saturated_low_n = SATURATED_SHARE * low_n
        self._saturated_high_n = SATURATED_SHARE * high_n

        self._now_s = self._mean_tyre_m = self._recent_tyre_m = self._mean_force_n = 0.0
        self._last_m = (0.0, 0.0, 0.0)
        # The time, tyre deflection and force when each encoder last counted.
        self._travel_moved, self._body_moved = (0.0, 0.0, 0.0), (0.0, 0.0)
        self._futile_as = self._force_free_s = self._current_free_s = 0.0

    def check(
        self,
        measured_m: tuple[float, float, float],
        elapsed_ticks: int,
        road_command_m: float,
        road_current_a: float,
        force_n: float,
    ) -> None:
        """Judge a sample against the commands that were last written."""
        step_s = elapsed_ticks * self._tick_s
        self._now_s = now_s = self._now_s + step_s
        travel_m, road_m, body_m = measured_m
        last_travel_m, last_road_m, last_body_m = self._last_m
        self._last_m = measured_m
        tyre_m = body_m - travel_m - road_m

        if abs(travel_m - last_travel_m) > IMPOSSIBLE_MPS * step_s:
            raise _jump("travel", travel_m - last_travel_m, step_s)
        if abs(road_m - last_road_m) > self._road_jump_mps * step_s:
            raise _jump("road", road_m - last_road_m, step_s)
        if abs(body_m - last_body_m) > IMPOSSIBLE_MPS * step_s:
            raise _jump("body", body_m - last_body_m, step_s)

        if road_m != last_road_m or abs(road_current_a) < self._pushing_a:
            self._futile_as = 0.0
        else:
            self._futile_as += abs(road_current_a) * step_s
        if self._futile_as > self._most_futile_as:
            raise Fault(
                f"the road motor is commanded {road_current_a:.1f} A but the plate is not moving: "
                "check its amplifier, the emergency stop and the road encoder"
            )
        if not self._lowest_m <= road_m <= self._highest_m:
            raise Fault(f"the road plate left its usable stroke, at {road_m * 1e3:.1f} mm from home")
        if abs(road_command_m - road_m) > self._following_m:
            raise Fault(
                f"the road plate's following error reached {(road_command_m - road_m) * 1e3:.1f} mm: "
                "check its amplifier, and that nothing blocks it"
            )

        self._mean_force_n += (force_n - self._mean_force_n) * step_s / (FORCE_MEAN_S + step_s)
        if travel_m != last_travel_m:
            self._travel_moved = now_s, tyre_m, self._mean_force_n
        elif now_s - self._travel_moved[0] > STILL_S:
            if abs(tyre_m - self._travel_moved[1]) > STILL_TYRE_M:
                raise _frozen("travel")
            if abs(self._mean_force_n - self._travel_moved[2]) > STILL_FORCE_N:
                raise Fault(
                    f"the suspension motor is commanded {force_n:.1f} N but the plates are not moving: "
                    "check its amplifier and the travel encoder"
                )
        self._recent_tyre_m += (tyre_m - self._recent_tyre_m) * step_s / (TYRE_MEAN_S + step_s)
        recent_m = self._recent_tyre_m
        if body_m != last_body_m:
            self._body_moved = now_s, recent_m
        elif now_s - self._body_moved[0] > STILL_S and abs(recent_m - self._body_moved[1]) > STILL_TYRE_M:
            raise _frozen("body")
        self._mean_tyre_m += (tyre_m - self._mean_tyre_m) * step_s / DISAGREEMENT_S
        if abs(self._mean_tyre_m) > DISAGREEMENT_M:
            raise Fault(
                f"the encoders disagree by {tyre_m * 1e3:.1f} mm: one has slipped or stopped counting"
            )

        if self._saturated_low_n < force_n < self._saturated_high_n:
            self._force_free_s = now_s
        elif now_s - self._force_free_s > SATURATED_S:
            raise Fault(f"the suspension motor has been saturated for {SATURATED_S:g} s")
        if abs(road_current_a) < self._saturated_a:
            self._current_free_s = now_s
        elif now_s - self._current_free_s > SATURATED_S:
            raise Fault(f"the road motor has been saturated for {SATURATED_S:g} s")


class HardwareMonitors:
    """What harms only a real rig. A simulation carries on, and its summary tells."""

    def __init__(self, config: Config, station: Station, max_missed_ticks: int) -> None:
        self._max_missed_ticks = max_missed_ticks
        self._end_stop_m = station.ceilings.travel_m
        self._window_ticks = OVERRUN_S * config.rate_hz
        self._missed_share = 0.0
        self._covered_ticks, self._spacing_ticks = config.gate.missed_ticks, config.ticks(GAP_SPACING_S)
        self._long_gaps = 0.0  # of late, counted in the longest that is allowed

    def check_time(self, elapsed_ticks: int) -> None:
        missed = elapsed_ticks - 1
        if missed > self._max_missed_ticks:
            raise Fault(f"the loop missed {missed} ticks in a row, and the limit is {self._max_missed_ticks}")
        self._long_gaps = max(self._long_gaps - elapsed_ticks / self._spacing_ticks, 0.0)
        if missed > self._covered_ticks:  # what a held force does grows with the square of the time
            self._long_gaps += (missed / self._max_missed_ticks) ** 2
        if self._long_gaps > MOST_LONG_GAPS:
            raise Fault("the loop missed ticks in long gaps, too close together for the suspension to bear")
        weight = -math.expm1(-elapsed_ticks / self._window_ticks)
        self._missed_share += (missed / elapsed_ticks - self._missed_share) * weight
        if self._missed_share > OVERRUN_SHARE:
            raise Fault("the loop keeps missing most of its ticks: lower the rate or lighten the policy")

    def check_travel(self, travel_m: float) -> None:
        if abs(travel_m) >= self._end_stop_m:
            raise Fault(f"the suspension reached its end stop, at {travel_m * 1e3:.1f} mm")


def _jump(encoder: str, change_m: float, step_s: float) -> Fault:
    return Fault(
        f"the {encoder} encoder jumped {change_m * 1e3:.1f} mm in {step_s * 1e3:g} ms, "
        "which no plate can do: check its cable"
    )


def _frozen(encoder: str) -> Fault:
    return Fault(f"the {encoder} encoder is frozen while the other plates move: check its cable")
