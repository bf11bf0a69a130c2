"""Each monitor, just short of its threshold and just past it. The figures are those of docs/faults.md."""

import numpy as np
import pytest

from controller.config import load_config
from hil.station.monitors import Fault, HardwareMonitors, Monitors, ticks_since
from hil.station.settings import load_station

CONFIG, STATION = load_config(), load_station()
SHORT, PAST = 0.99, 1.01
either_way = pytest.mark.parametrize("side", [-1, 1])


def watch(
    travel_m=0.0, road_m=0.0, tyre_m=0.0, *, body_m=None, ahead_m=0.0, current_a=0.0, force_n=0.0, step=1
):
    """The first fault's time in ms and its words, or None. A signal is a number, or one for each sample."""
    body_m = road_m + tyre_m + travel_m if body_m is None else body_m
    signals = np.broadcast_arrays(travel_m, road_m, body_m, road_m + ahead_m, current_a, force_n)
    monitors = Monitors(CONFIG, STATION)
    for index, (*measured_m, command_m, current, force) in enumerate(np.column_stack(signals).tolist(), 1):
        try:
            monitors.check(tuple(measured_m), step, command_m, current, force)
        except Fault as fault:
            return index * step, str(fault)
    return None


def ramp(end, ticks, then_ticks=0):
    return np.append(np.linspace(0, end, ticks + 1)[1:], np.full(then_ticks, end))


def quiver_m(samples):
    """An encoder that keeps counting."""
    return 1e-9 * (-1) ** np.arange(samples)


@either_way
@pytest.mark.parametrize(("encoder", "most_m"), [("travel", 0.003), ("road", 0.001), ("body", 0.003)])
@pytest.mark.parametrize("step", [1, 2])
def test_an_encoder_may_not_outrun_its_plate(side, encoder, most_m, step):
    def jump(share):
        moved_m = side * most_m * (0.5 + np.array([0, step * share]))
        return watch(**{"body_m": 0.0, f"{encoder}_m": moved_m}, step=step)

    assert jump(SHORT) is None
    words = f"the {encoder} encoder jumped {side * most_m * step * PAST * 1e3:.1f} mm in {step} ms"
    assert jump(PAST) == (2 * step, f"{words}, which no plate can do: check its cable")


@either_way
@pytest.mark.parametrize(("current_a", "step", "at_ms"), [(4.1, 1, 7), (1.26, 1, 20), (1.25, 3, 21)])
def test_a_road_plate_that_is_pushed_must_move(side, current_a, step, at_ms):
    when_ms, words = watch(current_a=np.full(100, side * current_a), step=step)
    assert when_ms == at_ms
    assert f"the road motor is commanded {side * current_a:.1f} A but the plate is not moving" in words


def test_a_weak_push_or_a_single_count_starts_that_watch_again():
    assert watch(current_a=np.full(100, 1.24)) is None
    assert watch(current_a=np.tile([4.1] * 6 + [0], 9)) is None
    assert watch(road_m=1e-6 * (1 + np.arange(60) // 7), current_a=4.1) is None


@pytest.mark.parametrize("end_m", [-0.0085, 0.0215])
def test_the_road_plate_keeps_to_its_stroke(end_m):
    assert watch(road_m=ramp(end_m * 0.999, 50)) is None
    words = f"the road plate left its usable stroke, at {end_m * 1e3:.1f} mm from home"
    assert watch(road_m=ramp(end_m * 1.001, 50)) == (50, words)


@either_way
def test_the_road_plate_may_trail_as_at_top_speed_and_by_half_its_reserve(side):
    most_m, road_m = side * ((49 + 60 / 6) * 0.2 / 8400 + 0.002), 5e-4
    assert watch(road_m=road_m, ahead_m=most_m * 0.999) is None
    assert f"following error reached {side * 3.4} mm" in watch(road_m=road_m, ahead_m=most_m * 1.001)[1]


@either_way
@pytest.mark.parametrize("first_count_ms", [0, 30])
def test_the_travel_encoder_is_frozen_if_it_stands_while_the_tyre_deflects(side, first_count_ms):
    def deflect(share, ticks):
        before = [ramp(1e-3 * bool(first_count_ms), first_count_ms)]
        road_m = np.concatenate([*before, np.sum(before[0][-1:]) + ramp(side * 0.003 * share, ticks, 150)])
        stands_m = np.append(ramp(1e-9, first_count_ms), np.full(ticks + 150, 1e-9 * bool(first_count_ms)))
        return watch(stands_m, road_m, body_m=quiver_m(len(road_m)), step=3)

    assert deflect(SHORT, 5) is None
    words = "the travel encoder is frozen while the other plates move: check its cable"
    assert deflect(PAST, 5) == (3 * first_count_ms + 102, words)
    assert deflect(PAST, 50) == (3 * first_count_ms + 150, words)


@either_way
@pytest.mark.parametrize("counting", [0, 300])
def test_the_body_encoder_is_frozen_if_it_stands_while_the_tyre_stays_deflected(side, counting):
    def deflect(by_m, ticks):
        start_m = -side * 0.001 * bool(counting)
        road_m = np.append(
            ramp(start_m, min(counting, 5), max(counting - 5, 0)), start_m + ramp(by_m, ticks, 300)
        )
        body_m = np.pad(quiver_m(counting), (0, ticks + 300), mode="edge" if counting else "constant")
        fault = watch(quiver_m(len(road_m)), road_m, body_m=body_m, step=3)
        return fault and (fault[0] - 3 * counting, fault[1])

    words = "the body encoder is frozen while the other plates move: check its cable"
    assert deflect(side * 0.003 * SHORT, 5) is None
    assert deflect(side * 0.003 * PAST, 5) == (pytest.approx(6 - 101.5 * np.log(1 - 1 / PAST), abs=4), words)
    assert deflect(0.012, 10) == (102, words)


def test_a_wheel_may_hop_under_a_body_that_stands_still():
    hop_m = 0.004 * np.sin(2 * np.pi * 7 * np.arange(2000) / 1000)
    assert watch(hop_m, body_m=0.0) is None


@either_way
@pytest.mark.parametrize("start_n", [0, 8])
def test_a_force_that_changes_must_move_the_plates(side, start_n):
    def push(change_n):
        moving = 100 * bool(start_n)
        travel_m = np.append(quiver_m(moving), np.full(200, -1e-9 * bool(moving)))
        force_n = start_n + np.append(np.zeros(moving + 60), np.full(140, side * change_n))
        fault = watch(travel_m, force_n=force_n, step=2)
        return fault and (fault[0] - 2 * (moving + 60), fault[1])

    assert push(5 * SHORT) is None
    assert push(5 * PAST)
    after_ms, words = push(6)  # the mean over 20 ms passes 5 N after ln 6 / ln 1.1 samples
    assert after_ms == 2 * 19
    assert f"motor is commanded {start_n + side * 6:.1f} N but the plates are not moving" in words


@either_way
def test_the_tyres_mean_deflection_shows_an_encoder_that_slipped(side):
    def slip(tyre_m):
        return watch(0.002 + quiver_m(400), 0.001, side * tyre_m, step=10)

    assert slip(0.004 * SHORT) is None
    assert slip(0.004 * PAST)
    words = f"the encoders disagree by {side * 6.0} mm: one has slipped or stopped counting"
    assert slip(0.006) == (550, words)  # 0.5 s × ln 3


@either_way
@pytest.mark.parametrize(
    ("motor", "signal", "ceiling"), [("suspension", "force_n", 38.3), ("road", "current_a", 5)]
)
def test_a_motor_may_saturate_for_a_second(side, motor, signal, ceiling):
    def drive(shares):
        moving_m = quiver_m(len(shares))
        return watch(moving_m, moving_m, **{signal: side * ceiling * np.array(shares)}, step=7)

    words = f"the {motor} motor has been saturated for 1 s"
    assert drive([0.979] * 300) is None
    assert drive([0.98] * 300) == (1001, words)
    assert drive([1] * 142 + [0] + [1] * 300) == (2002, words)


def first_late(elapsed_ticks, most_missed=10):
    monitors = HardwareMonitors(CONFIG, STATION, most_missed)
    for index, each in enumerate(elapsed_ticks):
        try:
            monitors.check_time(each)
        except Fault as fault:
            return index, str(fault)
    return None


def test_a_gap_may_be_as_long_as_the_run_allows():
    assert first_late([11]) is None
    assert first_late([12]) == (0, "the loop missed 11 ticks in a row, and the limit is 10")


def test_long_gaps_count_by_their_square_and_one_is_forgiven_every_50_ms():
    words = "the loop missed ticks in long gaps, too close together for the suspension to bear"
    assert first_late([11, 11, 11]) == (2, words)
    assert first_late([1] * 500 + [11, 11, 11]) == (502, words)  # good time is not saved up
    assert first_late([11, *[1] * 39] * 20) is None
    assert first_late([11, *[1] * 36] * 20)[0] == 17 * 37
    assert first_late([6] * 20)[0] == 14  # each adds 1/4, and its own 6 ms take 0.12 off
    assert first_late([5] * 12, most_missed=4)[0] == 2
    assert first_late([4] * 12, most_missed=4) is None  # the guarantee covers these


def test_the_loop_may_miss_half_of_its_ticks_over_a_second():
    assert first_late([2] * 3000) is None
    index, words = first_late([3] * 3000)
    assert 3 * index == pytest.approx(1000 * np.log(4), abs=3)  # when 2/3 (1 - exp(-t)) reaches a half
    assert "keeps missing most of its ticks" in words


@either_way
def test_an_end_stop_is_a_fault(side):
    monitors = HardwareMonitors(CONFIG, STATION, 10)
    monitors.check_travel(side * 0.01899)
    with pytest.raises(Fault, match=f"reached its end stop, at {side * 19.0} mm"):
        monitors.check_travel(side * 0.019)


def test_a_clock_must_advance():
    assert (ticks_since(7, 8), ticks_since(7, 10)) == (1, 3)
    for tick in (6, 7):
        with pytest.raises(Fault, match="stale sample"):
            ticks_since(7, tick)
