"""Roads: generate or read one, fit it to the rig, and say whether the certificate covers it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hil.roads.options import RoadOptions

if TYPE_CHECKING:
    from hil.roads.fit import Coverage, coverage
    from hil.roads.prepare import prepare_road
    from hil.roads.road import Road

__all__ = ["Coverage", "Road", "RoadOptions", "coverage", "prepare_road"]

_HOMES = {"Coverage": "fit", "coverage": "fit", "prepare_road": "prepare", "Road": "road"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that parsing options loads no numerical library.
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
