"""Your own controller in whole runs: its inputs, signals and parameters, and what happens when it is slow."""

import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import control
import numpy as np
import pytest
from emulated import emulated

import hil
from controller.config import load_config
from controller.design import design_of
from controller.errors import InputError
from controller.policies.systems import Linear
from controller.signals import ESTIMATE
from hil.loop.overrun import TimedSupervisor
from hil.runs.export import export
from hil.runs.verify import verify
from hil.session.operator import Operator
from hil.views.reports.report import report_page

KNOWN = load_config("bench", gate={"road": "known"})
EXAMPLES = (
    "skyhook.py:Skyhook",
    "pid.py:Pid",
    "sliding_mode.py:SlidingMode",
    "lqg.py:lqg",
    "observer.py:Observer",
    "preview.py:Preview",
    "mpc.py:Mpc",
)


@pytest.fixture(scope="module")
def session():
    with hil.Session(KNOWN, road="bump", duration_s=1, report=False) as session:
        yield session


def echo(**attributes):
    """A class of this module could not be sent to the loop, so it is made here."""

    class Echo:
        inputs = ("time_s", "body_accel_mps2", "measured_body_m@-0.01", "applied_force_n", "road_m@0.25")
        signals = ("time_s", "accel", "body", "force", "ahead", "gain")
        parameters = {"gain": (0, 9)}  # noqa: RUF012
        gain = 1.0

        def __call__(self, inputs):
            self.time_s, self.accel, self.body, self.force, self.ahead = inputs
            self.harm()
            return -0.1 * self.gain * self.accel

        def harm(self):
            pass

    return type("Echo", (Echo,), attributes)


def test_a_run_records_what_the_policy_saw_and_says_that_it_looked_ahead(session):
    policy = echo(close=lambda self: Path(f"closed-{os.getpid()}").touch())
    run = session.run(policy=policy)
    on = slice(0, run.trial.road.ticks)
    assert np.array_equal(run["own_time_s"][on], run["time_s"][on])
    assert np.array_equal(run["own_accel"][on], run["body_accel_mps2"][on])
    assert np.array_equal(run["own_body"][on][10:], run["body_m"][on][:-10])
    assert np.array_equal(run["own_force"][on][1:], run["applied_force_n"][on][:-1])
    assert np.array_equal(run["own_ahead"][on][:-250], run.road.height_m[250:])
    assert verify(run).exact
    assert verify(run, policy).exact
    assert "own_gain differs" in str(verify(run, echo(gain=2)).problems)

    export(run, Path("run.csv"))
    assert "own_accel" in Path("run.csv").read_text().partition("\n")[0]
    report = report_page([run]).decode()
    assert "chart-own_accel" in report
    assert "Echo with 0.25 s of preview" in report
    assert len([*Path().glob("closed-*")]) == 2  # the copy that was tried, and the loop's
    assert not [name for name in session.run(policy="lqr").columns if name.startswith("own_")]


def test_a_system_gives_its_forced_response_on_the_recorded_inputs(session):
    system = control.tf([-60], [1, 1])
    run = session.run(policy=Linear(system, inputs="body_accel_mps2"))
    expected_n = control.forced_response(system, run["time_s"], run["body_accel_mps2"]).outputs
    assert np.ptp(expected_n) > 1
    assert run["proposed_n"] == pytest.approx(run["authority"] * expected_n, abs=1e-9)
    assert (verify(run).exact, verify(run).policy_rerun) == (True, True)


@pytest.mark.parametrize("latency_s", [0, 0.002])
def test_changes_take_effect_between_ticks_and_verify(session, latency_s):
    def harm(self):  # the run must not end before the changes come
        time.sleep(0.002 * (self.time_s > 0.2 and self.gain != 4))

    class Tuner(Operator):
        @contextmanager
        def watching(self, channel, *_):
            def refresh():
                if channel.block.written > 200 and not channel.block.changes_sent:
                    with pytest.raises(InputError, match="from 0 to 9"):
                        session.set(gain=10)
                    session.set(gain=4, lqr={"force_weight": 0.02})

            yield refresh

    policy = echo(harm=harm, latency_s=latency_s)
    run = session.run(policy=policy, operator=Tuner())
    ((row, time_s, change),) = run.changes
    assert (time_s, change.values) == (run["time_s"][row], {"gain": 4})
    answered = row + round(latency_s * 1000)
    assert run["own_gain"][answered - 1 : answered + 1].tolist() == [1, 4]
    states = np.column_stack([run[name] for name in ESTIMATE.names])
    for at, config in (row - 1, KNOWN), (row, load_config(KNOWN, lqr={"force_weight": 0.02})):
        assert run["force_n"][at] == pytest.approx(
            run["proposed_n"][at] - design_of(config).lqr_gain @ states[at]
        )
    assert "gain = 4" in report_page([run]).decode()
    assert verify(run).exact
    assert verify(run, echo(latency_s=latency_s)).exact

    edited = change._asdict() | {"lqr": change.lqr | {"force_weight": 0.03}}
    (run.folder / "changes.jsonl").write_text(json.dumps(edited))
    assert not verify(hil.load_run(run.folder)).ok
    with pytest.raises(InputError, match="no trial is running"):
        session.set(gain=1)


def test_a_change_from_another_thread_waits_for_the_trial(session):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(
            session.run, policy=echo(harm=lambda self: time.sleep(0.002 * (self.gain == 1)))
        )
        while not running.running():
            time.sleep(0.001)
        time.sleep(0.02)
        session.set(gain=2)
        assert running.result()["own_gain"][-1] == 2


def test_a_policy_beside_the_loop_gives_what_it_gives_in_one_process(session):
    def harm(self):
        self.body = os.getpid()

    run = session.run(policy=echo(rate_hz=100, latency_s=0.025, harm=harm))
    assert run["own_time_s"][25:500].tolist() == [tick // 10 / 100 for tick in range(475)]
    assert run["own_body"][-1] not in (os.getpid(), session.run(policy=echo(harm=harm))["own_body"][-1])
    (problem,) = verify(run, echo(rate_hz=100, latency_s=0.025)).problems
    assert problem.startswith("own_body differs")


@pytest.mark.parametrize(
    ("harm", "realtime", "words"),
    [
        (lambda: time.sleep(3600), True, "not ready after its latency_s"),
        (lambda: os._exit(3), False, "died, with status 3"),
        (lambda: 1 / 0, False, "ZeroDivisionError"),
    ],
)
def test_a_policy_that_fails_beside_the_loop_is_withdrawn(session, harm, realtime, words):
    slow = {"rate_hz": 10, "latency_s": 0.2}
    run = session.run(policy=echo(**slow, harm=lambda self: self.time_s > 0.25 and harm()), realtime=realtime)
    assert (run.ok, run.outcome.ended, run.outcome.policy_faults) == (True, "completed", 1)
    assert words in run.outcome.policy_error
    assert not run["proposed_n"][run["time_s"] > 0.51].any()
    assert verify(run).exact
    assert verify(run, echo(**slow)).ok == ("Error" not in words)


def test_a_late_answer_costs_the_emulator_no_tick():
    policy = echo(rate_hz=5, latency_s=0.2, harm=lambda self: time.sleep(0.6 * (0.3 < self.time_s < 0.5)))
    with emulated() as rig:
        rig.pass_check()
        run = hil.run(driver="serial", port=rig.url, policy=policy, road="bump", duration_s=1, yes=True)
    assert (run.outcome.ended, run["elapsed_ticks"].max()) == ("completed", 1)
    assert run["time_s"][run["policy_late"] > 0][0] == 0.6
    assert verify(run).exact


def test_a_policy_that_overruns_in_the_loop_is_withdrawn_and_told_of_latency(session):
    run = session.run(policy=echo(harm=lambda self: self.time_s > 0.3 and time.sleep(0.01)), realtime=True)
    assert (run.outcome.ended, run.outcome.policy_faults) == ("completed", 1)
    assert "latency_s" in run.outcome.policy_error
    assert verify(run, echo()).exact


def test_a_stall_during_a_networks_call_is_not_held_against_it(monkeypatch):
    supervisor = TimedSupervisor(design_of(KNOWN), "bench-state.onnx")
    supervisor.start_timing(on_late=lambda: pytest.fail("it was withdrawn"))
    propose = supervisor.policy.propose
    monkeypatch.setattr(supervisor.policy, "propose", lambda inputs: time.sleep(0.01) or propose(inputs))
    assert np.isfinite(supervisor.propose()).all()


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_example_rides_the_worn_rig(session, example):
    trusting = load_config(KNOWN, gate={"withdraw_on_model_error": False})  # the model is the data sheet's
    run = session.run(trusting, policy=f"examples/{example}", rig="worn", road="square", duration_s=2)
    assert (run.ok, run.outcome.policy_time.acted_s) == (True, 2)
    assert np.ptp(run["proposed_n"]) > 1
    assert verify(run, f"examples/{example}").exact
