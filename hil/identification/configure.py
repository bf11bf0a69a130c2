"""What a good fit changes in the user's config."""

import math
from datetime import date
from typing import Any

from controller.config import Calibration, Config, Simulation, load_config
from controller.design import largest_envelope
from controller.errors import InputError
from hil.identification.bounds import NEAR_THE_LIMIT, measure_bounds, travel_share
from hil.identification.drive import fit_drive, tracking_error_m
from hil.identification.fit import Fit
from hil.identification.log import FOREIGN, SIMULATED
from hil.identification.scales import scale_error, sensor_gains
from hil.simulation.reference_rigs import OF_ANY_RIG
from hil.station.settings import RULER_TOLERANCE, SCALE_KEYS

ENVELOPE_SHARE = 0.9  # of the largest that fits, which would leave a policy no room at all
# A quicker filter turns counts and jitter into force, and on a light rig their margins leave no room.
CALM_FILTER_N = 0.35

Changes = dict[str, Any]


def changes(found: Fit, measured_ticks: float, config: Config) -> tuple[Changes, list[str]]:
    """All that was measured, and what the user should know of it."""
    plant, wiring = found.parameters.plant(found.body_mass_kg).model_dump(), found.logs[0].wiring
    sensing, calibration, notes = _sensing(found, measured_ticks, config), Calibration(), []
    gate = (
        {"push_noise_n": min(config.gate.push_noise_n, CALM_FILTER_N)} if config.gate.road == "known" else {}
    )
    if all(log.bench for log in found.logs):
        delay_s, gains = sensing["delay_ticks"] * config.tick_s, sensor_gains(found)
        drive = fit_drive(found.logs, delay_s)
        calibration = Calibration(
            travel_gain=round(gains["travel"], 4),
            body_gain=round(gains["body"], 4),
            scale_error=scale_error(found, gains),
            road_drive=drive,
        )
        gate["tracking_error_m"] = tracking_error_m(found.logs, drive, delay_s, config)
        notes += _long_sensors(gains)
    if (share := travel_share(found, config)) < NEAR_THE_LIMIT:
        notes.append(
            f"The travel reached only {100 * share:.0f} % of its limit, so the bounds beyond that are "
            "stretched, not measured. `jounce identify --driver` measures them."
        )
    if wiring in (FOREIGN, SIMULATED):
        notes.append(
            "Jounce did not record this on hardware, so hardware runs with the config stay uncertified."
        )
    # With no plant or delay of its own, the simulated rig is the identified one.
    simulation = Simulation(
        friction_n=round(found.parameters.friction_n, 4),
        guide_friction_n=round(found.parameters.guide_friction_n, 3),
        encoder_gains=calibration.encoder_gains,
        road_drive=calibration.road_drive,
    )
    uncertainty, shake_down = measure_bounds(found, config)
    return {
        "plant": {name: float(f"{abs(value):.7g}") for name, value in plant.items()},
        "sensing": sensing,
        "uncertainty": uncertainty.model_dump(),
        "calibration": calibration.model_dump() | {"shake_down": shake_down.model_dump()},
        "gate": gate,
        "simulation": simulation.model_dump(exclude=OF_ANY_RIG, mode="json"),
        "identified": {
            "date": date.today().isoformat(),
            "wiring": wiring,
            "delay_s": round(measured_ticks * config.tick_s, 8),
            **{f"{plate}_fit_percent": round(percent, 2) for plate, percent in found.fit_percent.items()},
        },
    }, notes


def complete(changes: Changes, config: Config) -> list[str]:
    """Add what the certificate rests on, and an envelope if the config's does not fit and another does."""
    identified = load_config(config, **changes)
    changes["identified"]["measured"] = identified.as_measured()
    try:
        largest_mps = largest_envelope(identified).envelope.jump_mps
    except InputError:
        return []
    if largest_mps >= config.envelope.jump_mps:
        return []
    jump_mps = float(f"{ENVELOPE_SHARE * largest_mps:.2g}")
    changes["envelope"] = {"jump_mps": jump_mps}
    return [
        f"Where the gate is not told of the road, this rig's limits leave room for jumps of {jump_mps:g} "
        f"m/s, not {config.envelope.jump_mps:g}; such roads will be scaled to fit."
    ]


def _sensing(found: Fit, measured_ticks: float, config: Config) -> dict[str, float]:
    delay_ticks = 0.0 if config.sensing.kind == "exact" else round(float(measured_ticks), 2)
    error_ticks = abs(measured_ticks - delay_ticks) + found.error.delay_s * config.rate_hz
    # Rounded up, unless the delay is plainly whole: under the envelope, any error at all costs a margin.
    is_whole = delay_ticks.is_integer() and error_ticks < 0.005
    return {
        "delay_ticks": delay_ticks,
        "delay_error_ticks": 0.0 if is_whole else math.ceil(100 * error_ticks) / 100,
    }


def _long_sensors(gains: dict[str, float]) -> list[str]:
    return [
        f"The {role}{'' if role == 'accelerometer' else ' encoder'} reads {gain:.3f} times what the road "
        "encoder does, so the limits are narrowed in case it is the one that is right. If the ruler of "
        f"`jounce check` passes, divide wiring.{role}.{SCALE_KEYS[role]} by that and measure again."
        for role, gain in gains.items()
        if gain > 1 + RULER_TOLERANCE
    ]
