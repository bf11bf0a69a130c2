"""From whatever names a road to the heights that the loop commands."""

import difflib
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from controller.config import Config
from controller.errors import InputError
from hil.roads.condition import on_ticks, tick_count
from hil.roads.generate import GENERATORS
from hil.roads.naming import generated, generator_of, is_generated
from hil.roads.options import RoadOptions
from hil.roads.profile import Profile, checked_profile
from hil.roads.road import Road
from hil.roads.signals import resample
from hil.station.fit import covered_as_drawn, fit_road, fit_signal, rate_limited, station_excess
from hil.station.kinds import station_kind
from hil.station.settings import Station


def prepare_road(
    source: str | Path | Road,
    config: Config,
    station: Station,
    *,
    duration_s: float | None = None,
    seed: int = 0,
    options: RoadOptions = RoadOptions(),  # noqa: B008 (frozen)
) -> Road:
    """The road to drive, with what was done to it in its notes.

    A generator's name, a file or a `Road` is fitted to the station and the gate. One that was
    prepared before, as a run's was, is driven as it is, and refused only if the road plate cannot do it.
    """
    if duration_s is not None and not duration_s > 0:
        raise InputError(f"--duration must be above zero, not {duration_s}")
    if not isinstance(source, str | os.PathLike | Road):
        raise InputError("a road is a name, a path, or hil.roads.Road(name, height_m, rate_hz)")
    station_kind(config, station).require_steady_road()
    if is_generated(source):
        road = _generated(source, config, station, duration_s, seed, options.scale)
    elif isinstance(source, Road):
        is_ready = source.prepared or source.jump_starts_s is not None
        road = (_as_it_is if is_ready else _as_a_file)(source, config, station, duration_s, options.scale)
    else:
        from hil.roads.files import read_profile

        require_road_file(source)
        return condition(read_profile(source, options), config, station, options, duration_s)
    if options != RoadOptions(scale=options.scale):
        road = road.noting("Not used: --speed, --units, --spacing and --column are for road files.")
    return replace(road, prepared=True)


def condition(
    profile: Profile, config: Config, station: Station, options: RoadOptions, duration_s: float | None = None
) -> Road:
    road = on_ticks(profile, config, options.speed_mps, duration_s)
    return fit_signal(road, config, station, options.scale, surveyed=profile.axis == "m")


def require_road_file(source: str | Path) -> None:
    path = Path(source)
    try:
        if path.is_file():
            return
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    close = difflib.get_close_matches(generator_of(str(source)), GENERATORS, n=1, cutoff=0.7)
    hint = f"did you mean `{close[0]}`?" if close else f"give a file, a run or one of {', '.join(GENERATORS)}"
    raise InputError(f"no road {str(source)!r}: {hint}")


def _generated(
    name: str, config: Config, station: Station, duration_s: float | None, seed: int, scale: float | None
) -> Road:
    road = generated(name, config, duration_s, seed)
    if road.jump_starts_s is not None:
        road = rate_limited(road, config, station)
    if covered_as_drawn(road, config) and scale in (None, 1) and not station_excess(road, config, station):
        return road
    return fit_road(road, config, station, scale)


def _checked(road: Road) -> Road:
    try:
        height_m = np.ascontiguousarray(road.height_m, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"the heights of the road {road.name} must be numbers") from None
    if height_m.ndim != 1 or len(height_m) < 2:
        raise InputError(f"the road {road.name} must be one row of heights")
    if not 0 < road.rate_hz < np.inf:
        raise InputError(f"the road {road.name} needs a rate above zero, not {road.rate_hz}")
    return replace(road, height_m=height_m)


def _as_a_file(
    road: Road, config: Config, station: Station, duration_s: float | None, scale: float | None
) -> Road:
    road = _checked(road)
    time_s = np.arange(len(road.height_m)) / road.rate_hz
    try:
        profile = checked_profile(road.name, time_s, road.height_m, "s", *road.notes)
    except InputError as error:
        raise InputError(f"the road {road.name} needs finite heights in metres: {error}") from None
    fitted = condition(profile, config, station, RoadOptions(scale=scale), duration_s)
    return replace(fitted, fade_s=fitted.fade_s or road.fade_s)


def _as_it_is(
    road: Road, config: Config, station: Station, duration_s: float | None, scale: float | None
) -> Road:
    road = _checked(road)
    height_m = road.height_m
    if not np.isfinite(height_m).all() or abs(height_m[0]) > 1e-9:
        raise InputError(f"the prepared road {road.name} must have finite heights that start at zero")
    if road.rate_hz != config.rate_hz:
        height_m = resample(height_m, road.rate_hz, config.rate_hz, tick_count(road.duration_s, config))
        road = road.reshaped(
            height_m - height_m[0], f"Resampled from {road.rate_hz:g} to {config.rate_hz:g} Hz."
        )
        road = rate_limited(replace(road, rate_hz=config.rate_hz), config, station)
    if duration_s and duration_s < road.duration_s:
        cut_m = road.height_m[: tick_count(duration_s, config)]
        road = replace(road, height_m=cut_m).noting(f"Cut to the first {duration_s:g} s.")
    elif duration_s and duration_s > road.duration_s:
        road = road.noting(
            f"The road ends after {road.duration_s:.4g} s, short of the {duration_s:g} s asked for."
        )
    if scale not in (None, 1):
        return fit_road(road, config, station, scale)
    if excess := station_excess(road, config, station):
        raise InputError(f"the road {road.name} takes {excess}; make it smaller with --scale")
    return road
