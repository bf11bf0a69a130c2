"""Whether the road servo settles, at a config's rate and delay."""

from functools import lru_cache

import numpy as np

from controller.config import Config
from controller.errors import InputError
from controller.settings import changed
from hil.station.plate import PlateModel
from hil.station.settings import Station

SETTLING_S = 0.1  # after a brisk move, a sound servo has stopped swinging by then
STEADY_M = 2e-5  # about ten counts of the vendor's encoder


def require_steady_servo(config: Config, station: Station) -> None:
    """Refuses a rate, delay and gains at which the simulated plate oscillates, and offers calmer gains."""
    delay_ticks = max(config.sensing.delay_ticks, config.simulated_delay_ticks)
    stiffness, damping = station.road_plate.stiffness_a_per_m, station.road_plate.damping_as_per_m

    def swing_m(stiffness: float, damping: float) -> float:
        gains = {"stiffness_a_per_m": stiffness, "damping_as_per_m": damping}
        return _swing_m(changed(station, road_plate=gains), delay_ticks, config.tick_s)

    if (found_m := swing_m(stiffness, damping)) <= STEADY_M:
        return
    gains = "lower the station's road_plate.stiffness_a_per_m and tune its road_plate.damping_as_per_m"
    for share in 0.7 ** np.arange(1, 9):  # of the servo's natural frequency, at the same damping ratio
        softer = float(f"{stiffness * share**2:.2g}"), float(f"{damping * share:.2g}")
        if swing_m(*softer) <= STEADY_M:
            gains = (
                f"give the station file `road_plate: {{stiffness_a_per_m: {softer[0]:g}, "
                f"damping_as_per_m: {softer[1]:g}}}`"
            )
            break
    raise InputError(
        f"the road servo oscillates at rate_hz {config.rate_hz:g} with delay_ticks {delay_ticks:g}: "
        f"in rehearsal the plate still swings by {1000 * found_m:.2g} mm, {SETTLING_S:g} s after a move. "
        f"Raise rate_hz, shorten the delay, or {gains}"
    )


@lru_cache(maxsize=8)  # every episode of a batch asks
def _swing_m(station: Station, delay_ticks: float, tick_s: float) -> float:
    """How far the plate still goes to and fro once it should have settled. Creeping one way is no swing."""
    # Friction may stop a swing after one move, and not after the next.
    frictionless = changed(station, road_plate={"friction_mps2": 0.0})
    model = PlateModel(frictionless, tick_s, delay_ticks, counted=True, ends=False)
    top_mps = station.ceilings.road_speed_mps
    ramp_s = min(top_mps / station.ceilings.road_accel_mps2, 1.0)
    corners_s = np.cumsum([0, ramp_s, 0.05, ramp_s])
    time_s = np.arange(0, corners_s[-1] + 3 * SETTLING_S + 2 * tick_s, tick_s)
    command_m = np.cumsum(np.interp(time_s, corners_s, [0, top_mps, top_mps, 0])) * tick_s
    height_m = model.follow(command_m)
    late_m = height_m[time_s >= corners_s[-1] + SETTLING_S]
    return float(min((np.maximum.accumulate(each) - each).max() for each in (late_m, -late_m)))
