"""`jounce evaluate`."""

import math
import sys
from contextlib import redirect_stdout
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from controller.errors import InputError
from hil.cli import options, terminal
from hil.roads import RoadOptions

if TYPE_CHECKING:
    from hil.learning.evaluation import Evaluation, Result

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
            "--policy", metavar="FILE", help="ONNX or `file.py:Name`; repeat for more. Default: the config's."
        ),
    ] = None,
    baselines: Annotated[
        str,
        typer.Option(
            metavar="A,B,...", help="What else to ride. Plain `lqr` is always there, as the measure."
        ),
    ] = "passive,lqr,retuned,mpc",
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
    """Compare policies with passive, LQR, a retuned LQR and MPC, over many simulated episodes."""
    from controller.config import load_config
    from controller.policies.loading import FROM_CONFIG
    from hil.learning.evaluation import evaluate

    if total_force and not policies:
        raise InputError("--total-force describes your own policy; name it with --policy")
    if rig and friction_n is not None:
        raise InputError("a reference rig has its own friction; give --rig or --friction, not both")
    changes = {
        "simulation": {} if friction_n is None else {"friction_n": friction_n},
        "gate": {"withdraw_on_model_error": False} if no_monitor else {},
        "budget": {} if budget_n is None else {"force_rms_n": budget_n},
    }
    with terminal.progress() as progress, redirect_stdout(sys.stderr):
        evaluation = evaluate(
            load_config(config, **changes),
            policies or [FROM_CONFIG],
            baselines=baselines.lower().replace(",", " ").split(),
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
    if as_json:
        terminal.print_json(evaluation.facts())
    else:
        _show(evaluation)


def _show(evaluation: "Evaluation") -> None:
    from hil.views.charts import digits

    course, seeds = evaluation.course, evaluation.seeds
    discomfort = "Cost, Σ|accel|" if course.discomfort == "cost" else "RMS accel, m/s²"
    ride = terminal.table("Controller", "Gate", discomfort, "Against plain LQR", "Force rate, N/s")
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
            *who,
            result.mean(course.discomfort).text(),
            "1" if measures is result.lqr else result.ratio(course.discomfort).text(),
            result.mean("rms_force_rate_n_per_s").text(),
        )
        safety.add_row(
            *who,
            digits(measures["peak_body_accel_mps2"].max()),
            digits(1000 * measures["peak_travel_m"].max()),
            f"{100 * measures['overridden'].mean():.2f}",
            _breaches(result),
        )
    terminal.out.print(ride, "", safety, "")
    span = f"{len(seeds):,} episodes from seed {seeds.start}, with 95 % confidence intervals"
    cars = ", with scattered cars" if course.scatter else ""
    rig = f" with the {evaluation.rig} rig" if evaluation.rig else ""
    terminal.say(f"Simulated{rig} on {evaluation.road}{cars}: {span if len(seeds) > 1 else 'one episode'}.")
    for note in evaluation.notes:
        terminal.note(note)


def _breaches(result: "Result") -> str:
    share, low, high = (100 * each for each in result.mean("broke_limit"))
    return f"{share:.2f} (≤{high:.2f})" if low <= high else f"{share:.0f}"
