"""What the data can determine, and what it cannot."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from controller.config import Config
from hil.identification.fit import HIGHEST, LOWEST, Fit
from hil.identification.log import Log
from hil.identification.parameters import Parameters

WINDOW_S, TOP_HZ = 2.0, 50.0
TIED = 0.9  # with this share of the force explained by the road, the two are not independent
UNBOUNDED = ("delay_s", "travel_gain", "body_gain")


def undetermined(fit: Fit, config: Config) -> dict[str, str]:
    """The parameters that the data leaves open, each with the reason."""
    parameters = fit.parameters
    # Dampers and friction may be near zero, where a wide share of little does no harm.
    critical_ns_per_m = 2 * np.sqrt(parameters.spring_n_per_m * fit.body_mass_kg)
    widest = Parameters(
        wheel_mass_kg=0.1 * parameters.wheel_mass_kg,
        spring_n_per_m=0.1 * parameters.spring_n_per_m,
        tyre_spring_n_per_m=0.1 * parameters.tyre_spring_n_per_m,
        damper_ns_per_m=max(0.3 * parameters.damper_ns_per_m, 0.02 * critical_ns_per_m),
        tyre_damper_ns_per_m=max(0.3 * parameters.tyre_damper_ns_per_m, 0.02 * critical_ns_per_m),
        force_gain=0.1 * abs(parameters.force_gain),
        friction_n=max(0.3 * parameters.friction_n, 0.1),
        delay_s=config.tick_s / 2,
        guide_friction_n=max(0.3 * parameters.guide_friction_n, 0.1),
        travel_gain=0.05,
        body_gain=0.05,
    )
    # The bounds measure the force that a misfit leaves. In the delay or a scale, nothing else would cover it.
    errors = fit.noise._replace(**{name: getattr(fit.error, name) for name in UNBOUNDED})
    reasons = {}
    for name, value, error, most, lowest, highest in zip(
        Parameters._fields, parameters, errors, widest, LOWEST, HIGHEST, strict=True
    ):
        if any(end and abs(value / end - 1) < 0.01 for end in (lowest, highest)):
            reasons[name] = "the fit ran to the end of the range"
        elif not error <= most:
            reasons[name] = "the interval is too wide"

    of_the_motor = ("force_gain", "delay_s")
    if not any(np.ptp(log.force_n) for log in fit.logs):
        reasons |= dict.fromkeys(of_the_motor, "the force never changes")
    elif (share := force_explained_by_road(fit.logs)) > TIED:
        why = (
            f"force and road are not independent ({100 * share:.0f} % of the force follows the road, "
            "as on the same chirp or under feedback alone), so their effects cannot be told apart"
        )
        reasons |= dict.fromkeys(of_the_motor, why)
    return reasons


def force_explained_by_road(logs: Sequence[Log]) -> float:
    """The share of the force's power that one linear filter on the road accounts for: their coherence."""
    windows = []
    for log in logs:
        width = round(WINDOW_S / log.tick_s)
        pieces = sliding_window_view(np.array([log.force_n, log.road_m]), width, axis=1)[:, :: width // 4]
        tapered = (pieces - pieces.mean(axis=2, keepdims=True)) * np.hanning(width)
        windows.append(np.fft.rfft(tapered)[:, :, 1 : int(0.99 * TOP_HZ * WINDOW_S)] * log.tick_s)
    force, road = np.concatenate(windows, axis=1)
    explained = np.abs(np.sum(force * road.conj(), axis=0)) ** 2 / (
        np.sum(np.abs(road) ** 2, axis=0) + 1e-300
    )
    return float(explained.sum() / (np.sum(np.abs(force) ** 2) + 1e-300))
