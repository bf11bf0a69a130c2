"""How much of the road reaches the body at each frequency, wherever a record can tell.

A window smears a lightly damped peak, so none is used. Near each frequency, the plain Fourier transforms of
the road U and of the body Y are fitted by least squares as

    Y = (N U + M) / D,   with N, M and D polynomials in the distance from that frequency, and D(0) = 1.

N(0) is the response. D follows a resonance, and M takes up the motion with which the record began and ended.
This is the local rational method of system identification. What the fit leaves gives its error.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from controller.arrays import Floats, windows

Complexes = NDArray[np.complex128]

BAND_HZ = (0.5, 30.0)
SHORTEST_S = 2.0
BLOCK_S = 30  # a longer record is fitted a block at a time; its inverse is the step between frequencies
QUIET_ROAD = 0.01  # of the greatest density of its velocity
LARGEST_ERROR = 0.025  # standard error over value, so that 10 % is four of them
LONGEST_GAP_S = 0.01  # of missed ticks that a straight line may bridge


class FrequencyResponse(NamedTuple):
    frequency_hz: Floats
    ratio: Complexes  # body motion over road motion


def frequencies_hz(rate_hz: float) -> Floats:
    """All at which a response may be given."""
    return np.arange(BAND_HZ[0] * BLOCK_S, min(BAND_HZ[1], 0.4 * rate_hz) * BLOCK_S + 0.5) / BLOCK_S


def frequency_response(pieces: Iterable[Floats], rate_hz: float) -> FrequencyResponse:
    """From consecutive pieces [rows, 3] of the tick, the road's height and the body's."""
    frequency_hz = frequencies_hz(rate_hz)
    # Each block counts by the road's power in it. Errors are averaged as they are: a bias does not cancel.
    power, error = np.zeros((2, len(frequency_hz)))
    ratio = np.zeros(len(frequency_hz), complex)
    for heights_m in _blocks(pieces, rate_hz):
        # A road's velocity is nearly white, which keeps the fits well conditioned.
        road, body = np.fft.rfft(np.diff(heights_m, axis=0), axis=0).T
        if road.any() and body.any():
            bins = frequency_hz * (len(heights_m) - 1) / rate_hz
            # Interpolated in decibels, so that a line of the spectrum lends no power to the gap beside it.
            log_power = np.log(np.abs(road) ** 2 + np.finfo(float).tiny)
            own_power = np.exp(np.interp(bins, np.arange(len(road)), log_power))
            loud = own_power > QUIET_ROAD * own_power.max()
            own_ratio, own_error = _estimate(road, body, bins[loud])
            power[loud] += own_power[loud]
            ratio[loud] += own_power[loud] * own_ratio
            error[loud] += own_power[loud] * own_error
    supported = (power > QUIET_ROAD * power.max(initial=0)) & (error < LARGEST_ERROR * np.abs(ratio))
    return FrequencyResponse(frequency_hz[supported], ratio[supported] / power[supported])


def stretches(rows: Floats, rate_hz: float, shortest_ticks: int) -> Iterator[Floats]:
    """Both heights on every tick, in stretches with no long gap."""
    gaps = np.flatnonzero(np.diff(rows[:, 0]) > max(LONGEST_GAP_S * rate_hz, 1))
    for stretch in np.split(rows, gaps + 1):
        tick, *heights_m = stretch.T
        every_tick = np.arange(tick[0], tick[-1] + 1)
        if len(every_tick) >= shortest_ticks:
            yield np.column_stack([np.interp(every_tick, tick, each) for each in heights_m])


def _blocks(pieces: Iterable[Floats], rate_hz: float) -> Iterator[Floats]:
    rows, shortest = round(BLOCK_S * rate_hz), round(SHORTEST_S * rate_hz)
    for window, _ in windows(pieces, rows - shortest, after=shortest):
        yield from stretches(window, rate_hz, shortest)


def _estimate(road: Complexes, body: Complexes, bins: Floats) -> tuple[Complexes, Floats]:
    """A fit can bend to the errors and hide them, but two unlike fits seldom bend the same way."""
    ratio, error = _fit(road, body, bins, degree=3, neighbours=12)
    second_ratio, _ = _fit(road, body, bins, degree=2, neighbours=7)
    return ratio, np.hypot(error, np.abs(ratio - second_ratio))


def _fit(
    road: Complexes, body: Complexes, bins: Floats, degree: int, neighbours: int
) -> tuple[Complexes, Floats]:
    """The response and its standard error at each of `bins`, which need not be whole."""
    width = 2 * neighbours + 1
    near = np.clip(bins.round().astype(int) - neighbours, 1, len(road) - width)[:, None] + np.arange(width)
    powers = ((near - bins[:, None]) / neighbours)[..., None] ** np.arange(degree + 1)
    u, y = road[near, None], body[near, None]
    # With N(0)'s column last but for Y, the corner of R holds all that is asked.
    terms = np.concatenate([powers, y * powers[..., 1:], u * powers[..., 1:], u, y], axis=-1)
    r = np.asarray(np.linalg.qr(terms, mode="r"))
    excitation, response, residual = r[:, -2, -2], r[:, -2, -1], r[:, -1, -1]
    spare = width - (terms.shape[-1] - 1)
    return response / excitation, np.abs(residual / excitation) / np.sqrt(spare)
