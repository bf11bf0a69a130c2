import numpy as np
import pytest

from controller.config import load_config
from hil.station.prepare import prepare_road
from hil.station.servo import RoadServo, way_home
from hil.station.settings import load_station

STATION, TICK_S = load_station(), 0.001


def commands(wanted_m, ticks=None):
    ticks = np.arange(len(wanted_m)) if ticks is None else ticks
    servo, commands_m = RoadServo(STATION, TICK_S), []
    for tick, elapsed in zip(ticks, np.diff(ticks, prepend=-1), strict=True):
        servo.current_a(wanted_m[tick], servo.command_m, elapsed)
        commands_m.append(servo.command_m)
    return np.array(commands_m), servo


@pytest.mark.parametrize("name", ["square", "iso-c", "bump"])
def test_a_road_that_fits_passes_bit_for_bit_even_over_missed_ticks(name):
    road_m = prepare_road(name, load_config(), STATION, duration_s=4).height_m
    kept = np.flatnonzero(np.random.default_rng(0).random(len(road_m)) < 0.7)
    assert np.array_equal(commands(road_m)[0], road_m)
    assert np.array_equal(commands(road_m, kept)[0], road_m[kept])


def test_any_road_is_held_to_stroke_speed_and_acceleration():
    wild_m = np.repeat(np.random.default_rng(1).normal(0, 0.05, 40), 150)
    command_m, _ = commands(wild_m)
    assert (command_m.min(), command_m.max()) == STATION.road_plate.usable_m
    assert np.abs(np.diff(command_m)).max() / TICK_S == pytest.approx(0.2, rel=1e-5)
    off_the_ends = ~np.isin(command_m, STATION.road_plate.usable_m)
    free = off_the_ends[2:] & off_the_ends[1:-1]
    assert np.abs(np.diff(command_m, 2))[free].max() / TICK_S**2 == pytest.approx(20, rel=1e-5)


def test_the_current_is_the_vendors_law():
    servo = RoadServo(STATION, TICK_S)
    assert servo.current_a(0.0, -2e-5, 2) == pytest.approx(8400 * 2e-5 + 49 * 0.01)
    assert servo.current_a(0.0, -3e-5, 1) == pytest.approx(8400 * 3e-5 + 49 * 0.01)
    assert servo.current_a(0.0, 0.01, 1) == -5


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize(("excess", "passes"), [(0.95e-6, True), (1.05e-6, False)])
def test_a_ceiling_may_be_passed_by_rounding_and_no_more(side, excess, passes):
    pulling_m = side * 20 * (1 + excess) * TICK_S**2 * np.arange(1, 6).cumsum()
    racing_m = side * np.minimum(0.01 * np.arange(1, 30), 0.2 * (1 + excess)).cumsum() * TICK_S
    for wanted_m in pulling_m, racing_m:
        assert np.array_equal(commands(wanted_m)[0], wanted_m) == passes


@pytest.mark.parametrize("speed_mps", [0.2, -0.05, 1e-4, 0])
def test_the_way_home_is_gentle_passes_the_limiter_and_ends_exactly_there(speed_mps):
    road_m = np.minimum(np.arange(80) * 20 * TICK_S, abs(speed_mps)).cumsum() * TICK_S * np.sign(speed_mps)
    path_m = way_home(STATION, TICK_S, road_m[-1], road_m[-1] - road_m[-2])
    assert np.array_equal(commands(np.append(road_m, path_m))[0][80:], path_m)
    assert len(path_m) < 1000
    assert path_m[-1] == 0
    assert (np.sign(speed_mps) * path_m).min() == 0
    assert np.abs(np.diff(path_m[10:])).max(initial=0) <= 0.05 * TICK_S * (1 + 1e-9)
    assert np.abs(np.diff(path_m[10:], 2)).max(initial=0) <= 0.5 * TICK_S**2 * (1 + 1e-6)


def test_the_way_home_keeps_to_the_stroke():
    highest_m = STATION.road_plate.usable_m[1]
    assert way_home(STATION, TICK_S, highest_m - 1e-4, 2e-4).max() == highest_m


def test_from_rest_the_way_home_slows_down_as_it_sped_up():
    steps_m = np.diff(way_home(STATION, TICK_S, 0.02, 0.0))
    assert len(steps_m) == pytest.approx(1000 * (0.02 / 0.05 + 0.05 / 0.5), abs=1)
    assert steps_m == pytest.approx(steps_m[::-1])
    assert steps_m[0] == pytest.approx(-0.5 * TICK_S**2, rel=0.01)
    assert way_home(STATION, TICK_S, 0.0, 0.0).tolist() == [0]
