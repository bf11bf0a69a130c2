"""A report's charts."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter

import numpy as np

from controller.arrays import Floats
from controller.model import OUTPUTS
from hil.loop.columns import OWN
from hil.runs.response import SHORTEST_S, frequencies_hz
from hil.runs.rows import Piece
from hil.views.charts import (
    INTERVENTIONS,
    SIGNALS,
    VERDICT_COLOURS,
    Chart,
    Line,
    Mark,
    shown_limits,
    spans,
    thinned,
)
from hil.views.reports.rides import Ride
from hil.views.reports.spectra import density

BINS_A_CHART = 15_000  # shared among its lines, which bounds a report's size whatever the runs' length
FEWEST_BINS = 500
FINEST_MARK = 1 / 2000  # of the run


def charts_of(rides: Sequence[Ride]) -> dict[str, list[Chart]]:
    """The charts of each section: `traces`, `spectra` and `timing`."""
    rides = [ride for ride in rides if len(ride.run)]
    if not rides:
        return {}
    plots = _Plots(rides)
    return {
        "traces": [*plots.traces(), *plots.budget(), *plots.tracking(), *plots.own_signals()],
        "spectra": plots.spectra(),
        "timing": plots.timing(),
    }


class _Plots:
    def __init__(self, rides: Sequence[Ride]) -> None:
        self._rides, self._driven = list(rides), [ride for ride in rides if not ride.is_baseline]
        self._bins = max(BINS_A_CHART // len(rides), FEWEST_BINS)

    def traces(self) -> list[Chart]:
        marks = [mark for ride in self._driven for mark in self._interventions(ride)]
        charts = []
        for name, quantity in SIGNALS.items():
            if name in OUTPUTS:
                rides = self._rides
                bounds = {bound for ride in self._driven for bound in getattr(ride.run.config.limits, name)}
            else:
                rides, bounds = self._driven, set()
            lines = [
                self._line(ride, partial(ride.output, name), _source(ride, name), quantity.factor)
                for ride in rides
            ]
            limits = sorted(shown_limits(list(bounds), quantity))
            charts.append(Chart(name.rpartition("_")[0], quantity.title, quantity.unit, lines, limits, marks))
        return charts

    def budget(self) -> list[Chart]:
        budgeted = [ride for ride in self._driven if ride.run.config.budget.force_rms_n]
        lines = [self._line(ride, itemgetter("budget_left"), "computed", 100) for ride in budgeted]
        return [Chart("budget", "Effort budget left", "%", lines)] if lines else []

    def tracking(self) -> list[Chart]:
        """How far the road plate stood from the forecast that the gate was given."""
        lines, bounds_mm = [], set()
        for ride in self._driven:
            if (run := ride.run).config.gate.road == "known" and not run.outcome.verdicts["off"]:
                bounds_mm.add(bound_mm := 1000 * run.config.gate.tracking_error_m)
                lines.append(self._line(ride, itemgetter("tracking_error"), ride.source, bound_mm))
        return (
            [Chart("tracking", "Road plate off its forecast", "mm", lines, sorted(bounds_mm))]
            if lines
            else []
        )

    def own_signals(self) -> list[Chart]:
        charts = []
        for name in dict.fromkeys(name for ride in self._driven for name in ride.run.trial.policy.signals):
            rides, column = [ride for ride in self._driven if OWN + name in ride.run], OWN + name
            lines = [self._line(ride, partial(_finite, column), "its own") for ride in rides]
            charts.append(Chart(column, name, "", lines))
        return charts

    def timing(self) -> list[Chart]:
        charts, paced = [], [ride for ride in self._driven if ride.run.trial.realtime]
        for name, title, rides in (("compute", "Time to decide", self._driven), ("late", "Lateness", paced)):
            if lines := [self._line(ride, itemgetter(f"{name}_us"), "measured") for ride in rides]:
                ticks_us = sorted({1e6 / ride.run.config.rate_hz for ride in rides})
                charts.append(Chart(name, title, "µs", lines, ticks_us))
        return charts

    def spectra(self) -> list[Chart]:
        densities, ratios = [], []
        for ride in self._rides:
            run, label = ride.run, f"{ride.title} ({ride.source})"
            if (ticks := run.ride.stop - run.ride.start) >= run.config.ticks(SHORTEST_S):
                accel_mps2 = (ride.output("body_accel_mps2", piece)[piece.ride] for piece in run.pieces())
                densities.append(Line(label, ride.colour, *density(accel_mps2, ticks, run.config.rate_hz)))
                ratios.append(_transmissibility(ride, label))
        charts = (
            Chart("spectrum", "Estimated acceleration density", "(m/s²)²/Hz", densities, spectral=True),
            Chart(
                "transmissibility",
                "Estimated transmissibility",
                "body / road",
                ratios,
                spectral=True,
                dotted=True,
            ),
        )
        return [chart for chart in charts if any((line.y > 0).any() for line in chart.lines)]

    def _line(self, ride: Ride, values: Callable[[Piece], Floats], source: str, factor: float = 1.0) -> Line:
        bins_a_row = self._bins / len(ride.run)
        parts = [
            thinned(piece["time_s"], values(piece) * factor, math.ceil(bins_a_row * len(piece)))
            for piece in ride.run.pieces()
        ]
        return Line(f"{ride.title} ({source})", ride.colour, *np.hstack(parts))

    def _interventions(self, ride: Ride) -> list[Mark]:
        """One run's are told apart by verdict, and those of several by run."""
        run, tick_s = ride.run, ride.run.config.tick_s
        if len(self._driven) == 1:
            kinds = {(f"Gate: {each}", VERDICT_COLOURS[each]): [each] for each in INTERVENTIONS}
        else:
            kinds = {(f"Gate stepped in: {ride.title}", ride.colour): list(INTERVENTIONS)}
        marks = []
        for (label, colour), verdicts in kinds.items():
            if any(run.outcome.verdicts[each] for each in verdicts):
                times_s = (piece["time_s"][piece.labelled("verdict", *verdicts)] for piece in run.pieces())
                gap_s = FINEST_MARK * run.span_ticks * tick_s
                marks.append(
                    Mark(label, colour, [span for each in times_s for span in spans(each, tick_s, gap_s)])
                )
        return marks


def _transmissibility(ride: Ride, label: str) -> Line:
    supported_hz, ratio = ride.run.frequency_response(ride.key)
    frequency_hz = frequencies_hz(ride.run.config.rate_hz)
    if dwells := ride.run.trial.road.dwells:
        frequency_hz = np.union1d(frequency_hz[[0, -1]], [dwell.frequency_hz for dwell in dwells])
    size = np.full(len(frequency_hz), np.nan)
    size[np.searchsorted(frequency_hz, supported_hz)] = np.abs(ratio)
    return Line(label if len(ratio) else f"{label}: no estimate", ride.colour, frequency_hz, size)


def _finite(column: str, piece: Piece) -> Floats:
    """With gaps for what a page's 32-bit numbers cannot hold."""
    values = piece[column]
    return np.where(np.abs(values) < np.finfo(np.float32).max, values, np.nan)


def _source(ride: Ride, signal: str) -> str:
    return "commanded" if signal == "force_n" and ride.source == "measured" else ride.source
