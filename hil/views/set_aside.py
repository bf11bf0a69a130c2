"""How much of each limit a design's gate sets aside, and for what."""

from dataclasses import replace

import numpy as np

from controller.arrays import Floats
from controller.design import Design
from controller.gate.known.errors import find_responses
from controller.gate.known.margins import find_margins
from controller.model import OUTPUTS
from controller.sets import SafetySets

CAUSES = {
    "road": "the worst road",
    "unknown": "friction and sensors",
    "tracking": "the plate's tracking",
    "clock": "jitter and gaps",
    "rows": "time between rows",
}


def set_aside(design: Design, sets: SafetySets) -> dict[str, Floats]:
    """[outputs] for each of CAUSES that this gate has, at the look-ahead where it is most.

    On a known road the causes feed on each other, so each is charged with what it adds to those before it.
    """
    if not (road := sets.road):
        return {"road": design.margins.road.max(axis=0), "unknown": design.margins.other.max(axis=0)}
    whole = design.assumptions
    punctual = replace(whole, jitter_ticks=0.0, missed_ticks=0)
    stages = {"unknown": replace(punctual, tracking_m=0.0), "tracking": punctual, "clock": whole}
    so_far = [
        find_margins(given, find_responses(given, sets.gain), 0.0).outputs.max(axis=0)
        for given in stages.values()
    ]
    everything = design.limits.nearest - (road.room.min(axis=0) * road.unit)[: len(OUTPUTS)]
    return dict(zip([*stages, "rows"], np.diff([*so_far, everything], axis=0, prepend=0), strict=True))
