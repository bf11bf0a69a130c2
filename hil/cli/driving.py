"""What `dry-run`, `replay` and `run` share."""

import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import typer

from controller.errors import InputError
from hil.cli import options, terminal


def with_driving_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command all the options of `drive` after its own. They arrive in its `**shared`."""
    both = (*inspect.signature(command).parameters.values(), *inspect.signature(drive).parameters.values())
    named = [each for each in both if each.kind is not each.VAR_KEYWORD]
    command.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in named}
    return command


def drive(
    *,
    config: options.Config = "bench",
    policy: options.Policy = None,
    total_force: options.TotalForce = False,
    budget_n: options.Budget = None,
    duration_s: options.Duration = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    station: options.Station = None,
    yes: options.Yes = False,
    live: options.Live = False,
    repeat: options.Repeat = 1,
    compare: options.Compare = None,
    speed_mps: options.Speed = None,
    units: options.Units = None,
    spacing: options.Spacing = None,
    scale: options.Scale = None,
    column: options.Column = None,
    as_json: options.Json = False,
    **settings: Any,
) -> None:
    """One run, or an experiment of several. `settings` go to `hil.run` as they are."""
    import hil
    from hil.cli.operator import TerminalOperator
    from hil.roads import RoadOptions

    if total_force and not (policy or compare):
        raise InputError("--total-force describes your own policy; name it with --policy")
    if compare is not None and policy is not None:
        raise InputError("give --policy or --compare, not both; list every policy in --compare")
    settings |= {
        "policy_output": "total" if total_force else "adjustment",
        "road_options": RoadOptions(speed_mps, units, spacing, scale, column),
        "budget_n": budget_n,
        "duration_s": duration_s,
        "seed": seed,
        "out": out,
        "station": station,
        "yes": yes,
        "live": live,
        "operator": TerminalOperator(),
    }
    chosen = ... if policy is None else policy
    aside = redirect_stdout(sys.stderr)  # what a policy prints is no part of the result
    if compare is None and repeat == 1:
        from hil.cli.closing import show_run

        with aside:
            run = hil.run(config, policy=chosen, **settings)
        ok = show_run(run, as_json)
    else:
        from hil.cli.experiment import show
        from hil.experiment import run_experiment

        policies = [chosen] if compare is None else [*filter(None, map(str.strip, compare.split(",")))]
        with aside:
            result = run_experiment(config, compare=policies, repeat=repeat, **settings)
        ok = show(result, as_json)
    if not ok:
        raise typer.Exit(terminal.FAULT)
