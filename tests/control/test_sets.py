import re
from dataclasses import asdict

import command
import numpy as np
import oracle
import pytest

import controller
from controller.config import PRESETS, load_config, shipped
from controller.design import Design, design_of, largest_envelope, under_envelope
from controller.errors import InputError
from controller.sets import SafetySets
from controller.signals import as_matrix
from hil.simulation.rollout import simulate

BENCH = under_envelope(load_config("bench"))
SMOOTH = {"friction_n": 0.0, "end_stop_m": None}


def build_sets(config, **options):
    return Design(config).build_sets(**options)


def sets_key(config):
    return Design(config).key


@pytest.mark.parametrize("preset", PRESETS)
def test_the_shipped_sets_are_the_ones_that_the_presets_give(preset):
    stored, built = (
        SafetySets.load(shipped("models", f"{preset}.npz")),
        build_sets(under_envelope(load_config(preset))),
    )
    assert stored.key == built.key
    # Rows that barely matter may be kept on one machine and dropped on another, so compare the sets' shapes.
    rays = (
        np.random.default_rng(0).normal(size=(stored.rows.shape[1], 2000))
        / np.abs(built.rows).max(axis=0)[:, None]
    )
    reach = [(sets.rows @ rays / sets.bounds[:, None]).max(axis=0) for sets in (stored, built)]
    assert reach[0] == pytest.approx(reach[1], rel=1e-4)
    assert stored.allowance == pytest.approx(built.allowance)


@pytest.mark.parametrize("preset", PRESETS)
def test_removed_rows_are_implied_by_those_kept(preset):
    config = under_envelope(load_config(preset))
    kept, full = build_sets(config), build_sets(config, needed=lambda rows, bounds: np.arange(len(rows)))
    assert len(kept.bounds) < len(full.bounds) / 3
    scale = np.abs(kept.rows).max(axis=0)
    solver = oracle.linear_program(kept.rows / scale, kept.bounds, -oracle.INFINITY)
    for row in np.random.default_rng(0).choice(len(full.bounds), 150):
        assert -oracle.minimum(solver, -full.rows[row] / scale) <= full.bounds[row] + 2e-6


def test_points_on_the_boundary_just_keep_the_tightened_limits_for_ever():
    config = load_config("paper")
    sets, model, gain = build_sets(config), design_of(config).model.prompt, design_of(config).lqr_gain
    margin = design_of(config).margins.total
    points = np.random.default_rng(0).normal(size=(24, 200)) / np.abs(sets.rows).max(axis=0)[:, None]
    points[4:, :100] = 0
    points /= (sets.rows @ points / sets.bounds[:, None]).max(axis=0)
    state, worst = points[:4], np.zeros(200)
    for tick in range(3000):
        force = (points[4 + tick] if tick < 20 else 0) - gain @ state
        travel, accel, tyre, _ = model.c @ state + np.outer(model.d, force)
        used = np.array([travel, abs(accel), -tyre, abs(force)]).T + margin[tick]
        worst = np.maximum(worst, (used / [0.015, 2, 0.015, 10]).max(axis=1))
        state = model.a @ state + np.outer(model.b, force)
    assert worst == pytest.approx(1 - 1e-5, abs=2e-6)


def test_the_road_margin_is_reached_by_the_worst_jump_and_by_no_random_one():
    config = load_config(BENCH, simulation=SMOOTH)
    lqr = controller.load(config, None, episodes=21, gated=False)
    step_response = simulate(lqr, np.repeat([0, 0.001], [1, 499])).outputs["travel_m"][0]
    speeds = np.random.default_rng(0).choice([-0.21, 0.21], (21, 115))
    speeds[0] = 0.21 * np.sign(step_response[115:0:-1])
    roads = np.cumsum(np.pad(speeds, ((0, 0), (1, 384))), axis=1) * 0.001
    outputs, margin = np.abs(as_matrix(simulate(lqr, roads).outputs)), design_of(config).margins
    assert outputs[0, 115, 0] == pytest.approx(margin.road[115, 0], rel=2e-3)
    assert (outputs <= margin.total[:500]).all()


def test_the_gaussian_margin_is_the_quantile_of_simulated_noise():
    config = load_config("paper", envelope={"jump_mps": 0, "confidence": 0.9})
    roads = np.cumsum(np.random.default_rng(0).normal(0, 1e-5**0.5 * 0.01, (4000, 60)), axis=1)
    outputs = simulate(controller.load(config, None, episodes=4000, gated=False), roads).outputs
    assert np.quantile(as_matrix(outputs[:, 50]), 0.9, axis=0) == pytest.approx(
        design_of(config).margins.road[50], rel=0.07
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_the_envelope_ratio_is_its_definition(preset, monkeypatch):
    config = under_envelope(load_config(preset))
    loop, margin = design_of(config).closed_loop, design_of(config).margins.road
    road_m = np.cumsum(np.cumsum(np.random.default_rng(0).normal(0, 2e-6, 150)))
    road_mps = np.append(np.diff(road_m) / config.tick_s, np.zeros(len(margin)))
    states, largest = np.zeros((len(loop.a), 149)), 0.0  # one column for each start tick
    for ahead in range(1, len(margin)):
        states = loop.a @ states + np.outer(loop.b_road, road_mps[ahead - 1 : ahead + 148])
        largest = max(largest, (np.abs(loop.c @ states).T / np.maximum(margin[ahead], 1e-12)).max())
    assert design_of(config).envelope_ratio(road_m) == pytest.approx(largest, rel=1e-5)
    assert (
        design_of(config).envelope_ratio(np.zeros(10)) == design_of(config).envelope_ratio(np.zeros(1)) == 0
    )
    monkeypatch.setattr("controller.gate.envelope.STARTS_AT_ONCE", 40)
    pieces = [road_m[:7], road_m[7:], np.full(len(margin), road_m[-1])]
    assert design_of(config).envelope_ratio(pieces) == pytest.approx(largest, rel=1e-5)


def test_an_empty_set_names_the_limit_and_the_envelope_that_fits():
    config = load_config(BENCH, limits={"travel_m": [-0.01, 0.01]})
    with pytest.raises(InputError, match=r"breaks limits\.travel_m") as refusal:
        build_sets(config)
    fits_mps = float(re.search(r"jump_mps: ([\d.]+)", str(refusal.value))[1])
    assert largest_envelope(config).envelope.jump_mps == fits_mps
    assert build_sets(load_config(config, envelope={"jump_mps": fits_mps})).bounds.min() > 0
    with pytest.raises(InputError, match="empty"):
        build_sets(load_config(config, envelope={"jump_mps": fits_mps + 0.001}))
    with pytest.raises(InputError, match="empty on any road"):
        build_sets(load_config(BENCH, uncertainty={"friction_n": 20}))


def test_a_loop_that_never_settles_is_refused():
    undamped = {"damper_ns_per_m": 0, "tyre_damper_ns_per_m": 0}
    with pytest.raises(InputError, match=r"settle|stabilises"):
        build_sets(load_config("paper", plant=undamped, lqr={"state_weights": [0, 0, 0, 0]}))


def test_the_key_follows_all_that_the_sets_depend_on_and_nothing_else():
    key = sets_key(BENCH)
    changes = [
        {"rate_hz": 999},
        {"plant": {"force_gain": 1.001}},
        {"sensing": {"road_error_m": 3e-6}},
        {"lqr": {"force_weight": 0.02}},
        {"limits": {"tyre_m": [-0.014, None]}},
        {"envelope": {"confidence": 0.99}},
        {"uncertainty": {"body_force_n": 0.01}},
        {"gate": {"later_moves_s": [0.2]}},
    ]
    assert len({key, *(sets_key(load_config(BENCH, **change)) for change in changes)}) == 1 + len(changes)
    assert sets_key(load_config(BENCH, simulation=SMOOTH, gate={"solver": "osqp"}, road="iso-c")) == key


def test_the_cache_is_used_but_never_when_stale_or_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("JOUNCE_HOME", str(tmp_path))
    config, builds = load_config("paper", lqr={"force_weight": 1e-4}), []
    built = Design(config).find_sets(lambda *step: builds.append(step))
    np.testing.assert_equal(asdict(Design(config).find_sets(pytest.fail)), asdict(built))
    assert builds
    (cached,) = (tmp_path / "cache").iterdir()
    for content in (shipped("models", "paper.npz").read_bytes(), cached.read_bytes()[:500], b""):
        cached.write_bytes(content)
        assert Design(config).sets.key == built.key


def test_design_reports_and_draws(tmp_path, capsys):
    status, result, _ = command.call(capsys, "design", "--config", "paper", "--out", tmp_path, "--json")
    assert status == 0
    assert result["gain"] == pytest.approx(design_of(load_config("paper")).lqr_gain)
    assert SafetySets.load(tmp_path / "paper.npz").key == result["key"]
    assert (tmp_path / "paper-sets.png").read_bytes().startswith(b"\x89PNG")
