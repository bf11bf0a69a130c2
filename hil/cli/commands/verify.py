import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from hil.cli import options, terminal


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    policy: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.py:NAME", help="Run this Python policy, in place of its recorded proposals."
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Recompute every decision of a run from its record."""
    from hil.runs.admission import TOLERANCE_N
    from hil.runs.verify import verify
    from hil.views.loading import load_run

    with terminal.progress() as progress, redirect_stdout(sys.stderr):
        loaded = load_run(run)
        result = verify(loaded, policy, progress)
    if as_json:
        terminal.print_json({"ok": result.ok, **asdict(result)})
    elif not result.ok:
        terminal.say("The record does not reproduce:", "bold red")
        for problem in result.problems:
            terminal.say(f"  {problem}")
    elif not result.recomputed:
        terminal.say(
            f"Checked {result.ticks} ticks: the hashes and conversions hold, and the run's own sets admit "
            "each force that the gate certified. An older controller made them, so they were not recomputed.",
            "green",
        )
    elif result.exact:
        terminal.say(f"Verified: all {result.ticks} decisions reproduce exactly.", "green")
    else:
        terminal.say(
            f"Verified on another build or machine: all {result.ticks} forces are admissible, and "
            f"reproduce within {result.largest_difference_n:.1e} N (tolerance {TOLERANCE_N:g} N).",
            "green",
        )
    if loaded.outcome.fault:
        terminal.note(f"Only the ticks on record were checked: {loaded.outcome.fault}.")
    if result.recomputed and not result.policy_rerun:
        terminal.note(
            "The policy is Python code, so its recorded proposals were used; --policy runs it again."
        )
    if not result.ok:
        raise typer.Exit(terminal.FAULT)
