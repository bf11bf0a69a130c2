"""The `jounce` command, called in the test's own process."""

import json

import pytest

from hil.cli.main import main


def call(capture, *arguments):
    """Its exit status, its standard output (parsed, with --json) and its errors, from capfd or capsys."""
    with pytest.raises(SystemExit) as ended:
        main([*map(str, arguments)])
    out, err = capture.readouterr()
    return ended.value.code, json.loads(out) if "--json" in arguments else out, err
