"""What a run says of itself is true."""

from pathlib import Path

import numpy as np
import pytest
from quanser_sdk import stand_in_driver

import controller
import hil
from controller.config import load_config
from controller.errors import InputError
from controller.policies.hostile import HOSTILE
from hil.drivers.sim import SimDriver
from hil.experiment import run_experiment
from hil.learning.evaluation import evaluate
from hil.roads import Road
from hil.runs.verify import verify
from hil.simulation.rollout import simulate
from hil.simulation.timing import Timing
from hil.station.records import record_check
from hil.station.settings import load_station
from hil.views.reports.answers import answers
from hil.views.reports.rides import rides_of

SKYHOOK = "def f(state): return -80 * state[1]\ndef g(state): return -40 * state[1]"


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"simulation": {"delay_ticks": 1.5}}, "the true delay was 1.5 ticks"),
        ({"simulation": {"friction_n": 0.6}, "gate": {"jitter_ticks": 0}}, "passed `uncertainty` by 0.1 N"),
        ({"simulation": {"friction_n": 0.6}}, "passed `uncertainty`"),
        ({"simulation": {"plant": load_config(plant={"wheel_mass_kg": 1.01}).plant}}, "passed `uncertainty`"),
        ({"sensing": {"travel_error_m": 3e-6}}, "sensing.travel_error_m"),
        (
            {"simulation": {"delay_ticks": 1.25, "friction_n": 0.5}, "sensing": {"delay_error_ticks": 0.25}},
            None,
        ),
    ],
)
def test_a_simulation_checks_every_assumption_against_the_truth(changes, words):
    run = hil.run(load_config(**changes), policy="lqr", road="bump", duration_s=1.5)
    reasons = run.summary["certificate"]["reasons"]
    assert [words in reason for reason in reasons] == ([True] if words else [])


def test_a_limit_broken_inside_a_gap_is_reported():
    class Dozes(SimDriver):
        def read(self):
            sample = super().read()
            while 200 <= sample.tick < 1100:  # zeroing takes the first 100
                sample = super().read()
            return sample

    forces_n = iter([0.0] * 99 + [11.0])
    run = hil.run(driver=Dozes, policy=lambda _: next(forces_n, 0.0), road=Road("flat", np.zeros(1100), 1000))
    assert np.abs(run["true_travel_m"]).max() < 0.017
    assert run.summary["limits"]["travel_m"]["highest"] > 0.017
    assert (run.ok, run.summary["unseen"]["ticks"], verify(run).ok) == (False, 0, True)


def test_a_rig_says_what_went_unseen():
    class Skips(stand_in_driver()):
        def read(self):
            sample = super().read()
            return (super().read(), super().read())[1] if sample.tick in (150, 200) else sample

    record_check("Skips", load_station(), "q8_usb 0", passed=True)
    run = hil.run(driver=Skips, duration_s=0.2, yes=True)
    assert run.summary["unseen"]["ticks"] == run.span_ticks - len(run) >= 4
    assert "Limits were not seen on" in " ".join(answers(rides_of([run])[0], [])[0].details)


def test_total_force_is_a_property_of_one_policy():
    Path("mine.py").write_text(SKYHOOK)

    def discomfort(*policies, **settings):
        results = evaluate("paper", policies, baselines=[], episodes=2, **settings).results
        return [result.mean("cost").value for result in results[1:]]

    alone = discomfort("mine.py:f", policy_output="total") + discomfort("paper.onnx")
    assert discomfort("mine.py:f", "paper.onnx", policy_output="total") == alone
    assert discomfort("total:mine.py:f", "paper.onnx") == alone != discomfort("mine.py:f", "paper.onnx")

    result = run_experiment(
        "paper", compare=["mine.py:f", "paper.onnx"], policy_output="total", duration_s=0.5
    )
    runs = [hil.load_run(result.folder / trial.folder) for trial in result.trials]
    assert [run.info["policy"]["output"] for run in runs] == ["total", "adjustment"]
    with pytest.raises(InputError, match=r"mine\.py:f or mine\.py:g"):
        run_experiment("paper", compare=["mine.py:f", "mine.py:g"], policy_output="total")


def test_a_policy_that_declares_its_output_is_believed():
    def law(state):
        return 0.25

    law.output = "total"
    assert controller.load("paper", law).step([0.001, 0, 0, 0]).force == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("body", "cause"), [("state[7]", "IndexError"), ("float('nan')", "not a finite"), ("None", "TypeError")]
)
@pytest.mark.parametrize("command", ["dry-run --policy ", "dry-run --compare lqr,", "evaluate --policy "])
def test_a_policy_that_fails_on_its_first_call_is_refused(jounce, command, body, cause):
    Path("mine.py").write_text(f"def f(state): return {body}")
    status, _, err = jounce(*f"{command}mine.py:f".split())
    assert (status, cause in err, Path("runs").exists()) == (2, True, False)


def test_trying_a_policy_leaves_it_as_it_was():
    forces_n = iter([0.001 * count for count in range(1, 99)])
    run = hil.run("paper", policy=lambda _: next(forces_n), duration_s=0.1)
    assert run["proposed_n"][0] == next(forces_n) == 0.001


def test_the_time_that_a_policy_acted_is_told(jounce):
    Path("mine.py").write_text(
        "class Tires:\n"
        "    calls = 0\n"
        "    def __call__(self, state):\n"
        "        self.calls += 1\n"
        "        return 1 / (self.calls <= 300) - 1\n"
    )
    _, out, _ = jounce("dry-run", "--policy", "mine.py:Tires", "--duration", 1, "--out", "r")
    run = hil.load_run("r")
    assert run.summary["policy_time"] == {
        "acted_s": 0.3,
        "turned_off_s": 0,
        "withdrawn_s": 0.7,
        "held_back_s": 0,
    }
    assert "mine.py:Tires (acted for 0.3 of 1 s)" in out
    assert rides_of([run])[0].title in out


def test_time_held_back_by_the_budget_is_not_the_policys_own():
    run = hil.run(policy=lambda _: 8.0, road="bump", budget_n=1, duration_s=1)
    held_back_s = run["over_budget"][:1000].sum() / 1000
    assert run.summary["policy_time"]["held_back_s"] == held_back_s > 0.5
    assert answers(rides_of([run])[0], [])[1].headline == "Not the policy's own result"


class Jittery(SimDriver):
    timing = Timing({tick + each for tick in range(140, 3000, 50) for each in range(3)}, jitter_ticks=0.15)


class Stalling(SimDriver):
    timing = Timing(range(400, 404))


def test_jitter_and_short_gaps_keep_the_certificate_and_a_longer_gap_does_not():
    run = hil.run(policy=HOSTILE["pump-travel"](load_config(), 0), driver=Jittery, duration_s=1)
    assert (run.ok, run.outcome.certificate.reasons, verify(run).exact) == (True, (), True)
    assert run.outcome.timing.missed_ticks > 50 and run.outcome.verdicts["corrected"] > 500
    (reason,) = hil.run(policy="lqr", driver=Stalling, duration_s=0.5).outcome.certificate.reasons
    assert "longer than gate.missed_ticks (3)" in reason


def test_a_plate_that_leaves_its_forecast_ends_the_certificate_and_the_run():
    run = hil.run(load_config(gate={"tracking_error_m": 5e-6}), policy="lqr", driver=Jittery, duration_s=2)
    assert (run.outcome.ended, run.ok, verify(run).exact) == ("stopped", True, True)
    assert "further from its forecast than the 0.005 mm" in run.outcome.certificate.reasons[0]


def test_the_simulated_baseline_is_plain_lqr():
    config = load_config(limits={"travel_m": (-0.016, 0.016)}, gate={"road": "envelope"})
    run = hil.run(config, policy="lqr", duration_s=0.6)
    plain = simulate(controller.load(config, None, gated=False), run["true_road_m"][:600]).outputs[
        "body_accel_mps2"
    ][0]
    rides = {name: ride["peak_body_accel_mps2"] for name, ride in run.summary["ride"].items()}
    assert rides["lqr"] == pytest.approx(np.abs(plain).max())
    assert rides["this"] > 2 * rides["lqr"]
    (lqr,) = evaluate(config, [], baselines=[], duration_s=0.6).results
    assert lqr.mean("peak_body_accel_mps2").value == pytest.approx(rides["lqr"], rel=0.01)
