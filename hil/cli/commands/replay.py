from typing import Any

from hil.cli import options
from hil.cli.driving import drive, with_driving_options


@with_driving_options
def command(
    road: options.RoadFile,
    realtime: options.Realtime = False,
    driver: options.Driver = "sim",
    port: options.Port = None,
    **shared: Any,
) -> None:
    """Drive a logged road, or an earlier run's road: in simulation, or with `--driver` on the bench."""
    drive(road=road, realtime=realtime, driver=driver, port=port, **shared)
