"""Sweeps, as trials and in `evaluate`."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
from command import call

import hil
from controller.errors import InputError
from controller.sweeps import parse_sweep, variants
from hil.experiment import run_sweep
from hil.learning import evaluation
from hil.learning.evaluation import evaluate
from hil.views.tradeoff import COMFORT, COSTS

SOURCE = """
class Sky:
    def __init__(self, gain=1, fails_after=None, sees="body_velocity_mps"):
        assert gain >= 0, "no negative gain"
        self.gain, self.fails_after, self.inputs = gain, fails_after, [sees]
    def reset(self):
        self.calls, self.smooth = 0, 0.0
    def __call__(self, inputs):
        self.calls += 1
        assert self.calls != self.fails_after
        self.smooth += 0.8 * (inputs[0] - self.smooth)
        return -self.gain * self.smooth
"""
SKY = "sky.py:Sky"


@pytest.fixture(autouse=True)
def _policy_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sky.py").write_text(SOURCE)


def measures(results):
    return {
        (each.name, each.gated): {key: list(row) for key, row in each.measures.items()} for each in results
    }


def marked(axes):
    """Where each single marker stands."""
    return {tuple(line.get_xydata()[0]) for line in axes.lines if len(line.get_xdata()) == 1}


def test_values_make_a_grid_and_replace_the_policys_own():
    sweep = parse_sweep(["gain = 10, 2.5", "q=[1,2],'a,b=c'"])
    assert [each.policy for each in variants(r"total:C:\a (k=1)\b.py:A(gain=1, k=2)", sweep)] == [
        rf"total:C:\a (k=1)\b.py:A(gain={gain}, k=2, q={q})"
        for gain in (10, 2.5)
        for q in ("[1, 2]", "'a,b=c'")
    ]
    assert variants("b (1).py:A", {"gain": np.arange(2.0)})[1].policy == "b (1).py:A(gain=1.0)"


@pytest.mark.parametrize("values", [40, "40", [np.nan], [object()], iter(int, 1)])
def test_values_from_python_are_literals_too(values):
    with pytest.raises(InputError, match="gain"):
        variants(SKY, {"gain": values})


@pytest.mark.parametrize("command", ["dry-run", "evaluate"])
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gain"], "write --sweep gain=10,20,40"),
        (["gain=1,2,sees=3"], "once for each argument"),
        (["gain="], "at least one value"),
        (["gain=1;2"], "commas"),
        (["gain=range(3)"], "no literal"),
        (["gain=0,5,1,5"], "5 twice"),
        (["gain=1", "--sweep", "gain=2"], "swept twice"),
        (["gain=" + ",".join(map(str, range(201)))], "at most 200"),
        (["gian=1,2"], "no argument 'gian'"),
        (["gain=1,-1"], "no negative gain"),
        (["fails_after=9,1"], "fails on its first call"),
        (["gain=1", "--out", "."], "not an empty folder"),
    ],
)
def test_bad_input_is_refused_before_anything_moves(capfd, command, arguments, cause):
    status, _, errors = call(capfd, command, "--config", "paper", "--policy", SKY, "--sweep", *arguments)
    assert (status, cause in errors, list(Path().glob("runs/*"))) == (2, True, [])


def test_side_by_side_each_value_rides_as_it_does_alone():
    """With state, other inputs, a failure, scattered cars and a delay that varies."""
    sweep = {"sees": ["body_velocity_mps", "travel_m"], "fails_after": [None, 150], "gain": [30]}
    settings = {"road": "iso-c", "duration_s": 0.4, "episodes": 2, "scatter": True, "rig": "worn", "jobs": 1}
    names = [variant.policy for variant in variants(SKY, sweep)]
    alone = evaluate("bench", names, baselines=["passive"], gates=[True, False], **settings)
    swept = evaluate("bench", [SKY], sweep=sweep, gates=[True, False], **settings)
    assert measures(swept.results) == measures(alone.results)
    assert [each.measures["policy_failed"][0] for each in swept.results[3:7]] == [False, True, False, True]
    assert len({point.label for point in swept.tradeoff.points}) == 11


def test_workers_and_a_cluster_share_out_the_values_of_a_class(monkeypatch):
    from distributed import LocalCluster

    class Sky:
        def __init__(self, gain):
            self.gain = gain

        def __call__(self, state):
            return -self.gain * state[1]

    settings = {"sweep": {"gain": [1, 2, 3]}, "episodes": 5, "duration_s": 1, "policy_output": "total"}
    monkeypatch.setattr(evaluation, "BATCH_EPISODES", 4)
    whole = measures(evaluate("paper", [Sky], jobs=1, **settings).results)
    assert list(whole)[2:] == [(f"Sky(gain={gain})", True) for gain in (1, 2, 3)]
    assert measures(evaluate("paper", [Sky], jobs=2, **settings).results) == whole
    with LocalCluster(
        n_workers=1, processes=True, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert (
            measures(evaluate("paper", [Sky], cluster=cluster.scheduler_address, **settings).results) == whole
        )


def test_trials_and_evaluate_agree_in_table_and_plot(capfd):
    given = "--config", "paper", "--road", "sine(amplitude_m=0.0005)", "--duration", 2, "--total-force"
    tables = []
    for command in "dry-run", "evaluate":
        status, printed, _ = call(
            capfd, command, "--policy", SKY, "--sweep", "gain=5,20", *given, "--out", command
        )
        assert (status, "gain=20" in printed, Path(command, "sweep.png").stat().st_size > 0) == (
            0,
            True,
            True,
        )
        with Path(command, "sweep.csv").open(encoding="utf-8", newline="") as file:
            tables.append({row["label"]: row for row in csv.DictReader(file)})
    driven, simulated = tables
    assert list(driven) == ["gain=5", "gain=20", "LQR", "Passive"]
    for label, row in driven.items():
        for key in COMFORT, *COSTS:
            assert float(row[key]) == pytest.approx(float(simulated[label][key]), rel=0.02)
    run = hil.load_run("dry-run/trial-2")
    assert run.trial.policy.name == "sky.py:Sky(gain=20)"
    stored = json.loads(Path("dry-run/sweep.json").read_text(encoding="utf-8"))["points"][1]
    assert (stored["swept_gain"], stored[COMFORT]) == (20, run.outcome.ride["this"][COMFORT])


def test_a_withdrawn_value_has_no_figures_and_a_baseline_may_be_driven():
    result = run_sweep(
        "paper", policy=SKY, sweep={"fails_after": [None, 20]}, compare=["passive"], repeat=2, duration_s=1
    )
    rows = {row["label"]: row for row in result.tradeoff.rows()}
    assert list(rows) == ["fails_after=None", "fails_after=20", "Passive", "LQR"]
    assert rows.pop("fails_after=20")[COMFORT] is None
    assert any("left out of the means" in note for note in result.tradeoff.notes)
    assert all(row[f"{COMFORT}_low"] < row[COMFORT] for row in rows.values())
    for axes, cost, factor in zip(result.tradeoff.figure().axes, COSTS, (1000, 1, 1), strict=True):
        assert {(factor * row[cost], row[COMFORT]) for row in rows.values()} <= marked(axes)


def test_the_values_before_a_fault_are_kept():
    class Fatal:
        def __init__(self, calls):
            self.calls = calls

        def __call__(self, state):
            self.calls -= 1
            return 0.0 if self.calls else os._exit(1)

    result = run_sweep("paper", policy=Fatal, sweep={"calls": [-1, 20, -2]}, duration_s=1)
    rows = json.loads((result.folder / "sweep.json").read_text(encoding="utf-8"))["points"]
    assert [row[COMFORT] is not None for row in rows] == [True, False, False, True, True]
    assert not result.ok
    assert "ended early, at trial 2" in result.tradeoff.notes[0]


def test_slow_values_and_those_that_see_ahead_ride_as_they_do_alone():
    class Ahead:
        inputs = ("road_m@0.1", "body_accel_mps2", "applied_force_n@-0.01")

        def __init__(self, gain, rate_hz):
            self.gain, self.rate_hz = gain, rate_hz

        def __call__(self, inputs):
            return self.gain * inputs[0] - 0.1 * inputs[1] + 0.1 * inputs[2]

    sweep, settings = (
        {"rate_hz": [100, 1000], "gain": [50, 100]},
        {"road": "iso-c", "duration_s": 0.4, "episodes": 2},
    )
    alone = evaluate(
        "bench", [each.policy for each in variants(Ahead, sweep)], baselines=["passive"], **settings
    )
    swept = evaluate("bench", [Ahead], sweep=sweep, **settings)
    assert measures(swept.results) == measures(alone.results)
    assert swept.tradeoff.points[0].label == "rate_hz=100, gain=50 with 0.1 s of preview"


def test_a_dearer_force_makes_lqr_use_less():
    tradeoff = evaluate("bench", ["lqr"], sweep={"force_weight": [0.005, 0.01, 0.1]}, duration_s=1).tradeoff
    cheap, usual, dear, _, lqr = (row["rms_force_n"] for row in tradeoff.rows())
    assert cheap > usual > dear
    assert usual == pytest.approx(lqr)
