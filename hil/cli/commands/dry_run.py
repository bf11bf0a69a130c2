from typing import Any

from hil.cli import options
from hil.cli.driving import drive, with_driving_options


@with_driving_options
def command(road: options.Road = None, realtime: options.Realtime = False, **shared: Any) -> None:
    """Drive the simulated plant with the supervised controller, flat out or paced."""
    drive(road=road, realtime=realtime, **shared)
