"""The rows of docs/faults.md that need no process to be harmed. All is judged by the device's clock."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from emulated import emulated
from quanser_sdk import stand_in_driver

from controller.config import load_config
from hil.drivers.base import DriverError
from hil.drivers.quanser import QuanserDriver
from hil.loop.channel import Channel
from hil.loop.control import Loop
from hil.session.operator import Operator
from hil.session.preflight import preflight
from hil.station.prepare import prepare_road
from hil.station.records import record_check
from hil.station.settings import load_station

STATION = load_station()
EDGE = 150  # a tick in the middle of the square wave's first edge
ZEROING = 101  # the board's ticks before the road's first


@pytest.fixture(autouse=True)
def _leave_the_tests_priority_alone(monkeypatch):
    monkeypatch.setattr("hil.host.system.request_realtime", lambda: False)


class InProcess:
    """The real loop after the real pre-flight, in this process and with no recorder."""

    def __init__(
        self, driver, port=None, *, policy=None, road="square", config="bench", capacity=8192, **changes
    ):
        if not isinstance(driver, str):
            record_check(driver.__name__, STATION, "q8_usb 0", passed=True)
        trial = preflight(
            load_config(config),
            Operator(),
            driver=driver,
            port=port,
            policy=None,
            road=road,
            duration_s=1.5,
            lift_uncertified_limits=True,
        )
        self.watchdog_ticks = round(trial.watchdog_s * 1000)
        with Channel.create(capacity) as self.channel:
            self.channel.block.arm, self.channel.block.heartbeat_ns = 1, 2**62
            changes["policy_source"] = policy and (lambda state: policy(self.channel))
            loop = Loop(trial.model_copy(update=changes), self.channel, os.getpid())
            loop.run()
        self.driver, self.fault = loop._driver, self.channel.fault
        self.first_cause = self.fault.split("; after that")[0]

    def __getitem__(self, column):
        return self.channel.rows(0, self.channel.block.written)[column]

    def assert_board_was_made_safe(self):
        board = self.driver.board
        board.let_pass(100)
        tick, suspension_v, road_v, enabled, reloaded = np.array(board.rows).T
        last_on = np.flatnonzero(enabled)[-1]
        assert tick[last_on + 1] - reloaded[last_on] <= self.watchdog_ticks
        assert not (suspension_v[last_on + 1 :].any() or road_v[last_on + 1 :].any())
        assert (self.channel.phase, board.is_open) == ("fault", False)


def over_serial(*faults, **options):
    with emulated(*faults, lock_step_s=10) as rig:
        rig.pass_check()
        run = InProcess("serial", rig.url, **options)
        assert run.channel.phase == "fault"
        assert rig.ticks_to_stop() <= run.watchdog_ticks
        heights_m = [row.road_m for row in rig.log]
        assert -0.0115 < min(heights_m) <= max(heights_m) < 0.0245
        return run


def tampered(change):
    """The stand-in's driver, whose samples pass through `change(driver, sample)` once the road has begun."""

    class Tampered(stand_in_driver()):
        def read(self):
            sample = super().read()
            return (change(self, sample) or sample) if sample.tick >= ZEROING else sample

    return Tampered


def test_unplugging():
    assert "unplugged" in over_serial("unplug@0.15").first_cause
    run = InProcess(stand_in_driver(errors={"any": (ZEROING + EDGE, -1029)}))
    assert "unplugged" in run.first_cause
    run.assert_board_was_made_safe()


@pytest.mark.parametrize("direction", ["readings", "commands"])
@pytest.mark.parametrize("kind", ["corrupt", "lost", "repeated", "late"])
def test_a_run_of_bad_frames(kind, direction):
    cause = over_serial(f"{kind}:{direction}@0.15+0.1").first_cause
    assert "watchdog" in cause
    assert kind in cause or (kind, direction) == ("repeated", "commands")


def test_watchdog_expiry():
    class Dawdles(stand_in_driver()):
        def write(self, *volts):
            self.board.let_pass(60 * (self.board.rig.tick == ZEROING + EDGE))
            super().write(*volts)

    run = InProcess(Dawdles)
    assert "watchdog expired" in run.fault
    run.assert_board_was_made_safe()


def test_the_boards_buffer_overflowing():
    run = InProcess(stand_in_driver(stalls={ZEROING + EDGE: 2000}))
    assert "buffer overflowed" in run.first_cause
    run.assert_board_was_made_safe()


@pytest.mark.parametrize(("count", "missed"), [(1, 1), (2, 3)])  # it takes a tick to tell a gap from a stall
def test_the_board_dropping_samples(count, missed):
    run = InProcess(stand_in_driver(drops=range(ZEROING + EDGE, ZEROING + EDGE + count)))
    assert (run.channel.phase, run.fault) == ("done", "")
    assert (run["elapsed_ticks"][1:] - 1).sum() == missed and run.driver.late_ticks


def test_the_ring_overflowing():
    run = InProcess(stand_in_driver(), capacity=EDGE)
    assert "recorder fell 150 ticks behind" in run.first_cause
    assert np.array_equal(run["tick"], np.arange(EDGE))
    run.assert_board_was_made_safe()


def missing(ticks_after):
    """The stand-in's driver, which loses `ticks_after(road's tick)` samples."""

    def skip(driver, sample):
        for _ in range(ticks_after(sample.tick - ZEROING) or 0):
            sample = QuanserDriver.read(driver)
        return sample

    return tampered(skip)


def test_a_few_missed_ticks_are_counted_and_not_fatal():
    run = InProcess(missing({EDGE: 3, 500: 1}.get))
    assert (run.channel.phase, run.fault) == ("done", "")
    assert run["elapsed_ticks"][run["elapsed_ticks"] > 1].tolist() == [4, 2]


def test_long_gaps_close_together():
    assert InProcess(missing({300: 13, 314: 13, 370: 13, 430: 13}.get)).fault == ""
    assert InProcess(missing(dict.fromkeys(range(300, 600, 8), 3).get)).fault == ""
    run = InProcess(missing({300: 13, 314: 13, 328: 13}.get))
    assert "too close together" in run.first_cause
    run.assert_board_was_made_safe()


def test_a_plate_off_its_forecast_stops_the_run():
    class Weak(stand_in_driver()):
        def write(self, suspension_v, road_v):
            super().write(suspension_v, 0.3 * road_v)

    run = InProcess(Weak, policy=lambda _: 1.0)
    failed = run["tracking_failed"].argmax()
    assert 100 < failed < EDGE and run["tracking_error"][failed] > 1
    assert (run["authority"][failed], run["authority"][failed + 1 :].max()) == (1, 0)
    assert run["road_command_m"].max() < 0.012 and run["road_command_m"][-1] == 0
    assert run.fault == "" and run["force_n"][failed + 1 :].any()


def test_too_many_missed_ticks():
    run = InProcess(missing({50: 3, EDGE: 4}.get), max_missed_ticks=3)
    assert "missed 4 ticks in a row, and the limit is 3" in run.first_cause
    run.assert_board_was_made_safe()


def test_lasting_overruns():
    run = InProcess(missing(lambda _: 4), road_m=np.zeros(2000))
    assert "keeps missing" in run.first_cause
    run.assert_board_was_made_safe()


def test_a_stale_sample():
    run = InProcess(tampered(lambda _, sample: sample._replace(tick=min(sample.tick, ZEROING + EDGE))))
    assert "stale sample" in run.first_cause
    run.assert_board_was_made_safe()


@pytest.mark.parametrize("encoder", ["travel", "road", "body"])
def test_an_encoder_jump(encoder):
    run = over_serial(f"jump:{encoder}@0.15")
    assert f"the {encoder} encoder jumped" in run.first_cause
    assert np.abs(np.diff(run[f"{encoder}_m"])).max() < 0.001  # the bad sample was never acted on


@pytest.mark.parametrize("encoder", ["travel", "body"])
def test_a_frozen_encoder(encoder):
    assert f"the {encoder} encoder is frozen" in over_serial(f"dead:{encoder}@0.05").first_cause


def test_a_slipping_encoder():
    def slip(_, sample):
        return sample._replace(body_count=sample.body_count + 2 * (sample.tick - ZEROING))

    run = InProcess(tampered(slip))
    assert "encoders disagree" in run.first_cause
    run.assert_board_was_made_safe()


@pytest.mark.parametrize("fault", ["dead:road_motor@0.05", "dead:road@0.15"])
def test_a_road_plate_that_does_not_move(fault):
    assert "the plate is not moving" in over_serial(fault).first_cause


def test_a_suspension_that_does_not_move():
    config = load_config(gate={"withdraw_on_model_error": False})  # which would act sooner
    run = over_serial("dead:suspension_motor", config=config, policy=lambda _: 12.0, road_m=np.zeros(1000))
    assert "plates are not moving" in run.first_cause


def test_travel_that_the_gate_holds_at_its_limit_is_no_fault():
    road_m = prepare_road("square", load_config(), STATION, duration_s=3).height_m
    run = InProcess(stand_in_driver(), policy=lambda _: 38.3, road_m=road_m)
    assert (run.channel.phase, run.fault) == ("done", "")


def test_following_error():
    config = load_config(gate={"withdraw_on_model_error": False})  # or the run would stop first, and gently
    assert "following error" in over_serial("scale:road_motor=0.2@0.05", config=config).first_cause


def test_the_road_plate_leaving_its_stroke():
    def lift(driver, sample):
        driver.board.rig.plants.road_m[0] += 0.0004 * (sample.tick > ZEROING + 400)

    run = InProcess(tampered(lift))
    assert "left its usable stroke" in run.first_cause
    run.assert_board_was_made_safe()


def test_an_end_stop():
    def press(driver, sample):
        driver.board.rig.plants.state[0, 0] -= 0.001

    run = InProcess(tampered(press))
    assert "end stop" in run.first_cause
    run.assert_board_was_made_safe()


def test_long_saturation(monkeypatch):
    monkeypatch.setattr("hil.station.monitors.SATURATED_SHARE", 1 / 38.3)  # the gate allows no such push
    run = InProcess(stand_in_driver(), policy=lambda _: 5.0, road_m=np.zeros(2000))
    assert "suspension motor has been saturated" in run.first_cause
    run.assert_board_was_made_safe()


def test_a_road_motor_that_stays_saturated():
    def buzz(_, sample):  # a plate that rattles in place, 0.7 mm short
        return sample._replace(road_count=320 + sample.tick % 2, body_count=sample.tick % 2, travel_count=0)

    class Slack(tampered(buzz)):
        def write(self, suspension_v, road_v):
            super().write(0.0, 0.0)

    run = InProcess(Slack, road_m=np.zeros(2000), config=load_config(gate={"tracking_error_m": 8e-4}))
    assert "road motor has been saturated" in run.first_cause
    run.assert_board_was_made_safe()


def test_a_plate_that_stops_short_of_home():
    class Weak(stand_in_driver()):
        def write(self, suspension_v, road_v):
            super().write(suspension_v, road_v - 16800 * 0.00055 * min(self.board.rig.tick / 1000, 1))

        def read(self):
            sample = super().read()
            return sample._replace(road_count=sample.road_count + sample.tick % 2)

    assert "from home" in InProcess(Weak, road_m=np.zeros(1000)).first_cause


def test_plates_that_are_not_at_rest():
    class Knocked(stand_in_driver()):
        def open(self):
            super().open()
            self.board.rig.plants.state[0, 1] = 0.05

    run = InProcess(Knocked)
    assert "not at rest" in run.first_cause
    assert not any(row[3] for row in run.driver.board.rows)


def test_a_lost_heartbeat():
    def silence(channel):
        channel.block.heartbeat_ns = 0 if channel.block.written >= EDGE else 2**62
        return 0.0

    run = InProcess(stand_in_driver(), policy=silence)
    assert ("no heartbeat" in run.first_cause, len(run["tick"])) == (True, EDGE + 1)
    run.assert_board_was_made_safe()


def test_a_failure_during_clean_up():
    class Stubborn(tampered(lambda _, sample: sample._replace(road_count=10**6 * (sample.tick > 250)))):
        def disable(self):
            raise DriverError("the amplifiers do not answer")

    run = InProcess(Stubborn, road_m=np.zeros(1000))
    assert re.fullmatch("the road encoder jumped .*; after that, .*amplifiers do not answer", run.fault)
    run.assert_board_was_made_safe()


def test_a_bug_in_a_driver():
    run = InProcess(tampered(lambda _, sample: {}[sample.tick] if sample.tick > 250 else None))
    assert "KeyError(251)" in run.first_cause
    run.assert_board_was_made_safe()


def test_a_policy_fault():
    run = InProcess(
        stand_in_driver(), policy=lambda channel: np.nan if channel.block.written == EDGE else 2.0
    )
    assert (run.channel.phase, run["proposed_n"][EDGE - 1]) == ("done", 2)
    assert not run["proposed_n"][EDGE:].any()
    assert run["force_n"][EDGE:].any()


def test_a_gentle_stop_in_mid_edge():
    def press_stop(channel):
        channel.block.stop = channel.block.written >= EDGE
        return 1.0

    run = InProcess(stand_in_driver(), policy=press_stop)
    assert (run.channel.phase, run["authority"][-1]) == ("done", 0)
    assert 0.008 < run["road_m"].max() < 0.012
    assert run.driver.board.rig.road_m == pytest.approx(0, abs=2e-5)
    assert np.ptp(run["body_m"][-250:]) < 1e-4


def test_an_unstable_lqr_gives_way_so_that_the_rig_comes_to_rest():
    unstable = load_config(lqr={"gain": [0, -40, 0, 0]})
    run = InProcess(stand_in_driver(), config=unstable)
    assert (run.channel.phase, run.fault) == ("done", "")
    assert np.ptp(run["travel_m"][1000:1500]) > 0.02 and np.ptp(run["travel_m"][-250:]) < 1e-4


def test_every_row_of_the_table_has_its_test():
    here = Path(__file__).parent
    page = (here.parents[1] / "docs/faults.md").read_text(encoding="utf-8")
    tests = "".join(path.read_text(encoding="utf-8") for path in here.glob("test_*.py"))
    rows = [
        line for line in page.splitlines() if line.count("|") == 4 and not re.search(r"Test \||---", line)
    ]
    assert len(rows) > 25
    for row in rows:
        assert f"def test_{row.split('|')[3].strip(' `')}(" in tests
