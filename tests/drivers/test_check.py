"""`jounce check` on healthy and miswired rigs."""

import functools

import command
import numpy as np
import pytest
from benches import CONFIG, STATION
from emulated import emulated
from miswirings import MISWIRINGS, named, off_the_data_sheet, probe_on, wired_with
from quanser_sdk import Board, stand_in_driver

from controller.errors import InputError
from controller.settings import changed
from hil.commission import host_check
from hil.commission.check import check
from hil.commission.finding import Finding, passed
from hil.commission.probe import Probe
from hil.commission.rig_check import check_by_ruler, check_rig
from hil.drivers import DriverError, Setup, create_driver
from hil.emulator.bridge import NAME
from hil.station.records import claim_rig, record_check, require_checked
from hil.station.settings import ROLES
from hil.station.watchdog import LONGEST_WATCHDOG_S

SETUP = Setup(CONFIG, STATION, LONGEST_WATCHDOG_S)
# A check's moves are set in seconds, and every tick is a round trip to the emulator.
SLOW_RATE = changed(CONFIG, rate_hz=400, sensing={"delay_ticks": 0})
slow_emulator = functools.partial(emulated, config=SLOW_RATE)


@pytest.mark.parametrize("seed", range(6))
def test_healthy_rigs_pass_and_end_at_home(seed):
    probe = probe_on(config=off_the_data_sheet(seed))
    findings = list(check_rig(probe))
    assert {finding.status for finding in findings} == {"ok"}, findings
    assert findings[-1].name == "road servo"
    assert probe.plate_is_home and abs(probe.driver.rig.road_m) < 5e-5


@pytest.mark.parametrize("fault", MISWIRINGS)
def test_every_single_miswiring_is_named_far_from_the_end_stops(fault):
    truth = wired_with(fault)
    probe = probe_on(truth)
    changes = named(check_rig(probe))
    assert changes.keys() - {"wiring.enables"} == set(MISWIRINGS[fault])
    for key, value in changes.items():
        assert value in (None, pytest.approx(functools.reduce(getattr, key.split("."), truth)))
    rig = probe.driver.rig
    assert rig.most_travel_m < 0.009 and rig.most_road_m < 0.009
    assert probe.plate_is_home and abs(rig.road_m) < 5e-4


def test_a_drive_unlike_the_station_file_is_measured():
    drive = {"accel_mps2_per_a": 4.0, "drag_per_s": 20.0, "friction_mps2": 1.0}
    changes = named(check_rig(probe_on(changed(STATION, road_plate=drive))))
    assert changes == {f"road_plate.{key}": pytest.approx(value, rel=0.05) for key, value in drive.items()}


def test_an_unstable_servo_is_caught():
    stiff = changed(STATION, road_plate={"stiffness_a_per_m": 60_000, "damping_as_per_m": 20})
    probe = probe_on(stiff, believed=stiff)
    assert "road_plate.stiffness_a_per_m" in named(check_rig(probe))
    assert probe.driver.rig.most_road_m < 0.004


def test_an_accelerometer_near_its_rail_fails():
    probe = probe_on(config=changed(CONFIG, simulation={"accel_bias_mps2": 70.0}))
    assert next(check_rig(probe)).status == "failed"


@pytest.mark.parametrize(
    ("kind", "size", "advice"),
    [
        ("flip", "", "flip the sign"),
        ("scale", "=1.5", "scale every sensor"),
        ("scale", "=0.96", "rise 20: scale every sensor"),
    ],
)
def test_only_the_ruler_sees_an_error_that_all_sensors_share(kind, size, advice):
    probe = probe_on(wired_with(*(f"{kind}:{role}{size}" for role in (ROLES[:4] if size else ROLES))))
    assert passed(list(check_rig(probe)))
    rig = probe.driver.rig
    finding = check_by_ruler(probe, lambda: rig.most_road_m * (1 if size else -1))
    assert finding.status == "failed" and advice in finding.detail


@pytest.mark.parametrize("refuses", [True, False])
def test_the_quanser_board_passes_with_its_watchdog_firing_and_the_host_stalling(refuses):
    stalls, drops = dict.fromkeys(range(100, 9000, 333), 6), range(50, 20_000, 777)
    driver = stand_in_driver(stalls=stalls, drops=drops, refuses=refuses)(SETUP)
    findings = {finding.name: finding.status for finding in check_rig(Probe(driver))}
    assert set(findings.values()) == {"ok"} and "watchdog" in findings


def test_a_board_that_expires_and_leaves_the_force_on_fails(monkeypatch):
    for kind in ("analog", "digital"):
        monkeypatch.setattr(Board, f"watchdog_set_{kind}_expiration_state", lambda *_: None)
    assert "the force stays on" in list(check_rig(Probe(stand_in_driver()(SETUP))))[-1].detail


def test_a_failure_while_closing_does_not_hide_the_first_cause():
    driver = stand_in_driver(errors={"task_read": (500, -1029), "task_stop": (0, -105)})(SETUP)
    with pytest.raises(DriverError, match=r"unplugged.*; after that, .*-105"):
        list(check_rig(Probe(driver)))


@pytest.fixture
def run_check(monkeypatch):
    """The whole check, but for the host's half, which depends on the machine."""
    monkeypatch.setattr(host_check, "check_priority", lambda: Finding("priority", "ok", ""))
    monkeypatch.setattr(host_check, "measure_lateness_s", lambda *_: np.zeros(9))
    monkeypatch.setattr("hil.commission.rig_check.RULER_HOLD_S", 0.3)

    def run(rig, *answers, yes=False):
        replies = iter(answers)
        return list(check("serial", SLOW_RATE, STATION, rig.url, ask=lambda _: next(replies), yes=yes))

    return run


def test_a_pass_is_kept_for_that_wiring_and_device_until_a_check_fails(run_check):
    with slow_emulator() as rig:
        with pytest.raises(InputError, match="jounce check"):
            require_checked("serial", STATION)
        assert run_check(rig, "y", "y", "about five", "5,2 mm", "20.4")[-1].status == "ok"
        require_checked("serial", STATION, NAME)
        for other in [
            ("serial", STATION, "a real bridge"),
            ("quanser", STATION),
            ("serial", wired_with("flip:body")),
            ("serial", changed(STATION, road_plate={"drag_per_s": 600.0})),
        ]:
            with pytest.raises(InputError):
                require_checked(*other)
        rig.inject("no-watchdog")
        assert "the force stays on" in run_check(rig, yes=True)[-1].detail
        with pytest.raises(InputError):
            require_checked("serial", STATION)


def test_a_failure_with_another_road_plate_withdraws_the_pass():
    record_check("serial", STATION, NAME, passed=True)
    record_check("serial", changed(STATION, road_plate={"drag_per_s": 20.0}), NAME, passed=False)
    with pytest.raises(InputError):
        require_checked("serial", STATION)


def test_nothing_moves_without_the_operators_word(run_check):
    with slow_emulator() as rig:
        with pytest.raises(InputError, match="--yes"):
            run_check(rig, "")
        with claim_rig(create_driver("serial", Setup(CONFIG, STATION, 0.01, rig.url)).address) as owned:
            owned.mark_away()
        with pytest.raises(InputError, match="unclean"):
            run_check(rig, "n", yes=True)
        assert not any(row.enabled for row in rig.log)


def test_a_fault_during_the_check_leaves_an_unclean_stop(run_check):
    with slow_emulator("unplug@1.5") as rig:
        assert "unplugged" in run_check(rig, yes=True)[-1].detail
        with claim_rig(create_driver("serial", Setup(CONFIG, STATION, 0.01, rig.url)).address) as owned:
            assert owned.needs_homing


def test_wrong_enable_levels_are_named(run_check):
    with slow_emulator(station=changed(STATION, wiring={"enables": {"running": (1, 1, 1, 1, 1)}})) as rig:
        assert "wiring.enables" in named(run_check(rig, yes=True))


@pytest.mark.parametrize(
    ("lateness_s", "status"),
    [([1e-4] * 99, "ok"), ([1e-4] * 99 + [0.02], "warning"), ([0.002] * 99, "failed")],
)
def test_the_hosts_timing_is_judged_against_the_watchdog(lateness_s, status):
    assert host_check.judge_timing(np.array(lateness_s), 0.001, 0.008).status == status


def test_the_command_names_the_line_to_change(tmp_path, capfd, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path, config = tmp_path / "rig.yaml", tmp_path / "slow.yaml"
    path.write_text("wiring:\n  travel:\n    channel: 0\n    m_per_count: -9.424778e-6\n")
    config.write_text(SLOW_RATE.model_dump_json())
    monkeypatch.setattr(host_check, "MOST_MISSED_SHARE", 1)
    monkeypatch.setattr("hil.host.system.request_realtime", lambda: False)  # it would outlast the test
    with slow_emulator() as rig:
        arguments = f"check --driver serial --port {rig.url} --yes --json --duration 0.05".split()
        status, result, _ = command.call(capfd, *arguments, "--station", path, "--config", config)
    assert status == 3 and not result["passed"]
    fixes = [fix for finding in result["findings"] for fix in finding["fixes"]]
    assert fixes == [f"{path}, line 4: set wiring.travel.m_per_count to 9.424778e-06"]
