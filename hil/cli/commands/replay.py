from typing import Annotated

import typer

from hil.cli import options
from hil.cli.driving import drive


def command(
    road: Annotated[str, typer.Argument(metavar="FILE", help="A road file or a run's folder.")],
    config: options.Config = "bench",
    policy: options.Policy = None,
    total_force: options.TotalForce = False,
    budget_n: options.Budget = None,
    duration_s: options.Duration = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    realtime: options.Realtime = False,
    driver: options.Driver = "sim",
    port: options.Port = None,
    yes: options.Yes = False,
    station: options.Station = None,
    live: options.Live = False,
    repeat: options.Repeat = 1,
    compare: options.Compare = None,
    speed_mps: options.Speed = None,
    units: options.Units = None,
    spacing: options.Spacing = None,
    scale: options.Scale = None,
    column: options.Column = None,
    as_json: options.Json = False,
) -> None:
    """Drive a logged road, or an earlier run's road: in simulation, or with `--driver` on the bench."""
    drive(**locals())
