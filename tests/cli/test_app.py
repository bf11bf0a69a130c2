"""How the command answers mistakes, and what it prints for a person."""

import inspect
import subprocess
import sys

import numpy as np
import pytest
import typer
from command import call

from hil.cli.app import COMMANDS, build_app
from hil.cli.operator import status_line
from hil.loop.channel import Channel
from hil.loop.columns import ROW
from hil.roads import Road, RoadOptions


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("words", "cause", "topic"),
    [
        ("dryrun", "'dry-run'", "jounce"),
        ("dry-run --duration 3s", "--duration", "jounce dry-run"),
        ("dry-run --durration 3", "--duration", "jounce dry-run"),
        ("run", "--driver", "jounce run"),
        ("report", "RUN", "jounce report"),
        ("design [red]mine.yaml", "[red]mine.yaml", "jounce design"),
    ],
)
def test_a_usage_error_is_bad_input_like_any_other(capsys, words, cause, topic):
    status, result, err = call(capsys, *words.split(), "--json")
    assert (status, err) == (2, f"Error: {result['error']}\n")
    assert cause in err
    assert f"`{topic} --help`" in err
    assert call(capsys, *words.split()) == (2, "", err)


def test_no_arguments_list_every_command(capsys):
    status, out, _ = call(capsys)
    assert status == 0
    assert set(COMMANDS) <= set(out.split())


@pytest.mark.parametrize("module", ["typer", "rich.console", "hil.cli.commands.design", "numpy"])
def test_ctrl_c_during_an_import_leaves_no_traceback(module):
    program = f"""
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
class Interrupting:
    def find_spec(name, *_):
        if name == {module!r}:
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Interrupting)
from hil.cli.main import main
main(["design"])
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (130, "")


@pytest.mark.parametrize("name", ["dry-run", "replay", "run", "road", "evaluate"])
def test_every_road_option_is_offered(name):
    offered = {each.name for each in typer.main.get_command(build_app(name)).commands[name].params}
    assert set(inspect.signature(RoadOptions).parameters) <= offered


def test_a_comparison_prints_each_runs_figures_by_its_folder(capfd, tmp_path):
    _, out, _ = call(capfd, "dry-run", "--config", "paper", "--policy", "passive", "--out", "[b]off")
    assert f"Report     {tmp_path / '[b]off' / 'report.html'}" in out
    call(capfd, "dry-run", "--config", "paper", "--policy", "none", "--out", "on")
    _, result, _ = call(capfd, "report", "[b]off", "on", "--json")
    _, out, _ = call(capfd, "report", "[b]off", "on")
    rows = {words[1]: words[2:] for words in map(str.split, out.splitlines()) if len(words) == 7}
    for name, run in zip(["[b]off", "on"], result["runs"], strict=True):
        ride = run["ride"]["this"]
        comfort = [ride[key] for key in ("rms_body_accel_mps2", "rms_tyre_load_n", "peak_body_accel_mps2")]
        expected = [*comfort, 1000 * ride["peak_travel_m"], ride["rms_force_n"]]
        assert [*map(float, rows[name])] == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(
    ("column", "shown"),
    [("authority", "100 %"), ("policy_faults", "withdrawn"), ("model_failed", "withdrawn")],
)
def test_the_status_line_tells_a_withdrawn_policy(monkeypatch, column, shown):
    with Channel.create(capacity=1) as channel:
        channel.block.written = 1
        monkeypatch.setattr(channel, "rows", lambda *_: ROW.records(1.0 * (np.array([ROW.names]) == column)))
        assert f"policy {shown}" in status_line(channel, Road("flat", np.zeros(10), rate_hz=1000), 0)
