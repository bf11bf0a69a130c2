"""UMTRI's ERD files, in their text form, as profilers and ProVAL write them."""

import re
from pathlib import Path

import numpy as np

from controller.errors import InputError
from hil.tables.column import Column
from hil.tables.decoding import decoded, open_text, whole
from hil.tables.limits import MAX_COLUMNS, require_at_most
from hil.tables.units import with_unit

TEXT_BY_SAMPLE = 5
KEYWORD_WIDTH = 8


def read_erd(path: Path) -> list[Column]:
    """The channels, then the axis, which the file gives only as a start and a step."""
    with open_text(path) as source:
        text = re.sub(r"\r\n?", "\n", decoded(whole(source))).lstrip()
    end = re.search(r"^END[ \t]*$", text, re.MULTILINE | re.IGNORECASE)
    if not text.upper().startswith("ERDFILEV2") or not end:
        raise InputError("an ERD file starts with ERDFILEV2.00, and its header closes with END")
    header = re.sub(r"\n&\d+ *", "", text[: end.start()])
    _, layout, *lines = (line for line in header.splitlines() if line.strip())
    channels, samples, _, _, number_type, step = map(float, layout.replace(",", " ").split()[:6])
    if number_type != TEXT_BY_SAMPLE:
        raise InputError(
            f"ERD number type {number_type:g} is not read; export it as text ERD, which is type 5"
        )
    require_at_most(int(channels), MAX_COLUMNS, "channels")
    keywords = {line[:KEYWORD_WIDTH].strip().upper(): line[KEYWORD_WIDTH:] for line in lines}

    numbers = _numbers(text[end.end() :])
    if channels < 1 or len(numbers) % channels or samples not in (-1, len(numbers) / channels):
        promised = f"{samples:g} samples of " if samples >= 0 else ""
        raise InputError(
            f"its header promises {promised}{channels:g} channels, but {len(numbers)} numbers follow"
        )
    by_channel = numbers.reshape(-1, int(channels))
    by_channel = by_channel * _numbers(keywords.get("GAIN", "1")) + _numbers(keywords.get("OFFSET", "0"))

    def field(keyword: str, channel: int, width: int) -> str:
        return keywords.get(keyword, "")[channel * width : (channel + 1) * width].strip()

    columns = [
        Column(
            with_unit(field("LONGNAME", at, 32) or field("SHORTNAM", at, 8), field("UNITSNAM", at, 8)),
            values.copy(),
        )
        for at, values in enumerate(by_channel.T)
    ]
    axis = float(keywords.get("XSTART", 0)) + step * np.arange(len(by_channel))
    return [
        *columns,
        Column(with_unit(f"x {keywords.get('XLABEL', '').strip()}", keywords.get("XUNITS", "")), axis),
    ]


def _numbers(text: str) -> np.ndarray:
    """Fortran's formats let a negative number touch the one before it."""
    return np.array(re.sub(r"(?<=[\d.])-", " -", text).replace(",", " ").split(), dtype=float)
