"""A report's charts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from operator import itemgetter

import numpy as np

from controller.arrays import Floats, Indices
from controller.model import OUTPUTS
from controller.signals import VERDICTS
from hil.loop.columns import OWN
from hil.runs.asked import asked_n
from hil.runs.response import SHORTEST_S, frequencies_hz
from hil.runs.rows import Piece
from hil.views.caveats import overridden_ticks
from hil.views.charts import INTERVENTIONS, SIGNALS, VERDICT_COLOURS, Chart, Line, Mark, Moment, shown_limits
from hil.views.reports import detail
from hil.views.reports.rides import Ride
from hil.views.reports.spectra import density

# These are shared among the runs, which bounds a report's size whatever their length.
BINS = 9_000  # of a line's envelope
TRACE_TICKS = 32_000  # kept one by one on a trace of what was driven
PEAK_TICKS = 4_000  # and on any other line
SPANS = 10_000
FEWEST_POINTS = 400
FULL_OWN_SIGNALS = 4  # more than these share their room


def charts_of(rides: Sequence[Ride]) -> dict[str, list[Chart]]:
    """The charts of each section: `traces`, `spectra` and `timing`."""
    return Plots(rides).sections()


class Plots:
    def __init__(self, rides: Sequence[Ride]) -> None:
        self._rides = [ride for ride in rides if len(ride.run)]
        self._driven = [ride for ride in self._rides if not ride.is_baseline]
        self._kept = cache(self._rows_that_matter)

    def sections(self) -> dict[str, list[Chart]]:
        if not self._rides:
            return {}
        return {
            "traces": [*self.traces(), *self.budget(), *self.tracking(), *self.own_signals()],
            "spectra": self.spectra(),
            "timing": self.timing(),
        }

    def traces(self) -> list[Chart]:
        marks = [mark for ride in self._driven for mark in self._interventions(ride)]
        charts = []
        for name, (title, unit, factor) in SIGNALS.items():
            rides = self._rides if name in OUTPUTS else self._driven
            bounds = {bound for ride in self._driven for bound in getattr(ride.run.config.limits, name, ())}
            lines = [
                (self._line if ride.is_baseline else self._trace)(
                    ride, partial(ride.output, name), _source(ride, name), factor
                )
                for ride in rides
            ]
            moments = self._moments(name)
            limits = sorted(shown_limits(list(bounds), SIGNALS[name]))
            charts.append(Chart(name.rpartition("_")[0], title, unit, lines, limits, marks, moments=moments))
        return charts

    def gate_readings(self) -> list[dict[str, Line | None]]:
        """For the cursor: each run's verdict, as its place in VERDICTS, and if overridden, what it asked."""
        return [
            {
                "verdict": _changes_of(self._trace(ride, _verdict_code, "")),
                "asked": self._trace(ride, _asked_n, "") if overridden_ticks(ride.run) else None,
            }
            for ride in self._driven
        ]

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
        names = dict.fromkeys(name for ride in self._driven for name in ride.run.trial.policy.signals)
        room = FULL_OWN_SIGNALS / max(len(names), FULL_OWN_SIGNALS)
        for name in names:
            rides, column = [ride for ride in self._driven if OWN + name in ride.run], OWN + name
            lines = [self._line(ride, partial(_own, column), "its own", room=room) for ride in rides]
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

    def _moments(self, signal: str) -> list[Moment]:
        """All that went wrong, and the worst moment of the run that came nearest to this limit."""
        limited = [ride for ride in self._driven if signal in ride.run.outcome.limits]
        nearest = min(limited, key=lambda ride: ride.run.outcome.limits[signal].margin, default=None)
        return [
            each.moment
            for ride in self._driven
            for each in ride.landmarks
            if each.signal in (signal, None) and (ride is nearest or not each.is_worst)
        ]

    def _share(self, points: int) -> int:
        return max(points // len(self._driven), FEWEST_POINTS)

    def _trace(self, ride: Ride, values: detail.Values, source: str, factor: float = 1.0) -> Line:
        """All of a run's traces keep the same ticks, so that they can be read together."""
        bins, ticks = self._share(BINS), self._share(TRACE_TICKS)
        return _outlined(ride, values, source, factor, bins, ticks, partial(self._kept, ride))

    def _line(
        self, ride: Ride, values: detail.Values, source: str, factor: float = 1.0, room: float = 1.0
    ) -> Line:
        """It keeps the ticks around its own peaks."""
        bins, ticks = (self._share(round(room * points)) for points in (BINS, PEAK_TICKS))
        return _outlined(
            ride, values, source, factor, bins, ticks, partial(detail.around_peaks, ride.run, [values], ticks)
        )

    def _rows_that_matter(self, ride: Ride) -> Indices:
        """Around its landmarks and peaks, and in what room is left, around the largest corrections."""
        run, room = ride.run, self._share(TRACE_TICKS)
        times_s = [each.moment.time_s for each in ride.landmarks]
        marked = np.sum([np.searchsorted(piece["time_s"], times_s) for piece in run.pieces()], axis=0)
        outputs = [partial(ride.output, name) for name in OUTPUTS]
        kept = np.union1d(detail.around(marked, room // 4), detail.around_peaks(run, outputs, room // 4))
        room -= len(kept)
        return np.union1d(kept, detail.around(detail.largest_rows(run, _correction_n, room // 2), room))

    def _interventions(self, ride: Ride) -> list[Mark]:
        """One run's are told apart by verdict, and those of several by run."""
        if len(self._driven) == 1:
            kinds = {(f"Gate: {each}", VERDICT_COLOURS[each]): [each] for each in INTERVENTIONS}
        else:
            kinds = {(f"Gate stepped in: {ride.title}", ride.colour): list(INTERVENTIONS)}
        return [
            Mark(label, colour, detail.stretches(ride.run, verdicts, self._share(SPANS)))
            for (label, colour), verdicts in kinds.items()
            if any(ride.run.outcome.verdicts[each] for each in verdicts)
        ]


def _outlined(
    ride: Ride,
    values: detail.Values,
    source: str,
    factor: float,
    bins: int,
    ticks: int,
    kept: Callable[[], Indices],
) -> Line:
    """Every tick, if there are no more than `bins` and `ticks` together."""
    run, label = ride.run, f"{ride.title} ({source})"
    if len(run) <= bins + ticks:
        shown = np.concatenate([values(piece) for piece in run.pieces()]) * factor
        return Line(label, ride.colour, run["time_s"], shown, name=ride.title)
    time_s, high, low = detail.outline(run, values, bins, kept())
    return Line(label, ride.colour, time_s, high * factor, low * factor, ride.title)


def _changes_of(line: Line) -> Line:
    """Without the points that repeat both their neighbours."""
    low = line.y if line.low is None else line.low
    changed = np.diff(line.y, prepend=-1, append=-1).astype(bool) | np.diff(
        low, prepend=-1, append=-1
    ).astype(bool)
    ends = changed[:-1] | changed[1:]
    return replace(line, x=line.x[ends], y=line.y[ends], low=low[ends])


def _verdict_code(piece: Piece) -> Floats:
    return sum((each.code * piece.labelled("verdict", each) for each in VERDICTS), np.zeros(len(piece)))


def _asked_n(piece: Piece) -> Floats:
    return _drawable(asked_n(piece))


def _correction_n(piece: Piece) -> Floats:
    """NaN where the gate did not step in."""
    return np.where(
        piece.labelled("verdict", *INTERVENTIONS), np.abs(asked_n(piece) - piece["force_n"]), np.nan
    )


def _transmissibility(ride: Ride, label: str) -> Line:
    supported_hz, ratio = ride.run.frequency_response(ride.key)
    frequency_hz = frequencies_hz(ride.run.config.rate_hz)
    if dwells := ride.run.trial.road.dwells:
        frequency_hz = np.union1d(frequency_hz[[0, -1]], [dwell.frequency_hz for dwell in dwells])
    size = np.full(len(frequency_hz), np.nan)
    size[np.searchsorted(frequency_hz, supported_hz)] = np.abs(ratio)
    return Line(label if len(ratio) else f"{label}: no estimate", ride.colour, frequency_hz, size)


def _own(column: str, piece: Piece) -> Floats:
    return _drawable(piece[column])


def _drawable(values: Floats) -> Floats:
    """With gaps for what a page's 32-bit numbers cannot hold."""
    return np.where(np.abs(values) < np.finfo(np.float32).max, values, np.nan)


def _source(ride: Ride, signal: str) -> str:
    return "commanded" if signal == "force_n" and ride.source == "measured" else ride.source
