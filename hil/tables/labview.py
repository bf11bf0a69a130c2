"""LabVIEW's measurement files, whose headers state each channel's unit, axis and step."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from controller.errors import InputError
from hil.tables.column import Column
from hil.tables.limits import MAX_COLUMNS, MAX_VALUES, require_at_most
from hil.tables.units import with_unit

LVM_MARK = "LabVIEW Measurement"
LVM_AXIS = "X_Value"


def read_lvm(text: str) -> list[Column]:
    """Segments with the same channels follow each other, as LabVIEW writes one for each block of samples."""
    import lvm_read

    text = "\n".join(line.rstrip(" ") for line in text.strip().splitlines())
    text = re.sub(r"\n(?:[\t,]*\n)+(?!Channels|Notes)", "\n", text)  # to the library, each opens a segment
    try:
        file = lvm_read.read_str(text)
        segments = [list(_lvm_columns(file[at], file.get("X_Columns"))) for at in range(file["Segments"])]
    except (KeyError, IndexError, SyntaxError, ValueError):
        raise InputError(
            "its LabVIEW header is incomplete or damaged; write it again with segment headers, "
            "or keep only the numbers and give --units"
        ) from None
    pieces: dict[tuple[str, ...], list[list[Column]]] = {}
    for columns in segments:
        pieces.setdefault(tuple(column.name for column in columns), []).append(columns)
    return [
        Column(name, np.concatenate([np.asarray(columns[at].numbers) for columns in alike]))
        for names, alike in pieces.items()
        for at, name in enumerate(names)
    ]


def _lvm_columns(segment: dict[str, Any], x_columns: str | None) -> Iterator[Column]:
    def stated(key: str, channel: int) -> Any:
        """A channel's facts stand in its own column, and the first column holds the keys."""
        return next(iter(segment.get(key, [])[channel:]), "")

    def axis(channel: int, values: np.ndarray) -> Column:
        return Column(
            with_unit(stated("X_Dimension", channel) or "Time", stated("X_Unit_Label", channel)), values
        )

    names, rows = segment["Channel names"], segment["data"]
    require_at_most(len(names), MAX_COLUMNS, "columns")
    last_timing = None
    for at, (name, values) in enumerate(zip(names, rows.T, strict=False)):
        if name == LVM_AXIS:
            yield axis(at, values)
        elif name and name != "Comment":
            channel = at if x_columns == "No" else at - 1
            timing = stated("X0", channel) or 0.0, stated("Delta_X", channel)
            if x_columns == "No" and timing[1] and timing != last_timing:
                yield axis(channel, timing[0] + timing[1] * np.arange(len(values)))
                last_timing = timing
            yield Column(with_unit(name, stated("Y_Unit_Label", channel)), values)


def read_tdms(path: Path) -> list[Column]:
    from nptdms import TdmsFile

    with path.open("rb") as stream, TdmsFile.open(stream) as file:
        groups = file.groups()
        lengths = [len(channel) for group in groups for channel in group.channels()]
        require_at_most(len(lengths), MAX_COLUMNS, "channels")
        require_at_most(sum(lengths), MAX_VALUES, "values")
        prefixed = sum(bool(group.channels()) for group in groups) > 1
        return [column for group in groups for column in _tdms_columns(group, prefixed)]


def _tdms_columns(group: Any, prefixed: bool) -> Iterator[Column]:
    """A waveform's axis goes to its left, unless the group has a clock among its channels."""
    channels = [channel for channel in group.channels() if len(channel)]
    columns = [
        _tdms_column(each, f"{group.name}.{each.name}" if prefixed else each.name) for each in channels
    ]
    has_clock, last_timing = any(column.quantity == "time" for column in columns), None
    for channel, column in zip(channels, columns, strict=True):
        stated = channel.properties
        timing = stated.get("wf_start_offset", 0.0), stated.get("wf_increment"), len(channel)
        if timing[1] and timing != last_timing and not has_clock:
            name = with_unit(stated.get("wf_xname") or "Time", stated.get("wf_xunit_string", ""))
            yield Column(name, timing[0] + timing[1] * np.arange(len(channel), dtype=float))
            last_timing = timing
        yield column


def _tdms_column(channel: Any, name: str) -> Column:
    values = channel[:]
    if values.dtype.kind == "M":
        return Column(with_unit(name, "s"), (values - values[0]) / np.timedelta64(1, "s"))
    unit = channel.properties.get("unit_string") or channel.properties.get("NI_UnitDescription", "")
    return Column(with_unit(name, unit), values.astype(float) if values.dtype.kind in "iuf" else None)
