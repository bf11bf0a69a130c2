"""Generators with arguments, and the names of scaled roads."""

import re
from pathlib import Path

import numpy as np
import pytest
from command import call

import hil
from controller.config import load_config
from controller.errors import InputError
from hil.roads import RoadOptions
from hil.roads.naming import generated, is_generated, scale_in
from hil.station.prepare import prepare_road
from hil.station.settings import load_station

BENCH, STATION = load_config(), load_station()


def heights_m(text, duration_s=6, seed=0):
    return generated(text, BENCH, duration_s, seed).height_m


def prepare(text, scale=None):
    return prepare_road(text, BENCH, STATION, duration_s=3, options=RoadOptions(scale=scale))


def strongest_hz(height_m):
    return np.fft.rfftfreq(len(height_m), 1e-3)[np.abs(np.fft.rfft(height_m)).argmax()]


def test_obstacles_have_their_size_and_period():
    bump_m = heights_m("Bump(height_m=0.008, length_s=0.3, period_s=2)")
    assert bump_m[500:800] == pytest.approx(0.004 * (1 - np.cos(2 * np.pi * np.arange(300) / 300)))
    assert bump_m[2000:4000] == pytest.approx(bump_m[:2000])
    assert np.abs(bump_m[800:2500]).max() < 1e-12
    hole_m = heights_m("pothole(depth_m=0.004, wall_s=0.1, floor_s=0.3, period_s=0.6)", 0.6)
    assert hole_m[[100, 150, 200, 500, 550]] == pytest.approx([0, -0.002, -0.004, -0.004, -0.002])


@pytest.mark.parametrize("height_m", [0.0005, 0.01, -0.005])
@pytest.mark.parametrize("period_s", [0.125, 2])
def test_edges_reach_their_height_within_the_plates_ceilings(height_m, period_s):
    square_m = heights_m(f"square(height_m={height_m}, period_s={period_s})")
    step_m = heights_m(f"step(height_m={height_m}, start_s={period_s})")
    assert square_m.mean() == pytest.approx(height_m / 2, rel=1e-3)
    assert strongest_hz(square_m - square_m.mean()) == pytest.approx(1 / period_s)
    assert (np.flatnonzero(step_m)[0], step_m[-1]) == (1000 * period_s + 1, height_m)
    for road_m in square_m, step_m:
        assert np.abs(np.diff(road_m)).max() < 0.2001e-3
        assert np.abs(np.diff(road_m, 2)).max() < 20.01e-6


def test_waves_have_their_size_and_frequency():
    sine_m = heights_m("sine(amplitude_m=0.002, frequency_hz=4)")
    assert (sine_m.max(), strongest_hz(sine_m)) == pytest.approx((0.002, 4), rel=1e-3)
    sweep_m = heights_m("sweep(amplitude_m=0.001, start_hz=8, end_hz=2, speed_mps=0.1)")
    cycles = np.count_nonzero(np.diff(sweep_m > 0)) / 2
    assert (sweep_m.max(), cycles) == pytest.approx((0.001, 6 * 6 / np.log(4)), rel=0.03)
    road = generated("stepped-sine(amplitude_m=0.001, frequencies_hz=[5, 0.5])", BENCH, None, 0)
    assert road.duration_s == 1 + 3 + 6 + 1
    for frequency_hz, start_s, end_s in road.dwells:
        held_m = road.height_m[round(1000 * start_s) : round(1000 * end_s)]
        assert (held_m.max(), strongest_hz(held_m)) == pytest.approx((0.001, frequency_hz), rel=0.12)


def test_random_roads_follow_their_arguments():
    assert heights_m("iso-b(speed_mps=5)").std() == pytest.approx(heights_m("iso-b").std() / 2, rel=0.02)
    assert len(generated("paper(jumps_per_s=5)", BENCH, 100, 0).jump_starts_s) == pytest.approx(500, rel=0.15)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bump(height=0.008)", "no argument 'height'; it takes height_m, length_s, period_s"),
        ("bump(height_m=8)", "height_m=8 should be less than or equal to 0.5"),
        ("bump(height_m='low')", "should be a valid number"),
        ("bump(height_m=True)", "should be a valid number"),
        ("bump(length_s=0)", "length_s must be at least 0.002"),
        ("bump(length_s=4)", "period_s must be at least 4"),
        ("bump(0.008)", "key=value"),
        ("bmup(height_m=0.008)", "did you mean `bump`"),
        ("square(period_s=0.1)", "period_s must be at least 0.22"),
        ("sine(frequency_hz=600)", "at most 250"),
        ("iso-c(road_class='H')", "it takes speed_mps"),
        ("flat(seed=1)", "it takes none"),
        ("stepped-sine(frequencies_hz=2)", "should be a list"),
        ("stepped-sine(frequencies_hz=[])", "at least 1 item"),
        ("stepped-sine(frequencies_hz=[2, 2])", "once"),
        ("stepped-sine(frequencies_hz=[2, 3])", "--duration of at least 5 s"),
    ],
)
def test_a_bad_argument_is_named(text, message):
    with pytest.raises(InputError, match=message):
        prepare(text)


def test_a_scaled_road_says_so_and_the_rough_classes_say_that_they_are_one():
    name = "sine(amplitude_m=0.1)"
    road = prepare(name)
    assert scale_in(road.name) == (name, pytest.approx(np.ptp(road.height_m[1000:2000]) / 0.2, rel=0.01))
    assert prepare(prepare("bump", scale=0.5), scale=0.5).name == "bump scaled to 25 %"
    assert prepare("iso-e", scale=0.125).name == "iso-e scaled to 12.5 % (iso-c at 50 %)"
    for road in map(prepare, ("iso-g", "iso-h")):
        share = int(re.fullmatch(r"iso-. scaled to .* % \(iso-c at (\d+) %\)", road.name)[1]) / 100
        assert np.ptp(road.height_m[600:2400]) == pytest.approx(
            share * np.ptp(heights_m("iso-c", 3)[600:2400]), rel=0.01
        )


def test_a_file_with_brackets_in_its_name_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bump (2).csv").touch()
    assert [is_generated(each) for each in ("bump (2).csv", "bump (height_m=0.01)")] == [False, True]


def test_a_config_a_run_and_the_commands_show_the_name(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    text, shown = "bump(height_m=0.002)", "bump(height_m=0.002) scaled to 50 %"
    Path("mine.yaml").write_text(f"extends: paper\nroad: {text}\nduration_s: 1\npolicy: lqr\n")
    given = "--config", "mine.yaml", "--scale", 0.5
    for command in ("dry-run", "--out", "run"), ("road", text), ("evaluate", "--baselines", "lqr"):
        status, printed, _ = call(capfd, *command, *given)
        assert (status, shown in " ".join(printed.split())) == (0, True)
    road = hil.load_run("run").road
    assert (road.name, road.height_m.max()) == (shown, pytest.approx(0.001, rel=0.01))
