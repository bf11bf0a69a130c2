"""Roads made from a formula, before they are fitted to a station. Each starts at zero."""

from collections.abc import Callable
from functools import partial

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from hil.roads.parameters import (
    Hertz,
    Metres,
    Rate,
    Seconds,
    Speed,
    highest_hz_of,
    require_frequency,
    require_time,
)
from hil.roads.road import Road
from hil.roads.signals import BAND_HZ, faded, fast_length
from hil.roads.stepped_sine import limited_sine, stepped_sine_road

ISO_CLASSES = "ABCDEFGH"
ISO_CLASS_A_M3 = 16e-6  # Gd(n0) at the centre of class A; each class has four times the last
ISO_N0_PER_M = 0.1
ISO_BAND_PER_M = (0.011, 2.83)
ISO_SPEED_MPS = 20.0
ISO_RIG_SCALE = 0.18  # brings class C to 1.8 mm RMS
ISO_SHORTEST_S = 8.0  # shorter roads are cut from one this long, which resolves the band's lower edge

EDGE_MPS, EDGE_MPS2 = 0.2, 20.0
EDGE_RAMP_S = EDGE_MPS / EDGE_MPS2
OBSTACLE_PERIOD_S = 3.0

Generator = Callable[..., Road]  # from a config, the ticks, a seed, and the arguments that a user may give


def iso_profile(
    road_class: str,
    samples: int,
    spacing_m: float,
    seed: int,
    band_per_m: tuple[float, float] = ISO_BAND_PER_M,
) -> Floats:
    """Full-size heights with ISO 8608's spectrum Gd(n) = Gd(n0) (n / n0)^-2, cut at the Nyquist frequency."""
    size = fast_length(samples)
    cycles_per_m = np.fft.rfftfreq(size, spacing_m)[:-1]
    inside = np.flatnonzero((cycles_per_m >= band_per_m[0]) & (cycles_per_m <= band_per_m[1]))
    centre_m3 = ISO_CLASS_A_M3 * 4 ** ISO_CLASSES.index(road_class.upper())
    amplitude_m = np.sqrt(2 * centre_m3 / (size * spacing_m)) * ISO_N0_PER_M / cycles_per_m[inside]
    phase = np.random.default_rng(seed).uniform(0, 2 * np.pi, len(inside))
    spectrum = np.zeros(size // 2 + 1, complex)
    spectrum[inside] = size / 2 * amplitude_m * np.exp(1j * phase)
    return np.fft.irfft(spectrum, size)[:samples]


def iso_road(
    config: Config, ticks: int, seed: int, road_class: str = "C", speed_mps: Speed = ISO_SPEED_MPS
) -> Road:
    """An ISO 8608 class in the rig's band and at the rig's size."""
    band_per_m = BAND_HZ[0] / speed_mps, BAND_HZ[1] / speed_mps
    samples = max(ticks, config.ticks(ISO_SHORTEST_S))
    height_m = iso_profile(road_class, samples, speed_mps * config.tick_s, seed, band_per_m)[:ticks]
    return faded(Road(f"iso-{road_class.lower()}", ISO_RIG_SCALE * height_m, config.rate_hz))


def paper_road(
    config: Config, ticks: int, seed: int, min_jump_spacing_s: Seconds = 0, jumps_per_s: Rate = 0.07
) -> Road:
    """The envelope's own road: white velocity, plus jumps of either sign that may overlap."""
    envelope, random = config.envelope, np.random.default_rng(seed)
    velocity_mps = random.normal(0, envelope.noise_std_mps, ticks - 1)
    starts: list[int] = []
    for start in np.flatnonzero(random.random(ticks - 1) < jumps_per_s * config.tick_s).tolist():
        jump_mps = random.choice([-1, 1]) * envelope.jump_mps
        if not starts or start - starts[-1] >= config.ticks(min_jump_spacing_s):
            velocity_mps[start : start + config.ticks(envelope.jump_s)] += jump_mps
            starts.append(start)
    height_m = np.append(0.0, np.cumsum(velocity_mps) * config.tick_s)
    starts_s = tuple(start / config.rate_hz for start in starts)
    return Road("paper", height_m, config.rate_hz, jump_starts_s=starts_s)


def square_road(
    config: Config, ticks: int, seed: int = 0, height_m: Metres = 0.02, period_s: Seconds = 3.0
) -> Road:
    """The vendor's wave: up from 0.1 s on, and down half a period later."""
    edge_s = abs(height_m) / EDGE_MPS + EDGE_RAMP_S
    require_time("period_s", period_s, 2 * edge_s, "for the road plate to get there and back")
    up_s, time_s = min(0.1, period_s / 2 - edge_s), _times(config, ticks) % period_s
    wave_m = _edge(time_s - up_s, height_m) - _edge(time_s - (up_s + period_s / 2), height_m)
    return Road("square", wave_m, config.rate_hz)


def step_road(
    config: Config, ticks: int, seed: int = 0, height_m: Metres = 0.01, start_s: Seconds = 0.5
) -> Road:
    """One edge of the square wave."""
    return Road("step", _edge(_times(config, ticks) - start_s, height_m), config.rate_hz)


def bump_road(
    config: Config,
    ticks: int,
    seed: int = 0,
    height_m: Metres = 0.012,
    length_s: Seconds = 0.25,
    period_s: Seconds = OBSTACLE_PERIOD_S,
) -> Road:
    """A raised cosine."""
    require_time("length_s", length_s, 2 * config.tick_s, "for the ticks to draw it")
    return Road("bump", height_m * _obstacles(config, ticks, length_s / 2, 0.0, period_s), config.rate_hz)


def pothole_road(
    config: Config,
    ticks: int,
    seed: int = 0,
    depth_m: Metres = 0.007,
    wall_s: Seconds = 0.06,
    floor_s: Seconds = 0.1,
    period_s: Seconds = OBSTACLE_PERIOD_S,
) -> Road:
    require_time("wall_s", wall_s, config.tick_s, "for the ticks to draw it")
    return Road("pothole", -depth_m * _obstacles(config, ticks, wall_s, floor_s, period_s), config.rate_hz)


def sine_road(
    config: Config, ticks: int, seed: int = 0, amplitude_m: Metres = 0.003, frequency_hz: Hertz = 2.5
) -> Road:
    """Unless told otherwise, near the body's resonance."""
    require_frequency(config, "frequency_hz", frequency_hz)
    height_m = amplitude_m * np.sin(2 * np.pi * frequency_hz * _times(config, ticks))
    return faded(Road("sine", height_m, config.rate_hz))


def sweep_road(
    config: Config,
    ticks: int,
    seed: int = 0,
    amplitude_m: Metres = 0.003,
    start_hz: Hertz = BAND_HZ[0],
    end_hz: Hertz | None = None,
    speed_mps: Speed = 0.05,
) -> Road:
    """A logarithmic sweep, lower where it would pass `speed_mps`."""
    end_hz = end_hz or min(BAND_HZ[1], highest_hz_of(config))
    require_frequency(config, "start_hz", start_hz)
    require_frequency(config, "end_hz", end_hz)
    height_m = limited_sine(np.geomspace(start_hz, end_hz, ticks), config.tick_s, amplitude_m, speed_mps)
    return faded(Road("sweep", height_m, config.rate_hz))


def flat_road(config: Config, ticks: int, seed: int = 0) -> Road:
    return Road("flat", np.zeros(ticks), config.rate_hz)


def _times(config: Config, ticks: int) -> Floats:
    return np.arange(ticks) / config.rate_hz


def _edge(time_s: Floats, height_m: float) -> Floats:
    """From zero to `height_m`, from time zero on, as fast as the vendor's model moves the road plate."""

    def speeding_up(time_s: Floats) -> Floats:
        ramp_m = EDGE_MPS2 / 2 * np.clip(time_s, 0, EDGE_RAMP_S) ** 2
        return ramp_m + EDGE_MPS * np.maximum(time_s - EDGE_RAMP_S, 0)

    braking_s = abs(height_m) / EDGE_MPS
    moving_m = np.sign(height_m) * (speeding_up(time_s) - speeding_up(time_s - braking_s))
    return np.where(time_s < braking_s + EDGE_RAMP_S, moving_m, height_m)


def _obstacles(config: Config, ticks: int, slope_s: float, flat_s: float, period_s: float) -> Floats:
    """From 0 to 1 and back along half cosines, half a second into each period if that leaves time."""
    length_s = 2 * slope_s + flat_s
    require_time("period_s", period_s, length_s, "which is how long each lasts")
    corners_s = np.cumsum([min(0.5, period_s - length_s), slope_s, flat_s, slope_s])
    share = np.interp(_times(config, ticks) % period_s, corners_s, [0, 1, 1, 0])
    return np.sin(np.pi / 2 * share) ** 2


GENERATORS: dict[str, Generator] = {
    "flat": flat_road,
    "square": square_road,
    "step": step_road,
    "bump": bump_road,
    "pothole": pothole_road,
    "sine": sine_road,
    "sweep": sweep_road,
    "stepped-sine": stepped_sine_road,
    "paper": paper_road,
    **{f"iso-{letter.lower()}": partial(iso_road, road_class=letter) for letter in ISO_CLASSES},
}
