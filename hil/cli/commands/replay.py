from hil.cli import options
from hil.cli.driving import Drive, with_drive


@with_drive
def command(
    drive: Drive,
    road: options.RoadFile,
    realtime: options.Realtime = False,
    driver: options.Driver = "sim",
    port: options.Port = None,
) -> None:
    """Drive a logged road, or an earlier run's road: in simulation, or with `--driver` on the bench."""
    drive(road=road, realtime=realtime, driver=driver, port=port)
