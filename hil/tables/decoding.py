"""From a file's bytes to its text."""

from pathlib import Path

from controller.errors import InputError


def decoded(path: Path) -> str:
    """UTF-8, Windows-1252, or the UTF-16 that a byte-order mark announces."""
    from bs4 import UnicodeDammit

    if not (data := path.read_bytes()):
        raise InputError("it is empty, so it holds no rows of plain numbers")
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
