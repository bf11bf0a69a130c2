"""What the loop may count on from every driver."""

import sys
from contextlib import suppress

import numpy as np
import pytest
from benches import CONFIG, STATION, WATCHDOG_TICKS, bench, drive, edge_m, setup_for

from controller.errors import InputError
from hil.drivers import DriverError, create_driver
from hil.drivers.base import WatchdogExpired
from hil.station.kinds import station_kind

HARDWARE = ["quanser", "socket"] + ["serial"] * (sys.platform != "win32")
every_driver = pytest.mark.parametrize("name", ["sim", *HARDWARE])
hardware_drivers = pytest.mark.parametrize("name", HARDWARE)


def hold(driver, ticks, suspension_v=0.0, road_v=0.0):
    for _ in range(ticks):
        sample = driver.read()
        driver.write(suspension_v, road_v)
    return sample


@every_driver
def test_motors_move_only_between_enable_and_disable(name):
    with bench(name) as (driver, rig):
        assert hold(driver, 30, -1.0, -1.0)[1:4] == (0, 0, 0)
        driver.enable()
        moved = hold(driver, 30, -1.0, -1.0)
        assert moved.travel_count > 0 and moved.road_count < 0 and moved.body_count > 0
        assert rig.force_n == pytest.approx(9.58)
        driver.disable()
        driver.disable()
        hold(driver, 3, -1.0, -1.0)
        assert not rig.enabled and rig.applied_v == (0, 0)
        driver.close()
        driver.close()


@every_driver
def test_the_same_road_gives_the_same_ride(name):
    """Within two counts on each encoder: the serial line rounds commands to a microvolt."""
    rides = []
    for each in ("sim", name):
        with bench(each) as (driver, _):
            hold(driver, 5)
            driver.enable()
            rides.append(drive(driver, edge_m(600)))
    assert (np.diff(rides[1][:, 0]) == 1).all()
    assert np.abs(rides[1][:, 1:4] - rides[0][:, 1:4]).max() <= 2
    assert np.abs(rides[1][:, 4] - rides[0][:, 4]).max() < 0.06  # volts: noise, and friction turning over
    plate_m = rides[1][:, 2] * STATION.wiring.road.m_per_count
    assert plate_m == pytest.approx(station_kind(CONFIG, STATION).follow(edge_m(600)), abs=5e-6)


@hardware_drivers
def test_commands_stay_under_the_ceilings(name):
    with bench(name) as (driver, rig):
        driver.enable()
        hold(driver, 4, 1e30, -1e30)
        assert -38.3 <= rig.force_n < -38.29 and rig.applied_v[1] == -10
        with pytest.raises(DriverError, match="nan"):
            driver.write(float("nan"), 0.0)


@hardware_drivers
def test_the_watchdog_latches_until_the_host_disables_and_enables(name):
    with bench(name) as (driver, rig):
        driver.enable()
        last_tick = hold(driver, 5, 0.5).tick
        with pytest.raises(WatchdogExpired):
            while driver.read().tick <= last_tick + WATCHDOG_TICKS:
                pass
            driver.write(0.5, 0.0)
        with suppress(WatchdogExpired):
            driver.read()
        with pytest.raises(WatchdogExpired):
            driver.write(0.5, 0.0)
        assert not rig.enabled and rig.force_n == 0
        driver.disable()
        hold(driver, 20)
        driver.enable()
        hold(driver, 5, 0.5)
        assert rig.force_n == pytest.approx(-4.79)


@pytest.mark.parametrize("name", ["sim", "quanser", "serial"])
def test_a_driver_that_never_opened_can_be_closed(name):
    driver = create_driver(name, setup_for("unused"))
    driver.disable()
    driver.close()
    assert driver.hardware == (name != "sim")


def test_an_unknown_driver_lists_the_known_ones():
    with pytest.raises(InputError, match="quanser, serial, sim"):
        create_driver("quansar", setup_for())
