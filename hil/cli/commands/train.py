"""`jounce train`."""

from importlib.util import find_spec
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from controller.errors import InputError
from hil.cli import options, terminal
from hil.cli.options import option
from hil.learning import Method

if TYPE_CHECKING:
    from hil.learning.curves import Curves
    from hil.learning.settings import Settings


_DESCENT, _DDPG = "Descent", "DDPG, Sauté and MBPO"
How = Annotated[
    Method | None,
    option("--method", None, "Default: `descent`, or `mbpo` with --driver.", case_sensitive=False),
]
Out = Annotated[
    Path | None, option("--out", "DIR", "The training's folder. Default: a new one under `runs`.")
]
Resume = Annotated[Path | None, option("--resume", "DIR", "Finish this training from its last checkpoint.")]
Start = Annotated[
    str | None,
    option(
        "--from",
        "FILE|none",
        "The policy to start from. For descent, the config's if that is for another plant.",
    ),
]
Updates = Annotated[int | None, option("--updates", "N", "Gradient steps.", _DESCENT, min=1)]
Preview = Annotated[
    float | None,
    option(
        "--preview", "SECONDS", "How far ahead the policy sees the road, up to 1.", _DESCENT, min=0, max=1
    ),
]
TyreWeight = Annotated[
    float, option("--tyre-weight", "W", "What tyre load counts for beside comfort. Try 0.1.", _DESCENT, min=0)
]
NoMemory = Annotated[
    bool, option("--no-memory", None, "A network on the state alone, as for `Supervisor.step`.", _DESCENT)
]
EpisodeCount = Annotated[
    int | None, option("--episodes", "N", "Exploring episodes, for each agent.", _DDPG, min=1)
]
Duration = Annotated[
    float | None,
    option("--duration", "SECONDS", "Of an episode. Default: 5, or the whole of a road file.", _DDPG, min=1),
]
Range = Annotated[float | None, option("--range", "NEWTONS", "The largest adjustment, either way.", _DDPG)]
Budgets = Annotated[
    tuple[float, float] | None,
    option("--budgets", "LOW HIGH", "For `saute`: RMS forces to learn, in N.", _DDPG),
]


def command(
    context: typer.Context,
    config: options.Config = "bench",
    how: How = None,
    road: options.Road = None,
    seed: options.Seed = 0,
    out: Out = None,
    resume: Resume = None,
    start: Start = None,
    updates: Updates = None,
    preview_s: Preview = None,
    tyre_weight: TyreWeight = 0.0,
    no_memory: NoMemory = False,
    episodes: EpisodeCount = None,
    duration_s: Duration = None,
    action_n: Range = None,
    budgets_n: Budgets = None,
    driver: options.Driver = "",
    port: options.Port = None,
    rig: options.Rig = None,
    yes: options.Yes = False,
    station: options.Station = None,
    as_json: options.Json = False,
) -> None:
    """Train a policy for a config, in simulation or with `--driver` on the rig, and export it as ONNX.

    `descent` follows gradients through the model, and rides best. `ddpg`, `ddpg-safe` and `ddpg-combined` are
    the paper's three agents. `saute` learns to keep whatever `--budget` it is run with. `mbpo` learns on
    a rig, from LQR or `--from` a policy.
    """
    if not all(map(find_spec, ("gymnasium", "jax", "onnx", "optax"))):
        raise InputError('training is an extra: pip install "jounce[train]"')
    method = how or (Method.MBPO if driver else Method.DESCENT)
    _refuse_unused(context, method, bool(driver), bool(resume))

    from controller.config import load_config
    from controller.settings import validate
    from hil.learning.folder import load_settings, new_training
    from hil.learning.settings import Settings
    from hil.learning.training import starting_point
    from hil.roads.naming import is_generated
    from hil.runs.folder import owning
    from hil.simulation.reference_rigs import on_rig, require_simulated
    from hil.station.settings import load_station

    if resume:
        settings = load_settings(resume)
    else:
        require_simulated(rig, driver, driver.lower() == "sim")
        loaded = on_rig(load_config(config), rig)
        origin = {}
        if method is Method.DESCENT:
            origin = starting_point(loaded, start, preview_s, not no_memory)._asdict()
        elif start:
            origin = {"start": starting_point(loaded, start, None, False).start}
        if road and not is_generated(road) and Path(road).exists():
            road = str(Path(road).resolve())  # so that it can be resumed from any folder
        values = {
            "method": method,
            "config": loaded,
            "station": load_station(station),
            "seed": seed,
            "road": road,
            **origin,
            "tyre_weight": tyre_weight,
            "updates": updates,
            "episodes": episodes,
            "duration_s": duration_s,
            "action_n": action_n,
            "budgets_n": budgets_n,
            "driver": driver.lower() or None,
            "rig": rig and rig.lower(),
        }
        settings = validate(Settings, values)
    with owning(resume) if resume else new_training(out) as folder:
        curves = _train(settings, folder, port, yes)
    _show(settings, folder, curves, "YOUR_CONFIG" if resume else config, as_json)


def _refuse_unused(context: typer.Context, method: Method, on_rig: bool, resuming: bool) -> None:
    given = {
        str(each.name): each.opts[0]
        for each in context.command.params
        if getattr(context.get_parameter_source(str(each.name)), "name", None) == "COMMANDLINE"
    }
    if resuming:
        unused = [name for name in given if name not in ("resume", "port", "yes", "as_json")]
        why = "--resume, which goes on as the training began"
    else:
        takes = {
            "start": method in (Method.DESCENT, Method.MBPO),
            **dict.fromkeys(("updates", "preview_s", "tyre_weight", "no_memory"), method is Method.DESCENT),
            "budgets_n": method is Method.SAUTE,
            "driver": method in (Method.DDPG, Method.MBPO),
            **dict.fromkeys(("episodes", "duration_s", "action_n"), method is not Method.DESCENT),
            **dict.fromkeys(("port", "rig", "yes"), on_rig),
        }
        unused = [name for name in given if not takes.get(name, True)]
        why = f"--method {method}" + ("" if on_rig else " in simulation")
    if unused:
        raise InputError(f"{given[unused[0]]} does not go with {why}")


def _train(settings: "Settings", folder: Path, port: str | None, yes: bool) -> "Curves":
    from hil.cli.operator import TerminalOperator
    from hil.learning.folder import has_begun
    from hil.learning.training import train

    if settings.start:
        terminal.note(f"Adapting {Path(settings.start).name}.")
    try:
        if settings.driver:  # each run has a status line of its own
            return train(settings, folder, operator=TerminalOperator(), port=port, yes=yes)
        with terminal.progress() as progress:
            return train(settings, folder, progress)
    except BaseException:
        if has_begun(folder):
            terminal.note(f'To go on: jounce train --resume "{folder}"')
        raise


def _show(settings: "Settings", folder: Path, curves: "Curves", config: str, as_json: bool) -> None:
    from hil.learning.curves import PLOTTED
    from hil.learning.folder import PLOT, POLICY

    if as_json:
        terminal.print_json(
            {"method": settings.method, "folder": folder, "policy": folder / POLICY, "curves": curves}
        )
        return
    source = "Measured" if settings.driver not in (None, "sim") else "Simulated"
    for name, curve in curves.items():
        chosen_by = {"descent": "score", "mbpo": "rms_body_accel_mps2"}.get(name)
        first, kept = curve[0], min(curve, key=itemgetter(chosen_by)) if chosen_by else curve[-1]
        along = next(iter(first))
        table = terminal.table(f"{source}: {name}", "First", f"Kept: {along} {kept[along]}")
        for measure in filter(first.__contains__, PLOTTED):
            values = first[measure], kept[measure]
            table.add_row(PLOTTED[measure], *("–" if value is None else f"{value:.4g}" for value in values))
        terminal.out.print(table)
        if "refused_actions" in kept:
            terminal.say(f"The gate refused {curve[-1]['refused_actions']} exploring actions.")
            if not settings.driver:  # on a rig, a broken limit ends the training and is not counted
                inside, outside = kept["breaks_inside_envelope"], kept["breaks_outside_envelope"]
                terminal.say(f"Episodes that broke a limit: {inside} on covered roads, {outside} on others.")
    terminal.say(f"Curves: {folder / PLOT}")
    budget = " --budget NEWTONS" if settings.method is Method.SAUTE else ""
    terminal.say(f'Next: jounce dry-run --config "{config}" --policy "{folder / POLICY}"{budget}', "green")
