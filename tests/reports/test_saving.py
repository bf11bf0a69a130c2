"""Commands that want one name, and commands that are killed."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from controller.errors import InputError
from hil.learning.folder import new_training
from hil.runs import export
from hil.runs.folder import require_unused


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("hard_links", [True, False])
def test_of_two_exports_to_one_name_one_is_whole_and_one_is_refused(lqr_run, monkeypatch, hard_links):
    def no_link(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    def overtaken(run, path):
        with path.open("wb", buffering=0) as file:
            monkeypatch.setitem(export.WRITERS, ".csv", lambda run, path: path.write_bytes(b"quick"))
            export.export(run, Path("out/one.csv"))
            file.write(b"slow")
        path.touch()

    if not hard_links:
        monkeypatch.setattr(os, "link", no_link)
    monkeypatch.setitem(export.WRITERS, ".csv", overtaken)
    with pytest.raises(InputError, match="nothing is overwritten"):
        export.export(lqr_run, Path("out/one.csv"))
    assert files_in("out") == {"one.csv": b"quick"}


@pytest.mark.parametrize(
    ("arguments", "unwritten"),
    [
        (["export"], "run.mat"),
        (["export"], "run.csv"),
        *((["report", "--figures", kind], f"figures/compute.{kind}") for kind in ("svg", "pdf", "png")),
    ],
)
def test_a_killed_command_is_completed_by_its_rerun(jounce, lqr_run, monkeypatch, arguments, unwritten):
    from hil.views.reports import figures

    charts_of = figures.charts_of
    monkeypatch.setattr(  # two charts are enough
        figures, "charts_of", lambda rides: {"": [charts_of(rides)[each][0] for each in ("traces", "timing")]}
    )
    jounce(*arguments, lqr_run.folder, "--out", "out")
    whole = files_in("out")
    shutil.move(f"out/{unwritten}", f"out/{unwritten}.0123abcd.partial")
    jounce(*arguments, lqr_run.folder, "--out", "out")
    assert files_in("out") == whole


def test_another_runs_export_is_not_completed(jounce, lqr_run, wild_run):
    jounce("export", wild_run.folder, "--out", "out", "--format", "mat")
    before = files_in("out")
    assert "run.mat exists" in jounce("export", lqr_run.folder, "--out", "out", status=2)
    assert files_in("out") == before


def test_two_trainings_cannot_share_a_folder():
    with new_training(Path("out")), pytest.raises(InputError, match="another"), new_training(Path("out")):
        pass


def test_a_command_killed_before_it_stored_anything_leaves_its_folder_free(tmp_path):
    for name in ("run.lock", "identified.json.0123abcd.partial"):
        Path(name).touch()
    require_unused(tmp_path)
    Path("identified.json").touch()
    with pytest.raises(InputError, match="not an empty folder"):
        require_unused(tmp_path)
