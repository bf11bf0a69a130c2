"""Which column of a table is the road, and which its distance or time. Where in doubt, ask."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from controller.arrays import Floats
from controller.errors import InputError
from hil.roads.options import RoadOptions
from hil.tables import Column, find_column, list_columns

DISTANCE_WORDS = {"x", "dist", "distance", "station", "stationing", "chainage", "milepost", "odometer"}
DISTANCE_NAMES = ({"s"}, {"u"}, {"pos"}, {"position"}, {"length"})  # only when they stand alone
ROAD_WORDS = {"road", "z", "zr", "elev", "elevation", "height", "profile", "altitude"}
ACCELERATION_WORDS = {"ax", "ay", "az", "acc", "accz", "accel", "acceleration", "accelerometer"}
SPEED_WORDS = {"velocity", "vel", "speed", "dot"}
COUNTER_WORDS = {"index", "id", "no", "sample", "row", "tick"}
LOOKED_AT = 1000  # values that show whether a column rises
EVEN = 0.02  # steps that differ by less than this share were counted off, not measured


class Choice(NamedTuple):
    axis: Column | None  # with --spacing it gives only its unit, and there may be none
    heights: Column
    described: str


def choose_columns(columns: list[Column], options: RoadOptions, along: str | None) -> Choice:
    """`along` is "length" or "time", if --units says which."""
    axes = _named_axes(columns, steady=True)
    if not axes and not options.spacing:
        axes = _named_axes(columns, steady=False) or _unnamed_axes(columns)
    road = _road_column(columns, axes) if options.column is None else find_column(columns, options.column)
    heights = columns[road]
    if derivative := _derivative(heights):
        raise InputError(
            f"the column {heights.name!r} holds {derivative}, not heights; "
            "give a file of elevations, or choose another column with --column"
        )
    samples = len(heights.values)
    axes = [index for index in axes if index != road]
    axes = _preferred(
        columns,
        axes,
        lambda axis: _length(axis) == samples,
        _rises,
        lambda axis: along in (None, axis.quantity or "length"),
    )
    axis = max((index for index in axes if index < road), default=axes[0] if axes else None)
    if options.spacing:
        described = f"column {list_columns(columns, [road])}, every {options.spacing:g}"
        return Choice(None if axis is None else columns[axis], heights, described)
    if axis is None:
        raise InputError(
            "no column gives distance or time; give the step between samples with --spacing, "
            "and its unit and the heights' with --units"
        )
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
        _may_be_length,
        lambda column: not column.words & COUNTER_WORDS,
        lambda column: column.name == "road_command_m",  # one of our own exports
    )
    named = [index for index in others if columns[index].words & ROAD_WORDS]
    in_lengths = [index for index in others if columns[index].quantity == "length"]
    likely = named or in_lengths or others
    if not likely:
        raise InputError(f"it holds no column of heights beside {list_columns(columns, axes)}")
    if len(likely) > 1 and not all(_derivative(columns[index]) for index in likely):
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


def _length(column: Column) -> int:
    return 0 if column.numbers is None else len(column.numbers)


def _derivative(column: Column) -> str | None:
    for quantity, words in {"acceleration": ACCELERATION_WORDS, "speed": SPEED_WORDS}.items():
        if column.quantity == quantity or (column.quantity is None and column.words & words):
            return f"{quantity}s"
    return None


def _may_be_length(column: Column) -> bool:
    return column.quantity in ("length", None) and not _derivative(column)


def is_named_as_distance(column: Column) -> bool:
    return bool(column.words & DISTANCE_WORDS or column.words in DISTANCE_NAMES) and _may_be_length(column)


def _named_axes(columns: list[Column], steady: bool) -> list[int]:
    """`x` and `position` can name a height too, so with `steady` a distance must also run one way."""

    def is_distance(column: Column) -> bool:
        return is_named_as_distance(column) and (not steady or bool(_steady_steps(column)[0]))

    return [index for index, column in enumerate(columns) if column.quantity == "time" or is_distance(column)]


def _unnamed_axes(columns: list[Column]) -> list[int]:
    """The first column of numbers if it runs one way, and later ones that are no mere uphill track."""
    numeric = [index for index, column in enumerate(columns) if column.is_numeric]
    longest, headed = max(map(_length, columns)), any(column.name for column in columns)
    numeric = _preferred(
        columns,
        numeric,
        lambda column: 10 * _length(column) > longest,  # a saved workspace holds gains and matrices too
        lambda column: not column.words & COUNTER_WORDS,
        lambda column: not (headed and not column.name and _counts(column)),  # as pandas writes its index
    )
    steps = {index: np.abs(_steady_steps(columns[index])) for index in numeric[:-1]}
    if not steps or not steps[numeric[0]].any():
        return []
    half_step = steps[numeric[0]].mean() / 2
    return [
        index for index, its in steps.items() if its.mean() >= half_step or np.ptp(its) < EVEN * its.mean()
    ]


def _steady_steps(column: Column) -> Floats:
    """The column's first steps, if it keeps moving and nearly always one way; otherwise a zero."""
    head = np.zeros(0) if column.numbers is None else column.numbers[:LOOKED_AT]
    steps = np.diff(head[np.isfinite(head)])
    against, along = sorted([steps[steps > 0], steps[steps < 0]], key=len)
    steady = 3 * len(along) > len(steps) and len(against) <= max(1, len(steps) // 10)
    return along if steady else np.zeros(1)


def _counts(column: Column) -> bool:
    return not (_steady_steps(column) % 1).any()


def _rises(column: Column) -> bool:
    return bool(_steady_steps(column)[0] > 0)
