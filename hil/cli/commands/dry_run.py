from hil.cli import options
from hil.cli.driving import Drive, with_drive


@with_drive
def command(drive: Drive, road: options.Road = None, realtime: options.Realtime = False) -> None:
    """Drive the simulated plant with the supervised controller, flat out or paced."""
    drive(road=road, realtime=realtime)
