from hil.cli import options
from hil.cli.driving import drive


def command(
    driver: options.Driver,
    config: options.Config = "bench",
    policy: options.Policy = None,
    total_force: options.TotalForce = False,
    budget_n: options.Budget = None,
    road: options.Road = None,
    duration_s: options.Duration = None,
    seed: options.Seed = 0,
    out: options.Out = None,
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
    """Drive the bench. The wiring must have passed `jounce check`."""
    drive(**locals())
