"""From logs to a verdict: the fit, what it leaves open, and the config that it supports, if any."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from controller.config import Config, load_config
from controller.design import design_of, largest_envelope
from controller.errors import InputError
from hil.identification.bounds import measure_uncertainty
from hil.identification.evidence import undetermined
from hil.identification.fit import AS_LABELLED, CONFIDENCE, Fit, fit
from hil.identification.log import FOREIGN, SIMULATED, Log
from hil.identification.parameters import NAMES, Parameters

FORMAT = 1
LOWEST_FIT_PERCENT = 80.0
ENVELOPE_SHARE = 0.9  # of the largest that fits, which would leave a policy no room at all
PLAUSIBLE_GAIN = (0.2, 5.0)
USUAL_GAIN = (0.8, 1.25)  # outside this, a wrong body mass is likelier than such a motor


@dataclass
class Identification:
    fit: Fit
    delay_ticks: float  # at the config's rate
    undetermined: dict[str, str]  # from a field of Parameters to the reason
    notes: list[str] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)  # why the data supports no config
    changes: dict[str, Any] | None = None  # to the user's config; None if there are objections

    def summary(self) -> dict[str, Any]:
        fit = self.fit
        parameters = {
            name: {"value": value, "low": value - error, "high": value + error}
            for name, value, error in zip(Parameters._fields, fit.parameters, fit.error, strict=True)
        }
        return {
            "format": FORMAT,
            "logs": [log.name for log in fit.logs],
            "fit_percent": fit.fit_percent,
            "body_mass_kg": fit.body_mass_kg,
            "confidence": CONFIDENCE,
            "parameters": parameters,
            "delay_ticks": round(self.delay_ticks, 2),
            "undetermined": self.undetermined,
            "uncertainty": self.changes and self.changes["uncertainty"],
            "envelope": self.changes and self.changes.get("envelope"),
            "notes": self.notes,
            "objections": self.objections,
        }


def identify(
    logs: Sequence[Log], config: str | Path | Config = "bench", body_mass_kg: float | None = None
) -> Identification:
    """Fit one rig to `logs`, and judge whether it can be certified.

    The body's mass is `body_mass_kg`, or else that of the reference rig in the logs, or else the config's.
    """
    config = load_config(config)
    if len({(log.wiring, log.weighed_kg) for log in logs}) > 1:
        raise InputError("these logs come from different wirings, rigs or programs; fit each kind by itself")
    if weighed_kg := body_mass_kg or next((log.weighed_kg for log in logs), None):
        config = load_config(config, plant={"body_mass_kg": weighed_kg})
    found = fit(logs, config)
    result = Identification(found, _delay_ticks(found, config), undetermined(found, config))
    _judge(result, config)
    if not result.objections:
        _configure(result, config)
    return result


def _delay_ticks(found: Fit, config: Config) -> float:
    """A slow log understates the delay if it was thinned from a faster loop, else not: aim between."""
    thinning_s = max(found.logs[0].tick_s - config.tick_s, 0) / 2
    return (found.parameters.delay_s + thinning_s / 2) * config.rate_hz


def _judge(result: Identification, config: Config) -> None:
    found = result.fit
    for reason in dict.fromkeys(result.undetermined.values()):
        names = ", ".join(NAMES[name][0] for name, why in result.undetermined.items() if why == reason)
        result.objections.append(f"The data cannot determine the {names}: {reason}.")
    if result.undetermined:
        result.notes.append("A fit needs force and road that move independently, and well above friction.")
    worst_percent = min(found.fit_percent.values())
    if not worst_percent >= LOWEST_FIT_PERCENT:
        result.objections.append(
            f"The held-out fit is {worst_percent:.1f} %, and a config needs {LOWEST_FIT_PERCENT:g} %. "
            "Look in the plot for an end stop, a loose part, or a signal with the wrong sign, unit or clock."
        )
    gain = found.parameters.force_gain
    if "force_gain" not in result.undetermined and not PLAUSIBLE_GAIN[0] <= abs(gain) <= PLAUSIBLE_GAIN[1]:
        result.objections.append(
            f"A force gain of {gain:.3g} is no motor's error. Check the units of force and height, and "
            f"that the body weighs {found.body_mass_kg:g} kg."
        )
    elif "force_gain" not in result.undetermined and not USUAL_GAIN[0] <= abs(gain) <= USUAL_GAIN[1]:
        result.notes.append(
            f"A force gain of {gain:.3g} is unusual. Does the body weigh {found.body_mass_kg:g} kg? At "
            f"{found.body_mass_kg / abs(gain):.3g} kg the gain would be 1, and every mass, spring and damper "
            "would scale with it. Weigh it, payload included, and fit these logs again with --body-mass."
        )
    if "delay_s" not in result.undetermined and round(result.delay_ticks) < -1:  # rounding can give -1
        result.objections.append(
            f"The plates move {-1000 * found.parameters.delay_s:.3g} ms ahead of the force: "
            "the clocks disagree."
        )
    for log in found.logs:
        if log.wiring not in (FOREIGN, SIMULATED) and not math.isclose(log.tick_s, config.tick_s):
            result.objections.append(
                f"{log.name} ran at {1 / log.tick_s:g} Hz, and does not show the rig's delay at the config's "
                f"{config.rate_hz:g} Hz. Give the --config that it ran with."
            )

    surprises = []
    if found.labels != AS_LABELLED:
        surprises.append(f"The signals named wheel and body fit far better as {found.labels}")
    if gain + found.error.force_gain < 0:
        surprises.append("The force gain is negative: a positive force lowers the body")
    # Other software may keep its own conventions. In a run of ours they mean that the wiring is wrong.
    if found.logs[0].wiring == FOREIGN:
        result.notes += [f"{surprise}. The log was taken to mean that." for surprise in surprises]
    else:
        result.objections += [
            f"{surprise}. `jounce check` names the wiring to change." for surprise in surprises
        ]


def _configure(result: Identification, config: Config) -> None:
    found, measured_ticks = result.fit, max(result.delay_ticks, 0.0)
    delay_ticks = 0.0 if config.sensing.kind == "exact" else round(float(measured_ticks), 2)
    error_ticks = abs(measured_ticks - delay_ticks) + found.error.delay_s * config.rate_hz
    # Rounded up, unless the delay is plainly whole: under the envelope, any error at all costs a margin.
    error_ticks = (
        0.0 if delay_ticks.is_integer() and error_ticks < 0.005 else math.ceil(100 * error_ticks) / 100
    )
    plant = found.parameters.plant(found.body_mass_kg).model_dump()
    wiring = found.logs[0].wiring
    uncertainty = measure_uncertainty(found, config)
    changes: dict[str, Any] = {
        "plant": {name: float(f"{abs(value):.7g}") for name, value in plant.items()},
        "sensing": {"delay_ticks": delay_ticks, "delay_error_ticks": error_ticks},
        "uncertainty": uncertainty.model_dump(),
        # With no plant or delay of its own, the simulated rig is the identified one.
        "simulation": {
            "plant": None,
            "delay_ticks": None,
            "friction_n": round(found.parameters.friction_n, 4),
        },
        "identified": {
            "date": date.today().isoformat(),
            "wiring": wiring,
            "delay_s": round(measured_ticks * config.tick_s, 8),
            **{f"{plate}_fit_percent": round(percent, 2) for plate, percent in found.fit_percent.items()},
        },
    }
    try:
        identified = load_config(config, **changes)
        _require_room(identified)
    except InputError as error:
        result.objections.append(
            f"With a delay of {delay_ticks:g} ± {error_ticks:g} ticks, {uncertainty.friction_n:g} N of "
            f"friction and unmodelled forces of {uncertainty.body_force_n:g} N on the body and "
            f"{uncertainty.wheel_force_n:g} N on the wheel, no certificate can be made: {error}."
        )
        return
    if jump_mps := _smaller_jump_mps(identified):
        changes["envelope"] = {"jump_mps": jump_mps}
        result.notes.append(
            f"Where the gate is not told of the road, this rig's limits leave room for jumps of {jump_mps:g} "
            f"m/s, not {config.envelope.jump_mps:g}; such roads will be scaled to fit."
        )
    if wiring in (FOREIGN, SIMULATED):
        result.notes.append(
            "Jounce did not record this on hardware, so hardware runs with the config stay uncertified."
        )
    changes["identified"]["measured"] = identified.as_measured()
    result.changes = changes


def _require_room(config: Config) -> None:
    """Raises InputError if the config's own gate has empty sets on any road."""
    if (design := design_of(config)).knows_road:
        design.find_sets()
    else:
        largest_envelope(config)


def _smaller_jump_mps(config: Config) -> float | None:
    """An envelope to replace the config's, if that does not fit and another does."""
    try:
        largest_mps = largest_envelope(config).envelope.jump_mps
    except InputError:
        return None
    return float(f"{ENVELOPE_SHARE * largest_mps:.2g}") if largest_mps < config.envelope.jump_mps else None
