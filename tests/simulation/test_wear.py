"""The `worn` rig against Newton's laws, with friction as a steep smooth curve and SciPy's stiff solver."""

from itertools import pairwise

import numpy as np
import pytest
from benches import CONFIG, STATION
from scipy.integrate import solve_ivp

from controller.config import Simulation
from controller.settings import changed
from hil.simulation.plant import Plants
from hil.simulation.reference_rigs import on_rig
from hil.simulation.timing import PUNCTUAL

WORN = on_rig(CONFIG, "worn")
TICKS = 700
TIME_S = np.arange(TICKS) / 1000
# A creep through breakaway, a swing to 14 mm, and then shaking.
FORCE_N = np.interp(TIME_S, [0, 0.15, 0.3, 0.5, 0.6], [0, 1.3, 12, 12, 0]) + 3 * (TIME_S > 0.5) * np.sign(
    np.sin(200 * TIME_S)
)
CURRENT_A = 1.5 * (TIME_S > 0.35) * np.sin(40 * TIME_S)


def newton(_, state, force_n, current_a):
    body_m, wheel_m, road_m, body_mps, wheel_mps, road_mps, motor_n, motor_a = state
    travel_m, sliding_mps = body_m - wheel_m, body_mps - wheel_mps
    between, body, wheel, road = np.tanh(np.array([sliding_mps, body_mps, wheel_mps, road_mps]) / 2e-6)
    strut_n = (
        0.92 * motor_n
        - 1000 * travel_m * (1 + 0.04 * (travel_m / 0.017) ** 2)
        - 7.5 * sliding_mps
        - 0.12 * np.sin(2 * np.pi * travel_m / 0.003)
        - 0.6 * (1 + 0.4 * np.exp(-((sliding_mps / 0.005) ** 2))) * between
    )
    tyre_n = -2100 * (wheel_m - road_m) - 5 * (wheel_mps - road_mps)
    return (
        *(body_mps, wheel_mps, road_mps),
        (strut_n - 0.15 * body) / 2.3,
        (tyre_n - strut_n - 0.15 * wheel) / 1.1,
        0.9 * 6 * motor_a - 1.1 * 60 * road_mps - 0.5 * road,
        (force_n - motor_n) / 3e-4,
        (current_a - motor_a) / 3e-4,
    )


@pytest.fixture(scope="module")
def solved():
    """[ticks, (travel, road, body, body acceleration)] as each tick begins."""
    jitters = PUNCTUAL.jitters_ticks(1, 0.15)
    arrivals = np.array([tick + 1.2 + next(jitters)[0] for tick in range(TICKS)])
    state, rows = np.zeros(8), []
    for start, end in pairwise(sorted({*range(TICKS + 1), *arrivals.clip(max=TICKS)})):
        given = [
            np.append(0, each)[np.searchsorted(arrivals, start, "right")] for each in (FORCE_N, CURRENT_A)
        ]
        if start % 1 == 0:
            rows.append([state[0] - state[1], state[2], state[0], newton(0, state, *given)[3]])
        span_s = start / 1000, end / 1000
        state = solve_ivp(newton, span_s, state, "LSODA", args=given, rtol=1e-6, atol=1e-9).y[:, -1]
    return np.array(rows)


def simulated(config):
    plants, rows = Plants([config], between_ticks=True), []
    for force_n, current_a in zip(FORCE_N[:, None], CURRENT_A[:, None], strict=True):
        positions_m, readings_m = plants.positions_m[0].copy(), plants.readings_m[0].copy()
        plants.drive(force_n, current_a)
        rows.append([*positions_m, plants.outputs["body_accel_mps2"][0], *readings_m])
    return np.array(rows), plants.extremes[0]


def test_it_moves_as_the_equations_say(solved):
    rows, extremes = simulated(WORN)
    assert solved[:, 0].max() > 0.012
    np.testing.assert_allclose(rows[:350, :3], solved[:350, :3], atol=3e-6)
    np.testing.assert_allclose(rows[:, :3], solved[:, :3], atol=2.5e-5)  # once the coarser road drive moves
    # Friction turns round within a substep, so a few ticks catch it on the other side.
    assert np.quantile(np.abs(rows[:, 3] - solved[:, 3]), 0.9) < 0.03
    assert extremes["lowest_body_accel_mps2"] == pytest.approx(solved[:, 3].min(), abs=0.1)


@pytest.mark.parametrize(
    "key",
    [
        "breakaway_share",
        "guide_friction_n",
        "cogging_n",
        "hardening_per_m2",
        "amplifier_lag_ticks",
        "road_drive",
    ],
)
def test_each_kind_of_wear_is_large_enough_for_that_to_see(solved, key):
    rows, _ = simulated(changed(WORN, simulation={key: getattr(Simulation(), key)}))
    assert np.abs(rows[:, :3] - solved[:, :3]).max() > 4e-5


def test_its_travel_encoder_reads_short_until_it_is_calibrated():
    for config, gain in (WORN, 0.98), (changed(WORN, calibration={"travel_gain": 0.98}), 1):
        rows, _ = simulated(config)
        count_m = STATION.wiring.travel.m_per_count
        np.testing.assert_allclose(rows[:, 4:], rows[:, :3] * [gain, 1, 1], atol=0.52 * count_m)


def test_another_rig_keeps_none_of_its_wear():
    assert on_rig(WORN, "light") == on_rig(CONFIG, "light")
