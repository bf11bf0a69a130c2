"""From a surveyed or logged profile to heights on the ticks, in the rig's band. It knows no station."""

import math

import numpy as np

from controller.config import Config
from controller.errors import InputError
from hil.roads.profile import Profile
from hil.roads.road import Road
from hil.roads.signals import BAND_HZ, band_pass, faded, resample

MAX_TICKS = 20_000_000
MIN_TICKS = 10
NOTHING_LEFT = 0.02  # of the room that a road had or could have; a filter that leaves less has destroyed it
SCALED_UP_TO = 2.0  # strokes; a larger signal is high-passed, if that halves it
LIFT_S = 0.25
LIFT_CLEARANCE_M = 0.0005


def needs_high_pass(road: Road, stroke_m: float, surveyed: bool) -> bool:
    """Whether offset and grade keep it from fitting. A test signal that is merely too large is scaled."""
    range_m = np.ptp(road.height_m)
    if surveyed or range_m <= SCALED_UP_TO * stroke_m:
        return bool(surveyed and range_m > stroke_m)
    return bool(np.ptp(band_pass(road.height_m, road.rate_hz, *BAND_HZ)) < range_m / 2)


def filtered(road: Road, stroke_m: float, high_pass: bool) -> Road:
    """Without the waves that are too fast for the rig, and with `high_pass` the slow ones. It fades."""
    lowest_hz, highest_hz = BAND_HZ
    height_m = band_pass(road.height_m, road.rate_hz, lowest_hz if high_pass else None, highest_hz)
    shaped = faded(road.reshaped(height_m))
    if np.ptp(shaped.height_m) < NOTHING_LEFT * min(np.ptp(road.height_m), stroke_m):
        raise InputError(
            f"the road plate cannot follow {road.name} as it is, and next to nothing of it lies between "
            f"{lowest_hz:g} and {highest_hz:g} Hz; check --speed and --units, or make it smaller"
        )
    if high_pass:
        shaped = shaped.noting(f"High-passed at {lowest_hz:g} Hz to remove offset and grade.")
    return shaped.noting(f"Low-passed at {highest_hz:g} Hz.", f"Faded in and out over {shaped.fade_s:.2g} s.")


def lifted(road: Road, lowest_m: float, highest_m: float) -> Road:
    """Moved up or down to lie between two heights. The lift eases in, and is whole before it is needed."""
    outside = (road.height_m < lowest_m) | (road.height_m > highest_m)
    if not outside.any():
        return road
    least_m, most_m = lowest_m - road.height_m.min(), highest_m - road.height_m.max()
    clearance_m = min(LIFT_CLEARANCE_M, (most_m - least_m) / 2)
    lift_m = np.clip(0, least_m + clearance_m, most_m - clearance_m)
    ticks = min(LIFT_S * road.rate_hz, int(outside.argmax()))
    eased = np.sin(np.pi / 2 * np.minimum(np.arange(len(outside)) / ticks, 1)) ** 2
    note = f"Lifted by {1000 * lift_m:+.1f} mm over the first {ticks / road.rate_hz:.2g} s, into the stroke."
    return road.reshaped(road.height_m + lift_m * eased, note)


def tick_count(duration_s: float, config: Config) -> int:
    if not duration_s * config.rate_hz <= MAX_TICKS:
        raise InputError(
            f"a road of {duration_s:g} s is too long: the most is {MAX_TICKS:,} ticks, "
            f"so give --duration {MAX_TICKS // config.rate_hz:g} or less"
        )
    return max(2, config.ticks(duration_s))


def on_ticks(profile: Profile, config: Config, speed_mps: float | None, duration_s: float | None) -> Road:
    """The one place where distance becomes time."""
    notes = list(profile.notes)
    per_s = 1.0
    if profile.axis == "m":
        if speed_mps is None:
            raise InputError(
                f"{profile.name} gives heights against distance: say how fast to drive with --speed, such as "
                "--speed 20 (m/s). If its first column is time, give --units s,m"
            )
        per_s = speed_mps
        notes.append(f"{profile.span:.6g} m at {speed_mps:g} m/s take {profile.span / speed_mps:.4g} s.")
    elif speed_mps is not None:
        notes.append("Not used: --speed, since the heights are against time.")
    whole_s = (math.floor(profile.span / per_s * config.rate_hz + 1e-6) + 1) / config.rate_hz
    if whole_s * config.rate_hz < MIN_TICKS:
        raise InputError(f"{profile.name} is over in under {MIN_TICKS} ticks; check --speed and --units")
    if duration_s and duration_s < whole_s:
        notes.append(f"Cut to the first {duration_s:g} s.")
    elif duration_s and duration_s > whole_s:
        notes.append(f"The road ends after {whole_s:.4g} s, short of the {duration_s:g} s asked for.")
    ticks = tick_count(min(whole_s, duration_s or whole_s), config)
    rate_hz = per_s / profile.step
    if not math.isclose(rate_hz, config.rate_hz, rel_tol=1e-6):
        notes.append(f"Resampled from {rate_hz:.4g} to {config.rate_hz:g} Hz.")
    if math.isclose(rate_hz, config.rate_hz, rel_tol=1e-9):
        height_m = profile.even_height_m()[:ticks]
    elif rate_hz > config.rate_hz:
        height_m = resample(profile.even_height_m(), rate_hz, config.rate_hz, ticks)
    else:  # from the stations themselves, which keeps the corners of a road drawn with few points
        passed = profile.stations[0] + np.arange(ticks) * (per_s / config.rate_hz)
        height_m = np.interp(passed, profile.stations, profile.height_m)
    if abs(height_m[0]) > 1e-9:
        notes.append(f"Heights count from the first, {height_m[0]:.6g} m.")
    return Road(profile.name, height_m - height_m[0], config.rate_hz, tuple(notes))
