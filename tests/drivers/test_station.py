"""The station file, the watchdog's physics, the simulated clock and the rig's records."""

from pathlib import Path

import numpy as np
import pytest
from benches import CONFIG, STATION, bench, drive, edge_m, setup_for

from controller.errors import InputError
from controller.settings import changed
from hil.drivers import clock, create_driver
from hil.station.kinds import station_kind
from hil.station.plate import advance_plate, drive_constants, servo_constants, servo_current_a
from hil.station.prepare import prepare_road
from hil.station.records import claim_rig
from hil.station.settings import load_station, require_within_ceilings, wiring_hash
from hil.station.watchdog import max_missed_ticks, watchdog_s


def highest_after_a_stall_m(road_m, hold_ticks):
    """Stall on each tick in turn, hold the current, cut it, and let the plate coast."""
    drive_, tick_s = np.append(drive_constants(STATION.road_plate)[:3], [-1, 1]), CONFIG.tick_s
    plate, read_m, current_a, highest_m = (0.0, 0.0), 0.0, 0.0, 0.0
    for command_m in road_m:
        next_a = servo_current_a(command_m, plate[0], (plate[0] - read_m) / tick_s, *servo_constants(STATION))
        read_m, plate, current_a = plate[0], advance_plate(*plate, current_a, drive_, tick_s), next_a
        stalled = plate
        for amps in [current_a] * (hold_ticks - 1) + [0.0] * 80:
            stalled = advance_plate(*stalled, amps, drive_, tick_s)
        highest_m = max(highest_m, stalled[0])
    return highest_m


def test_the_square_waves_watchdog_is_safe_and_not_much_shorter_than_it_need_be():
    square = prepare_road("square", CONFIG, STATION, duration_s=3)
    assert square.height_m.max() == pytest.approx(0.02)
    ticks, end_m = CONFIG.ticks(watchdog_s(STATION, square)), STATION.road_plate.stroke_above_home_m
    rise_m = square.height_m[:400]
    assert highest_after_a_stall_m(rise_m, ticks) < end_m < highest_after_a_stall_m(rise_m, ticks + 7)


@pytest.mark.parametrize("seed", range(10))
def test_the_watchdog_for_any_road_is_safe_on_violent_ones(seed):
    random, speeds_mps = np.random.default_rng(seed), [0.0]
    for wanted_mps in [*np.repeat(random.choice([-0.2, 0.2], 12), random.integers(3, 25, 12)), *[0] * 30]:
        speeds_mps.append(np.clip(wanted_mps, speeds_mps[-1] - 0.02, speeds_mps[-1] + 0.02))
    road_m = np.cumsum(speeds_mps) * CONFIG.tick_s
    road_m *= np.sign(road_m[np.abs(road_m).argmax()])
    highest_m = highest_after_a_stall_m(road_m, CONFIG.ticks(watchdog_s(STATION)))
    assert highest_m < road_m.max() + STATION.road_plate.stopping_reserve_m


@pytest.mark.parametrize("name", ["square", "iso-c", None])
def test_the_guide_states_the_watchdog_and_the_missed_ticks(name):
    road = name and prepare_road(name, CONFIG, STATION)
    row = f"| {watchdog_s(STATION, road, CONFIG) * 1000:g} ms | {max_missed_ticks(STATION, CONFIG, road)} |"
    assert row in (Path(__file__).parents[2] / "docs" / "bench.md").read_text(encoding="utf-8")


def test_a_rate_too_slow_for_the_watchdog_is_refused():
    with pytest.raises(InputError, match="raise rate_hz"):
        max_missed_ticks(STATION, changed(CONFIG, rate_hz=100))


def test_an_experiment_can_only_tighten_the_ceilings():
    require_within_ceilings(changed(CONFIG, limits={"force_n": (-10, 10)}), STATION)
    for limits in ({"force_n": (-39, 10)}, {"travel_m": (-0.01, 0.02)}):
        with pytest.raises(InputError, match="tighten"):
            require_within_ceilings(changed(CONFIG, limits=limits), STATION)
    with pytest.raises(InputError, match="10 V gives only 20"):
        require_within_ceilings(CONFIG, changed(STATION, wiring={"suspension_motor": {"n_per_v": 2}}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("wiring: {body: {channel: 0}}", "channel of its own"),
        ("wiring: {body: {m_per_count: 0}}", "a scale"),
        ("wiring: {enables: {running: [1]}}", "one level for each"),
        ("road_plate: {stopping_reserve_m: 0.02}", "must fit"),
        ("serial: {buad: 9600}", "did you mean `baud`"),
    ],
)
def test_a_mistake_in_a_station_file_is_refused_with_its_line(tmp_path, text, cause):
    (tmp_path / "rig.yaml").write_text(text)
    with pytest.raises(InputError, match=rf"rig\.yaml, line 1: .*{cause}"):
        load_station(tmp_path / "rig.yaml")


def test_the_hash_follows_the_wiring_alone():
    assert wiring_hash(changed(STATION, serial={"port": "COM4"})) == wiring_hash(STATION)
    assert wiring_hash(changed(STATION, wiring={"body": {"channel": 5}})) != wiring_hash(STATION)


def test_the_simulated_plate_moves_exactly_as_rehearsed():
    with bench("sim") as (driver, _):
        driver.enable()
        counts = drive(driver, edge_m(300))[:, 2]
    assert (
        counts
        == np.round(station_kind(CONFIG, STATION).follow(edge_m(300)) / STATION.wiring.road.m_per_count)
    ).all()


def test_a_paced_simulation_skips_short_stalls_and_waits_out_long_ones(monkeypatch):
    late_ns = iter([0, 0, 2_500_000, 40_000_000, 0])
    deadlines = []
    monkeypatch.setattr(
        clock, "sleep_until", lambda due_ns: deadlines.append(due_ns) or due_ns + next(late_ns)
    )
    paced = clock.Clock(0.001)
    assert [paced.wait_for(tick) for tick in (0, 1, 4, 5)] == [(0, 0), (3, 500), (4, 40_000), (5, 0)]
    assert deadlines[-1] == 45_000_000


def test_a_rig_has_one_owner_and_remembers_an_unclean_stop():
    rig_a, rig_b = (create_driver("serial", setup_for(port)) for port in ("port-a", "port-b"))
    with claim_rig(rig_a.address) as rig:
        with pytest.raises(InputError, match="in use"), claim_rig(rig_a.address):
            pass
        rig.mark_away()
        with claim_rig(rig_b.address) as other:
            assert not other.needs_homing
    with claim_rig(rig_a.address) as rig:
        with pytest.raises(InputError, match="home mark"):
            rig.confirm_home(lambda _: False)
        rig.mark_home()
        assert not rig.needs_homing


@pytest.mark.parametrize("text", ["", "\n\n", "# rig 2\n", "---\n", "{}", "\ufeff"])
def test_an_empty_station_file_is_refused(tmp_path, text):
    (tmp_path / "rig.yaml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match="holds no settings"):
        load_station(tmp_path / "rig.yaml")
