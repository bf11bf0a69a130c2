from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from controller.errors import InputError
from hil.cli import options, terminal

if TYPE_CHECKING:
    from hil.identification.result import Identification

_LOGS = "Other software's logs"
Files = Annotated[
    list[Path] | None,
    typer.Argument(metavar="FILE", help="Run folders, or the CSV and MAT files of recordings."),
]
Signals = Annotated[
    list[str] | None,
    typer.Option(
        "--signal",
        metavar="ROLE=N|NAME",
        help="The column of `force`, `road`, `wheel`, `body`, `travel` or `time`, counted across the files.",
        rich_help_panel=_LOGS,
    ),
]
Units = Annotated[
    str | None,
    typer.Option("--units", metavar="TIME,HEIGHT", help="Such as `ms,mm`.", rich_help_panel=_LOGS),
]
Spacing = Annotated[
    float | None,
    typer.Option(
        "--spacing",
        metavar="STEP",
        help="The time between samples, if no column has it.",
        rich_help_panel=_LOGS,
    ),
]
BodyMass = Annotated[
    float | None,
    typer.Option(
        "--body-mass", metavar="KG", help="As weighed, with the payload.", callback=options.positive
    ),
]


def command(
    files: Files = None,
    driver: options.Driver = "",
    config: options.Config = "bench",
    body_mass_kg: BodyMass = None,
    duration_s: options.Duration = None,
    seed: options.Seed = 0,
    out: options.Out = None,
    port: options.Port = None,
    rig: options.Rig = None,
    yes: options.Yes = False,
    station: options.Station = None,
    signals: Signals = None,
    units: Units = None,
    spacing: Spacing = None,
    as_json: options.Json = False,
) -> None:
    """Measure a rig, by an experiment through `--driver` or from logs, and write its config.

    Motion cannot show the body's mass. It is `--body-mass`, or else the `--rig`'s, or else the config's.
    """
    if bool(files) == bool(driver):
        raise InputError("give either logs to read, or --driver to run the experiment")
    if files and (port or rig or station or duration_s):
        raise InputError("--port, --rig, --station and --duration are for the experiment, not for logs")
    if driver and (signals or units or spacing):
        raise InputError("--signal, --units and --spacing are for logs, not for the experiment")
    if out and out.suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"--out names a folder, which the config is written into; try --out {out.stem}")

    from controller.config import load_config
    from hil.cli.operator import TerminalOperator
    from hil.identification import identify, read_logs, run_experiment, save
    from hil.runs.folder import new_folder, require_unused

    settings = load_config(config)
    require_unused(out)
    if driver:
        run = run_experiment(
            settings,
            body_mass_kg,
            driver=driver,
            port=port,
            rig=rig,
            station=station,
            yes=yes,
            duration_s=duration_s,
            seed=seed,
            out=out,
            operator=TerminalOperator(),
        )
        if not run.ok:
            why = run.outcome.fault or "a limit was broken"
            terminal.fail(
                f"the experiment failed: {why}. Its record is in {run.folder}", terminal.FAULT, as_json
            )
        files = [run.folder]
    result = identify(read_logs(files or [], _by_role(signals or []), units, spacing), settings, body_mass_kg)
    folder = run.folder if driver else new_folder(out, "identify")
    written = save(result, folder, extends=config)
    if as_json:
        terminal.print_json({**result.summary(), "folder": folder, **written})
    else:
        _show(result, **written)


def _by_role(signals: list[str]) -> dict[str, str]:
    columns = {}
    for signal in signals:
        role, _, column = signal.partition("=")
        role = role.strip().lower()
        if not column.strip() or role in columns:
            raise InputError(
                f"--signal takes ROLE=N|NAME, once for each role, such as force=2; not {signal!r}"
            )
        columns[role] = column.strip()
    return columns


def _show(result: "Identification", config: Path | None, plot: Path | None) -> None:
    from hil.identification.fit import CONFIDENCE
    from hil.identification.parameters import NAMES

    fit = result.fit
    terminal.say(f"Estimated for a body of {fit.body_mass_kg:g} kg", "bold")
    table = terminal.table("", "Estimate", f"{100 * CONFIDENCE:g} % interval", "")
    for name, value, error in zip(fit.parameters._fields, fit.parameters, fit.error, strict=True):
        title, unit = NAMES[name]
        if name == "delay_s":
            value, error, unit = 1000 * value, 1000 * error, "ms"
        doubt = "not determined" if name in result.undetermined else ""
        table.add_row(f"{title.capitalize()}, {unit}", f"{round(value, 6):#.5g}", f"± {error:.2g}", doubt)
    terminal.out.print(table)
    terminal.say("")
    fits = ", ".join(f"{plate} {percent:.1f} %" for plate, percent in fit.fit_percent.items())
    terminal.say(f"Fit on held-out data: {fits}")
    terminal.say(f"Plot: {plot}")
    for note in result.notes:
        terminal.say(note)
    for objection in result.objections:
        terminal.say(objection, "yellow")
    if result.changes is None:
        terminal.say("No config was written: this data cannot support a certificate.", "bold yellow")
        for step in result.next_steps:
            terminal.say(f"Next: {step}")
        return
    bounds = (
        "between the plates {friction_n:g} N, off balance {off_balance_n:g} N, "
        "on the body {body_force_n:g} N, on the wheel {wheel_force_n:g} N"
    )
    terminal.say(f"Bounds on unmodelled force: {bounds.format(**result.changes['uncertainty'])}")
    terminal.say(f'Next: jounce design --config "{config}"', "green")
