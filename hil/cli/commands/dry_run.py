from enum import StrEnum
from typing import Annotated

import typer

from hil.cli import options
from hil.cli.driving import Drive, with_drive


class Gate(StrEnum):
    ON = "on"
    OFF = "off"


@with_drive
def command(
    drive: Drive,
    road: options.Road = None,
    realtime: options.Realtime = False,
    gate: Annotated[
        Gate, typer.Option(case_sensitive=False, help="`off` shows what the controller does by itself.")
    ] = Gate.ON,
) -> None:
    """Drive the simulated plant with the supervised controller, flat out or paced."""
    drive(road=road, realtime=realtime, gated=gate is Gate.ON)
