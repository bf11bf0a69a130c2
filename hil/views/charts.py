"""What a chart shows, apart from who draws it: a page's canvas, or matplotlib for a paper."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from controller.arrays import Floats, Indices
from controller.signals import MOTION, OVERRIDES, Quantity

COLOURS = ("#1d5fd1", "#d9730d", "#12876f", "#a347ba", "#c2255c", "#0c8599", "#7a6a00", "#495057")
GREY = "#aab2bd"
ALARM = "#d1242f"
VERDICT_COLOURS = {
    "pass": "#2f9e6b",
    "admitted": "#4c9be8",
    "corrected": "#f0b429",
    "backup": "#a347ba",
    "recover": "#d6336c",
    "off": GREY,
}
INTERVENTIONS = tuple(map(str, OVERRIDES))
# The signals that latch to withdraw a policy, and what each says.
MONITORS = {
    "model_failed": "the rig did not follow the model",
    "tracking_failed": "the road plate strayed from its forecast",
}
WITHDRAWALS = {"policy_faults": "it failed", **MONITORS}
LIMIT_REACH = 4.0  # a limit further off than this many peaks would flatten the trace, so it is only named


SIGNALS = MOTION.quantities


@dataclass(frozen=True)
class Line:
    """Where `low` is under `y`, the point is a bin of an envelope: until the next, the line lay between."""

    label: str  # lines with the same one share a key
    colour: str
    x: Floats
    y: Floats  # NaN leaves a gap
    low: Floats | None = None
    name: str = ""  # in the cursor's read-out, if not the label


@dataclass(frozen=True)
class Mark:
    """Stretches of time to shade."""

    label: str
    colour: str
    spans: list[list[float]]  # each from, to, and the share of that time which it covers, if not all


@dataclass(frozen=True)
class Moment:
    """A time to point out. Whoever draws it adds the time to the label."""

    label: str
    colour: str
    time_s: float


@dataclass(frozen=True)
class Chart:
    name: str  # for its file
    title: str
    unit: str
    lines: list[Line]  # the first is drawn on top
    limits: list[float] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    spectral: bool = False  # against frequency, on logarithmic axes; otherwise against time
    dotted: bool = False  # each value has a dot, since it may stand alone between gaps
    moments: list[Moment] = field(default_factory=list)


def extremes(values: Floats, bins: int) -> tuple[Indices, Floats, Floats]:
    """Where each bin starts, and its lowest and highest value, so that no peak is lost."""
    starts = np.linspace(0, len(values), bins, endpoint=False).astype(int)
    return starts, np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)


def envelope(along: Floats, values: Floats, starts: Indices) -> tuple[Floats, Floats, Floats]:
    """A Line's `x`, `y` and `low`, with a bin from each of the rows `starts` to the next.

    A bin of one row is that row, exactly, and the last row always is. A wider one reaches to the next
    one's first value, so that the envelope has no breaks.
    """
    starts = np.union1d(starts, [0, len(values) - 1])
    wide = np.diff(starts, append=len(values)) > 1
    reached = values[np.where(wide, np.roll(starts, -1), starts)]
    high, low = (side(side.reduceat(values, starts), reached) for side in (np.fmax, np.fmin))
    return along[starts], high, low


def thinned(along: Floats, values: Floats, bins: int) -> tuple[Floats, Floats]:
    """At most two points a bin: its extremes, in the order of its trend."""
    if len(values) <= 2 * bins:
        return along, values
    starts, low, high = extremes(values, bins)
    ends = np.append(starts[1:], len(values)) - 1
    pairs = np.where(values[starts] <= values[ends], [low, high], [high, low])
    return np.column_stack([along[starts], along[ends]]).ravel(), pairs.T.ravel()


def spans(time_s: Floats, tick_s: float, shortest_gap_s: float) -> list[list[float]]:
    """The stretches that the ticks at `time_s` cover, joined across gaps too short to see."""
    apart = np.diff(time_s, prepend=-np.inf, append=np.inf) > max(shortest_gap_s, 1.5 * tick_s)
    return np.column_stack([time_s[apart[:-1]], time_s[apart[1:]] + tick_s]).round(6).tolist()


def policy_title(name: str, gated: bool = True) -> str:
    if not gated and name != "passive":
        return f"{'LQR' if name == 'none' else name} with the gate off"
    return {"none": "Gated LQR", "passive": "Passive"}.get(name, name)


def shown_limits(bounds: Iterable[float | None], quantity: Quantity) -> list[float]:
    return [bound * quantity.factor for bound in bounds if bound is not None]


def digits(value: float, like: float | None = None) -> str:
    """Three significant digits without an exponent; or as many decimals as `like` would have."""
    size = abs(float(f"{value if like is None else like:.3g}"))
    decimals = 2 - math.floor(math.log10(size)) if 1e-9 < size < math.inf else 0
    return f"{value:.{max(decimals, 0)}f}"
