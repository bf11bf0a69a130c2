"""The error that a user can put right."""

from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the cause and the likely fix; the command line exits with 2."""


def did_you_mean(path: Path, suffix: str) -> str:
    """A hint for a name that lacks its suffix, or for the folder around the file; empty if it is neither."""
    found = sorted(path.glob(f"*{suffix}")) if path.is_dir() else [Path(f"{path}{suffix}")]
    return f"; did you mean {found[0]}?" if found and found[0].is_file() else ""
