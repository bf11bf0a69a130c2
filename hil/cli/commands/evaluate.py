"""`jounce evaluate`."""

import math
import sys
from contextlib import nullcontext, redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from controller.errors import InputError
from controller.sweeps import parse_sweep
from hil.cli import options, terminal
from hil.roads import RoadOptions

if TYPE_CHECKING:
    from hil.learning.results import Evaluation, Result

_WORKERS = "Workers"


class Gate(StrEnum):
    ON = "on"
    OFF = "off"
    BOTH = "both"


@options.with_road_options
def command(
    config: options.Config = "bench",
    policies: Annotated[
        list[str] | None,
        typer.Option(
            "--policy",
            metavar="FILE",
            help="ONNX, MAT or `file.py:Name`; repeat for more. Default: the config's.",
        ),
    ] = None,
    baselines: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,...",
            help="What else to ride. Plain `lqr` is always there, as the measure. "
            "Default: `passive,lqr,retuned,mpc,isolator,bound`, and in a sweep the first two.",
        ),
    ] = None,
    sweep: options.Sweep = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For a sweep's table and plot. Default: under `runs`.")
    ] = None,
    road: options.Road = None,
    episodes: Annotated[int, typer.Option(metavar="N", help="Each has the next seed.")] = 100,
    gate: Annotated[
        Gate, typer.Option(case_sensitive=False, help="Ride with the gate, without, or both.")
    ] = Gate.ON,
    scatter: Annotated[
        bool, typer.Option("--scatter", help="Draw each car's masses within ±10 % and springs within ±20 %.")
    ] = False,
    friction_n: Annotated[
        float | None, typer.Option("--friction", metavar="NEWTONS", help="The simulated car's friction.")
    ] = None,
    no_monitor: Annotated[
        bool, typer.Option("--no-monitor", help="Keep a policy on when the car does not match the model.")
    ] = False,
    total_force: options.TotalForce = False,
    budget_n: options.Budget = None,
    duration_s: options.Duration = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=1024, help="Default: one for each core.", rich_help_panel=_WORKERS
        ),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to use.", rich_help_panel=_WORKERS)
    ] = None,
    rig: options.Rig = None,
    station: options.Station = None,
    *,
    road_options: RoadOptions,
) -> None:
    """Compare policies with LQR, its best rivals and the bound on them all, over many simulated episodes."""
    from controller.config import load_config
    from controller.policies.loading import FROM_CONFIG
    from hil.learning.evaluation import evaluate
    from hil.runs.folder import owning_new

    if total_force and not policies:
        raise InputError("--total-force describes your own policy; name it with --policy")
    if rig and friction_n is not None:
        raise InputError("a reference rig has its own friction; give --rig or --friction, not both")
    if out and not sweep:
        raise InputError("--out is for the files of a --sweep; keep any other result with --json")
    changes = {
        "simulation": {} if friction_n is None else {"friction_n": friction_n},
        "gate": {"withdraw_on_model_error": False} if no_monitor else {},
        "budget": {} if budget_n is None else {"force_rms_n": budget_n},
    }
    room = owning_new(out, "sweep") if sweep else nullcontext(Path())
    with room as folder, terminal.progress() as progress, redirect_stdout(sys.stderr):
        evaluation = evaluate(
            load_config(config, **changes),
            policies or [FROM_CONFIG],
            sweep=parse_sweep(sweep) if sweep else None,
            baselines=None if baselines is None else baselines.lower().replace(",", " ").split(),
            gates={Gate.ON: [True], Gate.OFF: [False], Gate.BOTH: [True, False]}[gate],
            road=road,
            episodes=episodes,
            seed=seed,
            scatter=scatter,
            duration_s=duration_s,
            road_options=road_options,
            policy_output="total" if total_force else "adjustment",
            rig=rig,
            station=station,
            jobs=jobs,
            cluster=cluster,
            progress=progress,
        )
        if evaluation.tradeoff:
            evaluation.tradeoff.save(folder)
    if evaluation.tradeoff:
        from hil.cli.closing import show_sweep

        show_sweep(evaluation.tradeoff, folder, evaluation.facts() if as_json else None)
    elif as_json:
        terminal.print_json(evaluation.facts())
    else:
        _show(evaluation)


def _show(evaluation: "Evaluation") -> None:
    from hil.views.charts import digits

    course = evaluation.course
    discomfort = "Cost,\nΣ|accel|" if course.discomfort == "cost" else "RMS accel,\nm/s²"
    ride = terminal.table(
        "Controller", "Gate", discomfort, "Against\nplain LQR", "Tyre load,\nRMS N", "Force rate,\nN/s"
    )
    safety = terminal.table(
        "Controller",
        "Gate",
        "Worst accel,\nm/s²",
        "Worst travel,\nmm",
        "Overridden,\n% of ticks",
        "Broke a limit,\n% of episodes",
    )
    for result in evaluation.results:
        measures, name = result.measures, terminal.plain(result.name)
        if result.name not in ("passive", "lqr") and (acted := measures["acted"].mean()) < 1:
            name += f" (acted {math.floor(100 * acted)} % of the time)"
        who = name, "on" if result.gated else "off"
        ride.add_row(
            name + " *" * bool(result.interfered),
            who[1],
            result.mean(course.discomfort).text(),
            "1" if measures is result.lqr else result.ratio(course.discomfort).text(),
            *(digits(measures[size].mean()) for size in ("rms_tyre_load_n", "rms_force_rate_n_per_s")),
        )
        safety.add_row(
            *who,
            digits(measures["peak_body_accel_mps2"].max()),
            digits(1000 * measures["peak_travel_m"].max()),
            f"{100 * measures['overridden'].mean():.2f}",
            _breaches(result),
        )
    if bound := evaluation.bound():
        ride.add_row("bound", "–", *(each.text() for each in bound.values()), "–", "–")
    terminal.out.print(ride)
    if any(result.interfered for result in evaluation.results):
        terminal.say("* Not its own ride alone: the gate or LQR drove for part of it.", "yellow")
    terminal.out.print("", safety, "")
    terminal.say(evaluation.caption)
    for note in evaluation.notes:
        terminal.note(note)


def _breaches(result: "Result") -> str:
    share, low, high = (100 * each for each in result.mean("broke_limit"))
    return f"{share:.2f} (≤{high:.2f})" if low <= high else f"{share:.0f}"
