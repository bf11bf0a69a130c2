"""The rig's half of `jounce check`: open-loop moves first, and a closed loop only on wiring that passed."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from controller.settings import changed
from hil.commission.diagnosis import Move, diagnose
from hil.commission.finding import Changes, Finding, passed
from hil.commission.probe import HOME_M, POWER_SHARE, REACH_M, ROAD, SUSPENSION, Probe, Runaway
from hil.drivers.base import WatchdogExpired
from hil.station.servo import RoadServo
from hil.station.settings import FULL_SCALE_V, MOTORS, RULER_TOLERANCE

LARGEST_BIAS_V = FULL_SCALE_V / 2
DROP_M, DROP_S = 0.001, 0.15  # how far the body falls once its force is cut, and by when
SERVO_MOVE_S, SERVO_HOLD_S = 0.5, 0.3
SERVO_ERROR_M, SERVO_BUZZ_M, SERVO_LOST_M = 2e-4, 5e-5, 0.001
RULER_HOLD_S = 6.0
# Each rise, and how far off it may be. Only a plate that passed the first has room for the second.
RULER_STEPS = (0.005, 0.2), (0.02, RULER_TOLERANCE)


def check_rig(probe: Probe) -> Iterator[Finding]:
    """Ends at the first step that fails."""
    with probe.connected():
        probe.start_trace()
        probe.settle()
        findings = [_accelerometer_bias(probe)]
        probe.driver.enable()
        moves = _move_each_motor(probe)
        probe.driver.disable()
    findings += [moves] if isinstance(moves, Finding) else diagnose(*moves, probe.config, probe.station)
    yield from findings
    if passed(findings):
        with probe.connected():
            findings = [_watchdog(probe)] if probe.driver.hardware else []
            if passed(findings):
                findings.append(_servo(probe, REACH_M, SERVO_HOLD_S))
        yield from findings


def check_by_ruler(probe: Probe, ask_rise_m: Callable[[], float]) -> Finding:
    """Sensors that agree may still all be upside down, or all off by one factor. Only a person can tell."""
    for wanted_m, tolerance in RULER_STEPS:
        height_m = min(wanted_m, probe.station.road_plate.usable_m[1])
        with probe.connected():
            servo = _servo(probe, height_m, RULER_HOLD_S)
        if servo.status == "failed":
            return servo
        rise_m = ask_rise_m()
        seen = f"the road plate rose {rise_m * 1e3:g} mm when told to rise {height_m * 1e3:g}"
        if abs(rise_m / height_m - 1) > tolerance + 1e-9:
            flip, scale = "flip the sign of every sensor and motor", "scale every sensor by that ratio"
            return Finding("ruler", "failed", f"{seen}: {flip if rise_m < 0 else scale}", {"wiring": None})
    return Finding("ruler", "ok", seen)


def _accelerometer_bias(probe: Probe) -> Finding:
    accel_mps2 = probe.trace().accel_mps2
    bias_v = accel_mps2.mean() / probe.station.wiring.accelerometer.mps2_per_v
    seen = f"{accel_mps2.mean():.2f} m/s² at rest, with {accel_mps2.std():.3f} m/s² of noise"
    if abs(bias_v) < LARGEST_BIAS_V:
        return Finding("accelerometer bias", "ok", seen)
    detail = f"{seen}: {bias_v:.1f} V leaves it little range; check its power and its channel"
    return Finding("accelerometer bias", "failed", detail, {"wiring.accelerometer.channel": None})


def _move_each_motor(probe: Probe) -> tuple[Move, Move] | Finding:
    station = probe.station
    probe.start_trace()
    start_m, probe.plate_is_home = probe.position_m, False
    held_v = probe.ramp(SUSPENSION)
    try:
        shift_m = probe.hold(held_v) - start_m
    except Runaway as runaway:
        probe.creep_back(SUSPENSION, start_m, probe.hold() - start_m)
        channels = [getattr(station.wiring, role).channel for role in reversed(MOTORS)]
        changes = {f"wiring.{role}.channel": each for role, each in zip(MOTORS, channels, strict=True)}
        return Finding("motor roles", "failed", f"the motors are swapped: {runaway}", changes)
    probe.release(held_v)
    pushed, probe.plate_is_home = Move(shift_m, probe.trace()), True
    if not pushed.moved(station).any():  # with no encoder known to work, the road plate must stay put
        detail = (
            "nothing moves: check its cable and channel, the amplifier, its enables and the emergency stop"
        )
        changes = {"wiring.suspension_motor.channel": None, "wiring.enables": None}
        return Finding("suspension motor", "failed", detail, changes)

    start_m, probe.plate_is_home = probe.hold(), False
    probe.start_trace()
    probe.ramp(ROAD)
    raised = Move(probe.hold() - start_m, probe.trace())
    probe.creep_back(ROAD, start_m, raised.shift_m)
    if not raised.moved(station).any():
        detail = "nothing moves: check its cable and channel, its amplifier and its limit switches"
        return Finding("road motor", "failed", detail, {"wiring.road_motor.channel": None})
    return pushed, raised


def _watchdog(probe: Probe) -> Finding:
    """Hold the body up, fall silent, and watch it drop."""
    driver, watchdog_s = probe.driver, probe.driver.setup.watchdog_s
    rest_m = probe.position_m[0]
    driver.enable()
    held_v = probe.ramp(SUSPENSION, 2 * REACH_M)
    held_m = lowest_m = probe.hold(held_v)[0]
    for _ in range(probe.config.ticks(watchdog_s + DROP_S)):
        unreadable = True
        with suppress(WatchdogExpired):
            probe.read()
            unreadable = False
        lowest_m = min(lowest_m, probe.position_m[0])
    reported = True
    with suppress(WatchdogExpired):
        driver.write(0.0, 0.0)
        reported = False
    driver.disable()
    probe.read()
    if unreadable:  # so this is the first sight of the body, too soon for `disable` to have dropped it
        lowest_m = probe.position_m[0]
    dropped = held_m - lowest_m > min(DROP_M, (held_m - rest_m) / 3)
    probe.settle()
    if dropped and reported:
        return Finding("watchdog", "ok", f"it cut the force when left unfed for {watchdog_s * 1e3:g} ms")
    detail = (
        "the device does not report an expiry" if dropped else "the force stays on when the host falls silent"
    )
    return Finding("watchdog", "failed", f"{detail}: check its firmware or board", {"wiring.enables": None})


def _servo(probe: Probe, height_m: float, hold_s: float) -> Finding:
    """Raise the road plate gently, hold it, and bring it home."""
    station = probe.station
    capped_station = changed(
        station, ceilings={"road_current_a": POWER_SHARE * station.ceilings.road_current_a}
    )
    servo, a_per_v = RoadServo(capped_station, probe.config.tick_s), abs(station.wiring.road_motor.a_per_v)
    height_m = min(height_m, station.road_plate.usable_m[1])
    move_s = SERVO_MOVE_S * max(height_m / REACH_M, 1)
    corners_s = np.cumsum([0, move_s, hold_s, move_s, SERVO_HOLD_S])
    held_m, probe.plate_is_home = [], False
    probe.driver.enable()
    for time_s in probe.during(corners_s[-1]):
        plate_m = probe.position_m[1]
        if abs(plate_m - servo.command_m) > SERVO_LOST_M:
            break
        if corners_s[2] - SERVO_HOLD_S / 2 < time_s < corners_s[2]:
            held_m.append(plate_m)
        share = np.interp(time_s, corners_s, [0, 1, 1, 0, 0])
        wanted_m = height_m * np.sin(np.pi / 2 * share) ** 2
        probe.push(ROAD, servo.current_a(wanted_m, plate_m, probe.elapsed_ticks) / a_per_v)
    probe.driver.disable()
    probe.settle()
    probe.plate_is_home = bool(abs(probe.position_m[1]) < HOME_M)
    gains: Changes = {"road_plate.stiffness_a_per_m": None, "road_plate.damping_as_per_m": None}
    if not held_m:
        return Finding("road servo", "failed", "the plate does not follow: see that nothing blocks it", gains)
    error_m, buzz_m = abs(np.mean(held_m) - height_m), np.ptp(held_m)
    if buzz_m > SERVO_BUZZ_M:
        return Finding(
            "road servo", "failed", f"it oscillates by {buzz_m * 1e3:.2f} mm: lower its gains", gains
        )
    seen = f"it holds {height_m * 1e3:g} mm to within {error_m * 1e3:.3f} mm"
    if error_m > SERVO_ERROR_M:
        return Finding("road servo", "failed", f"{seen}: raise its stiffness", gains)
    return Finding("road servo", "ok", seen)
