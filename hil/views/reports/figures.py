"""A report's charts as files for a paper."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from hil.host.saving import Writer
from hil.runs.run import Run
from hil.views.charts import LIMIT_REACH, Chart
from hil.views.reports.plots import charts_of
from hil.views.reports.rides import rides_of

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # a dollar in a file's name is no formula
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "0.93",
    "legend.frameon": False,
    "legend.fontsize": 8,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "savefig.dpi": 300,
    "svg.hashsalt": "jounce",  # with no date either, the same chart is the same file
}
NO_DATE: dict[str, dict[str, Any]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}
WIDTH_IN = 6.5


def figure_writers(runs: Sequence[Run], folder: Path, kind: str) -> dict[Path, Writer]:
    """A `png`, `svg` or `pdf` file for each chart, to be created."""
    charts = (chart for section in charts_of(rides_of(runs)).values() for chart in section)
    return {folder / f"{chart.name}.{kind}": partial(_write, chart, kind) for chart in charts}


def _write(chart: Chart, kind: str, path: Path) -> None:
    with matplotlib.rc_context(STYLE):
        draw(chart).savefig(path, format=kind, metadata=NO_DATE[kind])


def draw(chart: Chart) -> Figure:
    key_rows = (len(chart.lines) + len(chart.marks)) // 2 + 1
    figure = Figure((WIDTH_IN, (3 if chart.spectral else 2) + 0.17 * key_rows), layout="constrained")
    axes = figure.subplots()
    keys: list[tuple[Artist, str]] = []
    for rank, line in enumerate(chart.lines):
        [drawn] = axes.plot(line.x, line.y, color=line.colour, linewidth=0.9, zorder=3 + 1 / (1 + rank))
        if chart.dotted:
            drawn.set(marker=".", markersize=2)
        keys.append((drawn, line.label))
    for mark in chart.marks:
        spans = [(start, end - start) for start, end in mark.spans]
        band = axes.broken_barh(
            spans, (0, 1), transform=axes.get_xaxis_transform(), color=mark.colour, alpha=0.3
        )
        keys.append((band, mark.label))
    reach = LIMIT_REACH * max(np.abs(line.y).max() for line in chart.lines)
    if near := [limit for limit in chart.limits if abs(limit) <= reach]:
        dashes = [axes.axhline(limit, color="#d1242f", linewidth=0.7, linestyle="--") for limit in near]
        keys.append((dashes[0], "Limit"))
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
    figure.legend(*zip(*keys, strict=True), loc="outside upper center", ncols=2)
    return figure
