"""A report's charts as files for a paper."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator

from controller.arrays import Floats
from hil.host.saving import Writer
from hil.runs.run import Run
from hil.views.charts import ALARM, COLOURS, GREY, LIMIT_REACH, Chart, Line, Mark
from hil.views.reports.plots import charts_of
from hil.views.reports.rides import lineup_of

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # a dollar in a file's name is no formula
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "hatch.linewidth": 0.4,
    "grid.color": "0.93",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "savefig.dpi": 300,
    "svg.hashsalt": "jounce",  # with no date either, the same chart is the same file
}
NO_DATE: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
WIDTH_IN = 6.5
ENVELOPE_BINS = 4000  # two to a dot; wider ones beat against a road that repeats
# So that a figure can be read in black and white. A colour has the same pattern in every figure.
DASHES = (
    (),
    (4, 1.5),
    (6, 1.5, 1, 1.5),
    (2, 1.5),
    (10, 2),
    (5, 1.5, 1, 1.5, 1, 1.5),
    (3, 4),
    (9, 2, 3, 2),
    (1, 1.5),
)
PATTERNS = dict(zip((*COLOURS, GREY), zip(DASHES, "os^Dv<>Px", strict=True), strict=True))
HATCHES = ("////", "\\\\\\\\", "xxxx", "....", "----", "++++", "oo", "**")


def figure_writers(runs: Sequence[Run], folder: Path, kind: str) -> dict[Path, Writer]:
    """A `png`, `svg` or `pdf` file for each chart, to be created."""
    charts = (chart for section in charts_of(lineup_of(runs).drawn).values() for chart in section)
    return {folder / f"{chart.name}.{kind}": partial(_write, chart, kind) for chart in charts}


def _write(chart: Chart, kind: str, path: Path) -> None:
    with matplotlib.rc_context(STYLE):
        draw(chart).savefig(path, format=kind, metadata=NO_DATE[kind])


def draw(chart: Chart) -> Figure:
    key_rows = (len(chart.lines) + len(chart.marks)) // 2 + 1
    figure = Figure((WIDTH_IN, (3 if chart.spectral else 2) + 0.17 * key_rows), layout="constrained")
    axes = figure.subplots()
    keys = [
        (_draw_line(axes, line, chart.dotted, zorder=3 + 1 / (1 + rank)), line.label)
        for rank, line in enumerate(chart.lines)
    ]
    keys += [(_draw_mark(axes, mark, hatch), mark.label) for mark, hatch in zip(chart.marks, cycle(HATCHES))]
    reach = LIMIT_REACH * max(np.abs(_sides(line)).max() for line in chart.lines)
    if near := [limit for limit in chart.limits if abs(limit) <= reach]:
        rules = [axes.axhline(limit, color=ALARM, linewidth=1.8, alpha=0.6) for limit in near]
        keys.append((rules[0], "Limit"))
    if chart.spectral:
        axes.set(xscale="log", yscale="log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        for axis in (axes.xaxis, axes.yaxis):  # the default labels are formulas
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
    axes.set(
        xlabel="Frequency [Hz]" if chart.spectral else "Time [s]",
        ylabel=f"{chart.title}\n[{chart.unit}]" if chart.unit else chart.title,
    )
    axes.margins(x=0)
    if chart.spectral:  # the whole band, however little of it has values
        axes.set_xlim(chart.lines[0].x[0], chart.lines[0].x[-1])
    figure.legend(*zip(*keys, strict=True), loc="outside upper center", ncols=2, handlelength=3.5)
    return figure


def _sides(line: Line) -> tuple[Floats, Floats]:
    return line.y if line.low is None else line.low, line.y


def _draw_line(axes: Axes, line: Line, dotted: bool, zorder: float) -> Artist:
    """An envelope is a band between two edges."""
    dashes, marker = PATTERNS[line.colour]
    pen: dict[str, Any] = {"color": line.colour, "zorder": zorder}
    edge: dict[str, Any] = {"linewidth": 0.9, "linestyle": (0, dashes), **pen}
    if line.low is None:
        return axes.plot(line.x, line.y, marker=marker if dotted else "", markersize=2.2, **edge)[0]
    starts = np.unique(np.searchsorted(line.x, np.linspace(line.x[0], line.x[-1], ENVELOPE_BINS)))
    x, low, high = line.x[starts], np.fmin.reduceat(line.low, starts), np.fmax.reduceat(line.y, starts)
    axes.fill_between(x, low, high, step="post", alpha=0.2, linewidth=0, **pen)
    return axes.step(x, np.column_stack([low, high]), where="post", **edge)[0]


def _draw_mark(axes: Axes, mark: Mark, hatch: str) -> Artist:
    """With no outline, which would make many short spans look like one long one."""
    look: dict[str, Any] = {"hatch": hatch, "linewidth": 0, "edgecolor": to_rgba(mark.colour, 0.6)}
    spans = [(start, end - start) for start, end, *_ in mark.spans]
    shades = [to_rgba(mark.colour, 0.25 * math.prod(share)) for _, _, *share in mark.spans]
    axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), facecolor=shades, **look)
    return Patch(facecolor=to_rgba(mark.colour, 0.25), **look)
