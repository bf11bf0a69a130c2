"""Generators, conditioning and coverage."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt

from controller.config import load_config
from controller.errors import InputError
from hil.roads import Road, RoadOptions
from hil.roads.generate import GENERATORS, iso_profile, paper_road, square_road
from hil.roads.signals import band_pass, resample
from hil.station.fit import coverage, rate_limited
from hil.station.kinds import station_kind
from hil.station.prepare import prepare_road
from hil.station.settings import load_station

BENCH, PAPER, STATION = load_config("bench"), load_config("paper"), load_station()


def prepare(source, config=BENCH, duration_s=None, seed=0, **options):
    return prepare_road(
        source, config, STATION, duration_s=duration_s, seed=seed, options=RoadOptions(**options)
    )


def assert_drivable(road):
    speed_mps = np.diff(road.height_m, prepend=0) * road.rate_hz
    assert road.height_m[0] == 0
    assert -0.0075 - 1e-12 <= road.height_m.min() <= road.height_m.max() <= 0.0205 + 1e-12
    assert np.abs(speed_mps).max() <= 0.2 + 1e-9
    assert np.abs(np.diff(speed_mps)).max() * road.rate_hz <= 20 + 1e-6


@pytest.fixture
def saved(tmp_path):
    def saved(header, *columns):
        np.savetxt(tmp_path / "road.csv", np.column_stack(columns), delimiter=",", header=header, comments="")
        return tmp_path / "road.csv"

    return saved


@pytest.fixture
def hill(saved):
    distance_m = np.arange(2000) * 0.1
    return saved("x_m,z_m", distance_m, 500 + 0.06 * distance_m + iso_profile("C", 2000, 0.1, seed=3))


@pytest.mark.parametrize("duration_s", [0.001, 0.3, 4])
@pytest.mark.parametrize("name", GENERATORS)
def test_every_generator_fits_the_bench(name, duration_s):
    road = prepare(name.upper(), duration_s=duration_s)
    assert len(road.height_m) == max(2, 1000 * duration_s)
    assert_drivable(road)
    assert coverage(road, BENCH, STATION).inside


@pytest.mark.parametrize("name", ["square", "bump", "pothole", "sine", "sweep", "iso-c"])
def test_the_standard_roads_need_no_scaling(name):
    assert prepare(name).notes == ()


def test_the_square_wave_is_the_vendors():
    height_m = prepare("square").height_m
    assert not height_m[:101].any()
    assert np.all(height_m[211:1601] == 0.02)
    assert np.diff(height_m).max() == pytest.approx(0.2e-3)
    np.testing.assert_allclose(height_m[3000:6000], height_m[:3000], atol=1e-12)


def test_iso_c_has_its_size_and_its_band():
    height_m = prepare("iso-c", duration_s=120).height_m
    power, frequency_hz = np.abs(np.fft.rfft(height_m)) ** 2, np.fft.rfftfreq(len(height_m), 1e-3)
    assert height_m.std() == pytest.approx(1.8e-3, rel=0.03)
    assert power[(frequency_hz > 0.45) & (frequency_hz < 20.1)].sum() > 0.995 * power.sum()


def test_the_seed_decides_a_random_road():
    first, again, other = (prepare("iso-b", duration_s=2, seed=seed).height_m for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_papers_road_has_its_noise_and_its_jumps():
    road = paper_road(PAPER, 1_000_000, seed=0, min_jump_spacing_s=1)
    velocity_mps = np.diff(road.height_m) * 100
    jumping = np.abs(velocity_mps) > 0.05
    assert velocity_mps[~jumping].var() == pytest.approx(1e-5, rel=0.01)
    assert np.abs(velocity_mps[jumping]).mean() == pytest.approx(0.1, rel=0.01)
    assert jumping.sum() == 10 * len(road.jump_starts_s)
    assert coverage(road, PAPER, STATION).inside
    crowded = paper_road(PAPER, 1_000_000, seed=0)
    assert len(crowded.jump_starts_s) == pytest.approx(700, rel=0.1)
    assert not coverage(crowded, PAPER, STATION).inside


def test_the_papers_road_is_left_as_drawn_on_paper():
    assert np.array_equal(prepare("paper", PAPER, seed=5).height_m, paper_road(PAPER, 500, 5).height_m)


def test_a_real_road_is_filtered_and_scaled_only_for_the_plate(hill):
    road = prepare(hill, speed_mps=20)
    assert_drivable(road)
    assert road.duration_s == pytest.approx(10, abs=0.01)
    assert road.height_m[-1] == 0
    assert coverage(road, BENCH, STATION).ratio <= 1
    words = "20 m/s", "High-passed", "Faded", "Scaled by", "to fit the road plate's"
    assert all(word in " ".join(road.notes) for word in words)


def test_the_reported_scale_can_be_pinned_and_more_is_refused(hill):
    road = prepare(hill, speed_mps=20)
    scale = next(float(note.split()[2]) for note in road.notes if note.startswith("Scaled by"))
    assert np.array_equal(prepare(hill, speed_mps=20, scale=scale).height_m, road.height_m)
    with pytest.raises(InputError, match="--scale"):
        prepare(hill, speed_mps=20, scale=1.2 * scale)


def test_a_pinned_scale_may_not_leave_the_envelope():
    with pytest.raises(InputError, match="of the envelope"):
        prepare("square", PAPER, scale=0.5)


def test_a_slow_road_uses_the_stroke_above_home(saved):
    time_s = np.arange(1000) / 100
    road = prepare(saved("time_s,road_m", time_s, 0.1 * np.sin(2 * np.pi * time_s)))
    assert_drivable(road)
    assert np.ptp(road.height_m) > 0.027


def test_a_road_that_fits_is_replayed_unchanged(saved):
    height_m = square_road(BENCH, 5000).height_m
    road = prepare(saved("time_s,road_mm", np.arange(5000) / 1000, 1000 * height_m))
    np.testing.assert_allclose(road.height_m, height_m, atol=1e-12)
    assert "unchanged" in road.notes[-1]


def test_a_road_drawn_with_few_points_keeps_its_corners(saved):
    road = prepare(saved("time_s,road_mm", [0, 0.5, 0.6, 0.7, 1.5, 2], [0, 0, 4, 0, 0, 0]))
    assert road.height_m[600] == pytest.approx(0.004, abs=2e-4)


def test_a_log_of_the_plates_own_motion_keeps_its_shape(saved):
    logged_m = (
        np.round(station_kind(BENCH, STATION).follow(square_road(BENCH, 5000).height_m) / 2.2e-6)[::2]
        * 2.2e-6
    )
    road = prepare(saved("time_s,road_m", np.arange(2500) / 500, logged_m))
    assert_drivable(road)
    np.testing.assert_allclose(road.height_m[::2], logged_m, atol=2e-4)


def test_a_prepared_road_is_driven_as_it_is_or_refused():
    square = prepare("square", duration_s=1)
    assert np.array_equal(prepare(square).height_m, square.height_m)
    assert len(prepare(square, duration_s=0.5).height_m) == 500
    assert not coverage(prepare(square, PAPER), PAPER, STATION).inside
    with pytest.raises(InputError, match="road plate"):
        prepare(Road("double", 2 * square.height_m, 1000, prepared=True))
    with pytest.raises(InputError, match="finite"):
        prepare(Road("broken", np.array([0, np.nan]), 1000, prepared=True))


@pytest.mark.parametrize("seed", range(5))
def test_the_limiter_keeps_the_ceilings_and_catches_up(seed):
    steps_m = np.repeat([0, *np.random.default_rng(seed).uniform(-0.005, 0.018, 10)], 300)
    road = rate_limited(Road("steps", steps_m, 1000), BENCH, STATION)
    assert_drivable(road)
    np.testing.assert_allclose(road.height_m[299::300], steps_m[299::300], atol=1e-12)


def test_the_filter_is_a_butterworth_both_ways_across_its_blocks():
    values = np.cumsum(np.random.default_rng(0).normal(size=200_000))
    both = np.vstack([butter(2, 0.5, "high", fs=1000, output="sos"), butter(4, 20, fs=1000, output="sos")])
    error = band_pass(values, 1000, 0.5, 20) - sosfiltfilt(both, values, padlen=10_000)
    assert np.abs(error).max() < 0.02


def test_offset_and_grade_leave_no_transient():
    assert np.abs(band_pass(583 + 0.002 * np.arange(5000), 1000, 0.5, 20)).max() < 1e-6


@pytest.mark.parametrize("rate_hz", [2500, 20_000, 400_000])
def test_resampling_does_not_alias(rate_hz):
    time_s = np.arange(rate_hz + 1) / rate_hz
    values = np.sin(2 * np.pi * 5 * time_s) + np.sin(2 * np.pi * 990 * time_s)
    wanted = np.sin(2 * np.pi * 5 * np.arange(1000) / 1000)
    np.testing.assert_allclose(resample(values, rate_hz, 1000, 1000), wanted, atol=1e-3)


def test_refusals_say_what_to_do(hill):
    for cause, source, settings in [
        ("--speed", hill, {}),
        ("--duration", hill, {"speed_mps": 1e-3}),
        ("--duration", "flat", {"duration_s": 1e12}),
        ("under 10 ticks", hill, {"speed_mps": 1e6}),
        ("did you mean `square`", "sqare", {}),
        ("no road", hill.parent, {}),
    ]:
        with pytest.raises(InputError, match=cause):
            prepare(source, **settings)


def test_generated_roads_load_no_heavy_library():
    script = "import sys, hil.station.prepare; assert not {'scipy.signal', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
