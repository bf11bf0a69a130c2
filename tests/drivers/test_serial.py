"""The serial driver against the emulator's faults, and the `emulate` command."""

import csv
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from benches import CONFIG, STATION, WATCHDOG_TICKS, bench, drive, edge_m, setup_for
from emulated import emulated

from controller.errors import InputError
from controller.settings import changed
from hil.drivers import DriverError, create_driver
from hil.drivers.protocol import Amplifiers, Reading
from hil.emulator.faults import parse_fault


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("corrupt@0.05+0.04", "were corrupt"),
        ("lost@0.05+0.04", "were lost"),
        ("repeated@0.05+0.04", "were repeated"),
        ("late@0.05", "late"),
        ("lost:commands@0.05", "commands were lost"),
        ("repeated:commands@0.05", "watchdog expired"),
        ("unplug@0.05", "unplugged"),
    ],
)
def test_a_bad_line_stops_the_motors_in_time_and_is_named(fault, cause):
    with bench("serial", fault) as (driver, _):
        driver.enable()
        with pytest.raises(DriverError, match=cause):
            drive(driver, edge_m(400))
        assert driver.emulated.ticks_to_stop() <= WATCHDOG_TICKS


@pytest.mark.parametrize("kind", ["corrupt", "lost", "repeated"])
def test_a_few_bad_frames_are_only_missed_ticks(kind):
    with bench("serial", f"{kind}@0.05+0.003") as (driver, rig):
        driver.enable()
        steps = np.diff(drive(driver, edge_m(150))[:, 0])
        assert steps[steps != 1].tolist() == [4] and rig.enabled
        assert driver.late_ticks == 0  # the guarantee covers such a gap, and every command was prompt


def address_of(monkeypatch, url, device, serial_number):
    port = SimpleNamespace(device=device, serial_number=serial_number, vid=0x1A86, pid=0x7523)
    monkeypatch.setattr("hil.drivers.serial_line.comports", lambda: [port])
    return create_driver("serial", setup_for(url)).address


@pytest.mark.parametrize("serial_number", ["A1", None])
def test_a_bridge_that_comes_back_under_another_name_is_the_same_rig(monkeypatch, serial_number):
    assert len({address_of(monkeypatch, name, name, serial_number) for name in ("usb0", "usb1")}) == 1


def test_windows_has_several_names_for_one_port(monkeypatch):
    monkeypatch.setattr("hil.host.system.sys", SimpleNamespace(platform="win32"))
    names = "COM4", "com4", r"\\.\COM4"
    assert {address_of(monkeypatch, name, "COM4", "A1") for name in names} == {"USB serial number A1"}


def test_a_link_slower_than_the_model_is_refused():
    with bench("serial", "late=0.003") as (driver, _):
        driver.enable()
        with pytest.raises(DriverError, match=r"act 4 ticks after .* sensing\.delay_ticks"):
            drive(driver, np.zeros(400))


def test_after_a_stall_only_the_newest_reading_is_handed_over():
    with bench("serial", lock_step_s=0.01) as (driver, rig):
        first_tick, rig_tick = driver.read().tick, rig.tick
        driver.emulated.wait_until(lambda row: row.tick > rig_tick + 50)
        assert driver.read().tick >= first_tick + 50


@pytest.mark.parametrize("in_mid_tick", [False, True])
def test_a_stall_makes_a_command_late_only_between_a_read_and_its_write(in_mid_tick):
    with bench("serial") as (driver, _):
        driver.enable()
        tick, late_ticks = int(drive(driver, np.zeros(5))[-1, 0]) + in_mid_tick, driver.late_ticks
        if in_mid_tick:
            driver.read()
            driver.write(0.0, 0.0)
        for lag_ticks in range(1 + in_mid_tick, 5):
            driver._take(Reading(tick + lag_ticks - in_mid_tick, lag_ticks, Amplifiers.ON, 0, 0, 0, 0), True)
        assert driver.late_ticks - late_ticks == 3 * in_mid_tick


def test_what_cannot_work_is_refused_with_the_fix():
    with pytest.raises(InputError, match=r"serial\.baud .* 442858"):
        create_driver("serial", setup_for("COM1", station=changed(STATION, serial={"baud": 115_200})))
    with pytest.raises(InputError, match="--port"):
        create_driver("serial", setup_for())
    with pytest.raises(DriverError, match="cannot open"):
        create_driver("serial", setup_for("no-such-port")).open()
    with emulated() as rig:
        slower = create_driver("serial", setup_for(rig.url, changed(CONFIG, rate_hz=500)))
        with closing(slower), pytest.raises(DriverError, match=r"1000 Hz.*--config"):
            slower.open()


def test_a_port_with_no_bridge_is_given_up_on(monkeypatch):
    monkeypatch.setattr("hil.drivers.serial.HELLO_ATTEMPTS", 1)
    driver = create_driver("serial", setup_for("loop://"))
    with closing(driver), pytest.raises(DriverError, match="no bridge answers"):
        driver.open()


@pytest.mark.parametrize("text", ["", "melt", "flip", "unplug:road", "lost=3", "scale:road=0", "lost@soon"])
def test_a_mistyped_fault_is_refused(text):
    with pytest.raises(InputError, match="fault"):
        parse_fault(text)


def test_the_command_serves_its_link_logs_every_tick_and_overwrites_nothing(tmp_path):
    link, log = tmp_path / "port", tmp_path / "log.csv"
    program = "from hil.cli.main import main; main()"
    command = [sys.executable, "-c", program, "emulate", "--link", link, "--log", log, "--lock-step"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as emulator:
        try:
            assert emulator.stdout.readline().strip() == str(link)
            with closing(create_driver("serial", setup_for(str(link)))) as driver:
                driver.open()
                driver.enable()
                drive(driver, edge_m(200))
        finally:
            emulator.terminate()
    if sys.platform != "win32":  # where `terminate` kills
        assert emulator.returncode == 0 and not link.is_symlink()
    written = log.read_text()
    rows = list(csv.DictReader(written.splitlines()))
    assert np.diff([float(row["time_s"]) for row in rows]) == pytest.approx(0.001)
    assert (
        min(float(row["force_n"]) for row in rows) < -1
        and min(float(row["travel_m"]) for row in rows) < -0.002
    )
    assert subprocess.run(command, capture_output=True).returncode == 2 and log.read_text() == written
