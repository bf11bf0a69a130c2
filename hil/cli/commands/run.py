from hil.cli import options
from hil.cli.driving import Drive, with_drive


@with_drive
def command(
    drive: Drive, driver: options.Driver, port: options.Port = None, road: options.Road = None
) -> None:
    """Drive the bench. The wiring must have passed `jounce check`."""
    drive(driver=driver, port=port, road=road)
