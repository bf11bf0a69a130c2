"""The Quanser driver against the strict stand-in for the SDK."""

import sys
from array import array
from contextlib import closing

import numpy as np
import pytest
from benches import CONFIG, STATION, WATCHDOG_TICKS, bench, drive, edge_m, setup_for
from quanser_sdk import Board, stand_in_driver

from controller.settings import changed
from hil.drivers import DriverError, create_driver
from hil.drivers.base import WatchdogExpired
from hil.drivers.clock import StationClock


def test_samples_that_queued_up_in_a_stall_are_skipped():
    with bench("quanser", stalls={40: 7}) as (driver, _):
        driver.enable()
        steps = np.diff(drive(driver, edge_m(100))[:, 0])
        assert steps[steps != 1].tolist() == [7]


@pytest.mark.parametrize(("ticks", "cause"), [(30, "watchdog expired"), (1500, "overflowed")])
def test_a_long_stall_ends_with_the_motors_off_in_time(ticks, cause):
    with bench("quanser", stalls={40: ticks}) as (driver, _):
        driver.enable()
        with pytest.raises(DriverError, match=cause):
            drive(driver, edge_m(100))
    driver.board.let_pass(5)
    assert max(tick for tick, *outputs, _ in driver.board.rows if any(outputs)) < 40 + WATCHDOG_TICKS


@pytest.mark.parametrize("refuses", [True, False])
def test_a_board_that_was_left_expired_starts_safely(refuses):
    with bench("quanser", refuses=refuses) as (driver, rig):
        board = driver.board
        driver.enable()
        drive(driver, edge_m(40))
        board.close()  # as when the process is killed
        board.let_pass(100)
        assert board.expired
        reopened = len(board.rows)
        driver.open()
        drive(driver, np.zeros(30))
        assert not board.expired and not any(any(outputs) for _, *outputs, _ in board.rows[reopened:])
        driver.enable()
        drive(driver, edge_m(30))
        assert rig.enabled


def ride_with(ticks=600, **options):
    """For each read, in the board's ticks: how long it blocked, and how far behind its sample's tick is."""
    with bench("quanser", **options) as (driver, rig):
        driver.enable()
        reads = []
        while (before := rig.tick) < ticks:
            sample = driver.read()
            driver.write(0.0, 0.0)
            reads.append((rig.tick - before, rig.tick - sample.tick))
        assert not driver.board._task.queue
        return np.array(reads).T


@pytest.mark.parametrize("slowness", [0.99, 1, 1.003, 1.01])
@pytest.mark.parametrize("drops", [(), {40}, {40, 42}, range(40, 500, 3), range(41, 500, 2)])
def test_no_read_blocks_for_over_two_ticks(slowness, drops):
    blocked, behind = ride_with(slowness=slowness, drops=drops)
    assert blocked.max() == (2 if drops else 1)
    assert set(behind) <= {0, 1} and np.count_nonzero(behind) <= len(drops) and behind[-1] == 0


@pytest.mark.parametrize("count", [2, 5])
def test_samples_dropped_in_a_row_count_as_missed_ticks_and_cost_one_more(count):
    blocked, behind = ride_with(drops=range(40, 40 + count))
    assert blocked[blocked > 1].tolist() == [count + 2] and not behind.any()


@pytest.mark.parametrize("stalls", [{40: 2}, {40: 5, 45: 1}, {40: 5, 45: 2}, {40: 5, 45: 5}])
def test_a_stall_that_looks_like_a_dropped_sample_leaves_no_backlog(stalls):
    _, behind = ride_with(stalls=stalls)
    assert np.count_nonzero(behind) <= 1 and behind[-1] == 0


def test_a_board_that_drops_most_samples_ends_the_read():
    drops = {tick for tick in range(10, 9000) if tick % 4}
    with bench("quanser", drops=drops) as (driver, _), pytest.raises(DriverError, match="fewer samples"):
        drive(driver, np.zeros(20))


def test_outputs_that_cannot_be_zeroed_are_left_to_the_watchdog():
    with bench("quanser", errors={"write_analog": (20, -843)}) as (driver, rig):
        driver.enable()
        with pytest.raises(DriverError, match="-843"):
            drive(driver, edge_m(100))
        with pytest.raises(DriverError, match="-843"):
            driver.close()
    driver.board.let_pass(WATCHDOG_TICKS + 1)
    assert driver.board.expired and not driver.board.is_open and not rig.enabled


def test_outputs_are_zeroed_though_the_watchdog_cannot_be_asked():
    with bench("quanser", errors={"watchdog_is_expired": (0, -598)}) as (driver, rig):
        driver.enable()
        drive(driver, edge_m(50))
        driver.disable()
        driver.board.let_pass(2)
        assert not rig.enabled and rig.applied_v == (0, 0)


def test_closing_tries_again_to_zero_the_outputs():
    with bench("quanser", errors={"write_analog": (20, -843)}) as (driver, _):
        driver.enable()
        with pytest.raises(DriverError):
            drive(driver, edge_m(50))
        with pytest.raises(DriverError):
            driver.disable()
        driver.board.errors.clear()
        driver.close()
        assert not any(driver.board._analog)


@pytest.mark.parametrize("refuses", [True, False])
def test_closing_after_an_expiry_leaves_the_board_safe_and_unlatched(refuses):
    with bench("quanser", stalls={40: 30}, refuses=refuses) as (driver, rig):
        driver.enable()
        with pytest.raises(WatchdogExpired):
            drive(driver, edge_m(100))
    driver.board.let_pass(100)
    assert not driver.board.expired and not rig.enabled and not any(driver.board._analog)


@pytest.mark.parametrize("delay_ticks", [1, 2.5])  # the rest of a long delay comes after the write
def test_a_write_over_a_tick_after_its_sample_is_counted(delay_ticks):
    setup = setup_for(config=changed(CONFIG, sensing={"delay_ticks": delay_ticks}))
    with closing(stand_in_driver()(setup)) as driver:
        driver.open()
        driver.enable()
        drive(driver, np.zeros(20))
        assert driver.late_ticks == 0
        driver.read()
        driver.board.let_pass(2)
        driver.write(0.0, 0.0)
        assert driver.late_ticks == 1


def test_a_task_that_is_slow_to_start_gives_fresh_samples():
    with bench("quanser", start_ticks=20) as (driver, _):
        sample = driver.read()
        assert sample.tick <= 1 and sample.late_us < 1


@pytest.mark.parametrize("key", ["type", "identifier", "options"])
def test_a_refusal_names_the_setting_and_survives_the_clean_up(key):
    driver = stand_in_driver()(setup_for(station=changed(STATION, board={key: "7"})))
    with pytest.raises(DriverError, match=rf"board\.{key}"):
        driver.open()
    driver.close()
    assert not driver.board.is_open


def test_a_missing_sdk_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "quanser.hardware", None)
    with pytest.raises(DriverError, match=r"quanser_api\*\.whl.*pip install --no-index"):
        create_driver("quanser", setup_for()).open()


def test_the_stand_in_refuses_what_the_sdk_would_misread():
    card = Board().module().HIL("q8_usb", "0")
    with pytest.raises(AssertionError, match="would read"):
        card.write_analog(np.array([0, 1], dtype=np.int64), 2, array("d", [0, 0]))
    with pytest.raises(AssertionError, match="directions first"):
        card.write_digital(array("I", [0]), 1, array("b", [1]))


@pytest.mark.parametrize("drift", [-0.01, 0.01])
def test_drift_between_the_clocks_is_not_taken_for_age(drift):
    clock = StationClock(0.001)
    assert max(clock.age_s(tick, 5 + tick * 0.001 * (1 + drift)) for tick in range(20_000)) < 1e-5
