"""The road plate's drive, and how far the plate can be from the forecast that the gate is given."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.optimize import least_squares

from controller.arrays import Floats
from controller.config import Config, Drive, Simulation
from controller.settings import changed
from hil.identification.bounds import HEADROOM
from hil.identification.log import Log
from hil.simulation.plant import Plants
from hil.station.plate import PlateModel, Servos
from hil.station.settings import ENCODERS, Station, with_drive

SETTLES_S = 0.1  # the servo, after a gap
FAST_ENOUGH = 0.5  # of the top speed; a slower road says too little about the fastest
SEARCH_FACTOR = 4.0  # either way from the station file's drive, which `check` has judged
DASH_S = 0.02


def fit_drive(logs: Sequence[Log], delay_s: float) -> Drive:
    """The drive whose forecast, from the commands alone, is nearest to the logged plate."""
    assert logs[0].bench
    plate = logs[0].bench.station.road_plate

    def drive(values: Floats) -> Drive:
        return Drive(**dict(zip(Drive.model_fields, values.tolist(), strict=True)))

    start = np.array([plate.accel_mps2_per_a, plate.drag_per_s, plate.friction_mps2])
    found = least_squares(
        lambda values: 1e6 * _errors_m(logs, drive(values), delay_s),
        start,
        bounds=([*start[:2] / SEARCH_FACTOR, 0], [*start[:2] * SEARCH_FACTOR, np.inf]),
        x_scale=start + 0.1,
        diff_step=1e-4,
        ftol=1e-3,
        max_nfev=20,
    )
    return drive(np.array([float(f"{value:.4g}") for value in found.x]).round(6))


def tracking_error_m(logs: Sequence[Log], drive: Drive, delay_s: float, config: Config) -> float:
    """What was measured between gaps, and what the gaps that the gate allows for can add."""
    assert logs[0].bench
    station = with_drive(logs[0].bench.station, drive)
    measured_m = np.abs(_errors_m(logs, drive, delay_s)).max(initial=0) + config.sensing.road_error_m
    fastest_mps = max(np.abs(np.diff(log.road_m)).max() / log.tick_s for log in logs)
    speed_share = min(fastest_mps / station.ceilings.road_speed_mps, 1)
    worst_m = measured_m / max(speed_share, FAST_ENOUGH) + _gaps_add_m(config, station, delay_s)
    # The config's own bound allows for a drive that drifts from what was measured, so it is never lowered.
    return max(math.ceil(1e6 * HEADROOM * worst_m) / 1e6, config.gate.tracking_error_m)


def _errors_m(logs: Sequence[Log], drive: Drive, delay_s: float) -> Floats:
    errors_m = []
    for log in logs:
        assert log.bench
        model = PlateModel(with_drive(log.bench.station, drive), log.tick_s, delay_s / log.tick_s, ends=False)
        reach = round(SETTLES_S / log.tick_s / 2)
        after_a_gap = maximum_filter1d(~log.recorded, 2 * reach + 1, origin=reach)
        calm = ~after_a_gap if after_a_gap.mean() < 0.5 else log.recorded  # else the gaps are the rule
        errors_m.append((model.follow(log.bench.command_m) - log.road_m)[calm])
    return np.concatenate(errors_m)


def _gaps_add_m(config: Config, station: Station, delay_s: float) -> float:
    """Simulate a dash up and back at the ceilings, with the longest gap at each of its ticks in turn."""
    top_mps, tick_s, missed = station.ceilings.road_speed_mps, config.tick_s, config.gate.missed_ticks
    ramp_s = min(top_mps / station.ceilings.road_accel_mps2, SETTLES_S)
    corners_s = np.cumsum([0, ramp_s, DASH_S, 2 * ramp_s, DASH_S, ramp_s])
    dash_ticks, delay_ticks = config.ticks(corners_s[-1]), delay_s / tick_s
    ticks = np.arange(2 * dash_ticks + config.ticks(SETTLES_S))
    since_s = (ticks[:, None] - np.arange(dash_ticks)) * tick_s  # [ticks, rigs]
    speed_mps = (
        ramp_s * station.ceilings.road_accel_mps2 * np.interp(since_s, corners_s, [0, 1, 1, -1, -1, 0])
    )
    commands_m, gap = speed_mps.cumsum(axis=0) * tick_s, range(dash_ticks, dash_ticks + missed)

    rig = changed(config, simulation=Simulation(delay_ticks=delay_ticks).model_dump())
    heights_m = []
    for skipped in (), gap:
        plants, servos = Plants([rig] * dash_ticks, station), Servos(station, tick_s, dash_ticks)
        for tick, command_m in enumerate(commands_m):
            if tick not in skipped:
                elapsed_ticks = 1 + len(skipped) * (tick - 1 in skipped)
                servos.chase(command_m, plants.readings_m[:, ENCODERS.index("road")], elapsed_ticks)
            plants.drive(np.zeros(dash_ticks), servos.current_a)
            heights_m.append(plants.road_m.copy())
    punctual_m, late_m = np.split(np.array(heights_m), 2)
    # The bound also covers the plate's bow from the line between the readings on either side of a gap.
    bow_m = np.abs(np.diff(late_m, 2, axis=0)).max() * (missed + 1) ** 2 / 8
    return float(max(np.abs(late_m - punctual_m).max(), bow_m))
