"""One frequency after another, each held long enough to measure the car's response to it."""

from dataclasses import replace

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from controller.errors import InputError
from hil.roads.parameters import Frequencies, Metres, Speed, highest_hz_of, require_frequency
from hil.roads.road import Dwell, Road
from hil.roads.signals import FADE_S, fade_s_of, faded

# Closest around the body's resonance, whose peak is only 0.3 Hz wide on the passive car.
USUAL_HZ = (
    *(0.5, 0.75, 1, 1.25, 1.5, 1.75, 2, 2.2, 2.3, 2.4, 2.5, 2.6, 2.7, 2.8, 3),
    *(3.2, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 20),
)
STEP_S, STEP_CYCLES = 3.0, 3.0  # a step lasts the longer of these, unless the duration is given
SHORTEST_SHARE = 0.5  # of that
GLIDE_SHARE = 0.1  # of a step, in which it takes over from the last without a jolt


def stepped_sine_road(
    config: Config,
    ticks: int,
    seed: int = 0,
    amplitude_m: Metres = 0.0015,  # the passive car's travel is eight times this at its resonance
    frequencies_hz: Frequencies | None = None,
    speed_mps: Speed = 0.05,
) -> Road:
    """The steps share the time between the fades. Of the usual frequencies, it takes as many as fit."""
    duration_s = ticks / config.rate_hz
    fade_s = fade_s_of(duration_s)
    held_hz = _held_hz(config, frequencies_hz, duration_s - 2 * fade_s)
    steps_s = _steps_s(held_hz)
    steps_s *= (duration_s - 2 * fade_s) / steps_s.sum()
    ends_s = fade_s + steps_s.cumsum()
    starts_s = ends_s - (1 - GLIDE_SHARE) * steps_s

    time_s, corners_s = np.arange(ticks) / config.rate_hz, np.column_stack([starts_s, ends_s]).ravel()
    frequency_hz = np.interp(time_s, corners_s, held_hz.repeat(2))
    height_m = limited_sine(frequency_hz, config.tick_s, amplitude_m, speed_mps)
    dwells = tuple(Dwell(*each) for each in np.column_stack([held_hz, starts_s, ends_s]).tolist())
    return replace(faded(Road("stepped-sine", height_m, config.rate_hz)), dwells=dwells)


def stepped_sine_s(config: Config, frequencies_hz: Frequencies | None) -> float:
    """How long it lasts when no duration is given."""
    return float(_steps_s(_held_hz(config, frequencies_hz, np.inf)).sum()) + 2 * FADE_S


def limited_sine(frequency_hz: Floats, tick_s: float, amplitude_m: float, speed_mps: float) -> Floats:
    """A sine of each tick's frequency, made lower where it would pass `speed_mps`."""
    most_m = speed_mps / (2 * np.pi * frequency_hz)
    return np.clip(amplitude_m, -most_m, most_m) * np.sin(2 * np.pi * np.cumsum(frequency_hz) * tick_s)


def _steps_s(held_hz: Floats) -> Floats:
    return np.maximum(STEP_S, STEP_CYCLES / held_hz)


def _held_hz(config: Config, given_hz: Frequencies | None, time_s: float) -> Floats:
    if given_hz is None:
        usual_hz = np.array([each for each in USUAL_HZ if each <= highest_hz_of(config)], dtype=float)
        for count in range(len(usual_hz), 0, -1):
            held_hz = usual_hz[((np.arange(count) + 0.5) * len(usual_hz) / count).astype(int)]
            if SHORTEST_SHARE * _steps_s(held_hz).sum() <= time_s:
                break
        return held_hz
    require_frequency(config, "frequencies_hz", max(given_hz))
    if len(set(given_hz)) < len(given_hz):
        raise InputError("give each of frequencies_hz once")
    held_hz = np.array(given_hz, dtype=float)
    if (shortest_s := SHORTEST_SHARE * _steps_s(held_hz).sum()) > time_s:
        raise InputError(f"give a --duration of at least {np.ceil(shortest_s + 2 * FADE_S):g} s, or none")
    return held_hz
