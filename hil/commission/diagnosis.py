"""What two small moves say about a rig's wiring. No device is touched here.

A steady force between the plates moves travel and body alike, and not the road. Raising the road moves road
and body alike, and not travel. The accelerometer is the body's second derivative. None of that depends on
a mass or a spring, so the sensors are judged against each other, and then the motors against the sensors.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from controller.arrays import Floats
from controller.config import Config
from hil.commission.finding import Changes, Finding, passed
from hil.commission.probe import ROAD, SHAKE_HZ, SUSPENSION, Trace
from hil.station.delay import delayed
from hil.station.plate import advance_plate
from hil.station.settings import ENCODERS, SCALE_KEYS, Station

MOVED_COUNTS = 10
ENCODER_TOLERANCE = 1.15  # each a factor, either way
ACCELEROMETER_TOLERANCE = 1.5
MOTOR_TOLERANCE = 2.0  # halfway to an error of 4
DRIVE_TOLERANCE = 1.25
DEAD_GAIN = 0.05


class Move(NamedTuple):
    """One motor, driven upward as far as the station file knows."""

    shift_m: Floats  # of each of ENCODERS, once steady
    trace: Trace

    def moved(self, station: Station) -> NDArray[np.bool]:
        """Which encoders saw it."""
        scales = np.abs([station.wiring.scale(role) for role in ENCODERS])
        return np.abs(self.shift_m) / scales > MOVED_COUNTS


def diagnose(pushed: Move, raised: Move, config: Config, station: Station) -> list[Finding]:
    """Each step counts on those before it, so the first that fails is the last."""
    findings: list[Finding] = []
    for step in (
        _roles(pushed, raised, station),
        _sensors(pushed, raised, config, station),
        _motors(pushed, raised, config, station),
    ):
        findings += step
        if not passed(findings):
            break
    return findings


def _roles(pushed: Move, raised: Move, station: Station) -> Iterator[Finding]:
    dead = [ENCODERS[index] for index in np.flatnonzero(~(pushed.moved(station) | raised.moved(station)))]
    for role in dead:
        detail = "it does not count while its plate moves: check its cable and its channel"
        yield Finding(f"{role} encoder", "failed", detail, {f"wiring.{role}.channel": None})
    if dead:
        return
    order = np.argsort(np.arctan2(np.abs(raised.shift_m), np.abs(pushed.shift_m)))
    found_on = {role: ENCODERS[index] for role, index in zip(("travel", "body", "road"), order, strict=True)}
    changes = {
        f"wiring.{role}.channel": getattr(station.wiring, other).channel
        for role, other in found_on.items()
        if role != other
    }
    if changes:
        roles = " and ".join(role for role in ENCODERS if found_on[role] != role)
        yield Finding("encoder roles", "failed", f"the {roles} encoders are swapped", changes)
    else:
        yield Finding("encoder roles", "ok", "each encoder follows its own plate")


def _sensors(pushed: Move, raised: Move, config: Config, station: Station) -> Iterator[Finding]:
    travel = pushed.shift_m[0] / pushed.shift_m[2]
    road = raised.shift_m[1] / (raised.shift_m[2] - raised.shift_m[0] / travel)
    body_mps2, accel_mps2 = (
        _in_shake_band(signal, config.tick_s)
        for signal in (_derivative(pushed.trace.positions_m[:, 2], config, 2), pushed.trace.accel_mps2)
    )
    in_step = np.vdot(body_mps2, accel_mps2) / np.vdot(body_mps2, body_mps2)
    accelerometer = math.copysign(abs(in_step), in_step.real)  # by its size, as a filter may delay it
    # Those are against the body encoder. Two encoders that agree are taken to be right.
    pairs = (1.0, travel), (1.0, road), (travel, road)
    truth = next((a for a, b in pairs if _near(a / b, ENCODER_TOLERANCE)), accelerometer or 1.0)
    for role, gain in zip((*ENCODERS, "accelerometer"), (travel, road, 1.0, accelerometer), strict=True):
        name = f"{role} encoder" if role in ENCODERS else role
        gain = float(gain / truth)
        if abs(gain) < DEAD_GAIN and role not in ENCODERS:
            detail = "it does not answer a shake: check its cable, its power and its channel"
            yield Finding(name, "failed", detail, {f"wiring.{role}.channel": None})
        elif _near(gain, ENCODER_TOLERANCE if role in ENCODERS else ACCELEROMETER_TOLERANCE):
            yield Finding(name, "ok", f"reads {gain:.2f} of what the other sensors do")
        else:
            problem = "its sign is flipped" if gain < 0 else "its scale is wrong"
            detail = f"{problem}: it reads {gain:.2f} times what the other sensors do"
            yield Finding(name, "failed", detail, _rescaled(station, role, 1 / gain))


def _motors(pushed: Move, raised: Move, config: Config, station: Station) -> Iterator[Finding]:
    for role, shift_m, trace, judge in (
        ("suspension_motor", pushed.shift_m[0], pushed.trace, _suspension_motor),
        ("road_motor", raised.shift_m[1], raised.trace, _road_motor),
    ):
        if shift_m > 0:
            yield judge(trace, config, station)
        else:
            detail = "its sign is flipped: it drives down when told to drive up"
            yield Finding(role.replace("_", " "), "failed", detail, _rescaled(station, role, -1))


def _suspension_motor(trace: Trace, config: Config, station: Station) -> Finding:
    """Fit force = mass × acceleration + spring × travel + losses. A wrong scale moves both alike."""
    travel_m, body_m = trace.positions_m[:, 0], trace.positions_m[:, 2]
    force_n = _as_applied(trace.volts[:, SUSPENSION], config) * station.wiring.suspension_motor.n_per_v
    speed_mps = _derivative(travel_m, config)
    window = np.hanning(max(config.ticks(0.02), 3))
    terms = _derivative(body_m, config, 2), travel_m, speed_mps, np.sign(speed_mps), np.ones_like(travel_m)
    *columns, force_n = (np.convolve(term, window, "valid") for term in (*terms, force_n))
    sliding = np.convolve(speed_mps != 0, window, "valid") > 0.7 * window.sum()  # stuck, friction is unknown
    mass_kg, spring_n_per_m = np.linalg.lstsq(np.column_stack(columns)[sliding], force_n[sliding])[0][:2]
    plant = config.plant
    gains = np.array([plant.body_mass_kg, plant.spring_n_per_m]) / np.maximum([mass_kg, spring_n_per_m], 1e-9)
    seen = f"it feels a body of {mass_kg:.2f} kg on a spring of {spring_n_per_m:.0f} N/m"
    gains /= plant.force_gain
    if gains.min() < MOTOR_TOLERANCE and gains.max() > 1 / MOTOR_TOLERANCE:
        return Finding("suspension motor", "ok", seen)
    detail = (
        f"its scale is wrong, unless the config's plant is: {seen}, "
        f"where the config has {plant.body_mass_kg:g} kg and {plant.spring_n_per_m:g} N/m"
    )
    changes = _rescaled(station, "suspension_motor", math.sqrt(gains.prod()))
    return Finding("suspension motor", "failed", detail, changes)


def _road_motor(trace: Trace, config: Config, station: Station) -> Finding:
    """Fit the drive's model, on which the watchdog's time rests."""
    plate = station.road_plate
    current_a = _as_applied(trace.volts[:, ROAD], config) * station.wiring.road_motor.a_per_v
    rise_m = trace.positions_m[:, 1] - trace.positions_m[0, 1]

    def errors_mm(logarithms: Floats) -> Floats:
        drive, state, heights_m = np.append(np.exp(logarithms), [-1, 1]), (0.0, 0.0), []
        for amps in current_a.tolist():
            heights_m.append(state[0])
            state = advance_plate(*state, amps, drive, config.tick_s)
        return (heights_m - rise_m) * 1e3

    breakaway_a = max(current_a[np.argmax(rise_m > rise_m.max() / 100)], 1e-3)
    guess = plate.accel_mps2_per_a, plate.drag_per_s, plate.accel_mps2_per_a * breakaway_a / 2
    fit = least_squares(errors_mm, np.log(guess), diff_step=1e-4, max_nfev=40)
    accel, drag, friction = (float(f"{value:.3g}") for value in np.exp(fit.x))
    seen = f"the drive gives {accel:g} m/s² per A against a drag of {drag:g} /s"
    gain = accel / plate.accel_mps2_per_a
    if _near(gain, DRIVE_TOLERANCE) and _near(drag / plate.drag_per_s, DRIVE_TOLERANCE):
        return Finding("road motor", "ok", seen)
    measured: Changes = {
        "road_plate.accel_mps2_per_a": accel,
        "road_plate.drag_per_s": drag,
        "road_plate.friction_mps2": friction,
    }
    seen += f", where the station file has {plate.accel_mps2_per_a:g} and {plate.drag_per_s:g}"
    detail = f"{seen}; the watchdog's time rests on those"
    if not _near(drag / plate.drag_per_s, MOTOR_TOLERANCE):
        return Finding("road motor", "failed", detail, measured)
    if _near(gain, MOTOR_TOLERANCE):
        return Finding("road motor", "warning", detail, measured)
    detail = (
        f"its scale is wrong: {seen}. If the amplifier's gain is certain, "
        f"set road_plate.accel_mps2_per_a to {accel:g} instead"
    )
    return Finding("road motor", "failed", detail, _rescaled(station, "road_motor", gain))


def _near(ratio: float, tolerance: float) -> bool:
    return 1 / tolerance <= ratio <= tolerance


def _rescaled(station: Station, role: str, factor: float) -> Changes:
    """Real mistakes are mostly powers of two, so a factor near one is taken for it."""
    rounded = math.copysign(2 ** round(math.log2(abs(factor))), factor)
    factor = rounded if _near(factor / rounded, ENCODER_TOLERANCE) else factor
    return {f"wiring.{role}.{SCALE_KEYS[role]}": float(f"{station.wiring.scale(role) * factor:.7g}")}


def _derivative(signal: Floats, config: Config, order: int = 1) -> Floats:
    for _ in range(order):
        signal = np.gradient(signal, config.tick_s)
    return signal


def _in_shake_band(signal: Floats, tick_s: float) -> NDArray[np.complex128]:
    frequency_hz = np.fft.rfftfreq(len(signal), tick_s)
    return np.fft.rfft(signal)[np.abs(frequency_hz - SHAKE_HZ) < 2]


def _as_applied(volts: Floats, config: Config) -> Floats:
    return delayed(np.append(0.0, volts), config.sensing.delay_ticks)[1:]
