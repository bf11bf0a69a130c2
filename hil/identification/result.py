"""From logs to a result: the fit, what it leaves open, and the config that it supports, if any."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from controller.config import Config, load_config
from controller.errors import InputError
from hil.identification import configure, judgement
from hil.identification.evidence import undetermined
from hil.identification.fit import CONFIDENCE, Fit, fit
from hil.identification.log import Log
from hil.identification.parameters import Parameters

FORMAT = 1


@dataclass
class Identification:
    fit: Fit
    delay_ticks: float  # at the config's rate
    undetermined: dict[str, str]  # from a field of Parameters to the reason
    notes: list[str]
    objections: list[str]  # why the data supports no config
    next_steps: list[str]  # and what to do about that
    changes: dict[str, Any] | None  # to the user's config; None if there are objections

    def summary(self) -> dict[str, Any]:
        fit, changes = self.fit, self.changes or {}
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
            **{section: changes.get(section) for section in ("uncertainty", "calibration", "envelope")},
            "tracking_error_m": changes.get("gate", {}).get("tracking_error_m"),
            "notes": self.notes,
            "objections": self.objections,
            "next_steps": self.next_steps,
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
    delay_ticks, unknown = _delay_ticks(found, config), undetermined(found, config)
    notes, changes = judgement.notes(found, unknown, config), None
    objections = list(judgement.objections(found, unknown, delay_ticks, config))
    if not objections:
        changes, remarks = configure.changes(found, max(delay_ticks, 0.0), config)
        notes += remarks
        if objection := judgement.lack_of_room(config, changes):
            objections, changes = [objection], None
        else:
            notes += configure.complete(changes, config)
    reasons = [each.reason for each in objections]
    steps = list(dict.fromkeys(each.next_step for each in objections))
    return Identification(found, delay_ticks, unknown, notes, reasons, steps, changes)


def _delay_ticks(found: Fit, config: Config) -> float:
    """A slow log understates the delay if it was thinned from a faster loop, else not: aim between."""
    thinning_s = max(found.logs[0].tick_s - config.tick_s, 0) / 2
    return (found.parameters.delay_s + thinning_s / 2) * config.rate_hz
