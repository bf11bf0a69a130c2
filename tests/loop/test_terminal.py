"""The command line on the terminals, pipes and keyboards that people have."""

import io
import os
import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path

import pytest

import hil
from hil.cli import terminal
from hil.cli.main import main


@pytest.mark.parametrize("words", [[], ["dry-run"], ["evaluate"]])
def test_help_shows_no_value_after_a_flag(jounce, words):
    status, out, _ = jounce(*words, "--help")
    assert (status, "--help" in out, "bool" in out) == (0, True, False)


def test_a_code_page_gets_what_it_can_show():
    Path("Łódź.csv").write_text("time_s,z_mm\n0,0\n1,5\n2,0\n")
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding="cp1252")) as stream:
        with pytest.raises(SystemExit, match="0"):
            main(["road", "Łódź.csv"])
        printed = stream.buffer.getvalue().decode("cp1252")
    assert r"\u0141ód\u017a.csv" in printed
    assert printed.count("\\") == 2  # the plots need none


@pytest.mark.skipif(sys.platform == "win32", reason="Windows reports a closed pipe as EINVAL")
@pytest.mark.parametrize("as_json", [[], ["--json"]])
def test_a_closed_pipe_leaves_the_exit_status_alone(copied_run, monkeypatch, as_json):
    monkeypatch.setattr(terminal.out, "quiet", False)
    (copied_run / "policy.onnx").unlink()
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, redirect_stdout(pipe), pytest.raises(SystemExit, match="3"):
        main(["verify", str(copied_run), *as_json])


def test_ctrl_c_while_saving_keeps_the_run_and_ends_the_experiment(jounce, monkeypatch):
    monkeypatch.setattr(
        "hil.views.reports.report.write_report", lambda *_: signal.raise_signal(signal.SIGINT)
    )
    status, _, err = jounce("dry-run", "--duration", 0.1, "--repeat", 2, "--out", "lab")
    assert (status, "saved in" in err) == (130, True)
    assert [path.name for path in Path("lab").iterdir()] == ["trial-1"]
    assert hil.load_run("lab/trial-1").ok


def test_the_papers_first_road_explains_why_it_is_not_covered(jounce):
    status, out, _ = jounce("dry-run", "--config", "paper", "--policy", "none")
    assert status == 0
    assert all(words in out for words in ("no limit was broken", "0.66 s apart", "another --seed"))
