"""Printing. Results go to standard output; notes, prompts and progress go to standard error."""

import json
import logging
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from rich import box
from rich.console import Console
from rich.table import Table

BAD_INPUT, FAULT = 2, 3


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that leaves early, as `head` does, ends neither the work nor its exit status."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


# Markup is off, so that a user's text stays text. Pass `style=`, or a rich.text.Text, for colour.
out = _Console(markup=False, emoji=False, highlight=False)
err = _Console(markup=False, emoji=False, highlight=False, stderr=True)

_CONTROL_CHARACTERS = {code: repr(chr(code))[1:-1] for code in (*range(10), *range(11, 32), *range(127, 160))}


def plain(text: object) -> str:
    """The text with its control characters spelt out, so that a file name cannot steer the terminal."""
    return str(text).translate(_CONTROL_CHARACTERS).encode(errors="backslashreplace").decode()


def say(text: object, style: str | None = None) -> None:
    """One line of the result."""
    out.print(plain(text), style=style, soft_wrap=True)


def note(text: object, style: str | None = "dim") -> None:
    """One line beside the result."""
    err.print(plain(text), style=style, soft_wrap=True)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if err.is_terminal:
            note(record.getMessage())


def show_waits() -> None:
    """From now on, tell a person at the terminal what the library logs about its waits."""
    logger = logging.getLogger("jounce")
    logger.handlers = [_Notes()]
    logger.setLevel(logging.INFO)


def table(*headers: str, rows: Iterable[Iterable[str]] = ()) -> Table:
    """A table in the house style: a column of names, then columns of numbers."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, header in enumerate(headers):
        result.add_column(plain(header), justify="right" if index else "left", overflow="fold")
    for row in rows:
        result.add_row(*map(plain, row))
    return result


def print_json(result: Any) -> None:
    """The one object that `--json` puts on standard output. NaN and infinity become null."""
    say(json.dumps(_jsonable(result), indent=2, default=str))


def _jsonable(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def ask(question: str) -> str:
    """The operator's answer, in lower case; empty where there is nobody to ask."""
    err.print(plain(question), style="bold", end=" ", soft_wrap=True)
    answer = sys.stdin.readline()
    if not (answer and sys.stdin.isatty()):  # no Enter was echoed
        err.print()
    return answer.strip().lower()


def confirm(question: str) -> bool:
    return ask(f"{question} [y/N]") in ("y", "yes")


def fail(message: str, status: int, as_json: bool = False) -> NoReturn:
    note(f"Error: {message}", style="red")
    if as_json:
        print_json({"error": message})
    sys.exit(status)


@contextmanager
def progress() -> Iterator[Callable[[str, float, float], None]]:
    """Yields `report(description, done, total)`. The bar appears on first use and leaves no trace."""
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(*columns, TimeRemainingColumn(), console=err, transient=True, redirect_stdout=False)
    task = bar.add_task("")

    def report(description: str, done: float, total: float) -> None:
        bar.update(task, description=plain(description), completed=done, total=total)
        if err.is_terminal:
            bar.start()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
