import shutil
from functools import partial

import command
import pytest


@pytest.fixture
def in_a_copy(request, tmp_path, monkeypatch):
    """Of the test module's STORED."""
    monkeypatch.chdir(shutil.copytree(request.module.STORED, tmp_path / "old"))


@pytest.fixture
def jounce(capfd):
    return partial(command.call, capfd)
