"""What `dry-run`, `replay` and `run` share."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import typer

from controller.errors import InputError
from controller.specs import split_specs
from controller.sweeps import parse_sweep
from hil.cli import options, terminal
from hil.roads import RoadOptions

if TYPE_CHECKING:
    from hil.session.arguments import Arguments

Drive = Callable[..., None]  # takes the arguments of `hil.run` in which the commands differ


@options.with_road_options
def _shared_options(
    *,
    config: options.Config = "bench",
    policy: options.Policy = None,
    total_force: options.TotalForce = False,
    budget_n: options.Budget = None,
    duration_s: options.Duration = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    rig: options.Rig = None,
    station: options.Station = None,
    yes: options.Yes = False,
    lift_uncertified_limits: options.Lift = False,
    live: options.Live = False,
    repeat: options.Repeat = 1,
    compare: options.Compare = None,
    sweep: options.Sweep = None,
    as_json: options.Json = False,
    road_options: RoadOptions,
) -> Drive:
    if total_force and not (policy or compare):
        raise InputError("--total-force describes your own policy; name it with --policy")
    if compare is not None and policy is not None and not sweep:
        raise InputError("give --policy or --compare, not both; list every policy in --compare")
    policies: list[Any] = [... if policy is None else policy]
    if compare is not None:
        policies = split_specs(compare)
    drive: Drive = partial(_drive, policies, None if compare is None and repeat == 1 else repeat)
    if sweep:
        swept = ... if policy is None else policy
        drive = partial(_sweep, parse_sweep(sweep), split_specs(compare or ""), repeat, policy=swept)
    return partial(
        drive,
        as_json,
        config=config,
        policy_output="total" if total_force else "adjustment",
        road_options=road_options,
        budget_n=budget_n,
        duration_s=duration_s,
        seed=seed,
        out=out,
        rig=rig,
        station=station,
        yes=yes,
        lift_uncertified_limits=lift_uncertified_limits,
        live=live,
    )


with_drive = options.group("drive", _shared_options)


def _drive(
    policies: list[Any], rounds: int | None, as_json: bool, config: str, **arguments: "Unpack[Arguments]"
) -> None:
    """One run, or an experiment of so many rounds."""
    import hil
    from hil.cli.operator import TerminalOperator

    arguments["operator"] = TerminalOperator()
    aside = redirect_stdout(sys.stderr)  # what a policy prints is no part of the result
    if rounds is None:
        with aside:
            arguments["policy"] = policies[0]
            run = hil.run(config, **arguments)
        from hil.cli import closing  # only now, or the helpers would wait for its slow imports

        closing.show_run(run, as_json)
        ok = run.ok
    else:
        from hil.cli import closing
        from hil.experiment import run_experiment

        with aside:
            result = run_experiment(config, compare=policies, repeat=rounds, **arguments)
        closing.show_experiment(result, as_json)
        ok = result.ok
    if not ok:
        raise typer.Exit(terminal.FAULT)


def _sweep(
    sweep: dict[str, list[Any]],
    compare: list[str],
    rounds: int,
    as_json: bool,
    config: str,
    **arguments: "Unpack[Arguments]",
) -> None:
    from hil.cli import closing
    from hil.cli.operator import TerminalOperator
    from hil.experiment import run_sweep

    arguments["operator"] = TerminalOperator()
    with redirect_stdout(sys.stderr):
        result = run_sweep(config, sweep=sweep, compare=compare, repeat=rounds, **arguments)
    closing.show_sweep(result.tradeoff, result.folder, result.comparison.facts() if as_json else None)
    if not result.ok:
        raise typer.Exit(terminal.FAULT)
