"""The world around the controller: drivers, roads, the loop and its records."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hil.runs.run import load_run
    from hil.session.run import run

__all__ = ["load_run", "run"]

_HOMES = {"load_run": "hil.runs.run", "run": "hil.session.run"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that printing help loads no numerical library.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'hil' has no attribute {name!r}")
