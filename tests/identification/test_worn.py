"""Identification on rigs that do not obey its equations, judged on the truth that the simulator knows."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from emulated import emulated
from miswirings import probe_on

import hil
from controller.config import load_config
from controller.policies.hostile import HOSTILE
from hil.commission.finding import passed
from hil.commission.rig_check import check_rig
from hil.identification import identify, read_logs, run_experiment
from hil.identification.bounds import travel_share
from hil.runs.verify import verify
from hil.session.standing import why_uncertified
from hil.simulation.reference_rigs import on_rig
from hil.station.settings import load_station, wiring_hash
from hil.views.caveats import uncalibrated

WORN = on_rig(load_config(), "worn")
WEIGHED_KG = 2.3


@pytest.fixture(scope="module")
def session():
    with hil.Session(report=False) as session:
        yield session


def measured(rig, session, folder, stage_s=4):
    """The identification, and its config with the true rig as the one simulated."""
    run = run_experiment(rig, WEIGHED_KG, session, duration_s=stage_s, out=folder / "experiment")
    result = identify(read_logs([run.folder]), "bench", WEIGHED_KG)
    return result, load_config(**result.changes | {"simulation": rig.simulation.model_dump()})


def attacked(config, session, folder, name="pump-body"):
    policy = HOSTILE[name](config, 0)
    return session.run(config, policy=policy, road="square", duration_s=3, out=folder / name)


@pytest.fixture(scope="module")
def worn(session, tmp_path_factory):
    return measured(WORN, session, tmp_path_factory.mktemp("worn"), stage_s=8)


def test_the_intervals_hold_the_truth(worn):
    found = worn[0].fit
    truth = {
        "wheel_mass_kg": 1.1,
        "spring_n_per_m": 1000,
        "tyre_spring_n_per_m": 2100,
        "force_gain": 0.92,
        "delay_s": 0.0015,
        "guide_friction_n": 0.15,
        "travel_gain": 0.98,
        "body_gain": 1,
    }
    for name, value in truth.items():
        # The fit knows nothing of breakaway, which the guides' small friction makes up for.
        share = 0.1 if name == "guide_friction_n" else 0.05
        assert getattr(found.parameters, name) == pytest.approx(value, rel=share)
        assert abs(getattr(found.parameters, name) - value) < getattr(found.error, name)
    assert abs(found.parameters.spring_n_per_m - 1000) > found.noise.spring_n_per_m  # which alone would not


def test_the_second_stage_goes_near_the_limits_and_the_first_says_that_it_did_not(worn):
    result, config = worn
    assert 0.75 < travel_share(result.fit, config) < 1
    assert not any("stretched" in note for note in result.notes)
    small = identify(read_logs([result.fit.logs[0].name])[:1], "bench", WEIGHED_KG)
    assert any("stretched" in note for note in small.notes)


def test_the_bounds_cover_the_true_forces_at_the_limit(worn):
    config = worn[1]
    travel_m = np.linspace(0, 0.017, 200)
    spring_n = 1000 * travel_m * (1 + 0.04 * (travel_m / 0.017) ** 2) + 0.12 * np.sin(
        travel_m / 0.003 * 2 * np.pi
    )
    worst_n = np.abs(spring_n - config.plant.spring_n_per_m * travel_m).max() + 1.4 * 0.6
    bounds = config.uncertainty
    assert worst_n < bounds.friction_n < 1.5 * worst_n
    assert bounds.off_balance_n > 1.4 * 0.6 and min(bounds.body_force_n, bounds.wheel_force_n) > 0.15
    assert 0.1 < config.shake_down.off_balance_n < 0.3 * bounds.off_balance_n


def test_the_drive_is_fitted_and_forecasts_the_plate(worn, session, tmp_path):
    config = worn[1]
    assert dict(config.calibration.road_drive) == pytest.approx(dict(WORN.simulation.road_drive), rel=0.1)
    assert config.gate.tracking_error_m == WORN.gate.tracking_error_m  # which is never lowered
    off_m = [
        attacked(each, session, tmp_path / str(index))["tracking_error"].max() * config.gate.tracking_error_m
        for index, each in enumerate([config, load_config(config, calibration={"road_drive": None})])
    ]
    assert off_m[0] < 2e-5 and off_m[1] > 5e-5


@pytest.mark.parametrize("name", ["pump-wheel", "push", "random"])
def test_a_simulation_finds_the_assumptions_kept_and_verifies(worn, session, tmp_path, name):
    run = attacked(worn[1], session, tmp_path, name)
    assert run.ok and run.outcome.certificate.reasons == ()
    assert np.abs(run["travel_m"] - run["true_travel_m"]).max() < 5e-5  # 2 % would be 0.25 mm
    assert verify(run).ok


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"calibration": {"travel_gain": 1, "scale_error": 0.01}}, "the travel encoder read 0.980"),
        ({"uncertainty": {"friction_n": 0.5}}, "the true forces"),
        ({"simulation": {"jitter_ticks": 0.45}}, "the true delay"),
    ],
)
def test_and_names_one_that_is_broken(worn, session, tmp_path, changes, reason):
    run = attacked(load_config(worn[1], **changes), session, tmp_path, "push")
    assert any(reason in each for each in run.outcome.certificate.reasons)


def test_the_certificate_rests_on_the_calibration(worn):
    station = load_station()
    config = load_config(worn[1], identified={"wiring": wiring_hash(station)})
    assert why_uncertified(load_config(config, calibration={"scale_error": 0.2}), station) is None
    for section, key, value in [
        ("calibration", "travel_gain", 1),
        ("calibration", "scale_error", 0.01),
        ("calibration", "road_drive", None),
        ("gate", "tracking_error_m", 1e-5),
    ]:
        assert why_uncertified(load_config(config, **{section: {key: value}}), station).endswith(key)


@pytest.mark.parametrize("gains", [(0.89, 1, 1), (1, 0.89, 1), (1.1, 1, 0.97), (0.87, 0.87, 0.87)])
def test_any_scale_that_check_passes_is_corrected_or_covered(session, tmp_path, gains):
    """With little friction the margins are thin, so the gate lets a policy go to the limit that it reads."""
    plant = WORN.simulated_plant.model_dump()
    rig = load_config(simulation={"plant": plant, "friction_n": 0.1, "encoder_gains": gains})
    assert passed(list(check_rig(probe_on(config=rig))))
    result, config = measured(rig, session, tmp_path)
    for name in "pump-body", "push":
        run = attacked(config, session, tmp_path, name)
        assert run.ok and run.outcome.certificate.held
        assert 0.013 < np.abs(run["true_travel_m"]).max() < 0.017
    if gains[0] < 1:
        unmeasured = load_config(rig, plant=plant, gate={"withdraw_on_model_error": False})
        assert attacked(unmeasured, session, tmp_path / "unmeasured").outcome.broke_limit
    assert any("limits are narrowed" in note for note in result.notes) == (max(*gains, 1) > gains[1])


def test_a_rigs_run_is_not_called_safe_where_a_scale_could_hide_a_breach(session, tmp_path):
    with emulated("scale:travel=0.9") as rig:
        rig.pass_check()
        config = load_config(gate={"withdraw_on_model_error": False})
        asked = {"driver": "serial", "port": rig.url, "yes": True, "lift_uncertified_limits": True}
        policy = HOSTILE["pump-body"](config, 0)
        run = session.run(config, policy=policy, road="square", duration_s=1, out=tmp_path, **asked)
    assert run.ok and run.outcome.limits["travel_m"].margin < 0.003
    assert "could hide a breach" in uncalibrated(run)


def test_a_second_stage_that_failed_is_left_out_of_a_later_fit(session, tmp_path):
    first = session.run(WORN, policy=None, road="iso-c", duration_s=4, out=tmp_path)
    config, pushing = load_config(WORN, gate={"withdraw_on_model_error": False}), HOSTILE["push"](WORN, 0)
    assert not session.run(config, policy=pushing, gated=False, duration_s=1, out=tmp_path / "large").ok
    assert [log.name for log in read_logs([tmp_path])] == [str(first.folder)]


def test_an_accelerometer_that_reads_short_narrows_nothing(worn):
    logs = read_logs([worn[0].fit.logs[0].name])
    logs = [replace(log, bench=log.bench._replace(accel_mps2=0.7 * log.bench.accel_mps2)) for log in logs]
    assert identify(logs, "bench", WEIGHED_KG).changes["calibration"] == worn[1].calibration.model_dump()


@pytest.mark.parametrize(("seed", "meets_every_target"), [(0, True), (40, False)])
def test_the_full_check_on_a_scattered_rig(session, seed, meets_every_target):
    """On the second, LQR alone takes 16 mm and is overridden, which the check counts as a miss."""
    check = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "check_identification.py"))
    trial = check["trial"](seed, stage_s=6, ride_s=2, watched_s=40, session=session)
    assert check["report"]([trial]) == meets_every_target
    assert 0.8 < trial.hostile.limit_shares.max() <= 1
