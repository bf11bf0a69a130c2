"""Drivers connect the loop to a station. Any package can add one under the entry point `jounce.drivers`."""

from functools import cache
from importlib.metadata import EntryPoints, entry_points

from controller.errors import InputError
from hil.drivers.base import Driver, DriverError, Sample, Setup

__all__ = ["Driver", "DriverError", "Sample", "Setup", "create_driver"]


def create_driver(name: str, setup: Setup) -> Driver:
    """The installed driver of that name. No device is touched until it is opened."""
    installed = _installed()
    if name.lower() not in installed.names:
        raise InputError(f"no driver {name!r}: use one of {', '.join(sorted(installed.names))}")
    driver: Driver = installed[name.lower()].load()(setup)
    return driver


@cache  # it reads every installed package's metadata
def _installed() -> EntryPoints:
    return entry_points(group="jounce.drivers")
