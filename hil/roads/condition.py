"""From a surveyed or logged profile to a road that the rig can drive."""

import math

import numpy as np

from controller.config import Config
from controller.errors import InputError
from hil.roads.fit import fit_road, rate_limited, station_excess
from hil.roads.options import RoadOptions
from hil.roads.profile import Profile
from hil.roads.road import Road
from hil.roads.signals import BAND_HZ, band_pass, faded, resample
from hil.station.settings import Station

MAX_TICKS = 20_000_000
MIN_TICKS = 10
SLIGHT = 0.05  # the share of its range by which the plate's ceilings may move a road that counts as fitting


def condition(
    profile: Profile, config: Config, station: Station, options: RoadOptions, duration_s: float | None = None
) -> Road:
    """A profile that the road plate can follow keeps its shape. Any other is filtered to the rig's band."""
    road = _on_ticks(profile, config, options.speed_mps, duration_s)
    shaped = _within_reach(road, config, station)
    if shaped is None:
        lowest_hz, highest_hz = BAND_HZ
        height_m = band_pass(road.height_m, road.rate_hz, lowest_hz, highest_hz)
        shaped = faded(road.reshaped(height_m))
        shaped = shaped.noting(
            f"High-passed at {lowest_hz:g} Hz to remove offset and grade; low-passed at {highest_hz:g} Hz.",
            f"Faded in and out over {shaped.fade_s:.2g} s.",
        )
    fitted = fit_road(shaped, config, station, options.scale)
    if fitted.notes == road.notes:
        return fitted.noting("It fits the rig, and is replayed unchanged.")
    low_mm, high_mm = 1000 * fitted.height_m.min(), 1000 * fitted.height_m.max()
    return fitted.noting(
        f"It now spans {low_mm:.1f} to {high_mm:.1f} mm, {1000 * fitted.height_m.std():.2f} mm RMS."
    )


def tick_count(duration_s: float, config: Config) -> int:
    if not duration_s * config.rate_hz <= MAX_TICKS:
        raise InputError(
            f"a road of {duration_s:g} s is too long: the most is {MAX_TICKS:,} ticks, "
            f"so give --duration {MAX_TICKS // config.rate_hz:g} or less"
        )
    return max(2, config.ticks(duration_s))


def _on_ticks(profile: Profile, config: Config, speed_mps: float | None, duration_s: float | None) -> Road:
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
    if rate_hz > config.rate_hz:
        height_m = resample(profile.even_height_m(), rate_hz, config.rate_hz, ticks)
    else:  # from the stations themselves, which keeps the corners of a road drawn with few points
        passed = profile.stations[0] + np.arange(ticks) * (per_s / config.rate_hz)
        height_m = np.interp(passed, profile.stations, profile.height_m)
    if abs(height_m[0]) > 1e-9:
        notes.append(f"Heights count from the first, {height_m[0]:.6g} m.")
    return Road(profile.name, height_m - height_m[0], config.rate_hz, tuple(notes))


def _within_reach(road: Road, config: Config, station: Station) -> Road | None:
    """The road as the plate would do it, if that is all but the road itself."""
    lowest_m, highest_m = station.road_plate.usable_m
    range_m = np.ptp(road.height_m)
    if range_m > (1 + SLIGHT) * (highest_m - lowest_m):
        return None
    limited = rate_limited(road, config, station)
    excess = station_excess(limited, config, station)
    if np.abs(limited.height_m - road.height_m).max() > SLIGHT * range_m or (
        excess and excess.share > 1 + SLIGHT
    ):
        return None
    return limited
