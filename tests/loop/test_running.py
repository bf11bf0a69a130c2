"""Whole runs in simulation, through the real processes."""

import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

import controller
import hil
from controller.design import design_of
from controller.errors import InputError
from controller.signals import BOUNDED
from hil.runs.verify import verify
from hil.simulation.rollout import simulate


def test_the_folder_is_complete(bench_run):
    assert {path.name for path in bench_run.folder.iterdir()} == {
        *("run.parquet", "run.json", "events.jsonl", "report.html", "policy.onnx", "sets.npz"),
        *("road.npy", "baselines.npy"),
    }
    events = [event["event"] for event in bench_run.events]
    assert events == ["started", "running", "policy_on", "homing", "policy_off", "ended"]


def test_the_docs_name_every_column_and_summary_key(bench_run):
    page = (Path(__file__).parents[2] / "docs/runs.md").read_text(encoding="utf-8")
    assert [name for name in (*bench_run.columns, *bench_run.summary) if f"`{name}`" not in page] == []


def test_the_road_is_driven_and_the_plate_brought_home(bench_run):
    on_road = bench_run["phase"] == "running"
    assert np.array_equal(bench_run["road_command_m"][on_road], bench_run.road.height_m)
    assert bench_run["road_m"][on_road][-1] == pytest.approx(0.02, abs=5e-5)
    assert bench_run["road_m"][-1] == pytest.approx(0, abs=2e-4)
    assert np.array_equal(bench_run["tick"], np.arange(len(bench_run)))


def test_the_policy_fades_in_and_out(bench_run):
    authority = bench_run["authority"]
    assert (authority.max(), authority[-1]) == (1, 0)
    assert np.abs(np.diff(authority, prepend=0)).max() == pytest.approx(0.01)


def test_the_summary_is_that_of_the_true_values(bench_run):
    summary, travel_m = bench_run.summary, bench_run["true_travel_m"]
    assert (summary["ok"], summary["ended"], summary["certificate"]["reasons"]) == (True, "completed", [])
    between_ticks_m = 0.017 - np.abs(travel_m).max() - summary["limits"]["travel_m"]["margin"]
    assert 0 <= between_ticks_m < 1e-5  # friction may hold the travel at its peak, but never the tyre
    assert 0 < 0.015 + bench_run["true_tyre_m"].min() - summary["limits"]["tyre_m"]["margin"] < 1e-5
    accel_mps2 = bench_run["true_body_accel_mps2"][:1000]
    assert summary["ride"]["this"]["rms_body_accel_mps2"] == pytest.approx(np.sqrt(np.mean(accel_mps2**2)))
    assert sum(summary["verdicts"].values()) == len(bench_run)
    assert np.abs(bench_run["travel_m"] - travel_m).max() < 1e-5


def test_the_loop_rides_as_the_batch_simulation_does():
    bench_run = hil.run(policy="bench-state.onnx", duration_s=1)  # which reads no noisy accelerometer
    ride = simulate(controller.load(), bench_run["true_road_m"], authority=bench_run["offered_authority"])
    for name in BOUNDED.names:
        assert bench_run.output(name) == pytest.approx(ride.outputs[name][0], abs=1e-6)


def test_a_total_force_policy_from_a_file_on_paper(jounce):
    Path("mine.py").write_text(
        "print('loading')\n"
        "class Skyhook:\n"
        "    def __call__(self, state):\n"
        "        print('chatter')\n"
        "        return -3 * state[1]\n"
    )
    arguments = "--config paper --policy mine.py:Skyhook --total-force --duration 2 --seed 3 --json"
    status, answer, _ = jounce("dry-run", *arguments.split())
    run = hil.load_run(answer["folder"])
    assert (status, len(run), run.folder.parent) == (0, 200, Path("runs").absolute())
    assert np.array_equal(run["true_road_m"], run.road.height_m)
    free = run["verdict"] != "corrected"
    assert run["force_n"][free] == pytest.approx(-3 * run["true_body_velocity_mps"][free], abs=1e-9)
    assert (run.folder / "policy.py").read_text() == Path("mine.py").read_text()

    (run.folder / "policy.py").rename("moved.py")
    assert jounce("verify", run.folder)[0] == 3
    Path("moved.py").rename(run.folder / "policy.py")
    assert jounce("verify", run.folder, "--json")[1]["policy_rerun"] is False
    assert jounce("verify", run.folder, "--policy", "mine.py:Skyhook")[0] == 0


def test_a_failing_policy_is_withdrawn_and_lqr_carries_on():
    class Tires:
        def reset(self):
            self.calls = 0

        def __call__(self, state):
            self.calls += 1
            return 1 / (self.calls != 50) * 0.01

    run = hil.run("paper", policy=Tires(), duration_s=2, report=False)
    assert (run.ok, run.summary["policy_faults"]) == (True, 1)
    assert "ZeroDivisionError" in run.summary["policy_error"]
    assert run["proposed_n"].tolist() == [0.01] * 49 + [0] * 151
    a, b = design_of(run.config).model.prompt[:2]
    riccati = solve_discrete_are(a, b[:, None], np.diag([10, 0, 1, 0]), 1e-3)
    gain = b @ riccati @ a / (1e-3 + b @ riccati @ b)
    states = np.column_stack([run[name] for name in hil.loop.columns.TRUE_STATE.names])
    free = np.isin(run["verdict"], ["pass", "admitted"]) & (run["tick"] >= 49)
    assert free.sum() > 100
    assert run["force_n"][free] == pytest.approx(-states[free] @ gain, abs=1e-9)
    assert verify(run).exact


def test_a_wrong_model_voids_the_certificate_and_says_when(jounce):
    Path("soft.yaml").write_text("extends: bench\nsimulation: {plant: {spring_n_per_m: 300}}")
    Path("push.py").write_text("def push(state): return 30.0")
    status, out, err = jounce(
        "dry-run", "--config=soft.yaml", "--policy=push.py:push", "--duration=1", "--out=r"
    )
    run = hil.load_run("r")
    when_s = run["time_s"][run["model_failed"] == 1][0]
    assert f"at {when_s:.3f} s the model's prediction error left the bounds" in out
    assert not run.summary["certificate"]["held"]
    assert not run["proposed_n"][run["time_s"] >= when_s].any()
    assert (status == 3) == run.summary["broke_limit"] == ("Limit broken" in err)


def test_replaying_a_run_drives_its_road_and_a_broken_limit_exits_with_3(jounce, bench_run):
    status, out, err = jounce("replay", bench_run.folder, "--policy", "passive", "--out", "[red]r")
    run = hil.load_run("[red]r")
    assert run.info["road"]["sha256"] == bench_run.info["road"]["sha256"]
    assert run.summary["ride"]["this"] == pytest.approx(run.summary["ride"]["passive"])
    assert "[red]r" in out
    assert "the gate was off" in out
    assert (status == 3) == run.summary["broke_limit"] == ("Limit broken" in err)


def test_a_paced_simulation_outlasts_a_stall_and_counts_what_it_missed():
    class Stalls:
        def __init__(self):
            self.naps_s = [0] * 300 + [0.0025, 0, 0, 0.05]

        def __call__(self, state):
            if state.any() and self.naps_s and (nap_s := self.naps_s.pop(0)):
                time.sleep(nap_s)
            return 0.0

    run = hil.run(policy=Stalls(), duration_s=0.6, realtime=True, report=False)
    timing = run.summary["timing"]
    assert run.summary["ended"] == "completed"
    assert timing["late_us"]["max"] > 45_000
    assert timing["missed_ticks"] >= 45 + (run["elapsed_ticks"] - 1).sum()
    assert "ticks were missed" in str(run.summary["certificate"]["reasons"])
    assert "missed_ticks" in [event["event"] for event in run.events]
    assert verify(run).exact


def test_a_policy_too_slow_for_the_tick_is_refused_before_a_paced_run():
    with pytest.raises(InputError, match="too slow"):
        hil.run(policy=lambda state: time.sleep(0.001) or 0.0, realtime=True, out="r")
    assert not Path("r").exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("dry-run --road sqare", "square"),
        ("dry-run --policy absent.onnx", "absent.onnx"),
        ("dry-run --duration nan", "above zero"),
        ("dry-run --total-force", "--policy"),
        ("dry-run --policy none --compare none,passive", "not both"),
        ("run --driver nope", "quanser"),
        ("run --driver serial --port loop:// --config paper", "exact state"),
        ("run --driver quanser --yes", "jounce check"),
        ("replay square --port COM3", "--driver"),
        ("verify .", "not a run"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_nothing(jounce, arguments, complaint):
    status, _, err = jounce(*arguments.split())
    assert (status, complaint in err, list(Path().iterdir())) == (2, True, [])


def test_nothing_is_overwritten(copied_run):
    before = {path: path.read_bytes() for path in copied_run.iterdir()}
    for out in (copied_run, copied_run / "run.json", copied_run / "run.json" / "below"):
        with pytest.raises(InputError, match="--out"):
            hil.run(out=out, duration_s=0.2)
    assert {path: path.read_bytes() for path in copied_run.iterdir()} == before


def test_a_policy_that_cannot_be_copied_is_refused():
    class Unpicklable:
        def __call__(self, state):
            return 0.0

        def __reduce__(self):
            return int, ("only here",)

    with pytest.raises(InputError, match=r"ValueError.*only here"):
        hil.run("paper", policy=Unpicklable())


def test_a_policy_that_cannot_be_sent_is_refused():
    lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent"):
        hil.run("paper", policy=lambda state: float(lock.locked()), out="r")
    assert not Path("r").exists()


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("from hil.cli.app import build_app; build_app()(['--help'], standalone_mode=False)", "numpy numba"),
        ("import hil.loop.control, hil.host.processes, hil.drivers.sim", "pyarrow structlog rich matplotlib"),
        (
            "import hil.loop.recorder, hil.session.session",
            "numba scipy pyarrow",
        ),
    ],
)
def test_imports_stay_light(code, heavy):
    check = f"{code}; import sys; assert not set({heavy.split()}) & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, capture_output=True)
