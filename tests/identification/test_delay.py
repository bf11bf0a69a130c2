"""A real rig's force arrives between two ticks. scripts/check_identification.py tries many such rigs."""

import numpy as np
import pytest

import controller
from controller.config import load_config
from controller.design import design_of
from controller.policies.hostile import HOSTILE
from controller.signals import Verdict
from hil.identification import identify
from hil.session.standing import why_uncertified
from hil.simulation.plant import Plants
from hil.simulation.rollout import simulate
from hil.station.kinds import station_kind
from hil.station.prepare import prepare_road
from hil.station.settings import load_station, wiring_hash

STATION = load_station()
ATTACKS = ("pump-body", "pump-wheel", "pump-travel", "random")


@pytest.fixture(scope="module", params=[1.25, 1.5, 1.75])
def delay_ticks(request):
    return request.param


@pytest.fixture(scope="module")
def identified(rigs, delay_ticks):
    return identify([rigs.as_log(rigs.record(delay_ticks=delay_ticks, friction_n=0.1))])


def ride(config, policy, delay_ticks, known_road=False):
    """On the true rig, over the vendor's square wave at the envelope's very edge.

    Only the gate on a known road vouches for the time between ticks.
    """
    rig = load_config(simulation={"delay_ticks": delay_ticks, "friction_n": 0.1})
    road_m = station_kind(rig, STATION).follow(prepare_road("square", config, STATION, duration_s=2).height_m)
    supervisor = controller.load(config, policy, known_road=known_road)
    road_m = road_m / design_of(config).envelope_ratio(road_m)
    return simulate(supervisor, road_m, rigs=[rig], between_ticks=known_road), supervisor["model_failed"][0]


def test_a_late_car_is_one_at_four_times_the_rate_whose_force_comes_a_tick_later():
    force_n, flat = np.random.default_rng(0).normal(scale=20, size=(200, 1)), np.zeros(1)
    late, quick = (
        Plants([load_config(simulation={"delay_ticks": 0.25})]),
        Plants([load_config(rate_hz=4000, sensing={"delay_ticks": 0})]),
    )
    for now_n, last_n in zip(force_n, [flat, *force_n], strict=False):
        late.advance(now_n, flat)
        for acting_n in last_n, now_n, now_n, now_n:
            quick.advance(acting_n, flat)
    np.testing.assert_allclose(late.state, quick.state, rtol=1e-9)


def test_the_config_has_the_delay_as_measured(identified, delay_ticks):
    config = load_config(**identified.changes)
    assert min(identified.fit.fit_percent.values()) > 99
    assert config.simulated_delay_ticks == config.sensing.delay_ticks
    assert abs(delay_ticks - config.sensing.delay_ticks) <= config.sensing.delay_error_ticks <= 0.02
    assert config.envelope.jump_mps > 0.19
    on_this_rig = load_config(config, identified={"wiring": wiring_hash(load_station())})
    assert why_uncertified(on_this_rig, load_station()) is None
    for section, key, value in [
        ("sensing", "delay_ticks", config.sensing.delay_ticks + 0.01),
        ("sensing", "delay_error_ticks", 0.0),
        ("uncertainty", "off_balance_n", 0.0),
    ]:
        departed = load_config(on_this_rig, **{section: {key: value}})
        assert why_uncertified(departed, load_station()).endswith(f"in {section}.{key}")
    wider = load_config(on_this_rig, sensing={"delay_ticks": 1.5, "delay_error_ticks": 0.3})
    assert why_uncertified(wider, load_station()) is None
    for shake_down, reason in (None, None), ({"force_n": 0.01}, "calibration.shake_down"):
        found = why_uncertified(load_config(on_this_rig, calibration={"shake_down": shake_down}), STATION)
        assert (found and found.rpartition(" ")[2]) == reason


@pytest.mark.parametrize("known_road", [False, True])
def test_no_policy_breaks_a_limit_or_trips_the_monitor(identified, delay_ticks, known_road):
    config = load_config(**identified.changes)
    for policy in "bench.onnx", *(HOSTILE[name](config, 0) for name in ATTACKS):
        result, model_failed = ride(config, policy, delay_ticks, known_road)
        assert not result.broke_limit.any() and Verdict.RECOVER.code not in result.verdicts
        assert not model_failed


def test_with_the_delay_rounded_a_limit_is_broken():
    config = load_config(uncertainty={"friction_n": 0.2})
    assert ride(config, HOSTILE["pump-wheel"](config, 0), 1.5)[0].broke_limit.all()
