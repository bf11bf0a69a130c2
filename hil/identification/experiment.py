"""The experiment: a small shake on top of gated LQR, then one near the limits behind the gate it built."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from controller.arrays import Floats
from controller.config import Config, load_config
from controller.policies.shaker import Shaker
from hil.identification.files import SECOND_STAGE, is_complete
from hil.identification.log import from_run, require_fittable
from hil.identification.result import identify
from hil.roads.generate import square_road
from hil.roads.road import Road
from hil.roads.signals import fade_window
from hil.session.arguments import Arguments
from hil.session.operator import Operator
from hil.session.session import Session
from hil.station.fit import fit_road, rate_limited
from hil.station.monitors import stroke_limits_m
from hil.station.settings import Station, load_station

if TYPE_CHECKING:
    from hil.runs.run import Run

DURATION_S = 15.0  # of each stage
FADE_S = 1.0
ROAD_PEAK_M = 0.003
ROAD_BAND_HZ = (0.7, 15.0)  # both modes, even of a rig three times as stiff as the data sheet's
FORCE_SHARE = 0.2  # of the force limit, at the peak
FORCE_BAND_HZ = (0.7, 40.0)  # the top of the band is what shows the delay
EDGES_APART_S = 1.5  # in `square`
SWING_S = 2.5  # from one limit of travel to the other and back, well below the body's own frequency


def excitation(config: Config, station: Station, duration_s: float, seed: int) -> tuple[Floats, Road]:
    """The first stage's force to add on each tick, and its road."""
    random, ticks = np.random.default_rng(seed), config.ticks(duration_s)
    # The two take alternate frequencies, so that neither can stand in for the other.
    force_n = _shake_n(config, ticks, random)
    height_m = ROAD_PEAK_M * _multisine(config, ticks, random, ROAD_BAND_HZ, -0.75, np.s_[2::2])
    return force_n, fit_road(Road("identification", height_m, config.rate_hz, fade_s=FADE_S), config, station)


def large_excitation(config: Config, station: Station, duration_s: float, seed: int) -> tuple[Floats, Road]:
    """The second stage's: the shaker on the fastest road, and then slow pushes as far as the gate lets."""
    edge_ticks = config.ticks(EDGES_APART_S * max(duration_s / 2 // EDGES_APART_S, 1))
    swing_ticks = config.ticks(duration_s) - edge_ticks
    swings = max(round(swing_ticks * config.tick_s / SWING_S), 1)
    swing = np.sin(np.linspace(0, 2 * np.pi * swings, swing_ticks))
    (low_m, high_m), plant = config.limits.travel_m, config.plant
    push_n = swing * np.where(swing > 0, high_m, -low_m) * plant.spring_n_per_m / plant.force_gain
    force_n = np.append(_shake_n(config, edge_ticks, np.random.default_rng([seed, 2])), push_n)
    height_m = np.pad(square_road(config, edge_ticks).height_m, (0, swing_ticks), mode="edge")
    # A road encoder that reads short must not take the plate to the end of its stroke.
    height_m *= min(stroke_limits_m(station)[1] / (1 + config.calibration.scale_error) / height_m.max(), 1)
    road = rate_limited(Road("identification", height_m, config.rate_hz), config, station)
    return force_n, fit_road(road, config, station)


def _shake_n(config: Config, ticks: int, random: np.random.Generator) -> Floats:
    peak_n = FORCE_SHARE * min(map(abs, config.limits.force_n))
    return np.asarray(peak_n * _multisine(config, ticks, random, FORCE_BAND_HZ, -0.25, np.s_[1::2]))


def _multisine(
    config: Config,
    ticks: int,
    random: np.random.Generator,
    band_hz: tuple[float, float],
    slope: float,
    lines: slice,
) -> Floats:
    frequency_hz = np.fft.rfftfreq(ticks, config.tick_s)
    amplitude = np.zeros(len(frequency_hz))
    amplitude[lines] = frequency_hz[lines] ** slope
    amplitude[(frequency_hz < band_hz[0]) | (frequency_hz > band_hz[1])] = 0
    wave = np.fft.irfft(amplitude * np.exp(2j * np.pi * random.random(len(amplitude))), ticks)
    wave *= fade_window(ticks, min(FADE_S * config.rate_hz, ticks / 4))
    return wave / np.abs(wave).max()


def run_experiment(
    config: str | Path | Config = "bench",
    body_mass_kg: float | None = None,
    session: Session | None = None,
    **arguments: Unpack[Arguments],
) -> "Run":
    """Shake the rig through the gate, the lifecycle and the recorder.

    The arguments are those of `hil.run`, but the policy and the road are the experiment's own. Returns the
    stage that failed, or else the first, whose folder holds the second. There is none if the first was
    stopped or supports no config. An open `session` saves starting another.
    """
    config, duration_s = load_config(config), arguments.pop("duration_s", None) or DURATION_S
    require_fittable("the experiment", config.tick_s, duration_s)
    out, operator = arguments.pop("out", None), arguments.get("operator") or Operator()
    station, seed = load_station(arguments.get("station")), arguments.get("seed", 0)
    # The rig is expected to differ from the model, so the model monitor must leave the shaker on.
    config = load_config(config, gate={"withdraw_on_model_error": False})
    force_n, road = excitation(config, station, duration_s, seed)
    with nullcontext(session) if session else Session(config) as opened:
        run = partial(opened.run, **arguments)
        first = run(config, policy=Shaker(force_n), road=road, out=out)
        if not is_complete(first) or not (
            changes := identify([from_run(first)], config, body_mass_kg).changes
        ):
            return first
        operator.note(
            "The small shake is fitted. Next come `square` and slow pushes towards the limits of travel, "
            "behind the gate that this fit gives."
        )
        measured = load_config(config, **changes | {"simulation": _same_rig(config)})
        force_n, road = large_excitation(measured, station, duration_s, seed)
        second = run(measured, policy=Shaker(force_n), road=road, out=first.folder / SECOND_STAGE)
    return first if second.ok else second


def _same_rig(config: Config) -> dict[str, object]:
    """A simulated rig must not follow the model when that changes."""
    return {"plant": config.simulated_plant.model_dump(), "delay_ticks": config.simulated_delay_ticks}
