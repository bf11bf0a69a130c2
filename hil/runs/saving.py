"""Writing a file where the user asked for it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from controller.errors import InputError
from hil.runs.folder import replacing


def require_new(*paths: Path) -> None:
    if taken := [path for path in paths if os.path.lexists(path)]:
        raise InputError(f"{taken[0]} exists, and nothing is overwritten; remove it, or give another --out")


@contextmanager
def creating(path: Path) -> Iterator[Path]:
    """As `replacing`, but it makes the folder, and a failure is the user's to put right."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial:
            yield partial
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
