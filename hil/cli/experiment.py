"""The tables that an experiment ends with."""

from hil.cli import terminal
from hil.experiment.comparison import Comparison


def show(result: Comparison, as_json: bool) -> bool:
    """Print the experiment's answer. Did it end well?"""
    if as_json:
        terminal.print_json({"folder": result.folder, **result.facts()})
    else:
        for heading, *rows in result.tables() if result.rounds else ():
            table = terminal.table(*heading)
            for row in rows:
                table.add_row(*row)
            terminal.out.print(table, "")
        terminal.say(result.caption())
        terminal.say(f"Saved in {result.folder}")
    for caution in result.cautions():
        terminal.note(caution, "yellow" if result.ok else "bold red")
    return result.ok
