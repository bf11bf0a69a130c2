import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from emulated import emulated
from scipy import stats

import hil
from controller.errors import InputError
from controller.settings import merge
from hil.drivers.base import DriverError
from hil.experiment import run_experiment
from hil.runs.record import Record
from hil.runs.run import Run


@pytest.fixture
def trials(monkeypatch, lqr_run):
    """Stands in for Session.run. `outcomes` holds, by trial, an exception or changes to the summary."""

    def run(session, *, out, **settings):
        run.calls.append(settings)
        outcome = run.outcomes.get(len(run.calls), {})
        if isinstance(outcome, BaseException):
            raise outcome
        return Run(
            shutil.copytree(lqr_run.folder, out),
            Record.from_json(merge(lqr_run.info, {"summary": outcome}), out),
        )

    run.calls, run.outcomes = [], {}
    monkeypatch.setattr(hil.Session, "run", run)
    return run


def test_an_experiment_from_the_command_line(jounce):
    shown = jounce(
        "dry-run",
        "--road",
        "iso-c",
        "--duration",
        2,
        "--repeat",
        2,
        "--compare",
        "passive, none",
        "--out",
        "lab",
    )
    runs = [hil.load_run(f"lab/trial-{number}") for number in (1, 2, 4, 3)]
    assert [run.info["policy"]["name"] for run in runs] == ["passive", "none"] * 2
    roads = [run.info["road"]["sha256"] for run in runs]
    assert roads[0] == roads[1] != roads[2] == roads[3]

    fade = round(runs[0].road.fade_s * 1000)
    rms = [np.sqrt(np.mean(run["true_body_accel_mps2"][fade : 2000 - fade] ** 2)) for run in runs]
    passive, lqr = np.reshape(rms, (2, 2)).T
    with Path("lab/results.csv").open(encoding="utf-8") as file:
        row = next(csv.DictReader(file))
    assert (row["policy"], row["metric"], row["reference"]) == ("passive", "rms_body_accel_mps2", "none")
    expected = [
        passive.mean(),
        passive.mean() / lqr.mean(),
        *stats.ttest_rel(passive, lqr).confidence_interval(),
    ]
    assert [
        float(row[key]) for key in ("mean", "ratio", "difference_low", "difference_high")
    ] == pytest.approx(expected)
    assert f"{passive.mean():#.3g} ±" in shown
    assert (
        rf"RMS body acceleration, m/s$^2$ & {passive.mean():#.3g} $\pm$"
        in Path("lab/results.tex").read_text()
    )
    assert len(jounce("report", "lab", "--json")["runs"]) == 4


def test_a_fault_on_a_rig_ends_it(jounce):
    with emulated("jump:travel@0.3") as rig:
        rig.pass_check()
        rigged = ("run", "--driver", "serial", "--port", rig.url, "--yes", "--duration", 1)
        result = jounce(*rigged, "--repeat", 5, "--compare", "none,passive", "--json", status=3)
    assert (len(result["trials"]), result["trials"][0]["source"], result["results"]) == (1, "measured", [])
    assert "travel" in result["cut_short"]


def test_every_policy_takes_every_place_and_the_operator_is_asked_once(trials):
    policies = ["passive", "none", "bench.onnx"]
    run_experiment(compare=policies, repeat=3, seed=7)
    places = np.reshape([policies.index(call["policy"]) for call in trials.calls], (3, 3))
    assert places.tolist() == [[0, 1, 2], [1, 2, 0], [2, 0, 1]]
    assert [call["seed"] for call in trials.calls] == [7, 7, 7, 8, 8, 8, 9, 9, 9]
    assert [call["yes"] for call in trials.calls] == [False] + [True] * 8


@pytest.mark.parametrize(
    ("outcome", "ok"),
    [
        ({"ended": "fault", "fault": "unplugged", "ok": False}, False),
        (DriverError("the plates are not at rest"), False),
        ({"ended": "stopped"}, True),
    ],
)
def test_only_whole_rounds_count_when_it_ends_early(trials, outcome, ok):
    trials.outcomes = {5: {"ride": {"this": {"rms_force_n": 1000}}}, 6: outcome}
    result = run_experiment(compare=["none", "passive"], repeat=10, out="lab")
    assert (len(trials.calls), result.rounds, result.ok) == (6, 2, ok)
    assert result.intervals("none", "rms_force_n")["mean"].high < 10
    assert "ended early, at trial 6" in Path("lab/results.tex").read_text()


def test_ctrl_c_between_trials_loses_nothing(trials):
    trials.outcomes = {3: KeyboardInterrupt()}
    with pytest.raises(KeyboardInterrupt):
        run_experiment(repeat=5, out="lab")
    assert json.loads(Path("lab/experiment.json").read_text())["rounds"] == 2


def acted(**lost_s):
    return {"acted_s": 3.0, "turned_off_s": 0.0, "withdrawn_s": 0.0, "held_back_s": 0.0} | lost_s


def test_a_broken_limit_or_a_withdrawn_policy_is_told_beside_the_means(trials):
    trials.outcomes = {
        1: {"broke_limit": True, "ok": False},
        2: {"policy_faults": 1, "policy_error": "IndexError()", "policy_time": acted(withdrawn_s=1.0)},
    }
    result = run_experiment(compare=["bench.onnx"], repeat=3)
    assert (result.ok, result.rounds) == (False, 3)
    assert result.cautions() == [
        "bench.onnx: a limit was broken in 1 of 3 trials.",
        "bench.onnx: the policy was withdrawn, and so left out of the means, in 1 of 3 trials.",
        "bench.onnx: the policy failed (IndexError()) in 1 of 3 trials.",
        "bench.onnx acted for 3 of 4 s in those trials.",
    ]


def rode(force_n, **others):
    return {"ride": {"this": {"rms_force_n": force_n}}} | others


@pytest.mark.parametrize("cause", ["turned_off_s", "withdrawn_s", "held_back_s"])
def test_a_trial_that_was_interfered_with_is_left_out_of_the_means(trials, cause):
    spoilt = rode(100.0, policy_time=acted(**{cause: 1.0}))
    trials.outcomes = {1: rode(2.0), 2: rode(1.0), 3: spoilt, 4: rode(50.0), 5: rode(4.0), 6: rode(2.0)}
    result = run_experiment(compare=["none", "bench.onnx"], repeat=3, out="lab")
    found = result.intervals("bench.onnx", "rms_force_n")
    assert (found["mean"].value, found["ratio"].value) == (1.5, 0.5)
    assert "Trials counted & 3 & 2" in Path("lab/results.tex").read_text()


def test_a_policy_with_no_trial_of_its_own_has_no_mean(trials):
    trials.outcomes = {2: {"policy_time": acted(held_back_s=1.0)}}
    result = run_experiment(compare=["none", "bench.onnx"])
    assert {row["mean"] for row in result.results() if row["policy"] == "bench.onnx"} == {None}


def test_an_overridden_lqr_is_no_yardstick(trials):
    overridden = {
        "verdicts": {"corrected": 5},
        "ride": {"this": {"rms_force_n": 8.0}, "lqr": {"rms_force_n": 2.0}},
    }
    trials.outcomes = {1: overridden, 2: rode(1.0)}
    result = run_experiment(compare=["none", "bench.onnx"])
    assert result.intervals("bench.onnx", "rms_force_n")["ratio"].value == 0.5
    assert result.tables()[1][0] == ["Ratio to plain LQR", "Gated LQR", "bench.onnx"]


@pytest.mark.parametrize(
    ("compare", "message"), [("none,typo.onnx", "typo.onnx"), ("none,NONE", "twice"), (" , ", "at least one")]
)
def test_a_bad_list_is_refused_before_anything_moves(jounce, trials, tmp_path, compare, message):
    assert message in jounce("dry-run", "--compare", compare, status=2)
    assert (trials.calls, list(tmp_path.iterdir())) == ([], [])


def test_a_refused_first_trial_leaves_no_folder(trials):
    trials.outcomes = {1: InputError("not armed")}
    with pytest.raises(InputError, match="not armed"):
        run_experiment(repeat=2, out="lab")
    assert not Path("lab").exists()


def test_a_name_stays_text_in_a_spreadsheet_and_in_latex(trials):
    Path("=1+1_50%.py").write_text("def f(state): return 0.0")
    run_experiment(compare=["=1+1_50%.py:f", "none"], out="lab")
    assert Path("lab/results.csv").read_text().splitlines()[1].startswith("'=1+1_50%.py:f,")
    assert r"Mean & =1+1\_50\%.py:f & Gated LQR \\" in Path("lab/results.tex").read_text()
