from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from controller.config import load_config
from controller.design import largest_envelope
from controller.errors import InputError
from hil.identification import identify
from hil.identification.fit import AS_LABELLED, fit, held_out
from hil.identification.parameters import Parameters
from hil.simulation.plant import Plants, trajectory

BENCH = load_config()
STIFF = {
    "wheel_mass_kg": 1.6,
    "spring_n_per_m": 3000.0,
    "tyre_spring_n_per_m": 4400.0,
    "damper_ns_per_m": 25.0,
}
SOFT = {"wheel_mass_kg": 0.5, "spring_n_per_m": 400.0, "tyre_spring_n_per_m": 1250.0, "force_gain": 0.6}


def chirp(time_s):
    return np.sin(2 * np.pi * (time_s + 0.6 * time_s**2))


def assert_recovered(plant, changes, share=0.02):
    assert plant == pytest.approx(BENCH.plant.model_dump() | changes, rel=share)


@pytest.mark.parametrize("late_ticks", [0, 0.4])
def test_a_trajectory_is_what_the_simulated_plant_does(late_ticks):
    random = np.random.default_rng(0)
    force_n, road_m = random.normal(size=300), np.append(0, np.cumsum(random.normal(size=300) * 1e-5))
    force_n[0] = 0  # a trajectory takes its first force to have been on before
    cars, states = Plants([load_config(simulation={"delay_ticks": late_ticks})]), []
    for tick in range(300):
        states.append(cars.state[0].copy())
        cars.advance(force_n[tick : tick + 1], road_m[tick + 1 : tick + 2])
    whole = trajectory(BENCH.plant, BENCH.simulation, 0.001, np.zeros(4), force_n, road_m[:-1], late_ticks)
    np.testing.assert_array_equal(whole, states)


def test_it_recovers_a_rig_that_another_integrator_moved(rigs):
    """Nothing of the product's plant is used here, and the rig is already moving when the log begins."""

    def road(t):
        return 1e-3 * np.sin(9 * t) + 4e-4 * np.sin(41 * t), 9e-3 * np.cos(9 * t) + 0.0164 * np.cos(41 * t)

    def force(t):
        return 2 * np.sin(17 * t) + 2 * np.sin(70 * t) + np.sin(5 * t)

    def newton(t, x):
        body_m, wheel_m, body_mps, wheel_mps = x
        between_n = 1.2 * force(t - 0.003) - 1500 * (body_m - wheel_m) - 12 * (body_mps - wheel_mps)
        tyre_n = -3300 * (wheel_m - road(t)[0]) - 4 * (wheel_mps - road(t)[1])
        return body_mps, wheel_mps, between_n / 2.45, (tyre_n - between_n) / 1.3

    time_s = np.arange(5000) / 1000
    body_m, wheel_m = solve_ivp(
        newton, (0, 5), [2e-3, 0, 0.02, -0.05], t_eval=time_s, rtol=1e-7, atol=1e-10
    ).y[:2]
    signals = {"time": time_s, "force": force(time_s + 0.0005), "road": road(time_s)[0] + 0.1}
    found = fit([rigs.as_log(signals, wheel=wheel_m + 0.25, body=body_m + 0.4)], BENCH)
    assert found.parameters[:7] == pytest.approx((1.3, 1500, 3300, 12, 4, 1.2, 0), rel=0.02, abs=0.01)
    assert found.parameters.delay_s == pytest.approx(0.003, abs=5e-5)


@pytest.mark.parametrize(
    ("plant", "delay_ticks", "friction_n"), [({}, 1, 0.0), (STIFF, 7, 1.0), (SOFT, 0, 0.2)]
)
def test_it_converges_from_the_data_sheet(rigs, plant, delay_ticks, friction_n):
    result = identify([rigs.as_log(rigs.record(plant, delay_ticks=delay_ticks, friction_n=friction_n))])
    assert_recovered(result.changes["plant"], plant)
    assert result.changes["sensing"]["delay_ticks"] == delay_ticks
    assert result.changes["sensing"]["delay_error_ticks"] <= 0.01
    assert result.fit.parameters.friction_n == pytest.approx(friction_n, abs=0.01)
    assert result.fit.labels == AS_LABELLED
    assert min(result.fit.fit_percent.values()) > 99


def test_intervals_are_neither_too_narrow_nor_too_wide(rigs):
    truth, scores = Parameters.assumed_by(BENCH)._replace(friction_n=0.3), []
    for seed in range(12):
        found = fit([rigs.as_log(rigs.record(seed=seed))], BENCH)
        scores.append(np.subtract(found.parameters, truth) / found.error)
    assert np.mean(np.abs(scores) <= 1) >= 0.85
    assert 0.3 < np.sqrt(np.mean(np.square(scores))) < 0.65  # Student's t at 95 % gives 0.5


def test_held_out_samples_are_scored_but_never_fitted(rigs):
    log = rigs.as_log(rigs.data_sheet)
    unseen = held_out(log)
    spoilt = log.plates_m + np.outer(unseen * np.sin(40 * log.time_s), [0, 5e-4])
    found = fit([replace(log, plates_m=spoilt)], BENCH)
    assert found.parameters[:6] == pytest.approx(fit([log], BENCH).parameters[:6], rel=1e-3)
    error, signal = (spoilt - log.plates_m)[unseen, 1], spoilt[unseen, 1]
    expected = 100 * (1 - np.linalg.norm(error) / np.linalg.norm(signal - signal.mean()))
    assert found.fit_percent["body"] == pytest.approx(expected, abs=0.1)
    assert found.fit_percent["wheel"] > 99


def test_other_software_may_swap_the_plates_and_the_force_at_500_hz(rigs):
    signals = rigs.record(STIFF)
    log = rigs.as_log(
        signals, np.s_[::2], force=-signals["force"], wheel=signals["body"], body=signals["wheel"]
    )
    result = identify([log])
    assert_recovered(result.changes["plant"], STIFF)
    assert result.fit.parameters.force_gain < 0
    assert result.changes["sensing"]["delay_ticks"] == 0.75  # between 1 if thinned and 0.5 if not
    assert "swapped" in result.notes[0] and "negative" in result.notes[1]
    assert result.changes["identified"]["wiring"] == "foreign"


def test_a_body_encoder_taken_for_the_wheels_is_noticed(rigs):
    signals = rigs.data_sheet
    result = identify(
        [rigs.as_log(signals, wheel=signals["body"], body=2 * signals["body"] - signals["wheel"])]
    )
    assert_recovered(result.changes["plant"], {})
    assert "the body plus the travel" in result.notes[0]


def test_in_our_own_run_a_reversed_force_is_a_wiring_fault(rigs):
    log = replace(rigs.as_log(rigs.data_sheet, force=-rigs.data_sheet["force"]), wiring="0123")
    result = identify([log])
    assert result.changes is None
    assert "jounce check" in result.next_steps[0]


@pytest.mark.parametrize("sign", [1, -1])
def test_one_chirp_for_force_and_road_is_named_and_certifies_nothing(rigs, sign):
    signals = rigs.record(STIFF, inputs=lambda t: (chirp(t), 1e-3 * chirp(t)))
    result = identify([rigs.as_log(signals, np.s_[::2], force=sign * signals["force"])])
    assert "same chirp" in result.undetermined["force_gain"]
    assert result.changes is None
    assert min(result.fit.fit_percent.values()) > 95


def test_two_different_chirps_are_enough(rigs):
    result = identify([rigs.as_log(rigs.record(inputs=lambda t: (3 * chirp(t[::-1]), 1e-3 * chirp(t))))])
    assert_recovered(result.changes["plant"], {})


def test_logs_make_up_for_each_other(rigs):
    road_alone = rigs.as_log(rigs.record(inputs=lambda t: (0 * t, 1e-3 * chirp(t))))
    force_alone = rigs.as_log(rigs.record(inputs=lambda t: (3 * chirp(t), 0 * t)))
    assert identify([road_alone]).undetermined.keys() == {"force_gain", "delay_s"}
    assert_recovered(identify([road_alone, force_alone]).changes["plant"], {})


def test_plates_that_friction_holds_together_hide_their_spring(rigs):
    result = identify([rigs.as_log(rigs.record(friction_n=40))])
    assert "spring_n_per_m" in result.undetermined
    assert result.changes is None


def test_signals_that_have_nothing_to_do_with_each_other_certify_nothing(rigs):
    signals = rigs.data_sheet
    result = identify(
        [rigs.as_log(signals, np.s_[:4000], road=signals["road"][::-1], force=signals["force"][::-1])]
    )
    assert result.changes is None
    assert any("held-out fit" in objection for objection in result.objections)


def test_volts_taken_for_newtons_certify_nothing(rigs):
    result = identify([rigs.as_log(rigs.data_sheet, force=rigs.data_sheet["force"] / 9.58)])
    assert result.changes is None
    assert "force gain of 9.58" in result.objections[0]


def test_an_effect_before_its_cause_certifies_nothing(rigs):
    result = identify([rigs.as_log(rigs.data_sheet, force=np.roll(rigs.data_sheet["force"], 6))])
    assert result.changes is None
    assert "5 ms ahead of the force" in result.objections[0]


def test_the_bounds_cover_a_force_that_the_model_lacks(rigs):
    def cogging_n(travel_m):
        return 0.25 * np.sin(travel_m / 7e-4)

    signals = rigs.record(friction_n=0.0, push_n=cogging_n)
    lacking = identify([rigs.as_log(signals)]).changes["uncertainty"]
    clean = identify([rigs.as_log(rigs.data_sheet)]).changes["uncertainty"]
    for plate in ("body_force_n", "wheel_force_n"):
        assert lacking["friction_n"] + lacking[plate] > 0.25
    assert clean["body_force_n"] + clean["wheel_force_n"] < 0.3
    assert 1.1 * 0.3 < clean["off_balance_n"] <= clean["friction_n"] < 0.45


def test_a_zero_taken_off_balance_is_no_unexplained_force(rigs):
    stuck_m = 0.3 / BENCH.plant.spring_n_per_m
    log = rigs.as_log(rigs.data_sheet, body=rigs.data_sheet["body"] + stuck_m)
    clean, stuck = (identify([each]).changes["uncertainty"] for each in (rigs.as_log(rigs.data_sheet), log))
    assert stuck == pytest.approx(clean, abs=0.02)


def test_a_wrong_body_mass_is_questioned_and_a_given_one_is_used(rigs):
    log = rigs.as_log(rigs.record({"body_mass_kg": 1.45}))
    assert (
        "all about 1.7 times the config's, as they would be if the body weighed 1.45 kg"
        in identify([log]).notes[0]
    )
    softer = rigs.as_log(rigs.record({"body_mass_kg": 1.45, "tyre_spring_n_per_m": 1250}))
    assert "At 1.45 kg the gain would be 1" in identify([softer]).notes[0]
    weighed = identify([log], body_mass_kg=1.45)
    assert_recovered(weighed.changes["plant"], {"body_mass_kg": 1.45})
    assert not any("weigh" in note for note in weighed.notes)


def test_an_envelope_is_written_only_where_the_configs_does_not_fit(rigs):
    log, known = rigs.as_log(rigs.data_sheet), load_config(envelope={"jump_mps": 0.2})
    assert "envelope" not in identify([log], known).changes
    wide = load_config(known, envelope={"jump_mps": 0.5})
    changes = identify([log], wide).changes
    largest_mps = largest_envelope(load_config(wide, **changes | {"envelope": {}})).envelope.jump_mps
    assert changes["envelope"]["jump_mps"] == pytest.approx(0.9 * largest_mps, abs=0.005)
    assert "envelope" not in identify([log], load_config(known, lqr={"gain": (0, -50, 0, 0)})).changes


def test_bounds_that_leave_the_gate_no_room_are_an_objection(rigs):
    tight = load_config(gate={"road": "known"}, limits={"travel_m": (-0.001, 0.001)})
    result = identify([rigs.as_log(rigs.data_sheet)], tight)
    assert result.changes is None and "no certificate can be made" in result.objections[0]
    assert "widens that limit" in result.next_steps[0]


def test_missed_ticks_are_bridged_and_left_out(rigs):
    kept = np.random.default_rng(0).random(8000) > 0.01
    kept[[0, -1]], kept[3000:3008] = True, False
    last_kept = np.maximum.accumulate(np.arange(8000) * kept)
    held = rigs.record(inputs=lambda t: (rigs.data_sheet["force"][last_kept], rigs.data_sheet["road"]))
    log = rigs.as_log(held, kept)
    np.testing.assert_array_equal(log.recorded, kept)
    changes = identify([log]).changes
    assert_recovered(changes["plant"], {})
    assert changes["uncertainty"]["wheel_force_n"] < 0.2


def test_a_rig_is_not_certified_for_another_rate_than_it_ran_at(rigs):
    log = replace(rigs.as_log(rigs.data_sheet), wiring="0123")
    assert identify([log]).changes
    assert "ran at 1000 Hz" in identify([log], load_config(rate_hz=500)).objections[0]


def test_runs_of_different_wirings_are_not_mixed(rigs):
    log = rigs.as_log(rigs.data_sheet)
    with pytest.raises(InputError, match="different wirings"):
        identify([replace(log, wiring="a"), replace(log, wiring="b")])
