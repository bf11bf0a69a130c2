"""The frequency response, against the quarter car's closed form."""

import tracemalloc

import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import signal

import hil
from controller.config import load_config
from hil.roads.generate import GENERATORS
from hil.roads.stepped_sine import USUAL_HZ
from hil.runs.response import frequency_response
from hil.runs.stepped_response import stepped_response
from hil.views.reports.plots import charts_of
from hil.views.reports.rides import rides_of

BODY_KG, WHEEL_KG, SPRING, TYRE = 2.45, 1.0, np.poly1d([7.5, 900]), np.poly1d([5, 2500])
PASSIVE, LQR = (0, 0, 0, 0), (24.66, 48.87, -0.47, 3.68)  # the vendor's gain
COUNTS_M = np.array([2.4e-6, 4.9e-6])  # of the road's encoder and the body's


def car(gain):
    """Body over road, with the force -K x between the plates."""
    s = np.poly1d([1, 0])
    by_body = SPRING + gain[0] + s * gain[1]
    by_wheel = SPRING + gain[0] - gain[2] - s * gain[3]
    body, wheel = BODY_KG * s**2 + by_body, WHEEL_KG * s**2 + TYRE + by_wheel
    return by_wheel * (TYRE - gain[2]) + wheel * gain[2], body * wheel - by_wheel * by_body


def worst_error(response, gain, up_to_hz=12):
    frequency_hz, ratio = (each[response.frequency_hz <= up_to_hz] for each in response)
    above, below = (each(2j * np.pi * frequency_hz) for each in car(gain))
    return np.abs(ratio * below / above - 1).max(initial=0)


def record(road, ticks, gain):
    road_m = GENERATORS[road](load_config(), ticks, 1).height_m
    above, below, _ = signal.cont2discrete([each.coeffs for each in car(gain)], 0.001, "foh")
    return np.column_stack([np.arange(ticks), road_m, signal.lfilter(above[0], below, road_m)])


@pytest.mark.parametrize("gain", [PASSIVE, LQR], ids=["passive", "lqr"])
@pytest.mark.parametrize("road", ["square", "bump", "pothole", "sine", "sweep", "paper", "iso-a", "iso-c"])
@pytest.mark.parametrize("ticks", [2200, 12_000, 40_000])
def test_every_value_is_within_a_tenth(road, ticks, gain):
    exact = record(road, ticks, gain)
    measured = np.column_stack([exact[:, 0], (exact[:, 1:] / COUNTS_M).round() * COUNTS_M])
    tick = exact[:, 0]
    with_gaps = measured[(tick % 53 >= 5) & (tick % 1571 >= 9) & (abs(tick - 2550) > 50)]
    for rows in (exact, measured, with_gaps):
        response = frequency_response(np.array_split(rows, 3), 1000)
        assert worst_error(response, gain) < 0.1
        assert len(response.ratio) or not exact[:, 1].any() or rows is with_gaps


def test_a_sine_gives_its_own_frequency_alone():
    frequency_hz, _ = frequency_response([record("sine", 12_000, PASSIVE)], 1000)
    assert 2.5 in frequency_hz
    assert frequency_hz == pytest.approx(2.5, abs=0.1)


def test_a_record_that_says_nothing_gives_nothing():
    unrelated = record("iso-c", 12_000, PASSIVE)
    unrelated[:, 2] = np.random.default_rng(0).normal(0, 1e-3, len(unrelated))
    for rows in (unrelated, record("flat", 5000, PASSIVE), record("sweep", 1500, PASSIVE), np.zeros((0, 3))):
        assert frequency_response([rows], 1000).frequency_hz.size == 0


def test_memory_does_not_grow_with_the_record():
    rows, peaks = record("iso-c", 30_000, PASSIVE), []
    for pieces in (3, 12):
        tracemalloc.start()
        frequency_response((rows + np.array([len(rows) * each, 0, 0]) for each in range(pieces)), 1000)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_the_passive_cars_peak_in_a_run_and_in_its_report():
    run = hil.run(load_config("bench", simulation={"friction_n": 0}), policy="passive", road="sweep")
    response = run.frequency_response()
    assert worst_error(response, PASSIVE) < 0.02
    assert np.isin(np.arange(1, 13), response.frequency_hz).all()
    drawn = charts_of(rides_of([run]))["spectra"][1].lines[0].y
    assert np.nanmax(drawn) == pytest.approx(10.6, rel=0.01)

    encoders_only = run.table.drop([name for name in run.columns if name.startswith("true_")])
    pq.write_table(encoders_only.filter(run["tick"] % 53 >= 5), run.folder / "run.parquet")
    measured = hil.load_run(run.folder).frequency_response()
    assert worst_error(measured, PASSIVE) < 0.02
    assert np.abs(measured.ratio).max() == pytest.approx(10.6, rel=0.01)


@pytest.mark.parametrize("gain", [PASSIVE, LQR], ids=["passive", "lqr"])
@pytest.mark.parametrize(("ticks", "steps"), [(12_000, 6), (50_000, 30)])
def test_short_steps_give_each_point_through_counts_and_gaps(ticks, steps, gain):
    dwells, exact = (
        GENERATORS["stepped-sine"](load_config(), ticks).dwells,
        record("stepped-sine", ticks, gain),
    )
    tick, counted = exact[:, 0], np.column_stack([exact[:, 0], (exact[:, 1:] / COUNTS_M).round() * COUNTS_M])
    with_gaps = counted[(tick % 53 >= 5) & (tick % 1571 >= 9)]
    for rows, count_m, fewest in (exact, 0, steps), (with_gaps, COUNTS_M[1], 0.8 * steps):
        response = stepped_response(np.array_split(rows, 7), 1000, dwells, count_m)
        assert len(response.ratio) >= fewest
        assert worst_error(response, gain, up_to_hz=20) < 0.03


def test_steps_that_say_nothing_give_nothing():
    dwells, rows = (
        GENERATORS["stepped-sine"](load_config(), 12_000).dwells,
        record("stepped-sine", 12_000, LQR),
    )
    assert stepped_response([rows[:3100]], 1000, dwells).frequency_hz.tolist() == [dwells[0].frequency_hz]
    for body_m in 0, np.random.default_rng(0).normal(0, 1e-3, len(rows)):
        rows[:, 2] = body_m
        assert stepped_response([rows], 1000, dwells).frequency_hz.size == 0


def test_the_usual_stepped_sine_gives_the_passive_cars_response():
    run = hil.run(load_config("bench", simulation={"friction_n": 0}), policy="passive", road="stepped-sine")
    assert run.ok
    assert run.road.name == "stepped-sine"
    response = hil.load_run(run.folder).frequency_response()
    assert response.frequency_hz.tolist() == list(USUAL_HZ)
    assert worst_error(response, PASSIVE, up_to_hz=20) < 0.002
    assert np.abs(response.ratio).max() > 0.95 * 10.6
    line = charts_of(rides_of([run]))["spectra"][1].lines[0]
    assert line.x[np.isfinite(line.y)].tolist() == list(USUAL_HZ)

    encoders_only = run.table.drop([name for name in run.columns if name.startswith("true_")])
    pq.write_table(encoders_only, run.folder / "run.parquet")
    measured = hil.load_run(run.folder).frequency_response()
    assert measured.frequency_hz.tolist() == [each for each in USUAL_HZ if each <= 12]
    assert worst_error(measured, PASSIVE) < 0.01
