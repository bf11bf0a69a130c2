"""What a policy sees, when it is asked, and its parameters."""

import numpy as np
import pytest

import controller
from controller.config import load_config
from controller.design import design_of
from controller.errors import InputError
from controller.model import STATES
from controller.supervisor import Supervisor
from hil.simulation.rollout import Rollout

KNOWN = load_config("bench", gate={"road": "known"})


def policy(**attributes):
    class Listener:
        def reset(self):
            self.seen = []

        def __call__(self, inputs):
            self.seen.append(inputs.copy())
            inputs[:] = 1e9  # its own copy
            return float(len(self.seen)) * getattr(self, "gain", 1)

    return type("Listener", (Listener,), attributes)()


def ungated(source, episodes=1):
    return Supervisor(design_of(KNOWN), source, episodes=episodes, gated=False)


def test_the_past_is_zero_before_the_start_and_held_through_missed_ticks():
    listener = policy(inputs="time_s, measured_body_m, measured_body_m@-0.002, applied_force_n@-0.001")
    supervisor = ungated(listener)
    for number, elapsed in enumerate([1, 1, 1, 3, 1, 1, 9], start=1):
        supervisor.tick((0, 0, number * 1e-5), 0.5 * number, elapsed)
    time_s, now_m, past_m, force_n = np.transpose(listener.seen)
    assert time_s.tolist() == [0, 0.001, 0.002, 0.005, 0.006, 0.007, 0.016]
    assert now_m == pytest.approx(np.arange(1, 8) * 1e-5)
    assert past_m == pytest.approx(np.array([0, 0, 1, 3, 3, 4, 6]) * 1e-5)
    assert force_n.tolist() == [0, 0.5, 1, 1.5, 2, 2.5, 3]


def test_each_name_gives_the_signal_of_that_name():
    plain = (*STATES, "road_velocity_mps", "jump", "budget_left")
    few, many = policy(inputs=plain), policy(inputs=(*plain, "measured_travel_m", "measured_road_m"))
    readings_m = np.random.default_rng(0).normal(0, 1e-4, (20, 3))
    for supervisor in ungated(few), ungated(many):
        for reading_m in readings_m:
            supervisor.tick(reading_m, 1.0)
    assert np.array_equal(many.seen, np.hstack([few.seen, readings_m[:, :2]]))


def test_each_episode_sees_its_own_road_ahead_and_its_accelerometer():
    supervisor = ungated(policy(inputs=("road_m@0.02", "road_m@-0.001", "body_accel_mps2")), episodes=2)
    road_m = np.outer([1, -2], np.linspace(0, 1e-3, 50))
    rollout, seen, true_mps2 = Rollout(supervisor, road_m), [], []
    for _ in range(50):
        true_mps2.append(rollout.step()["body_accel_mps2"].copy())
        seen.append(supervisor.inputs())
    ahead_m, behind_m, read_mps2 = np.transpose(seen)
    assert np.array_equal(ahead_m, road_m[:, np.minimum(np.arange(50) + 20, 49)])
    assert np.array_equal(behind_m[:, 1:], road_m[:, :-1])
    assert np.std(read_mps2[:, 1:] - np.transpose(true_mps2)[:, :-1]) == pytest.approx(0.02, rel=0.3)


def test_the_exact_state_gives_the_measurements_too():
    listener = policy(inputs=("measured_travel_m", "measured_road_m", "measured_body_m"))
    supervisor = controller.load("paper", listener)
    supervisor.command(np.array([4e-3]))
    supervisor.step([1e-3, 0, 2e-3, 0])
    assert listener.seen[0] == pytest.approx([1e-3, 4e-3, 7e-3])


def test_a_slow_policy_is_held_and_its_answers_come_exactly_late():
    listener = policy(inputs=("time_s",), rate_hz=250, latency_s=0.006, signals=("gain",), gain=1)
    supervisor = ungated(listener)
    proposed = [supervisor.tick((0, 0, 0), 0.0).proposed for _ in range(15)]
    assert proposed == [0] * 6 + [1] * 4 + [2] * 4 + [3]
    supervisor.tick((0, 0, 0), 0.0, elapsed_ticks=3)  # misses the call on tick 16
    supervisor.tick((0, 0, 0), 0.0, elapsed_ticks=3)
    assert np.ravel(listener.seen).tolist() == [0, 0.004, 0.008, 0.012, 0.017, 0.02]


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"inputs": ("speed",)}, "asks for 'speed'"),
        ({"inputs": ("travel_m@0.01",)}, "only road_m is known ahead"),
        ({"inputs": ("travel_m@soon",)}, "give seconds"),
        ({"inputs": ("road_m@nan",)}, "give seconds"),
        ({"inputs": ("travel_m@-0.0015",)}, "1.5 ticks"),
        ({"inputs": 4}, "list of names"),
        ({"rate_hz": 300}, "3.33333 ticks"),
        ({"rate_hz": 2000}, "only 1000 Hz"),
        ({"rate_hz": 0}, "from 0.1 to 1000"),
        ({"latency_s": -1}, "from 0 to 1"),
        ({"signals": ("a b",)}, "letters, digits"),
        ({"signals": ("absent",)}, "first call.*absent"),
        ({"parameters": {"gain": 3}, "gain": 1}, "range"),
        ({"parameters": {"gain": (0, 2)}, "gain": 3}, "from 0 to 2, not 3"),
        ({"parameters": {"gain": (0, 2)}}, "not None"),
    ],
)
def test_a_bad_declaration_is_refused(attributes, words):
    with pytest.raises(InputError, match=words):
        ungated(policy(**attributes)).require_working_policy()


def test_parameters_and_lqr_change_between_ticks():
    supervisor = ungated(policy(parameters={"gain": (0, 5)}, gain=1))
    supervisor.set(gain=3, lqr={"force_weight": 0.5})
    for bad in {"gain": 6}, {"other": 1}, {"lqr": {"force_weight": -1}}, {"lqr": {"gain": [0, -99, 0, 0]}}:
        with pytest.raises(InputError):
            supervisor.set(**bad)
    state = np.array([1e-3, 1e-2, 0, 0])
    gain = design_of(load_config(KNOWN, lqr={"force_weight": 0.5})).lqr_gain
    assert supervisor.step(state).force == pytest.approx(3 - gain @ state)
    assert ungated("lqr(force_weight=0.5)").step(state).force == pytest.approx(-gain @ state)
    with pytest.raises(InputError, match="known"):
        controller.load("paper", None).set(lqr={"force_weight": 0.5})


def test_a_spec_sets_a_parameter_that_no_constructor_takes():
    assert ungated("examples/observer.py:Observer(share=0.25)").policy.values()["share"] == 0.25
    for spec, words in ("Observer(share=2)", "from 0 to 0.9"), ("Observer(shares=0)", "takes share, skyhook"):
        with pytest.raises(InputError, match=words):
            ungated(f"examples/observer.py:{spec}")
