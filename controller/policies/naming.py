"""The names of what a policy may ask to see. `NAME@-0.01` is NAME 10 ms ago."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from controller.errors import InputError
from controller.signals import POLICY_INPUTS

ROAD, TIME, ACCELEROMETER = "road_m", "time_s", "body_accel_mps2"
MEASURED = ("measured_travel_m", "measured_road_m", "measured_body_m", ACCELEROMETER, "applied_force_n")
NAMES = (*POLICY_INPUTS, *MEASURED, TIME, ROAD)
FURTHEST_S = 10.0
MOST_INPUTS = 4096


class Input(NamedTuple):
    name: str
    ahead_s: float  # below zero in the past


def listed(names: Any, what: str) -> tuple[str, ...]:
    """From a list of names, or from one text with commas between them."""
    names = names.split(",") if isinstance(names, str) else names
    names = [*names] if isinstance(names, Iterable) else names
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{what} must be a list of names, not {names!r}")
    return tuple(name.strip() for name in names)


def parse_inputs(texts: Iterable[str], asker: str) -> list[Input]:
    inputs = [_parse(text, asker) for text in texts]
    if len(inputs) > MOST_INPUTS:
        raise InputError(f"{asker} asks for {len(inputs)} inputs, and the most is {MOST_INPUTS}")
    return inputs


def preview_s(texts: Iterable[str]) -> float:
    """How far ahead the furthest of these inputs looks."""
    return max([0.0, *(each.ahead_s for each in parse_inputs(texts, "the policy"))])


def with_history(texts: Iterable[str], frames: int, step_s: float, asker: str) -> tuple[str, ...]:
    """These inputs at each of the last `frames` steps, oldest first."""
    inputs = parse_inputs(texts, asker)
    if frames * len(inputs) > MOST_INPUTS:
        raise InputError(f"{asker} asks for {frames * len(inputs)} inputs, and the most is {MOST_INPUTS}")
    past = [(name, ahead_s - age * step_s) for age in reversed(range(frames)) for name, ahead_s in inputs]
    return tuple(f"{name}@{ahead_s:.12g}" if ahead_s else name for name, ahead_s in past)


def whole_ticks(duration_s: float, tick_s: float, what: str) -> int:
    ticks = duration_s / tick_s
    if not math.isclose(ticks, round(ticks), rel_tol=1e-5):  # which lets a rate be written as 333.333
        raise InputError(f"{what} is {abs(ticks):.6g} ticks of {tick_s * 1e3:g} ms; make it a whole number")
    return round(ticks)


def _parse(text: str, asker: str) -> Input:
    name, at, when = (part.strip() for part in text.partition("@"))
    if name not in NAMES:
        raise InputError(f"{asker} asks for {text!r}; a policy can see {', '.join(NAMES)}")
    try:
        ahead_s = float(when) if at else 0.0
    except ValueError:
        ahead_s = math.nan
    if not abs(ahead_s) <= FURTHEST_S:
        raise InputError(f"{asker} asks for {text!r}; after @ give seconds within ±{FURTHEST_S:g}, as -0.01")
    if ahead_s > 0 and name != ROAD:
        raise InputError(f"{asker} asks for {text!r}, but only {ROAD} is known ahead; the past is @-{when}")
    return Input(name, ahead_s)
