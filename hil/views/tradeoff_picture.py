"""A sweep's plot: comfort against each of its costs."""

from itertools import compress, cycle, groupby
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hil.runs.metrics import METRICS
from hil.views.charts import GREY
from hil.views.reports.figures import STYLE
from hil.views.tradeoff import COMFORT, COSTS

if TYPE_CHECKING:
    from hil.views.tradeoff import Point, Tradeoff

MOST_KEYS = 10  # of the values; the colours between them run in order
KEY_COLUMNS = 4
LONGEST_KEY = 48
OTHERS = (("*", 12), ("s", 7), ("D", 6), ("v", 8), ("P", 8))  # markers, with their sizes
OVERLAY = {"linestyle": "", "markerfacecolor": "none", "color": "#d1242f", "markersize": 11, "zorder": 5}
FLAGS: dict[str, dict[str, Any]] = {
    "The gate stepped in": OVERLAY | {"marker": "o", "markersize": 8, "color": "0.2", "markeredgewidth": 0.6},
    "LQR drove part of the time": OVERLAY | {"marker": "s"},
    "Broke a limit": OVERLAY | {"marker": "x"},
}


def draw(tradeoff: "Tradeoff") -> Figure:
    swept, others = tradeoff.swept, [point for point in tradeoff.points if not point.arguments]
    styles = _styles(swept)
    for _, (marker, size) in zip(others, cycle(OTHERS)):
        styles.append({"marker": marker, "markersize": size, "color": "#d9730d", "zorder": 3})
    points = [*swept, *others]

    keyed = np.unique(np.linspace(0, len(swept) - 1, MOST_KEYS).round().astype(int))
    keys = [(styles[index], points[index].label) for index in (*keyed, *range(len(swept), len(points)))]
    keys += [(FLAGS[flag], flag) for flag in FLAGS if any(flag in _flags(point) for point in points)]

    with matplotlib.rc_context(STYLE):
        figure = Figure((9, 3.6 + 0.18 * len(keys) / KEY_COLUMNS), layout="constrained")
        for axes, cost in zip(figure.subplots(1, len(COSTS), sharey=True), COSTS, strict=True):
            _panel(axes, cost, points, styles)
        figure.axes[0].set(ylabel=_title(COMFORT), ylim=(0, None))
        figure.suptitle(_printable(f"{tradeoff.policy}\n{tradeoff.caption}"), fontsize=9, wrap=True)
        handles = [Line2D([], [], **style | {"linestyle": ""}) for style, _ in keys]
        labels = [
            _printable(text if len(text) <= LONGEST_KEY else f"{text[:20]}…{text[-27:]}") for _, text in keys
        ]
        figure.legend(handles, labels, loc="outside lower center", ncols=KEY_COLUMNS)
    return figure


def _styles(swept: list["Point"]) -> list[dict[str, Any]]:
    """A colour for each value. Where it rode both with the gate and without, the latter is a triangle."""
    gated = [point for point in swept if point.gated]
    values = list(dict.fromkeys(str(point.arguments) for point in swept))
    colours = dict(
        zip(values, matplotlib.colormaps["viridis"](np.linspace(0, 0.9, len(values))), strict=True)
    )
    dot, triangle = (
        {"marker": "o", "markersize": 5},
        {"marker": "^", "markersize": 9, "markerfacecolor": "none"},
    )
    return [
        (triangle if gated and not point.gated else dot)
        | {"color": colours[str(point.arguments)], "zorder": 4}
        for point in swept
    ]


def _panel(axes: Axes, cost: str, points: list["Point"], styles: list[dict[str, Any]]) -> None:
    def place(point: "Point") -> np.ndarray:
        """x and y, each with its interval."""
        return np.array([np.multiply(point.metrics[key], METRICS[key].factor) for key in (cost, COMFORT)])

    for _, curve in groupby((point for point in points if point.arguments), key=_curve):
        axes.plot(*np.transpose([place(point)[:, 0] for point in curve]), color=GREY, linewidth=1)
    for point, style in zip(points, styles, strict=True):
        (x, *across), (y, *upright) = place(point)
        if np.isfinite(across).all():
            axes.plot([*across, np.nan, x, x], [y, y, np.nan, *upright], color=style["color"], linewidth=0.7)
        for each in (style, *(FLAGS[flag] for flag in _flags(point))):
            axes.plot(x, y, **each)
    axes.set_xlabel(_title(cost))
    axes.margins(0.07)


def _flags(point: "Point") -> list[str]:
    return list(compress(FLAGS, (point.overridden > 0, point.acted < 1, point.broke_limit)))


def _curve(point: "Point") -> tuple[Any, ...]:
    """A line joins the values of the last argument."""
    return point.gated, *list(point.arguments.values())[:-1]


def _title(metric: str) -> str:
    return f"{METRICS[metric].title} [{METRICS[metric].unit}]"


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
