from contextlib import suppress
from pathlib import Path
from typing import Annotated

from hil.cli import options
from hil.roads import RoadOptions

Policies = Annotated[
    list[str] | None,
    options.option(
        "--policy", "FILE", "A controller for the menu, such as `mine.py:Name`. Repeat it for more."
    ),
]
Roads = Annotated[
    list[str] | None,
    options.option("--road", "FILE", "A road file or a run for the menu. Repeat it for more."),
]
Out = Annotated[
    Path | None, options.option("--out", "DIR", "The folder for the trials. Default: a new one under `runs`.")
]


@options.with_road_options
def command(
    *,
    config: options.Config = "bench",
    policies: Policies = None,
    total_force: options.TotalForce = False,
    budget_n: options.Budget = None,
    roads: Roads = None,
    out: Out = None,
    driver: options.Driver = "sim",
    port: options.Port = None,
    rig: options.Rig = None,
    station: options.Station = None,
    lift_uncertified_limits: options.Lift = False,
    road_options: RoadOptions,
) -> None:
    """Open the lab in a browser: choose, arm, tune and compare trials, in simulation or on the bench."""
    from controller.specs import TOTAL
    from hil.cli import closing
    from hil.cli.operator import TerminalOperator
    from hil.session.lab import run_lab

    with suppress(KeyboardInterrupt):  # the usual way to close it
        run_lab(
            config,
            policies=[TOTAL * total_force + each for each in policies or ()],
            roads=roads or (),
            on_result=closing.show_trial,
            budget_n=budget_n,
            road_options=road_options,
            out=out,
            driver=driver,
            port=port,
            rig=rig,
            station=station,
            lift_uncertified_limits=lift_uncertified_limits,
            operator=TerminalOperator(),
        )
