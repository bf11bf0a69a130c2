"""The control law: no clock, no device, no terminal."""

from typing import TYPE_CHECKING, Any

from controller.folders import cache_kernels_where_writable

if TYPE_CHECKING:
    from controller.supervisor import load

__all__ = ["load"]

cache_kernels_where_writable()


def __getattr__(name: str) -> Any:
    # Imported on first use, so that reading a config or printing help loads no numerical library.
    if name == "load":
        from controller.supervisor import load

        return load
    raise AttributeError(f"module 'controller' has no attribute {name!r}")
