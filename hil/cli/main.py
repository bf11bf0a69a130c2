"""The `jounce` command."""

import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from controller.errors import InputError
from hil import system
from hil.cli import commands, terminal

PANELS = {
    "Drive": ("dry_run", "replay", "run"),
    "Look at the results": ("report", "export", "verify"),
    "Design": ("road", "design", "train", "evaluate"),
    "Set up a rig": ("check", "identify", "emulate"),
}


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("jounce", version("jounce"))
        raise typer.Exit


def _jounce(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Let a learned policy drive an active suspension, behind a safety gate. Start with `jounce dry-run`.

    Exit status: 0 done, 2 bad input, 3 a fault or a broken limit.
    """


def build_app(only: str | None = None) -> typer.Typer:
    """The application; with `only`, just that command where there is one, which starts sooner."""
    app = typer.Typer(
        name="jounce",
        callback=_jounce,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    present = {module.name for module in pkgutil.iter_modules(commands.__path__)}
    wanted = present & {str(only).replace("-", "_")} or present
    for panel, names in PANELS.items():
        for name in filter(wanted.__contains__, names):
            command = import_module(f"{commands.__name__}.{name}").command
            app.command(name.replace("_", "-"), rich_help_panel=panel)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Always ends in SystemExit."""
    system.use_one_math_thread()
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        build_app(*arguments[:1])(arguments, prog_name="jounce")
    except InputError as error:
        terminal.fail(str(error), terminal.BAD_INPUT, as_json="--json" in arguments)
    except OSError as error:  # the machine's refusal, such as a full disk
        terminal.fail(str(error), terminal.FAULT, as_json="--json" in arguments)
    except RuntimeError as error:
        from hil.drivers.base import DriverError

        if not isinstance(error, DriverError):
            raise
        terminal.fail(str(error), terminal.FAULT, as_json="--json" in arguments)
