"""Units, and finding one in a column's name."""

import re
import unicodedata
from typing import NamedTuple


class Unit(NamedTuple):
    quantity: str
    to_si: float


_SPELLINGS = {
    Unit("length", 1.0): "m metre metres meter meters",
    Unit("length", 1e3): "km",
    Unit("length", 1e-2): "cm",
    Unit("length", 1e-3): "mm millimetre millimetres millimeter millimeters",
    Unit("length", 1e-6): "um μm micron microns",
    Unit("length", 0.0254): "in inch inches",
    Unit("length", 0.0254e-3): "mil mils",
    Unit("length", 0.3048): "ft foot feet",
    Unit("length", 0.9144): "yd",
    Unit("length", 1609.344): "mi mile miles",
    Unit("time", 1.0): "s sec secs second seconds",
    Unit("time", 1e-3): "ms msec msecs millis millisecond milliseconds",
    Unit("time", 1e-6): "us μs usec usecs μsec μsecs micros microsecond microseconds",
    Unit("time", 1e-9): "ns nsec nsecs nanos nanosecond nanoseconds",
    Unit("time", 60.0): "minute minutes",
    Unit("time", 3600.0): "hour hours",
    Unit("speed", 1.0): "m/s mps m_s",
    Unit("speed", 1e-3): "mm/s mm_s",
    Unit("speed", 1 / 3.6): "km/h kmh kph km_h",
    Unit("speed", 0.44704): "mph",
    Unit("acceleration", 1.0): "m/s2 m/s/s mps2 ms2 m_s2 ms-2",
    Unit("acceleration", 1e-3): "mm/s2",
    Unit("acceleration", 0.3048): "ft/s2",
    Unit("acceleration", 9.80665): "g",
    Unit("force", 1.0): "n newton newtons",
    Unit("force", 1e3): "kn",
    Unit("force", 4.4482216152605): "lbf",
    Unit("voltage", 1.0): "v volt volts",
}
UNITS = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}

_BRACKETS = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]")
_SUFFIX = re.compile(rf"(?<=\w)[ _/,:.-]+({'|'.join(map(re.escape, UNITS))})$")
# These only look like units: the sprung and unsprung heights, and a struct's field for the distance.
_SUBSCRIPT = re.compile(r"\bz_(?=(r|s|us)\b)")
_FIELD_S = ".s"
# These mean nothing else, so they are units wherever they stand: `millis`, `mm_left`.
_PLAIN_LENGTHS = "mm cm km μm ft feet inch inches microns (?:milli)?met(?:re|er)s"
_PLAIN_TIMES = "ms μs [mμun]?secs? (?:milli|micro|nano)(?:second)?s seconds minutes hours"
_PLAIN = "|".join(f"{_PLAIN_LENGTHS} {_PLAIN_TIMES}".split())
_ANYWHERE = re.compile(rf"(?<![^\W_])({_PLAIN})(?![^\W_]|/|.*\.)")
# These are units only on a clock: `z_min` is none.
_CLOCK_UNIT = re.compile(r"(?<![a-z])((?:t|time)[\W_]+)(min|h)[rs]?\b")


def spelling(text: str) -> str:
    """A unit as UNITS spells it: `[M/s²]` is `m/s2`."""
    return re.sub(r"[\s^()\[\]{}]", "", _folded(text)).rstrip(".")


def split_unit(label: str) -> tuple[str, str | None]:
    """The label's words in lower case, and its unit: `Elevation (mm)`, `z_mm` or `z / mm`.

    Brackets that hold no known unit are returned as one, so that the caller asks rather than assumes.
    """
    label = _folded(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", label))
    label = _SUBSCRIPT.sub("z", label)
    label = _CLOCK_UNIT.sub(lambda match: match[1] + ("hours" if match[2] == "h" else "minutes"), label)
    bracketed = list(_BRACKETS.finditer(label))
    known = [match for match in bracketed if spelling(match[1]) in UNITS]
    match = known[0] if known else _SUFFIX.search(label)
    if not match and not any(each[1] for each in bracketed):
        match = _ANYWHERE.search(label)
    if match and match[0] != _FIELD_S:
        return f"{label[: match.start()]} {label[match.end() :]}".strip(), spelling(match[1])
    return label, (spelling(bracketed[-1][1]) or None) if bracketed else None


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit.strip()})" if unit.strip() else name


def speaks_of_units(remark: str) -> bool:
    """Whether it names a unit other than metres and seconds: `Heights in mm`, but not `Every 25 mm`."""
    words = re.findall(r"[\d.]+ ?[^\W\d_]+|[^\W_]+(?:/\w+)?", _folded(remark)[:1000])
    if words[-1:] == ["in"] and {"unit", "units"} & set(words):
        return True
    return any(re.fullmatch(_PLAIN, word) and UNITS[word].to_si != 1 for word in words)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("^", "").replace("−", "-").strip()
