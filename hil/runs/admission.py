"""Asking a run's own sets about its forces again. It needs no estimator and no policy."""

from collections.abc import Iterator

import numpy as np

from controller.arrays import Floats
from controller.gate.gate import Gate
from controller.gate.known.reference import COLUMNS, Reference
from hil.runs.rows import Piece
from hil.runs.run import Run
from hil.station.course import Course

TOLERANCE_N = 1e-3  # another CPU rounds a float32 network differently, by about a hundredth of this
CERTIFIED = ("pass", "admitted", "corrected")  # the verdicts that claim a new plan

_FORCE_N, _HEIGHT_M, _STATE = map(COLUMNS.index, ("force_n", "height_m", "state"))


class Admission:
    """Under the envelope, where the sets stand still."""

    def __init__(self, run: Run) -> None:
        self._gate = Gate(run.sets, run.config.limits.force_n, run.config.gate)

    def refused(self, piece: Piece, states: Floats) -> np.ndarray:
        """The rows whose force was said to start a plan from `states`, and does not. Pieces come in turn."""
        wrong, force_n = piece.labelled("verdict", *CERTIFIED), piece["force_n"]
        for row in np.flatnonzero(wrong):
            wrong[row] = not self._gate.admits(states[row], force_n[row], TOLERANCE_N)
        return wrong


class KnownRoadAdmission(Admission):
    """Where they move with the road. Only the rows that safety needs count, not those that keep plans gentle.

    The record does not say on which tick after Stop the gate took a way home, so from then on a force may
    suit the road or any way home that was on offer.
    """

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        assert run.sets.road
        self._sets, self._road, self._config = run.sets, run.sets.road, run.config
        self._course = Course(run.road.height_m, run.config, run.station)
        at_rest = np.zeros(len(run.sets.gain))
        self._references = [Reference(self._road, self._course.forecast_m(), at_rest, first_tick=-1)]
        self._tick, self._force_n, self._step_n = -1, 0.0, 0.0

    def refused(self, piece: Piece, states: Floats) -> np.ndarray:
        wrong, homing = piece.labelled("verdict", *CERTIFIED), piece.labelled("phase", "homing")
        columns = (piece[name].tolist() for name in ("tick", "road_m", "force_n"))
        for row, (tick, road_m, force_n) in enumerate(zip(*columns, strict=True)):
            faded_n = self._step_n * float(self._road.step_memory) ** (tick - self._tick)
            self._tick, self._force_n, self._step_n = (
                tick,
                force_n,
                max(faded_n, abs(force_n - self._force_n)),
            )
            for reference in self._references:
                while reference.next_tick <= tick + self._road.horizon_ticks:
                    reference.extend()
            if wrong[row]:
                wrong[row] = not any(self._admits(each, states[row], road_m) for each in self._references)
            if homing[row]:
                self._course.head_home(tick, self._note_offer)
        return wrong

    def _admits(self, reference: Reference, state: Floats, road_m: float) -> bool:
        road, table, tracking_m = self._road, reference.table, self._config.gate.tracking_error_m
        now = table[self._tick % len(table)]
        ahead = table[(self._tick + road.look_ahead) % len(table), road.channel]
        margins = reference.set_aside + road.per_step * self._step_n
        self._gate.bounds[0] = self._sets.bounds - margins - road.sign * ahead
        off_forecast_m = min(max(road_m - now[_HEIGHT_M], -tracking_m), tracking_m)
        deviation = state - now[_STATE:] - road.b_tracking * off_forecast_m
        return self._gate.admits(deviation, self._force_n - now[_FORCE_N], TOLERANCE_N)

    def _note_offer(self, plate_m: Floats) -> Iterator[bool]:
        table = self._references[0].table
        self._references.append(
            Reference(self._road, plate_m, table[self._tick % len(table), _STATE:], self._tick)
        )
        return iter(())
