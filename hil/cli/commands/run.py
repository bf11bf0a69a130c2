from typing import Any

from hil.cli import options
from hil.cli.driving import drive, with_driving_options


@with_driving_options
def command(
    driver: options.Driver, port: options.Port = None, road: options.Road = None, **shared: Any
) -> None:
    """Drive the bench. The wiring must have passed `jounce check`."""
    drive(driver=driver, port=port, road=road, **shared)
