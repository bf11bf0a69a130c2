"""`--rig` and `--gate off`: what they change in a simulation, and that no real driver takes them."""

import json
from functools import partial
from pathlib import Path

import command
import numpy as np
import pytest

import hil
from controller.config import load_config
from controller.design import design_of
from controller.errors import InputError
from hil.drivers.sim import SimDriver
from hil.experiment import run_experiment
from hil.runs.verify import verify
from hil.simulation.reference_rigs import REFERENCE_RIGS, on_rig

QUICK = "--duration", 1
NO_PORT = "--driver", "serial", "--port", "no-such-port"


class PosingAsReal(SimDriver):
    hardware = True


def push(state):
    return 30.0


@pytest.fixture
def jounce(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return partial(command.call, capfd)


@pytest.mark.parametrize("rig", REFERENCE_RIGS)
def test_a_rig_changes_only_the_simulation(rig):
    bench = load_config()
    assert on_rig(bench, rig).model_dump(exclude={"simulation"}) == bench.model_dump(exclude={"simulation"})
    assert on_rig(bench, rig).simulation.end_stop_m == bench.simulation.end_stop_m


def test_the_data_sheets_rig_is_the_one_that_bench_simulates():
    bench = load_config()
    rig = on_rig(bench, "datasheet")
    assert (rig.simulated_plant, rig.simulated_delay_ticks) == (bench.plant, bench.simulated_delay_ticks)
    assert rig.simulation.friction_n == bench.simulation.friction_n


def test_a_steady_push_bends_the_named_rigs_spring(tmp_path):
    asked = {"policy": push, "policy_output": "total", "road": "flat", "duration_s": 3, "report": False}
    config = load_config(gate={"withdraw_on_model_error": False})
    run = hil.run(config, rig="stiff", gated=False, out=tmp_path, **asked)
    assert run["true_travel_m"][1900] == pytest.approx(1.1 * 30 / 1930, abs=0.8 / 1930)


def test_a_run_names_its_rig(jounce):
    status, out, _ = jounce("dry-run", "--rig", "Heavy", "--policy", "lqr", *QUICK, "--out", "run")
    assert status == 0 and "simulated on the heavy rig" in out
    assert "on the heavy rig" in Path("run/report.html").read_text(encoding="utf-8")
    run = hil.load_run("run")
    assert (run.trial.rig, run.config.plant) == ("heavy", load_config().plant)
    assert verify(run).ok


def test_evaluate_rides_the_named_rig(jounce):
    asked = "evaluate", "--baselines", "passive", "--policy", "lqr", *QUICK, "--json"
    (_, plain, _), (_, same, _), (_, stiff, _) = (
        jounce(*asked, *rig) for rig in [(), ("--rig", "datasheet"), ("--rig", "stiff")]
    )
    assert (plain["rig"], stiff["rig"]) == (None, "stiff")
    assert plain["controllers"] == same["controllers"] != stiff["controllers"]


@pytest.mark.parametrize(
    "arguments", ["dry-run", "emulate", "evaluate", "check", "replay bump", "identify --driver sim"]
)
def test_a_wrong_name_gets_the_list(jounce, arguments):
    status, _, err = jounce(*arguments.split(), "--rig", "hevy")
    assert status == 2 and "datasheet, heavy, light, stiff" in " ".join(err.split())
    assert not list(Path().iterdir())


@pytest.mark.parametrize("arguments", ["run", "check", "replay bump", "identify", "train"])
def test_a_real_driver_takes_no_rig(jounce, arguments):
    status, _, err = jounce(*arguments.split(), *NO_PORT, "--rig", "light")
    assert status == 2 and "--rig chooses a simulated rig" in err
    assert not list(Path().iterdir())


def test_without_the_gate_a_push_breaks_a_limit_and_the_run_says_so(jounce):
    Path("push.py").write_text("def push(state):\n    return 30.0\n")
    asked = "dry-run", "--policy", "push.py:push", "--total-force", "--road", "flat", "--duration", 2
    assert jounce(*asked, "--out", "on")[0] == 0
    status, out, _ = jounce(*asked, "--gate", "off", "--out", "off")
    assert status == 3 and "with the gate off" in out
    run = hil.load_run("off")
    assert run["true_travel_m"].max() > 0.018 and np.all(run["verdict"] == "off")
    assert "the gate was off" in run.outcome.certificate.reasons
    assert verify(run).ok and verify(run, policy="push.py:push").ok

    record = json.loads(Path("off/run.json").read_text())
    Path("off/run.json").write_text(json.dumps(record | {"gated": True}))
    assert not verify(hil.load_run("off")).ok


def test_a_comparison_names_the_rig_and_the_missing_gate(jounce):
    asked = "--compare", "lqr,passive", "--gate", "off", "--rig", "heavy", "--out", "both"
    status, answer, _ = jounce("dry-run", *asked, *QUICK, "--json")
    assert (status, answer["rig"], answer["gated"]) == (0, "heavy", False)
    table = Path("both/results.tex").read_text(encoding="utf-8")
    assert "LQR with the gate off" in table and "Gated" not in table and "on the heavy rig" in table


@pytest.mark.parametrize("driver", ["serial", "quanser", PosingAsReal])
def test_no_real_driver_runs_without_the_gate(driver, tmp_path):
    asked = {"driver": driver, "port": "no-such-port" if driver == "serial" else None, "yes": True}
    refused = partial(pytest.raises, InputError, match="only in simulation")
    with hil.Session(gated=False) as session, refused():
        session.run(**asked, out=tmp_path)
    if driver is PosingAsReal:
        with refused():
            hil.run(gated=False, **asked, out=tmp_path)
        with refused():
            run_experiment(gated=False, **asked, out=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("arguments", ["run", "replay bump"])
def test_the_commands_that_drive_a_rig_have_no_such_option(jounce, arguments):
    status, _, err = jounce(*arguments.split(), *NO_PORT, "--gate", "off")
    assert status == 2 and "No such option" in err


def test_under_the_envelope_an_unstable_lqr_is_refused_by_name(jounce):
    Path("own.yaml").write_text("extends: bench\ngate: {road: envelope}\nlqr: {gain: [0, -60, 0, 0]}\n")
    status, _, err = jounce("design", "--config", "own.yaml")
    assert status == 2 and "LQR is unstable" in err


def test_a_gain_rides_as_the_weights_that_give_it(tmp_path):
    q = [[450, 50, 0, 0], [50, 30, 0, 0], [0, 0, 5, 0], [0, 0, 0, 0.01]]
    by_weights = load_config(lqr={"state_weights": q})
    by_gain = load_config(lqr={"gain": design_of(by_weights).lqr_gain.tolist()})
    with hil.Session(policy="lqr", duration_s=1, report=False, out=tmp_path) as session:
        first, second = session.run(by_weights), session.run(by_gain)
    assert np.ptp(first["force_n"]) > 1
    np.testing.assert_array_equal(first["force_n"], second["force_n"])
    assert verify(hil.load_run(first.folder)).ok and verify(hil.load_run(second.folder)).ok


def test_an_unstable_lqr_is_named_and_the_gate_holds_it(jounce):
    Path("own.yaml").write_text("extends: bench\nlqr: {gain: [0, -60, 0, 0]}\n")
    asked = "--config", "own.yaml", "--policy", "lqr", "--duration", 2, "--json"
    status, answer, err = jounce("dry-run", *asked, "--out", "run")
    assert status == 0 and "LQR is unstable" in err and answer["verdicts"]["corrected"]
    assert answer["ride"]["lqr"]["peak_travel_m"] > 0.017 > answer["ride"]["this"]["peak_travel_m"]
    json.dumps(answer, allow_nan=False)
    assert "LQR is unstable" in Path("run/report.html").read_text(encoding="utf-8")
    assert verify(hil.load_run("run")).ok

    status, answer, _ = jounce("evaluate", *asked, "--baselines", "passive")
    assert status == 0 and "LQR is unstable" in answer["notes"][0]
