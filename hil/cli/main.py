"""The `jounce` command's entry point. It imports nothing until it can answer Ctrl-C."""

import sys

INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Always ends in SystemExit."""
    try:
        from hil.cli.app import dispatch

        dispatch(arguments)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
