"""The `jounce` command's entry point. It imports nothing until it can answer Ctrl-C."""

import atexit
import gc
import sys

INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Always ends in SystemExit."""
    atexit.register(gc.freeze)  # or the interpreter would search all that was imported for garbage as it ends
    try:
        from hil.cli.app import dispatch

        dispatch(arguments)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
