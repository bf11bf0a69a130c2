"""Gathering a policy's inputs on each tick, with their past and the road ahead."""

from collections.abc import Sequence

import numpy as np

from controller.arrays import Floats, Indices, Selection
from controller.kernels import kernel
from controller.model import STATES
from controller.policies.naming import NAMES, ROAD, TIME, Input, whole_ticks
from controller.signals import Records

_TIME, _ROAD = NAMES.index(TIME), NAMES.index(ROAD)  # these two follow from the tick, and the rest are kept
_STATES, _TRAVEL, _TYRE = len(STATES), STATES.index("travel_m"), STATES.index("tyre_m")


class Inputs:
    """Fills in `values` [episodes, inputs]. It only reads what it is given, and keeps its own copy.

    Before the start every signal was zero, and a missed tick repeats the one before it. The road stays
    level beyond both its ends.
    """

    def __init__(self, inputs: Sequence[Input], rate_hz: float, episodes: int) -> None:
        self._rate_hz = float(rate_hz)
        ahead = [whole_ticks(ahead_s, 1 / rate_hz, f"{name}@{ahead_s:g}") for name, ahead_s in inputs]
        self._wanted = np.column_stack([[NAMES.index(each.name) for each in inputs], ahead]).astype(np.int64)
        self._past = np.zeros((episodes, 1 - min(0, *ahead), _TIME))  # a ring of ticks
        self._ticks = np.full(episodes, -1, np.int64)
        self._road_m = np.zeros((1, 1))
        self.values = np.zeros((episodes, len(inputs)))

    def reset(self, episodes: Selection) -> None:
        self._past[episodes] = self.values[episodes] = 0
        self._ticks[episodes] = -1

    def command(self, road_m: Floats) -> None:
        """The road from the first tick on: [episodes, ticks], or [ticks] for all."""
        self._road_m = np.array(road_m, dtype=float, order="C", ndmin=2)

    def update(
        self,
        states: Floats,
        observed: Records,
        budgets: Records,
        measured: Floats,
        accel_mps2: Floats,
        written_n: Floats,
        elapsed_ticks: int,
    ) -> None:
        """`measured` holds the three encoders' readings, or else the exact state."""
        _gather(
            self.values,
            self._past,
            self._ticks,
            self._wanted,
            self._road_m,
            self._rate_hz,
            states,
            observed,
            budgets,
            measured,
            accel_mps2,
            written_n,
            elapsed_ticks,
        )


@kernel
def _gather(
    values: Floats,
    pasts: Floats,
    ticks: Indices,
    wanted: Indices,
    roads_m: Floats,
    rate_hz: float,
    states: Floats,
    observed: Records,
    budgets: Records,
    measured: Floats,
    accel_mps2: Floats,
    written_n: Floats,
    elapsed_ticks: int,
) -> None:
    depth, last_of_road = pasts.shape[1], roads_m.shape[1] - 1
    for episode in range(len(values)):
        past, road_m, read = pasts[episode], roads_m[episode % len(roads_m)], measured[episode]
        for missed in range(1, min(elapsed_ticks, depth)):
            for source in range(_TIME):
                past[(ticks[episode] + missed) % depth, source] = past[ticks[episode] % depth, source]
        tick = ticks[episode] = ticks[episode] + elapsed_ticks

        plate_m, body_m = read[1], read[2]
        if len(read) == _STATES:  # then the road is just where it was told to be
            plate_m = road_m[min(tick, last_of_road)]
            body_m = plate_m + read[_TYRE] + read[_TRAVEL]
        state, seen, budget = states[episode], observed[episode], budgets[episode]
        estimated = state[0], state[1], state[2], state[3], seen["road_velocity_mps"], seen["jump"]
        sensed = read[_TRAVEL], plate_m, body_m, accel_mps2[episode], written_n[episode]
        for source, value in enumerate((*estimated, budget["budget_left"], budget["budget_n"], *sensed)):
            past[tick % depth, source] = value  # in the order of NAMES

        for index in range(len(wanted)):
            source, then = wanted[index, 0], tick + wanted[index, 1]
            if source == _ROAD:
                values[episode, index] = road_m[min(max(then, 0), last_of_road)]
            elif source == _TIME:
                values[episode, index] = max(then, 0) / rate_hz
            else:
                values[episode, index] = past[then % depth, source] if then >= 0 else 0.0
