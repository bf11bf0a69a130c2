from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from controller.errors import InputError
from hil.cli import options, terminal


class Kind(StrEnum):
    CSV = auto()
    MAT = auto()


def command(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE|DIR", help="A new `.csv` or `.mat` file, or a folder. Default: the run's."
        ),
    ] = None,
    kind: Annotated[
        Kind | None, typer.Option("--format", case_sensitive=False, help="Just this one. Default: both.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a run's table as CSV and MAT."""
    from hil.runs.export import export
    from hil.views.loading import load_run

    loaded = load_run(run)
    if out and out.suffix and not out.is_dir():
        if kind and out.suffix.lower() != f".{kind}":
            raise InputError(f"--format is {kind}, but --out ends in {out.suffix}")
        paths = [out]
    else:
        paths = [(out or loaded.folder) / f"run.{each}" for each in ([kind] if kind else Kind)]
    export(loaded, *paths)
    if as_json:
        terminal.print_json({"files": paths})
    else:
        terminal.say("\n".join(map(str, paths)))
