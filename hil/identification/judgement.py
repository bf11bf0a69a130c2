"""Why a fit supports no config and what to do then, and what else is odd about it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from controller.config import Config, load_config
from controller.design import design_of, largest_envelope
from controller.errors import InputError
from hil.identification.fit import AS_LABELLED, Fit
from hil.identification.log import FOREIGN, SIMULATED
from hil.identification.parameters import NAMES

LOWEST_FIT_PERCENT = 80.0
PLAUSIBLE_GAIN = (0.2, 5.0)
USUAL_GAIN = (0.8, 1.25)  # outside this, a wrong body mass is likelier than such a motor
SAME_FACTOR = 1.15  # ratios within this of each other are taken for one, and within this of 1 for none
WEIGH = "Weigh it, payload included, and fit these logs again with --body-mass."


class Objection(NamedTuple):
    reason: str
    next_step: str


def objections(
    found: Fit, undetermined: dict[str, str], delay_ticks: float, config: Config
) -> Iterator[Objection]:
    foreign, gain = found.logs[0].wiring == FOREIGN, found.parameters.force_gain
    record_more = (
        "Add a recording in which force and road move independently, and well above friction; "
        "or let Jounce shake the rig, with `jounce identify --driver quanser`."
        if foreign
        else "See that both plates slide freely, and run `jounce identify --driver` with a longer --duration."
    )
    for reason in dict.fromkeys(undetermined.values()):
        names = ", ".join(NAMES[name][0] for name, why in undetermined.items() if why == reason)
        yield Objection(f"The data cannot determine the {names}: {reason}.", record_more)
    if not (worst_percent := min(found.fit_percent.values())) >= LOWEST_FIT_PERCENT:
        suspects = (
            "a signal with the wrong sign, unit or clock, and correct --signal or --units"
            if foreign
            else "an end stop, a loose part or a slipping cable; mend it, and run `jounce check`"
        )
        yield Objection(
            f"The held-out fit is {worst_percent:.1f} %, and a config needs {LOWEST_FIT_PERCENT:g} %.",
            f"Look in the plot for {suspects}.",
        )
    if "force_gain" not in undetermined and not PLAUSIBLE_GAIN[0] <= abs(gain) <= PLAUSIBLE_GAIN[1]:
        yield Objection(
            f"A force gain of {gain:.3g} is no motor's error.",
            f"See that the force is in newtons, and that the body weighs {found.body_mass_kg:g} kg.",
        )
    if "delay_s" not in undetermined and round(delay_ticks) < -1:  # rounding can give -1
        ahead_ms = -1000 * found.parameters.delay_s
        yield Objection(
            f"The plates move {ahead_ms:.3g} ms ahead of the force: the clocks disagree.",
            "Export all signals on one clock, or name the right one with --signal time=N.",
        )
    for log in found.logs:
        if log.wiring not in (FOREIGN, SIMULATED) and not math.isclose(log.tick_s, config.tick_s):
            yield Objection(
                f"{log.name} ran at {1 / log.tick_s:g} Hz, and does not show the rig's delay at the config's "
                f"{config.rate_hz:g} Hz.",
                "Give the --config that it ran with.",
            )
    # Other software may keep its own conventions. In a run of ours they mean that the wiring is wrong.
    for surprise in () if foreign else _surprises(found):
        yield Objection(surprise, "Run `jounce check`, which names the wiring to change.")


def lack_of_room(config: Config, changes: dict[str, Any]) -> Objection | None:
    """If the config's own gate has empty sets on any road, with these changes."""
    try:
        if (design := design_of(load_config(config, **changes))).knows_road:
            design.find_sets()
        else:
            largest_envelope(design.config)
    except InputError as error:
        measured = (
            "With a delay of {delay_ticks:g} ± {delay_error_ticks:g} ticks and unmodelled forces of "
            "{friction_n:g} N between the plates, {body_force_n:g} N on the body and {wheel_force_n:g} N on "
            "the wheel"
        ).format(**changes["sensing"], **changes["uncertainty"])
        return Objection(
            f"{measured}, no certificate can be made: {error}.",
            "Lower the friction (clean the guides, slacken the cable) and measure again. Or fit these logs "
            "again with a --config that widens that limit or lowers gate.missed_ticks.",
        )
    return None


def notes(found: Fit, undetermined: dict[str, str], config: Config) -> list[str]:
    conventions = _surprises(found) if found.logs[0].wiring == FOREIGN else ()
    return [
        *(f"{surprise} The log was taken to mean that." for surprise in conventions),
        *_doubts_on_the_mass(found, undetermined, config),
    ]


def _surprises(found: Fit) -> Iterator[str]:
    if found.labels != AS_LABELLED:
        yield f"The signals named wheel and body fit far better as {found.labels}."
    if found.parameters.force_gain + found.error.force_gain < 0:
        yield "The force gain is negative: a positive force lowers the body."


def _doubts_on_the_mass(found: Fit, undetermined: dict[str, str], config: Config) -> Iterator[str]:
    """A wrong body mass scales every other figure alike. The suspension's spring is often swapped."""
    mass_kg, gain = found.body_mass_kg, abs(found.parameters.force_gain)
    names = "wheel_mass_kg", "tyre_spring_n_per_m", "force_gain"
    ratios = np.array([abs(getattr(found.parameters, name)) / getattr(config.plant, name) for name in names])
    factor = np.median(ratios)
    if ratios.max() < SAME_FACTOR * ratios.min() and max(factor, 1 / factor) > SAME_FACTOR:
        yield (
            f"Wheel mass, tyre spring and force gain are all about {factor:.2g} times the config's, as they "
            f"would be if the body weighed {mass_kg / factor:.3g} kg and not {mass_kg:g}. {WEIGH}"
        )
    elif "force_gain" not in undetermined and not USUAL_GAIN[0] <= gain <= USUAL_GAIN[1]:
        yield (
            f"A force gain of {gain:.3g} is unusual. Does the body weigh {mass_kg:g} kg? "
            f"At {mass_kg / gain:.3g} kg the gain would be 1, and every mass, spring and damper would scale "
            f"with it. {WEIGH}"
        )
