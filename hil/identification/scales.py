"""How long a metre is to each sensor.

Motion shows only the sensors' ratios. Lengths are the road encoder's: it counts the turns of a screw, where
the others depend on a cable's radius, and it is the one that `jounce check` holds a ruler to. In case it is
wrong all the same, the limits are narrowed until they hold for whichever sensor reads longest.
"""

import math

import numpy as np

from hil.identification.fit import Fit
from hil.station.settings import RULER_TOLERANCE

ACCELEROMETER_BAND_HZ = (1.0, 8.0)  # well below any filter in its path
ACCELEROMETER_DOUBT = 1.01  # it is sampled at instants, and the encoder shows means over ticks


def sensor_gains(fit: Fit) -> dict[str, float]:
    """By role, against the road encoder."""
    found = fit.parameters
    return {"travel": found.travel_gain, "body": found.body_gain, "accelerometer": _accelerometer_gain(fit)}


def scale_error(fit: Fit, gains: dict[str, float]) -> float:
    """How much larger than read the true motion may be, if the ruler or any one sensor is right."""
    longest = max(1 + RULER_TOLERANCE, *gains.values(), ACCELEROMETER_DOUBT * gains["accelerometer"])
    return math.ceil(1000 * (longest * (1 + max(fit.error.travel_gain, fit.error.body_gain)) - 1)) / 1000


def _accelerometer_gain(fit: Fit) -> float:
    in_step, power = 0.0, 0.0
    for log in fit.logs:
        assert log.bench
        window, frequency_hz = np.hanning(len(log.road_m)), np.fft.rfftfreq(len(log.road_m), log.tick_s)
        band = (frequency_hz > ACCELEROMETER_BAND_HZ[0]) & (frequency_hz < ACCELEROMETER_BAND_HZ[1])
        body_mps2 = np.pad(np.diff(log.plates_m[:, 1], 2), 1) / log.tick_s**2
        encoder, accelerometer = np.fft.rfft(window * [body_mps2, log.bench.accel_mps2])[:, band]
        in_step += abs(np.vdot(encoder, accelerometer))  # by its size, as a filter may delay it
        power += abs(np.vdot(encoder, encoder))
    return float(in_step / power)
