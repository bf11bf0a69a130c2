"""The simulator against Newton's laws, integrated by SciPy from one change of command to the next."""

import copy
from itertools import pairwise

import numpy as np
import pytest
from benches import CONFIG, STATION, edge_m, setup_for
from scipy.integrate import solve_ivp

import controller
from controller.errors import InputError
from controller.settings import changed
from hil.drivers.sim import SimDriver
from hil.simulation.plant import Plants
from hil.simulation.rollout import Rollout, simulate
from hil.simulation.timing import Timing
from hil.station.delay import delayed
from hil.station.plate import PlateModel

TICK_S = CONFIG.tick_s
SMOOTH_PLATE = changed(STATION, road_plate={"friction_mps2": 0}).road_plate


def smooth(delay_ticks):
    return changed(CONFIG, simulation={"delay_ticks": delay_ticks, "friction_n": 0, "end_stop_m": None})


def solved(rates, size, commands, arrivals_ticks):
    """For each tick, (state, rates) at many moments, which include both sides of each change of command."""
    state, ticks = np.zeros(size), [[] for _ in commands]
    for start, end in pairwise(sorted({*range(len(commands) + 1), *arrivals_ticks.clip(max=len(commands))})):
        command = np.append(0, commands)[np.searchsorted(arrivals_ticks, start, "right")]
        moments_s = np.linspace(start, end, 9) * TICK_S
        arguments = int(start), command
        states = solve_ivp(rates, moments_s[[0, -1]], state, t_eval=moments_s, args=arguments, rtol=1e-10).y.T
        ticks[int(start)] += [(*each, *rates(0, each, *arguments)) for each in states]
        state = states[-1]
    return [np.array(each) for each in ticks]


def arrivals_ticks(delay_ticks, timing, count):
    jitters = timing.jitters_ticks(1)
    return np.array([tick + max(delay_ticks + next(jitters)[0], 0) for tick in range(count)])


DELAYS = pytest.mark.parametrize(
    ("delay", "jitter"), [(0, 0), (1, 0), (1.1, 0), (2.4, 0), (1, 0.3), (0.1, 0.5)]
)


@DELAYS
def test_the_car_on_and_between_the_ticks(delay, jitter):
    random, timing = np.random.default_rng(0), Timing(jitter_ticks=jitter, seed=4)
    force_n, road_mps = random.uniform(-38, 38, 40), random.uniform(-0.2, 0.2, 40)

    def rates(_, state, tick, force_n):
        travel_m, body_mps, tyre_m, wheel_mps = state
        strut_n = force_n - 900 * travel_m - 7.5 * (body_mps - wheel_mps)
        tyre_n = -2500 * tyre_m - 5 * (wheel_mps - road_mps[tick])
        return body_mps - wheel_mps, strut_n / 2.45, wheel_mps - road_mps[tick], tyre_n - strut_n

    plants = Plants([smooth(delay)], timing=timing, between_ticks=True)
    for tick, moments in enumerate(solved(rates, 4, force_n, arrivals_ticks(delay, timing, 40))):
        plants.forget_extremes()
        plants.advance(force_n[tick : tick + 1], plants.road_m + road_mps[tick] * TICK_S)
        travel_m, _, tyre_m, _, _, accel_mps2, _, _ = moments.T
        for name, values, error in [
            ("travel_m", travel_m, 4e-6),
            ("tyre_m", tyre_m, 4e-6),
            ("body_accel_mps2", accel_mps2, 3e-3),
        ]:
            found = (
                plants.outputs[name],
                plants.extremes[f"lowest_{name}"],
                plants.extremes[f"highest_{name}"],
            )
            assert np.ravel(found) == pytest.approx([values[0], values.min(), values.max()], abs=error)


@DELAYS
def test_the_road_motor_shares_each_writes_delay(delay, jitter):
    timing, current_a = Timing(jitter_ticks=jitter, seed=4), np.repeat([5.0, -5, 3, 0], 10)

    def rates(_, state, tick, current_a):
        return state[1], SMOOTH_PLATE.accel_mps2_per_a * current_a - SMOOTH_PLATE.drag_per_s * state[1]

    plants = Plants([smooth(delay)], plates=[SMOOTH_PLATE], timing=timing)
    for tick, moments in enumerate(solved(rates, 2, current_a, arrivals_ticks(delay, timing, 40))):
        plants.drive(np.zeros(1), current_a[tick : tick + 1])
        assert plants.road_m[0] == pytest.approx(moments[-1, 0], abs=1.5e-5)  # a tenth of a tick's motion


@pytest.mark.parametrize("delay", [1, 1.4])
def test_a_closed_loop_batch_moves_each_plate_as_its_own_model_does(delay):
    stations = STATION, changed(STATION, road_plate={"accel_mps2_per_a": 5, "drag_per_s": 66})
    traces = simulate(
        controller.load(CONFIG, None, episodes=2, gated=False),
        edge_m(300),
        rigs=[smooth(delay)] * 2,
        plates=[each.road_plate for each in stations],
    )
    for station, plate_m in zip(stations, traces.road_m, strict=True):
        assert (plate_m == PlateModel(station, TICK_S, delay, counted=True).follow(edge_m(300))).all()
    assert 2e-5 < np.abs(np.diff(traces.road_m, axis=0)).max() < 5e-4


def test_the_plates_model_resumes_and_its_copies_part_ways():
    whole_m, model = PlateModel(STATION, TICK_S, 1.4).follow(edge_m(300)), PlateModel(STATION, TICK_S, 1.4)
    first_m = model.follow(edge_m(300)[:47])
    copy.deepcopy(model).follow(np.zeros(50))
    assert (np.append(first_m, model.follow(edge_m(300)[47:])) == whole_m).all()


def test_a_batch_misses_ticks_as_the_driver_does():
    class Stalling(SimDriver):
        timing = Timing(missed={30, 31, 32, 90}, jitter_ticks=0.2, seed=1)

    supervisor, plates = controller.load(CONFIG, None), [STATION.road_plate]
    rollout = Rollout(supervisor, edge_m(150), plates=plates, timing=Stalling.timing)
    driver, wiring, ticks = Stalling(setup_for()), STATION.wiring, []
    driver.enable()
    while rollout.tick < rollout.ticks:
        ticks.append(driver.read().tick)
        while rollout.tick < ticks[-1]:
            before = supervisor.signals()
            rollout.step()
            assert (supervisor.signals() == before).all()
        assert driver.plants.state == pytest.approx(rollout.plants.state, abs=1e-12)
        assert rollout.elapsed_ticks == np.diff(ticks, prepend=-1)[-1]
        rollout.step()
        force_n, current_a = supervisor["force_n"][0], rollout.servos.current_a[0]
        driver.write(force_n / wiring.suspension_motor.n_per_v, current_a / wiring.road_motor.a_per_v)
    assert set(range(150)) - set(ticks) == Stalling.timing.missed


def test_stuck_plates_stay_off_balance_and_read_zero():
    rollout = Rollout(controller.load(CONFIG, None), np.zeros(100), stuck_m=2e-4)  # 0.18 N of the spring
    travel_m = [rollout.step()["travel_m"][0] for _ in range(100)]
    assert travel_m == pytest.approx([2e-4] * 100, abs=1e-8) and not rollout.plants.counts.any()


def test_a_limit_that_is_broken_only_between_ticks_is_seen_unless_that_is_turned_off():
    def peak_mps2(**setting):
        supervisor = controller.load(CONFIG, lambda _: 30.0, gated=False)
        traces = simulate(supervisor, np.zeros(1), rigs=[smooth(0.4)], **setting)
        return traces.extremes["highest_body_accel_mps2"][0], traces.broke_limit[0]

    assert peak_mps2(between_ticks=False) == (0, False)
    assert peak_mps2() == peak_mps2(between_ticks=True) == (pytest.approx(30 / 2.45, abs=0.01), True)


@pytest.mark.parametrize("delay", [-2.3, 0, 1, 1.25, 70])
def test_a_delayed_record_is_its_interpolation(delay):
    commands, ticks = np.random.default_rng(0).normal(size=50), np.arange(50)
    assert delayed(commands, delay) == pytest.approx(np.interp(ticks - delay, ticks, commands))


def test_jitter_that_could_reorder_writes_is_refused():
    with pytest.raises(InputError, match="jitter"):
        Timing(jitter_ticks=0.6)
