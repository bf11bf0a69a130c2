"""Roads: generate or read one, condition it and grade it. They know no station and no run."""

from typing import TYPE_CHECKING, Any

from hil.roads.options import RoadOptions

if TYPE_CHECKING:
    from hil.roads.road import Road

__all__ = ["Road", "RoadOptions"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that parsing options loads no numerical library.
    if name == "Road":
        from hil.roads.road import Road

        return Road
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
