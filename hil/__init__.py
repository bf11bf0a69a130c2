"""The world around the controller: drivers, roads, the loop and its records."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import controller  # noqa: F401 (it chooses where kernels are cached, before any is defined)

if TYPE_CHECKING:
    from hil.session.session import Session, run
    from hil.views.loading import load_run

__all__ = ["Session", "load_run", "run"]

_HOMES = {"Session": "hil.session.session", "load_run": "hil.views.loading", "run": "hil.session.session"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that printing help loads no numerical library.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'hil' has no attribute {name!r}")
