"""Reading a road file: which column is the road, against what, and in which units."""

import re
from pathlib import Path

import numpy as np

from controller.arrays import Floats
from controller.errors import InputError
from hil.roads.columns import choose_columns, is_named_as_distance
from hil.roads.options import RoadOptions
from hil.roads.profile import Profile, checked_profile
from hil.tables import UNITS, Column, read_columns
from hil.tables.limits import reading
from hil.tables.units import spelling

# Heights with no stated unit are taken for metres only if a road in metres could look like that.
PLAUSIBLE_BASE_M = 0.25
PLAUSIBLE_MEAN_SLOPE = 0.2
PLAUSIBLE_STEP_M = 10.0
PLAUSIBLE_LOG_RANGE_M = 0.5
# A long clock with no unit that steps by this much counts milliseconds or samples, not seconds.
COUNTING_STEP, COUNTING_SAMPLES = 1.0, 100
# An axis with neither name nor unit that steps by less may as well be a logger's clock as a survey's metres.
CLOCK_LIKE_STEP = 0.024

UNREAD_FORMATS = {
    ".ppf": "ProVAL's PPF format is not read; export the profile as text ERD or CSV",
    ".rdf": "Adams's road data format (RDF) is not read; copy its table of points into a CSV, "
    "under a header that gives its units, such as `x (mm),z (mm)`",
}

_ASK_UNITS = "give --units X,Z, such as m,mm or ft,in or s,m"


def read_profile(path: str | Path, options: RoadOptions = RoadOptions()) -> Profile:  # noqa: B008 (frozen)
    """The file's road at its own size, in metres against metres or seconds."""
    path = Path(path)
    if advice := UNREAD_FORMATS.get(path.suffix.lower()):
        raise InputError(f"{path}: {advice}")
    if path.suffix.lower() == ".crg":
        with reading(path):
            return _crg_profile(path, options)
    columns = read_columns(path)
    with reading(path):
        return _table_profile(path.name, columns, options)


def _table_profile(name: str, columns: list[Column], options: RoadOptions) -> Profile:
    x_given, z_given = _given_units(options.units)
    along = UNITS[x_given].quantity if x_given in UNITS else None
    axis, heights, chosen = choose_columns(columns, options, along)
    x_unit, z_unit = x_given or (axis.unit if axis else None), z_given or heights.unit
    timed = axis is not None and axis.quantity == "time"
    if axis and timed and along == "length" and not options.spacing:
        raise InputError(f"the column {axis.name!r} is a clock, so it cannot be in {x_given}; {_ASK_UNITS}")
    x_assumed = x_unit is None
    # `seconds` and `millis` are names, and no sign that the file gives its columns' units.
    unstated = z_unit is None and (x_assumed or bool(axis and timed and not x_given and not axis.words))
    if heights.unit_remark and (unstated or (x_assumed and timed and _names_a_time(heights.unit_remark))):
        raise InputError(
            f"it speaks of units in {heights.unit_remark!r:.80}, but not in its columns' names; {_ASK_UNITS}"
        )
    if unstated:
        z_unit = "m"
    if x_unit is None and (unstated or timed or options.spacing):
        x_unit = "s" if timed else "m"
    if x_unit not in UNITS or UNITS[x_unit].quantity not in ("length", "time"):
        raise InputError(f"the stations' unit is {_unusable(x_unit)}; {_ASK_UNITS}")
    if z_unit not in UNITS or UNITS[z_unit].quantity != "length":
        raise InputError(f"the heights' unit is {_unusable(z_unit)}; {_ASK_UNITS}")

    height_m = _in_si(heights.values, z_unit)
    if axis and not options.spacing:
        stations = axis.values
    else:
        stations = np.arange(len(height_m), dtype=np.float64) * (options.spacing or 0.0)
    note = f"Read {chosen}: heights in {z_unit} against {x_unit}"
    if (axis and _overrules(x_unit, axis)) or _overrules(z_unit, heights):
        note += ", as --units says, though the file says otherwise"
    note += ", since the file gives no units (see --units)." if unstated else "."
    along_time = UNITS[x_unit].quantity == "time"
    profile = checked_profile(name, _in_si(stations, x_unit), height_m, "s" if along_time else "m", note)
    if unstated and not _plausible_in_metres(profile):
        raise InputError(
            f"it gives no units, and as metres its heights or steps would be absurd; {_ASK_UNITS}"
        )
    if axis and x_assumed and not options.spacing:
        _require_likely_axis(axis, profile)
    return profile


def _names_a_time(remark: str) -> bool:
    return any(
        word in UNITS and UNITS[word].quantity == "time" for word in re.split(r"[\W_]+", remark.lower())
    )


def _overrules(unit: str, column: Column) -> bool:
    return column.unit in UNITS and UNITS[column.unit] != UNITS[unit]


def _require_likely_axis(axis: Column, profile: Profile) -> None:
    """An axis with no unit was taken for seconds or metres. Where its step speaks against that, ask."""
    if profile.axis == "s" and profile.step >= COUNTING_STEP and len(profile.stations) > COUNTING_SAMPLES:
        raise InputError(
            f"the clock {axis.name!r} has no known unit, and steps of {profile.step:g} are unlikely to be "
            "seconds; give --units, such as ms,mm or s,m"
        )
    if profile.axis == "m" and profile.step < CLOCK_LIKE_STEP and not is_named_as_distance(axis):
        raise InputError(
            f"nothing says whether its steps of {profile.step:g} are time or distance; "
            "give --units s,m or --units m,m"
        )


def _given_units(units: str | None) -> tuple[str | None, str | None]:
    if units is None:
        return None, None
    if units.count(",") != 1:
        raise InputError(f"--units {units} must name two units; {_ASK_UNITS}")
    x_unit, z_unit = map(spelling, units.split(","))
    return x_unit or None, z_unit or None


def _unusable(unit: str | None) -> str:
    if unit in UNITS:
        return f"{unit!r}, which is one of {UNITS[unit].quantity}"
    return "not given" if unit is None else f"{unit!r}, which is not known"


def _in_si(values: Floats, unit: str) -> Floats:
    """With no copy where they are already: on a long road, fresh memory is the cost."""
    factor = UNITS[unit].to_si
    return values if factor == 1 else values * factor


def _plausible_in_metres(profile: Profile) -> bool:
    if profile.axis == "s":
        return bool(np.ptp(profile.height_m) <= PLAUSIBLE_LOG_RANGE_M)
    stride = max(1, min(round(PLAUSIBLE_BASE_M / profile.step), len(profile.height_m) - 1))
    rise_m = np.abs(np.diff(profile.height_m[::stride][:100_000])).mean()
    base_m = max(stride * profile.step, PLAUSIBLE_BASE_M)
    return profile.step < PLAUSIBLE_STEP_M and rise_m <= PLAUSIBLE_MEAN_SLOPE * base_m


def _crg_profile(path: Path, options: RoadOptions) -> Profile:
    import pyopencrg

    surface = pyopencrg.read(path, check=False)
    report = surface.check()
    if report.errors:
        raise InputError(f"it is not valid OpenCRG: {'; '.join(report.errors)}")
    if any(key.startswith("scale") for key in surface.mods or ()):  # other modifiers only move the road
        surface = surface.apply_mods()
    track = str(options.column or "v=0").strip().lower()
    if track.isdecimal() and 1 <= int(track) <= surface.nv:
        offset_m = float(surface.v[int(track) - 1])
    else:
        offset = re.fullmatch(r"(?:v *= *)?([-+]?\d*\.?\d+)", track)
        offset_m = float(offset[1]) if offset else np.nan
    if not surface.v_min - 1e-9 <= offset_m <= surface.v_max + 1e-9:
        raise InputError(
            f"it has no track {track!r}; give --column v=OFFSET, from {surface.v_min:g} "
            f"to {surface.v_max:g} m to the left, or a long section from 1 to {surface.nv}"
        )
    notes = [f"Read the track {offset_m:g} m left of the centre line."]
    notes += [f"OpenCRG warns: {warning}." for warning in report.warnings]
    if options.units or options.spacing:
        notes.append("Not used: --units and --spacing, since OpenCRG fixes both.")
    stations, height_m = surface.long_section(offset_m)
    return checked_profile(path.name, stations, height_m, "m", *notes)
