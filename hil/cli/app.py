"""The commands, and how each kind of failure ends one."""

import sys
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from controller.errors import InputError
from hil.cli import terminal
from hil.host import system

PANELS = {
    "Drive": ("lab", "dry-run", "replay", "run"),
    "Look at the results": ("report", "export", "verify"),
    "Design": ("road", "design", "train", "evaluate"),
    "Set up a rig": ("check", "identify", "emulate"),
}
COMMANDS = {name: panel for panel, names in PANELS.items() for name in names}


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        """Typer's help shows `<bool>` after a flag, as though it took a value."""
        parameters = super().get_params(ctx)
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Group(TyperGroup, _Command):
    pass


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
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [only] if only in COMMANDS else COMMANDS:
        command = import_module(f"hil.cli.commands.{name.replace('-', '_')}").command
        app.command(name, cls=_Command, rich_help_panel=COMMANDS[name])(command)
    return app


def dispatch(arguments: list[str] | None) -> NoReturn:
    """Run the command that `arguments` name, or else the process's own, and exit with its status."""
    system.use_one_math_thread()
    system.escape_what_cannot_be_encoded()
    terminal.show_waits()
    words = sys.argv[1:] if arguments is None else arguments
    try:
        app = build_app(*words[:1])
        # Given None, Typer expands `runs/*` on Windows.
        sys.exit(app(arguments if words else ["--help"], prog_name="jounce", standalone_mode=False) or 0)
    except typer.TyperException as error:
        topic = f"jounce {words[0]}" if words[0] in COMMANDS else "jounce"
        problem = error.format_message().replace(": Value error, ", ": ", 1)  # pydantic's, through Typer
        message, status = f"{problem}\nSee `{topic} --help`.", terminal.BAD_INPUT
    except InputError as error:
        message, status = str(error), terminal.BAD_INPUT
    except (ImportError, OSError, RuntimeError) as error:
        if advice := system.missing_runtime_advice(error):
            terminal.fail(advice, terminal.FAULT, as_json="--json" in words)
        from hil.drivers.base import DriverError

        if not isinstance(error, OSError | DriverError):  # the machine's refusal, or the rig's
            raise
        message, status = str(error), terminal.FAULT
    terminal.fail(message, status, as_json="--json" in words)
