"""Test signals keep their shape, fitted roads keep their certificate, and a shaky servo is refused."""

import numpy as np
import pytest
import yaml

from controller.config import load_config
from controller.design import design_of, under_envelope
from controller.errors import InputError
from hil.identification.experiment import excitation
from hil.roads import Road, RoadOptions
from hil.roads.generate import iso_profile
from hil.roads.grade import spectrum
from hil.station.fit import coverage
from hil.station.kinds import station_kind
from hil.station.prepare import prepare_road
from hil.station.settings import load_station
from hil.views.survey import survey

BENCH, STATION = load_config("bench"), load_station()
T = np.arange(4000) / 1000


@pytest.fixture
def fitted(tmp_path):
    """As a file, which must give what the same samples give from Python."""

    def fitted(height_m, config=BENCH):
        path = tmp_path / "road.csv"
        np.savetxt(path, np.column_stack([T, height_m]), delimiter=",", header="time_s,road_m", comments="")
        road = prepare_road(path, config, STATION)
        from_python = prepare_road(Road("own", height_m, 1000), config, STATION)
        np.testing.assert_array_equal(from_python.height_m, road.height_m)
        np.testing.assert_array_equal(prepare_road(road, BENCH, STATION).height_m, road.height_m)
        return road

    return fitted


def test_a_step_is_as_fast_as_the_plate_may_move(fitted):
    height_m = fitted(0.01 * (T >= 1)).height_m
    assert not height_m[:1000].any()
    np.testing.assert_allclose(height_m[1070:], 0.01, atol=1e-9)
    assert np.diff(height_m).max() == pytest.approx(0.2e-3)


def test_a_step_beyond_the_stroke_is_a_smaller_step(fitted):
    np.testing.assert_allclose(fitted(0.1 * (T >= 1)).height_m[1130:], 0.02, atol=5e-4)


def test_a_slow_sine_is_lifted(fitted):
    sine_m = 0.01 * np.sin(2 * np.pi * 0.3 * T)
    np.testing.assert_allclose((fitted(sine_m).height_m - sine_m)[250:], 0.003, atol=1e-6)


def test_a_square_about_zero_is_lifted(fitted):
    height_m = fitted(-0.01 * np.sign(np.sin(np.pi * T + 1e-9)) * (T > 0)).height_m
    np.testing.assert_allclose(height_m[500::1000], [-0.007, 0.013] * 2, atol=1e-9)


def test_a_fast_sine_is_scaled_and_stays_a_sine(fitted):
    sine_m = 0.01 * np.sin(2 * np.pi * 7 * T)
    assert np.corrcoef(fitted(sine_m).height_m[1000:3000], sine_m[1000:3000])[0, 1] > 0.9999


def test_a_signal_that_filtering_would_erase_is_refused(fitted):
    with pytest.raises(InputError, match="next to nothing"):
        fitted(0.005 * np.sin(2 * np.pi * 80 * T))


@pytest.mark.parametrize("frequency_hz", [8.5, 9, 9.5])
def test_a_fitted_road_is_covered_as_the_encoder_reads_it(fitted, frequency_hz):
    config, count_m = under_envelope(BENCH), STATION.wiring.road.m_per_count
    road = fitted(0.005 * np.sin(2 * np.pi * frequency_hz * T), config)
    read_m = np.round(station_kind(BENCH, STATION).follow(road.height_m) / count_m) * count_m
    assert 0.9 < coverage(road, config, STATION).ratio <= 0.97
    assert design_of(BENCH).envelope_ratio(read_m) < 0.98


def test_a_known_road_is_scaled_only_as_far_as_the_backup_law_needs(fitted):
    road = fitted(0.005 * np.sin(2 * np.pi * 9.5 * T))
    assert "to fit the gate's room" in " ".join(road.notes)
    assert 0.98 < coverage(road, BENCH, STATION).ratio <= 1


@pytest.mark.parametrize(
    "changes", [{"rate_hz": 250}, {"sensing": {"delay_ticks": 3}}, {"simulation": {"delay_ticks": 3}}]
)
def test_an_oscillating_servo_is_refused_with_gains_that_work(changes, tmp_path):
    config = load_config("bench", **changes)
    for use in (
        lambda: excitation(config, STATION, 5, 0),
        lambda: survey("flat", config, STATION, RoadOptions(), 1, 0),
        lambda: prepare_road("square", config, STATION),
    ):
        with pytest.raises(InputError, match=r"road servo oscillates.*rate_hz") as refusal:
            use()
    (tmp_path / "lab.yaml").write_text(yaml.dump(yaml.safe_load(str(refusal.value).split("`")[1])))
    assert (
        prepare_road("square", config, load_station(tmp_path / "lab.yaml"), duration_s=1).height_m.max()
        > 0.015
    )


def test_two_ticks_of_delay_are_no_oscillation():
    assert prepare_road("sine", load_config(sensing={"delay_ticks": 2}), STATION, duration_s=1).notes == ()


@pytest.mark.parametrize("band_per_m", [(0.05, 2.83), (0.011, 0.5), (0.2, 1)])
def test_empty_octaves_do_not_count_towards_the_class(band_per_m):
    graded = spectrum(iso_profile("C", 4096, 0.05, 1, band_per_m), 0.05)
    assert (graded.road_class, graded.gd_n0_m3) == ("C", pytest.approx(256e-6, rel=0.2))
