"""A run is a folder: record it, open it, check it, summarise it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hil.runs.run import Run, load_run

__all__ = ["Run", "load_run"]


def __getattr__(name: str) -> Any:
    # Imported on first use, which keeps pyarrow out of the loop's process.
    if name in __all__:
        from hil.runs import run

        return getattr(run, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
