import numpy as np
import pytest
from quanser_sdk import stand_in_driver

import hil
from controller.config import load_config
from controller.errors import InputError
from hil.drivers.base import DriverError
from hil.roads import Road, RoadOptions
from hil.session.operator import Operator
from hil.session.preflight import preflight
from hil.session.standing import why_uncertified
from hil.station.records import claim_rig, record_check
from hil.station.settings import load_station, wiring_hash

STATION, DRIVER = load_station(), stand_in_driver()


@pytest.fixture(autouse=True)
def _checked():
    record_check(DRIVER.__name__, STATION, "q8_usb 0", passed=True)


def identified(wiring=None, delay_s=0.001, measured=True):
    return {
        "date": "",
        "wiring": wiring or wiring_hash(STATION),
        "delay_s": delay_s,
        "wheel_fit_percent": 90,
        "body_fit_percent": 90,
        "measured": load_config().as_measured() if measured else None,
    }


def plan(policy=..., driver=DRIVER, road="square", scale=None, lift=False, **changes):
    asked = {"driver": driver, "policy": policy, "road": road, "road_options": RoadOptions(scale=scale)}
    return preflight(load_config(**changes), Operator(), **asked, duration_s=1, lift_uncertified_limits=lift)


@pytest.mark.parametrize(
    ("settings", "uncertified", "has_policy", "height_m", "force_n"),
    [
        ({}, True, False, 0.01, 19.15),
        ({"identified": identified("another")}, True, False, 0.01, 19.15),
        ({"scale": 0.25}, True, False, 0.005, 19.15),
        ({"policy": "lqr"}, True, False, 0.01, 19.15),
        ({"policy": "bench.onnx"}, True, True, 0.01, 19.15),
        ({"policy": "bench.onnx", "lift": True}, True, True, 0.02, 38.3),
        ({"identified": identified()}, False, True, 0.02, 38.3),
        ({"identified": identified(measured=False)}, True, False, 0.01, 19.15),
        ({"identified": identified(delay_s=0.00125)}, True, False, 0.01, 19.15),
        ({"driver": "sim"}, False, True, 0.02, 38.3),
    ],
)
def test_an_unidentified_rig_gets_half_force_on_a_lowered_road(
    settings, uncertified, has_policy, height_m, force_n
):
    planned = plan(**settings)
    assert (bool(planned.uncertified), bool(planned.policy.output)) == (uncertified, has_policy)
    assert planned.road_m.max() == pytest.approx(height_m, rel=0.05)
    assert planned.config.limits.force_n == (-force_n, force_n)


def test_a_scale_lifts_no_limit():
    with pytest.raises(InputError, match="--lift-uncertified-limits"):
        plan(scale=0.75)


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"plant": {"spring_n_per_m": 1305}}, "plant.spring_n_per_m"),
        ({"plant": {"body_mass_kg": 1.45}}, "plant.body_mass_kg"),
        ({"uncertainty": {"friction_n": 0.0}}, "uncertainty.friction_n"),
        ({"sensing": {"body_error_m": 1e-6}}, "sensing.body_error_m"),
        ({"limits": {"travel_m": (-0.017, 0.0185)}}, "limits.travel_m"),
        ({"rate_hz": 2000, "sensing": {"delay_ticks": 2}}, "rate_hz, sensing.delay_ticks"),
        ({"uncertainty": {"friction_n": 0.6}, "limits": {"force_n": (-30, 30)}}, None),
        ({"lqr": {"force_weight": 0.02}}, None),
    ],
)
def test_the_certificate_is_tied_to_what_was_measured(changes, key):
    why = why_uncertified(load_config(identified=identified(), **changes), STATION)
    assert why == (key and f"the config departs from what was measured, in {key}")


def test_a_road_that_the_gate_cannot_ride_is_refused_on_a_rig_and_flagged_in_simulation():
    time_s = np.arange(1000) / 1000
    resonant = Road("resonant", 0.0033 * (1 - np.cos(2 * np.pi * 9.5 * time_s)), 1000, prepared=True)
    with pytest.raises(InputError, match="does not cover resonant"):
        plan(lift=True, road=resonant)
    assert any("does not cover" in note for note in plan(driver="sim", road=resonant).notes)


def test_a_config_cannot_raise_the_stations_ceilings():
    with pytest.raises(InputError, match=r"ceilings\.force_n"):
        plan(limits={"force_n": (-50, 50)})


def test_a_rig_has_one_owner():
    with claim_rig(plan().address), pytest.raises(InputError, match="in use"):
        hil.run(driver=DRIVER, yes=True)


def test_a_rig_that_will_not_open_leaves_no_run_and_no_unclean_mark(tmp_path):
    with pytest.raises(DriverError, match="unplugged"):
        hil.run(driver=stand_in_driver(errors={"any": (0, -1029)}), yes=True, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    with claim_rig(plan().address) as rig:
        assert not rig.needs_homing
