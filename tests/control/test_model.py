import itertools
from functools import partial

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import controller
from controller.config import load_config
from controller.design import design_of
from controller.model import DiscreteModel, discretise, quarter_car
from hil.simulation.plant import Plants
from hil.simulation.rollout import Rollout


@pytest.mark.parametrize(
    ("preset", "poles"),
    [("bench", [-6.945 + 58.725j, -0.835 + 16.184j]), ("paper", [-7.172 + 47.598j, -0.609 + 14.064j])],
)
def test_open_loop_poles_are_the_published_ones(preset, poles):
    found = np.linalg.eigvals(quarter_car(load_config(preset).plant).a)
    assert np.sort_complex(found[found.imag > 0]) == pytest.approx(poles, abs=1e-3)


def test_lqr_tends_to_the_vendors_continuous_gain():
    short = {"later_moves_s": [0.01]}
    gains = [
        design_of(load_config("bench", rate_hz=rate_hz, gate=short)).lqr_gain for rate_hz in (10_000, 20_000)
    ]
    assert 2 * gains[1] - gains[0] == pytest.approx([24.662, 48.873, -0.472, 3.685], abs=2e-3)


def test_model_and_plant_follow_newtons_laws():
    config, force_n, road_mps = load_config("paper"), 3.0, 0.1

    def rates(time_s, z):
        body, body_mps, wheel, wheel_mps = z
        strut_n = force_n - 900 * (body - wheel) - 7.5 * (body_mps - wheel_mps)
        tyre_n = -1250 * (wheel - road_mps * time_s) - 5 * (wheel_mps - road_mps)
        return body_mps, strut_n / 2.45, wheel_mps, tyre_n - strut_n

    end = solve_ivp(rates, (0, 0.3), np.zeros(4), rtol=1e-11, atol=1e-13).y[:, -1]
    expected = [end[0] - end[2], end[1], end[2] - 0.3 * road_mps, end[3]]
    model = discretise(quarter_car(config.plant), 0.3)
    assert model.b * force_n + model.b_road * road_mps == pytest.approx(expected, abs=1e-9)
    plants = Plants([config])
    for tick in range(1, 32):
        plants.advance(np.array([force_n]), np.array([tick * 0.01 * road_mps]))
    assert plants.outputs.item() == pytest.approx(
        [expected[0], rates(0.3, end)[1], expected[2], force_n], abs=1e-7
    )


@pytest.mark.parametrize("delay_ticks", [0, 0.3, 1, 1.25, 2.9])
def test_the_delayed_model_and_its_predictor_follow_the_differential_equation(delay_ticks):
    car, tick_s = quarter_car(load_config().plant), 0.01
    model, forces_n = DiscreteModel(car, tick_s, delay_ticks), np.random.default_rng(0).normal(0, 5, 8)

    def exactly(ticks):
        state, changes = np.zeros(4), np.minimum(np.arange(len(forces_n) + 1) + delay_ticks, ticks) * tick_s
        for force_n, span_s in zip(forces_n, itertools.pairwise(changes), strict=True):
            rates = partial(lambda _, x, u: car.a @ x + car.b * u, u=force_n)
            state = solve_ivp(rates, span_s, state, rtol=1e-11, atol=1e-14).y[:, -1]
        return state

    z = np.zeros(len(model.delayed.a))
    for force_n in forces_n:
        z = model.delayed.a @ z + model.delayed.b * force_n
    assert z[:4] == pytest.approx(exactly(8), abs=1e-9)
    assert model.predictor @ z == pytest.approx(exactly(8 + delay_ticks), abs=1e-9)


@pytest.mark.parametrize(
    ("force_n", "travel_m"), [(0.1, 0.0), (9, 0.01), (38, 0.019 + (38 - 17.1) / 100_900)]
)
def test_friction_sticks_and_the_end_stop_holds(force_n, travel_m):
    plants = Plants([load_config("bench")])
    for tick in range(6000):
        plants.advance(np.array([force_n * min(tick / 2000, 1)]), np.zeros(1))
    assert plants.state[0, 0] == pytest.approx(travel_m, rel=0.025, abs=1e-9)


@pytest.mark.parametrize("delay_ticks", [0, 1, 5])
def test_the_estimate_is_the_state_that_the_force_will_meet(delay_ticks):
    config = load_config("bench", sensing={"delay_ticks": delay_ticks})
    supervisor = controller.load(config, None)
    rollout, estimates, states = Rollout(supervisor, np.zeros(600)), [], []
    for tick in range(rollout.ticks):
        rollout.observe()
        supervisor.act(np.array([8 * np.sin(tick / 15)]))
        estimates.append(supervisor.state[0].copy())
        states.append(rollout.plants.state[0].copy())
        rollout.advance()
    error = np.array(estimates[: 600 - delay_ticks]) - states[delay_ticks:]
    assert (error.std(axis=0) < 0.02 * np.std(states, axis=0)).all()


def test_the_estimator_bridges_missed_ticks_without_a_false_alarm():
    config = load_config("bench")
    supervisor, plants = controller.load(config, None), Plants([config])
    written_n, last_tick = np.zeros(1), -1
    for tick in range(1500):
        (travel_m, _, tyre_m, _), road_m = plants.state[0], plants.road_m[0]
        if tick % 100 < 96:
            measured = travel_m, road_m, travel_m + tyre_m + road_m
            written_n[0] = supervisor.tick(measured, written_n[0], tick - last_tick).force
            last_tick = tick
        plants.advance(written_n, np.array([0.004 * (1 - np.cos(tick / 50))]))
        if last_tick == tick:
            assert supervisor.state[0] == pytest.approx(plants.state[0], abs=0.01)
            assert supervisor["model_error"][0] < 1


def test_with_exact_sensing_the_road_velocity_is_recovered():
    supervisor = controller.load("paper", None)
    road_mps = np.random.default_rng(0).normal(0, 0.05, 50)
    rollout = Rollout(supervisor, np.cumsum(road_mps) * 0.01)
    for tick in range(50):
        rollout.observe()
        velocity_mps, jump = supervisor["road_velocity_mps"][0], supervisor["jump"][0]
        assert velocity_mps == pytest.approx(road_mps[tick] if tick else 0)
        assert jump == (abs(velocity_mps) > 0.05)
        supervisor.act(supervisor.propose())
        rollout.advance()
