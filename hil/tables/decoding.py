"""From a file's bytes to its text."""

from pathlib import Path

import pyarrow as pa

from controller.errors import InputError

LONGEST_MARK_BYTES = 4


def open_text(path: Path) -> pa.NativeFile:
    """With no byte-order mark, and a byte for each digit or separator: UTF-16 becomes UTF-8.

    Any other file stays on the disk, since making room for a long one costs as much as parsing it.
    """
    from bs4.dammit import EncodingDetector

    with path.open("rb") as file:
        if not (start := file.read(LONGEST_MARK_BYTES)):
            raise InputError("it is empty, so it holds no rows of plain numbers")
        start, announced = EncodingDetector.strip_byte_order_mark(start)
        if file.seekable() and not announced:
            return pa.OSFile(bytes(path))
        data = start + file.read()
    return pa.BufferReader(
        data if announced in (None, "utf-8") else data.decode(str(announced), "replace").encode()
    )


def whole(source: pa.NativeFile) -> bytes:
    return bytes(source.read_at(source.size(), 0))


def decoded(data: bytes) -> str:
    """Any whole lines of `open_text`, from UTF-8 or else Windows-1252."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(data, ["utf-8", "windows-1252"]).unicode_markup or ""
