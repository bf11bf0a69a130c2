"""What `dry-run`, `replay` and `run` share."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from controller.errors import InputError
from hil.cli import terminal

if TYPE_CHECKING:
    from hil.runs import Run


def drive(
    *,
    policy: str | None,
    total_force: bool,
    seed: int,
    out: Path | None,
    repeat: int,
    compare: str | None,
    as_json: bool,
    yes: bool,
    speed_mps: float | None,
    units: str | None,
    spacing: float | None,
    scale: float | None,
    column: str | None,
    **settings: Any,
) -> None:
    """One run, or an experiment of several. `settings` go to `hil.run` as they are."""
    import hil
    from hil.cli.operator import TerminalOperator
    from hil.roads import RoadOptions

    operator = TerminalOperator()

    def trial(policy: str | None, index: int, folder: Path | None) -> "Run":
        nonlocal yes
        with redirect_stdout(sys.stderr):  # what a policy prints is no part of the result
            run = hil.run(
                policy=... if policy is None else policy,
                policy_output="total" if total_force else "adjustment",
                seed=seed + index,
                road_options=RoadOptions(speed_mps, units, spacing, scale, column),
                out=folder,
                yes=yes,
                operator=operator,
                **settings,
            )
        yes = True  # the operator's word covers a whole experiment
        return run

    if total_force and not (policy or compare):
        raise InputError("--total-force describes your own policy; name it with --policy")
    if compare is None and repeat == 1:
        from hil.cli.closing import show_run

        ok = show_run(trial(policy, 0, out), as_json)
    elif compare is not None and policy is not None:
        raise InputError("give --policy or --compare, not both; list every policy in --compare")
    else:
        from hil.cli.experiment import show
        from hil.experiment import run_experiment

        policies = [policy] if compare is None else [name.strip() for name in compare.split(",")]
        ok = show(run_experiment(trial, policies, repeat, out), as_json)
    if not ok:
        raise typer.Exit(terminal.FAULT)
