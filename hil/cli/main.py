"""The `jounce` command."""

import pkgutil
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from controller.errors import InputError
from hil import system
from hil.cli import commands, terminal

PANELS = {
    "Drive": ("dry_run", "replay", "run"),
    "Look at the results": ("report", "export", "verify"),
    "Design": ("road", "design", "train", "evaluate"),
    "Set up a rig": ("check", "identify", "emulate"),
}


def _with_bare_flags(parameters: list[Any]) -> list[Any]:
    """Typer's help shows `<bool>` after a flag, as though it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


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
        cls=_Group,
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
            app.command(name.replace("_", "-"), cls=_Command, rich_help_panel=panel)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Always ends in SystemExit."""
    system.use_one_math_thread()
    terminal.escape_what_cannot_be_encoded()
    words = sys.argv[1:] if arguments is None else arguments
    try:
        build_app(*words[:1])(arguments, prog_name="jounce")  # given None, Typer expands `runs/*` on Windows
    except InputError as error:
        terminal.fail(str(error), terminal.BAD_INPUT, as_json="--json" in words)
    except OSError as error:  # the machine's refusal, such as a full disk
        terminal.fail(str(error), terminal.FAULT, as_json="--json" in words)
    except RuntimeError as error:
        from hil.drivers.base import DriverError

        if not isinstance(error, DriverError):
            raise
        terminal.fail(str(error), terminal.FAULT, as_json="--json" in words)
