"""Roads made from a formula, before they are fitted to a station. Each starts at zero."""

from collections.abc import Callable
from functools import partial

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from hil.roads.road import Road
from hil.roads.signals import BAND_HZ, faded, fast_length

ISO_CLASSES = "ABCDEFGH"
ISO_CLASS_A_M3 = 16e-6  # Gd(n0) at the centre of class A; each class has four times the last
ISO_N0_PER_M = 0.1
ISO_BAND_PER_M = (0.011, 2.83)
ISO_SPEED_MPS = 20.0
ISO_RIG_SCALE = 0.18  # brings class C to 1.8 mm RMS
ISO_SHORTEST_S = 8.0  # shorter roads are cut from one this long, which resolves the band's lower edge

PAPER_JUMPS_PER_S = 0.07
OBSTACLE_PERIOD_S = 3.0

Generator = Callable[[Config, int, int], Road]  # config, ticks, seed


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


def iso_road(config: Config, ticks: int, seed: int, road_class: str = "C") -> Road:
    """An ISO 8608 class in the rig's band and at the rig's size."""
    band_per_m = BAND_HZ[0] / ISO_SPEED_MPS, BAND_HZ[1] / ISO_SPEED_MPS
    samples = max(ticks, config.ticks(ISO_SHORTEST_S))
    height_m = iso_profile(road_class, samples, ISO_SPEED_MPS * config.tick_s, seed, band_per_m)[:ticks]
    return faded(Road(f"iso-{road_class.lower()}", ISO_RIG_SCALE * height_m, config.rate_hz))


def paper_road(config: Config, ticks: int, seed: int, min_jump_spacing_s: float = 0) -> Road:
    """The envelope's own road: white velocity, plus jumps of either sign that may overlap."""
    envelope, random = config.envelope, np.random.default_rng(seed)
    velocity_mps = random.normal(0, envelope.noise_std_mps, ticks - 1)
    starts: list[int] = []
    for start in np.flatnonzero(random.random(ticks - 1) < PAPER_JUMPS_PER_S * config.tick_s).tolist():
        jump_mps = random.choice([-1, 1]) * envelope.jump_mps
        if not starts or start - starts[-1] >= config.ticks(min_jump_spacing_s):
            velocity_mps[start : start + config.ticks(envelope.jump_s)] += jump_mps
            starts.append(start)
    height_m = np.append(0.0, np.cumsum(velocity_mps) * config.tick_s)
    starts_s = tuple(start / config.rate_hz for start in starts)
    return Road("paper", height_m, config.rate_hz, jump_starts_s=starts_s)


def square_road(config: Config, ticks: int, seed: int = 0) -> Road:
    """The vendor's wave: 0 to 20 mm and back every 3 s from 0.1 s on, shaped to 0.2 m/s and 20 m/s²."""
    height_m, speed_mps, accel_mps2 = 0.02, 0.2, 20.0
    ramp_s, edge_s = speed_mps / accel_mps2, height_m / speed_mps

    def speeding_up(time_s: Floats) -> Floats:
        return accel_mps2 / 2 * np.clip(time_s, 0, ramp_s) ** 2 + speed_mps * np.maximum(time_s - ramp_s, 0)

    def edge(time_s: Floats) -> Floats:
        moving_m = speeding_up(time_s) - speeding_up(time_s - edge_s)
        return np.where(time_s < edge_s + ramp_s, moving_m, height_m)

    time_s = _times(config, ticks) % 3.0
    return Road("square", edge(time_s - 0.1) - edge(time_s - 1.6), config.rate_hz)


def bump_road(config: Config, ticks: int, seed: int = 0) -> Road:
    """A raised cosine, 12 mm high and 0.25 s long."""
    return Road("bump", 0.012 * _obstacles(config, ticks, slope_s=0.125, flat_s=0.0), config.rate_hz)


def pothole_road(config: Config, ticks: int, seed: int = 0) -> Road:
    """A hole 7 mm deep, with walls of 0.06 s and a floor of 0.1 s."""
    return Road("pothole", -0.007 * _obstacles(config, ticks, slope_s=0.06, flat_s=0.1), config.rate_hz)


def sine_road(config: Config, ticks: int, seed: int = 0) -> Road:
    """±3 mm at 2.5 Hz, near the body's resonance."""
    return faded(Road("sine", 0.003 * np.sin(2 * np.pi * 2.5 * _times(config, ticks)), config.rate_hz))


def sweep_road(config: Config, ticks: int, seed: int = 0) -> Road:
    """A logarithmic sweep over the rig's band: ±3 mm, or less where that would pass 0.05 m/s."""
    frequency_hz = np.geomspace(BAND_HZ[0], min(BAND_HZ[1], config.rate_hz / 4), ticks)
    amplitude_m = np.minimum(0.003, 0.05 / (2 * np.pi * frequency_hz))
    height_m = amplitude_m * np.sin(2 * np.pi * np.cumsum(frequency_hz) * config.tick_s)
    return faded(Road("sweep", height_m, config.rate_hz))


def flat_road(config: Config, ticks: int, seed: int = 0) -> Road:
    return Road("flat", np.zeros(ticks), config.rate_hz)


def _times(config: Config, ticks: int) -> Floats:
    return np.arange(ticks) / config.rate_hz


def _obstacles(config: Config, ticks: int, slope_s: float, flat_s: float) -> Floats:
    """From 0 to 1 and back along half cosines, half a second into each period."""
    corners_s = np.cumsum([0.5, slope_s, flat_s, slope_s])
    share = np.interp(_times(config, ticks) % OBSTACLE_PERIOD_S, corners_s, [0, 1, 1, 0])
    return np.sin(np.pi / 2 * share) ** 2


GENERATORS: dict[str, Generator] = {
    "flat": flat_road,
    "square": square_road,
    "bump": bump_road,
    "pothole": pothole_road,
    "sine": sine_road,
    "sweep": sweep_road,
    "paper": paper_road,
    **{f"iso-{letter.lower()}": partial(iso_road, road_class=letter) for letter in ISO_CLASSES},
}
