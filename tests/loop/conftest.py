import shutil
from functools import partial

import command
import pytest

import hil


@pytest.fixture(autouse=True)
def _own_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _no_reports(monkeypatch):
    """Drawing one takes longer than most of these runs. `bench_run` has its report."""
    monkeypatch.setattr("hil.views.reports.report.write_report", lambda runs, path: None)


@pytest.fixture(scope="session")
def bench_run(tmp_path_factory):
    """One edge of the square wave under the shipped policy. It ends with the plate up."""
    return hil.run(duration_s=1, out=tmp_path_factory.mktemp("bench"))


@pytest.fixture
def copied_run(bench_run, tmp_path):
    return shutil.copytree(bench_run.folder, tmp_path / "copy")


@pytest.fixture
def jounce(capfd):
    return partial(command.call, capfd)
