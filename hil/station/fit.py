"""Fitting a road to the station's stroke and ceilings, and to what the gate can keep safe."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from controller.arrays import windows
from controller.config import Config
from controller.design import design_of
from controller.errors import InputError
from hil.roads.condition import filtered, lifted, needs_high_pass
from hil.roads.naming import scaled
from hil.roads.road import Road
from hil.roads.signals import BLOCK_SAMPLES, fade_window
from hil.station.course import Course
from hil.station.kinds import station_kind
from hil.station.settings import Station

MIN_JUMP_SPACING_S = 1.0
ROUNDING = 1e-9  # a road that was shaped to a ceiling may pass it by this share
AIM = 0.99  # aims a little inside, since friction and lifting make a road's demands not quite linear
SMALLEST_SCALE = 1e-9
SLIGHT = 0.05  # the share of its range by which the plate's ceilings may move any road
EDGES = 0.1  # a signal that is too fast on no more than this share of its ticks has edges, which are slowed
KEPT_RMS = 0.8  # unless that leaves less than this share of it
UNSEEN_M = 1e-6  # under half a count of the road encoder


class Coverage(NamedTuple):
    """Whether the certificate covers a road. `ratio` is None where the envelope test does not apply."""

    ratio: float | None
    inside: bool
    reason: str


class Demand(NamedTuple):
    """The share of a limit that a road takes."""

    share: float
    limit: str

    def __str__(self) -> str:
        return f"{100 * self.share:.1f} % of {self.limit}"


def covered_as_drawn(road: Road, config: Config) -> bool:
    """The paper's sets allow for the paper's road by how it is drawn, not by what it turns out to be."""
    return (
        road.jump_starts_s is not None and config.gate.road == "envelope" and not config.envelope.at_any_time
    )


def coverage(road: Road, config: Config, station: Station) -> Coverage:
    if road.jump_starts_s is None or not covered_as_drawn(road, config):
        demand = _gate_demand(road, config, station)
        return Coverage(demand.share, demand.share <= 1, f"the road takes {demand}")
    closest_s = np.diff(road.jump_starts_s).min(initial=np.inf)
    if closest_s >= MIN_JUMP_SPACING_S - ROUNDING:
        return Coverage(None, True, "the road is drawn from the envelope, one jump at a time")
    reason = (
        f"two of the road's random jumps start {closest_s:.2f} s apart, and the sets allow for one in "
        f"{MIN_JUMP_SPACING_S:g} s (as in the paper, a few draws do that; try another --seed)"
    )
    return Coverage(None, False, reason)


def fit_signal(
    road: Road, config: Config, station: Station, pinned_scale: float | None, surveyed: bool
) -> Road:
    """A file's or a user's heights, fitted with as little change of shape as the road plate allows."""
    lowest_m, highest_m = station.road_plate.usable_m
    high_pass = needs_high_pass(road, highest_m - lowest_m, surveyed)
    shaped = None if high_pass else _in_its_own_shape(road, config, station, surveyed)
    fitted = fit_road(
        shaped or filtered(road, highest_m - lowest_m, high_pass), config, station, pinned_scale
    )
    if fitted.notes == road.notes:
        return fitted.noting("It fits the rig, and is replayed unchanged.")
    low_mm, high_mm = 1000 * fitted.height_m.min(), 1000 * fitted.height_m.max()
    return fitted.noting(
        f"It now spans {low_mm:.1f} to {high_mm:.1f} mm, {1000 * fitted.height_m.std():.2f} mm RMS."
    )


def _in_its_own_shape(road: Road, config: Config, station: Station, surveyed: bool) -> Road | None:
    """Lifted and held to the ceilings, as the vendor's model does. None if that would deform it.

    A test signal may have its edges slowed. A surveyed road may not, since they are its roughness.
    """
    if not station_excess(road, config, station):
        return road
    lowest_m, highest_m = station.road_plate.usable_m
    # One that is too large is shaped at the size that it will have, so that its edges stay fast.
    strokes = np.ptp(road.height_m) / (highest_m - lowest_m)
    stretch = 1.0 if strokes <= 1 else max(strokes, road.height_m.max() / highest_m * (1 + ROUNDING))
    wanted = lifted(replace(road, height_m=road.height_m / stretch), lowest_m, highest_m)
    limited = rate_limited(wanted, config, station)
    barely_moved = np.abs(limited.height_m - wanted.height_m).max() <= SLIGHT * np.ptp(wanted.height_m)
    too_fast = np.abs(np.diff(wanted.height_m)) * road.rate_hz > station.ceilings.road_speed_mps
    only_edges = too_fast.mean() <= EDGES and limited.height_m.std() >= KEPT_RMS * wanted.height_m.std()
    if barely_moved or (only_edges and not surveyed):
        return replace(limited, height_m=limited.height_m * stretch)
    return None


def fit_road(road: Road, config: Config, station: Station, pinned_scale: float | None = None) -> Road:
    """The road at `pinned_scale`, or else as near to its own size as fits. It is never enlarged unasked."""
    kind = station_kind(config, station)
    kind.require_steady_road()
    scale, why = pinned_scale or 1.0, "as asked"
    allowed = 1.0 if pinned_scale or config.gate.road == "known" else kind.envelope_share
    while scale >= SMALLEST_SCALE:
        fitted = road if scale == 1 else scaled(road, scale, f"Scaled by {scale:g} {why}.")
        fitted = _centred(fitted, config, station)
        excess = station_excess(fitted, config, station)
        if not excess and (demand := _gate_demand(fitted, config, station)).share <= allowed:
            return replace(fitted, prepared=True)
        excess = excess or Demand(demand.share / allowed, demand.limit)
        if pinned_scale:
            raise InputError(
                f"at --scale {scale:g}, {road.name} takes {excess}; "
                "give less, or leave the option out to get the largest scale that fits"
            )
        # Three digits, so that the reported scale, when pinned, gives the same road.
        scale, why = float(f"{scale * AIM / excess.share:.3g}"), f"to fit {excess.limit}"
    raise InputError(f"{road.name} does not fit the rig at any scale")


def station_excess(road: Road, config: Config, station: Station) -> Demand | None:
    """The road's largest demand on the road plate, if that is too much."""
    kind = station_kind(config, station)
    lowest_m, highest_m = kind.usable_m
    top_mps = top_mps2 = 0.0
    for window_m, own in windows(road.height_m, BLOCK_SAMPLES, before=2):
        speed_mps = np.diff(window_m, prepend=0.0) * road.rate_hz
        accel_mps2 = np.diff(speed_mps, prepend=0.0) * road.rate_hz
        top_mps = max(top_mps, np.abs(speed_mps[own]).max())
        top_mps2 = max(top_mps2, np.abs(accel_mps2[own]).max())
    largest = max(
        Demand(
            max(road.height_m.min() / lowest_m, road.height_m.max() / highest_m), "the road plate's stroke"
        ),
        Demand(top_mps / kind.top_mps, "the road plate's top speed"),
        Demand(top_mps2 / kind.top_mps2, "the road plate's acceleration"),
    )
    return largest if largest.share > 1 + ROUNDING else None


def rate_limited(road: Road, config: Config, station: Station) -> Road:
    """The road, held to the plate's speed and acceleration. One that keeps to them is left alone."""
    kind = station_kind(config, station)
    speed_mps, accel_mps2 = kind.top_mps, kind.top_mps2
    height_m = kind.rate_limited(road.height_m, road.rate_hz)
    moved_m = np.abs(height_m - road.height_m).max()
    if moved_m < UNSEEN_M:
        return replace(road, height_m=height_m)
    note = f"Held to {speed_mps:g} m/s and {accel_mps2:g} m/s², moving it by up to {1000 * moved_m:.2g} mm."
    return road.reshaped(height_m, note)


def _gate_demand(road: Road, config: Config, station: Station) -> Demand:
    design = design_of(config)
    if design.knows_road:
        return Demand(
            design.road_share(Course(road.height_m, config, station).forecast_m()), "the gate's room"
        )
    return Demand(design.road_share(station_kind(config, station).follow(road.height_m)), "the envelope")


def _centred(road: Road, config: Config, station: Station) -> Road:
    """Home is not mid-stroke, so a road that fades in may rise with the fade to use the room above."""
    lowest_m, highest_m = station_kind(config, station).usable_m
    in_stroke = lowest_m <= road.height_m.min() and road.height_m.max() <= highest_m
    if in_stroke or not road.fade_s:
        return road
    window = fade_window(len(road.height_m), road.fade_s * road.rate_hz)
    unfaded_m = np.divide(road.height_m, window, out=np.zeros_like(window), where=window > 0)
    stretch = max(1, np.ptp(unfaded_m) / (highest_m - lowest_m))
    lift_m = np.clip(0, stretch * lowest_m - unfaded_m.min(), stretch * highest_m - unfaded_m.max())
    note = f"Centred {1000 * lift_m:+.1f} mm from home, to use the whole stroke."
    return road.reshaped(road.height_m + lift_m * window, note)
