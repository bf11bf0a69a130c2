"""Which column of a table is the road, and which its distance or time. Where in doubt, ask."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from controller.errors import InputError
from hil.roads.options import RoadOptions
from hil.tables import Column, find_column, list_columns

DISTANCE_WORDS = {"x", "dist", "distance", "station", "stationing", "chainage", "milepost", "odometer"}
DISTANCE_NAMES = ({"s"}, {"u"}, {"pos"}, {"position"}, {"length"})  # only when they stand alone
ROAD_WORDS = {"road", "z", "zr", "elev", "elevation", "height", "profile", "altitude"}
ACCELERATION_WORDS = {"az", "acc", "accz", "accel", "acceleration", "accelerometer"}
COUNTER_WORDS = {"index", "id", "no", "sample", "row", "tick"}
LOOKED_AT = 1000  # values that show whether a column rises


class Choice(NamedTuple):
    axis: Column | None  # None: --spacing stands in for it
    heights: Column
    described: str


def choose_columns(columns: list[Column], options: RoadOptions) -> Choice:
    axes = [index for index, column in enumerate(columns) if _is_named_axis(column)]
    if not axes and not options.spacing:
        axes = _unnamed_axes(columns)
    road = _road_column(columns, axes) if options.column is None else find_column(columns, options.column)
    heights = columns[road]
    if _is_acceleration(heights):
        raise InputError(
            f"the column {heights.name!r} holds accelerations, not heights; "
            "give a file of elevations, or choose another column with --column"
        )
    samples = len(heights.values)
    if options.spacing:
        return Choice(None, heights, f"column {list_columns(columns, [road])}, every {options.spacing:g}")
    axes = [index for index in axes if index != road]
    axes = _preferred(
        columns, axes, lambda axis: axis.numbers is not None and len(axis.numbers) == samples, _rises
    )
    if not axes:
        raise InputError(
            "no column gives distance or time; give the step between samples with --spacing, "
            "and its unit and the heights' with --units"
        )
    axis = max((index for index in axes if index < road), default=axes[0])
    described = f"column {list_columns(columns, [road])} by column {list_columns(columns, [axis])}"
    if len(columns[axis].values) != samples:
        raise InputError(
            f"cannot read {described}: they have {samples} and {len(columns[axis].values)} values"
        )
    return Choice(columns[axis], heights, described)


def _road_column(columns: list[Column], axes: list[int]) -> int:
    others = [index for index in range(len(columns)) if index not in axes]
    # A column of text that is named as a height stays in, so that its flaw is reported.
    others = [index for index in others if columns[index].is_numeric or columns[index].quantity == "length"]
    others = _preferred(
        columns,
        others,
        lambda column: not _is_acceleration(column) and column.quantity in ("length", None),
        lambda column: not column.words & COUNTER_WORDS,
        lambda column: column.name == "road_command_m",  # one of our own exports
    )
    named = [index for index in others if columns[index].words & ROAD_WORDS]
    in_lengths = [index for index in others if columns[index].quantity == "length"]
    likely = named or in_lengths or others
    if not likely:
        raise InputError(f"it holds no column of heights beside {list_columns(columns, axes)}")
    if len(likely) > 1:
        spacing = "" if axes else " If none is distance or time, give --spacing and --units too."
        raise InputError(
            f"several columns could be the road; give --column {list_columns(columns, likely)}.{spacing}"
        )
    return likely[0]


def _preferred(columns: Sequence[Column], indices: list[int], *tests: Callable[[Column], bool]) -> list[int]:
    """Narrowed by each test in turn, unless it would leave nothing."""
    for test in tests:
        indices = [index for index in indices if test(columns[index])] or indices
    return indices


def _is_acceleration(column: Column) -> bool:
    return column.quantity == "acceleration" or (
        column.quantity is None and bool(column.words & ACCELERATION_WORDS)
    )


def _is_named_axis(column: Column) -> bool:
    named = bool(column.words & DISTANCE_WORDS) or column.words in DISTANCE_NAMES
    return column.quantity == "time" or (
        named and column.quantity in ("length", None) and not _is_acceleration(column)
    )


def _unnamed_axes(columns: list[Column]) -> list[int]:
    """The first column of numbers if it runs one way, and any later one that runs about as far."""
    numeric = [index for index, column in enumerate(columns) if column.is_numeric]
    numeric = _preferred(columns, numeric, lambda column: not column.words & COUNTER_WORDS)
    if headed := [index for index in numeric if columns[index].name]:  # pandas leaves its index unnamed
        numeric = headed
    if len(numeric) < 2:
        return []
    runs = {index: abs(_steady_run(columns[index])) for index in numeric}
    first, *later = numeric
    if not runs[first]:
        return []
    return [first, *(index for index in later[1:-1] if runs[index] >= runs[first] / 2)]


def _steady_run(column: Column) -> float:
    """The mean step, if nearly all steps go one way; otherwise zero."""
    head = np.zeros(0) if column.numbers is None else column.numbers[:LOOKED_AT]
    steps = np.diff(head[np.isfinite(head)])
    steps = steps[steps != 0]
    forward, backward = steps[steps > 0], steps[steps < 0]
    most = max(forward, backward, key=len)
    return float(most.mean()) if len(most) and len(steps) - len(most) <= max(1, len(steps) // 10) else 0.0


def _rises(column: Column) -> bool:
    return _steady_run(column) > 0
