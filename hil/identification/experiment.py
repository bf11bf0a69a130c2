"""The experiment: a small random road and an independent small force, on top of gated LQR."""

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from controller.arrays import Floats
from controller.config import Config, load_config
from controller.policies.shaker import Shaker
from hil.identification.log import require_fittable
from hil.roads.road import Road
from hil.roads.signals import fade_window
from hil.session.arguments import Arguments
from hil.session.session import Session
from hil.station.fit import fit_road
from hil.station.settings import Station, load_station

if TYPE_CHECKING:
    from hil.runs.run import Run

DURATION_S = 30.0
FADE_S = 1.0
ROAD_PEAK_M = 0.003
ROAD_BAND_HZ = (0.7, 15.0)  # both modes, even of a rig three times as stiff as the data sheet's
FORCE_SHARE = 0.2  # of the force limit, at the peak
FORCE_BAND_HZ = (0.7, 40.0)  # the top of the band is what shows the delay


def excitation(config: Config, station: Station, duration_s: float, seed: int) -> tuple[Floats, Road]:
    """The force to add on each tick, and the road."""
    random, ticks = np.random.default_rng(seed), config.ticks(duration_s)
    frequency_hz = np.fft.rfftfreq(ticks, config.tick_s)

    def multisine(band_hz: tuple[float, float], slope: float, lines: slice) -> Floats:
        amplitude = np.zeros(len(frequency_hz))
        amplitude[lines] = frequency_hz[lines] ** slope
        amplitude[(frequency_hz < band_hz[0]) | (frequency_hz > band_hz[1])] = 0
        wave = np.fft.irfft(amplitude * np.exp(2j * np.pi * random.random(len(amplitude))), ticks)
        wave *= fade_window(ticks, FADE_S * config.rate_hz)
        return wave / np.abs(wave).max()

    # The two take alternate frequencies, so that neither can stand in for the other.
    peak_n = FORCE_SHARE * min(map(abs, config.limits.force_n))
    force_n = peak_n * multisine(FORCE_BAND_HZ, -0.25, np.s_[1::2])
    height_m = ROAD_PEAK_M * multisine(ROAD_BAND_HZ, -0.75, np.s_[2::2])
    return force_n, fit_road(Road("identification", height_m, config.rate_hz, fade_s=FADE_S), config, station)


def run_experiment(config: str | Path | Config = "bench", **arguments: Unpack[Arguments]) -> "Run":
    """Shake the rig through the gate, the lifecycle and the recorder.

    The arguments are those of `hil.run`, but the policy and the road are the experiment's own.
    """
    # The rig is expected to differ from the model, so the model monitor must leave the shaker on.
    config = load_config(config, gate={"withdraw_on_model_error": False})
    station, duration_s = (
        load_station(arguments.get("station")),
        arguments.pop("duration_s", None) or DURATION_S,
    )
    require_fittable("the experiment", config.tick_s, duration_s)
    force_n, road = excitation(config, station, duration_s, arguments.get("seed", 0))
    out = arguments.pop("out", None)
    with Session(config, **arguments) as session:
        return session.run(policy=Shaker(force_n), road=road, out=out)
