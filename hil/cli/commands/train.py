from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from controller.errors import InputError
from hil.cli import options, terminal
from hil.cli.options import option
from hil.learning.methods import Method

if TYPE_CHECKING:
    from controller.config import Config
    from hil.learning.curves import Curves
    from hil.learning.job import Job


_DESCENT, _DDPG = "Descent", "DDPG and Sauté"
How = Annotated[
    Method | None,
    option("--method", None, "Default: `descent`, or `ddpg` with --driver.", case_sensitive=False),
]
Out = Annotated[
    Path | None, option("--out", "DIR", "The training's folder. Default: a new one under `runs`.")
]
Resume = Annotated[Path | None, option("--resume", "DIR", "Finish this training from its last checkpoint.")]
Start = Annotated[
    str | None,
    option(
        "--from", "FILE|none", "The policy to adapt. Default: the config's, if for another plant.", _DESCENT
    ),
]
Updates = Annotated[int | None, option("--updates", "N", "Gradient steps.", _DESCENT, min=1)]
Episodes = Annotated[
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
    episodes: Episodes = None,
    duration_s: Duration = None,
    action_n: Range = None,
    budgets_n: Budgets = None,
    driver: options.Driver = "",
    port: options.Port = None,
    yes: options.Yes = False,
    station: options.Station = None,
    as_json: options.Json = False,
) -> None:
    """Train a policy for a config, in simulation or with `--driver` on the rig, and export it as ONNX.

    `descent` follows gradients through the model, and rides best. `ddpg`, `ddpg-safe` and `ddpg-combined` are
    the paper's three agents. `saute` learns to keep whatever `--budget` it is run with.
    """
    if not all(map(find_spec, ("gymnasium", "jax", "onnx", "optax"))):
        raise InputError('training is an extra: pip install "jounce[train]"')
    method = how or (Method.DDPG if driver else Method.DESCENT)
    _refuse_unused(context, method, bool(driver), bool(resume))

    from controller.config import load_config
    from controller.settings import validate
    from hil.learning.job import Job
    from hil.roads.generate import GENERATORS
    from hil.station import load_station

    if resume:
        job = Job.load(resume)
    else:
        settings = load_config(config)
        if road and road.lower() not in GENERATORS and Path(road).exists():
            road = str(Path(road).resolve())  # so that it can be resumed from any folder
        values = {
            "method": method,
            "config": settings,
            "station": load_station(station),
            "seed": seed,
            "road": road,
            "start": _policy_to_adapt(start, settings) if method is Method.DESCENT else None,
            "updates": updates,
            "episodes": episodes,
            "duration_s": duration_s,
            "action_n": action_n,
            "budgets_n": budgets_n,
            "driver": driver.lower() or None,
        }
        job = validate(Job, values)
    folder, curves = _train(job, resume, out, port, yes)
    _show(job, folder, curves, "YOUR_CONFIG" if resume else config, as_json)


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
            "start": method is Method.DESCENT,
            "updates": method is Method.DESCENT,
            "budgets_n": method is Method.SAUTE,
            "driver": method is Method.DDPG,
            **dict.fromkeys(("episodes", "duration_s", "action_n"), method is not Method.DESCENT),
            **dict.fromkeys(("port", "yes"), on_rig),
        }
        unused = [name for name in given if not takes.get(name, True)]
        why = f"--method {method}" + ("" if on_rig else " in simulation")
    if unused:
        raise InputError(f"{given[unused[0]]} does not go with {why}")


def _policy_to_adapt(start: str | None, config: "Config") -> str | None:
    import controller

    with terminal.progress() as progress:
        controller.load(config, None, progress=progress)  # builds the sets, if this config has none yet
    if start is not None:
        policy = controller.load(config, start).policy
        if policy and (policy.path is None or policy.path.suffix == ".py"):
            raise InputError(f"--from takes an ONNX file, not {start!r}")
    else:
        try:
            policy = controller.load(config).policy
        except InputError:  # such as a policy for another rate
            return None
        policy = policy if policy and policy.notes else None
    return str(policy.path.resolve()) if policy and policy.path else None


def _train(
    job: "Job", resume: Path | None, out: Path | None, port: str | None, yes: bool
) -> tuple[Path, "Curves"]:
    from hil.cli.operator import TerminalOperator
    from hil.learning.job import JOB
    from hil.learning.training import RUNS, train
    from hil.runs.folder import new_folder

    folder = resume or new_folder(out, "train")
    if job.start:
        terminal.note(f"Adapting {Path(job.start).name}.")
    try:
        if job.driver:  # each run has a status line of its own
            return folder, train(job, folder, operator=TerminalOperator(), port=port, yes=yes)
        with terminal.progress() as progress:
            return folder, train(job, folder, progress)
    except BaseException:
        if any(folder.glob("*.npz")):
            terminal.note(f'To go on: jounce train --resume "{folder}"')
        elif not resume:  # nothing was learnt, so leave --out free for the next try
            (folder / JOB).unlink(missing_ok=True)
            for made in (folder / RUNS,) if out else (folder / RUNS, folder):
                with suppress(OSError):
                    made.rmdir()
        raise


def _show(job: "Job", folder: Path, curves: "Curves", config: str, as_json: bool) -> None:
    from hil.learning.curves import PLOTTED
    from hil.learning.training import PLOT, POLICY

    if as_json:
        terminal.print_json(
            {"method": job.method, "folder": folder, "policy": folder / POLICY, "curves": curves}
        )
        return
    source = "Measured" if job.driver not in (None, "sim") else "Simulated"
    for name, curve in curves.items():
        first, last = curve[0], curve[-1]
        table = terminal.table(f"{source}: {name}", "First", "Last")
        for measure in filter(first.__contains__, PLOTTED):
            values = first[measure], last[measure]
            table.add_row(PLOTTED[measure], *("–" if value is None else f"{value:.4g}" for value in values))
        terminal.out.print(table)
        if "refused_actions" in last:
            terminal.say(
                f"The gate refused {last['refused_actions']} exploring actions. Episodes that broke a "
                f"limit: {last['breaks_inside_envelope']} inside the envelope, "
                f"{last['breaks_outside_envelope']} outside."
            )
    terminal.say(f"Curves: {folder / PLOT}")
    budget = " --budget NEWTONS" if job.method is Method.SAUTE else ""
    terminal.say(f'Next: jounce dry-run --config "{config}" --policy "{folder / POLICY}"{budget}', "green")
