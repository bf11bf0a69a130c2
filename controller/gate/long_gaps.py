"""How long a gap the suspension can bear, once it is longer than the guarantee covers.

The limit is computed and tested, not proved: such a gap also takes the plate off its forecast.
"""

import numpy as np

from controller.gate.known.assumptions import Assumptions
from controller.gate.known.gaps import all_gaps, one_gap
from controller.gate.margins import decay
from controller.model import OUTPUTS, STATES
from controller.sets import SafetySets


def longest_gap_ticks(sets: SafetySets, given: Assumptions, end_stop_m: float) -> int:
    """The held force falls behind the plan's, and what that adds to travel must fit before the end stop."""
    limit, spacing = OUTPUTS.index("travel_m"), given.gap_spacing_ticks
    spare_m = end_stop_m - max(given.limits.high[limit], -given.limits.low[limit])
    per_newton_m = np.abs(decay(sets.step[:, :-1]) @ sets.step[:, -1])[:, STATES.index("travel_m")]

    def travel_m(missed_ticks: int) -> float:
        if not sets.road:  # the next move may be any force; the envelope's sets allow for no gap at all
            return float(one_gap(per_newton_m, np.full(missed_ticks, given.largest_step_n)).max())
        behind_n = given.slew_n * np.ones(missed_ticks).cumsum()
        return float(all_gaps(one_gap(per_newton_m, behind_n), spacing)[-1])

    ticks = given.missed_ticks if sets.road else 0
    allowed_m = travel_m(ticks) + spare_m
    while ticks + 1 < spacing / 2 and travel_m(ticks + 1) <= allowed_m:
        ticks += 1
    return ticks
