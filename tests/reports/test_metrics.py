"""Against the standards' published values, closed forms and SciPy."""

import numpy as np
import pytest
from scipy import signal, stats

from hil.runs.metrics import ride_metrics, wk, wk_weighted
from hil.views.charts import spans, thinned
from hil.views.intervals import Interval, mean_interval, ratio_interval
from hil.views.reports.spectra import density

WK_TIMES_1000 = {
    0.1: 31.2,
    0.125: 48.6,
    0.16: 79.0,
    0.2: 121,
    0.25: 182,
    0.315: 263,
    0.4: 352,
    0.5: 418,
    0.63: 459,
    0.8: 477,
    1: 482,
    1.25: 484,
    1.6: 494,
    2: 531,
    2.5: 631,
    3.15: 804,
    4: 967,
    5: 1039,
    6.3: 1054,
    8: 1036,
    10: 988,
    12.5: 902,
    16: 768,
    20: 636,
    25: 513,
    31.5: 405,
    40: 314,
    50: 246,
    63: 186,
    80: 132,
}


def metrics_of(accel_mps2, rate_hz):
    return ride_metrics(np.outer(accel_mps2, [0, 1, 0, 0]), rate_hz, 2500)


@pytest.mark.parametrize("rate_hz", [200, 1000])
def test_a_sine_is_weighted_as_in_the_table_of_iso_2631(rate_hz):
    time_s = np.arange(80 * rate_hz) / rate_hz
    for frequency_hz, factor in WK_TIMES_1000.items():
        turning = np.exp(2j * np.pi * frequency_hz * time_s)
        weighted = wk_weighted(turning.real, rate_hz) + 1j * wk_weighted(turning.imag, rate_hz)
        steady = np.abs(weighted[10 * rate_hz : -10 * rate_hz])
        assert [steady.min(), steady.max()] == pytest.approx([factor / 1000] * 2, rel=0.003), frequency_hz


@pytest.mark.parametrize(("cycles", "weighted_rms", "vdv"), [(1, 0.0299, 0.323), (16, 0.115, 0.648)])
@pytest.mark.parametrize("rate_hz", [1000, 10_000])
def test_the_sawtooth_bursts_of_iso_8041(cycles, weighted_rms, vdv, rate_hz):
    angle = 100 * ((np.arange(60 * rate_hz) / rate_hz - 1) % 10)
    found = metrics_of(signal.sawtooth(angle + np.pi) * (angle < 2 * np.pi * cycles), rate_hz)
    assert (found["weighted_rms_mps2"], found["vdv_mps175"]) == pytest.approx((weighted_rms, vdv), rel=0.002)


def test_blocks_join_without_a_seam():
    accel_mps2, size = np.random.default_rng(0).normal(size=300_000), 2**20
    whole = np.fft.irfft(np.fft.rfft(accel_mps2, size) * wk(np.fft.rfftfreq(size, 1e-3)))
    whole = whole[:300_000]
    assert np.abs(wk_weighted(accel_mps2, 1000) - whole).max() < 1e-5
    pieces = np.array_split(np.outer(accel_mps2, [0, 1, 0, 1]), [5, 5, 70_000, 200_000])
    expected = {
        "weighted_rms_mps2": np.mean(whole**2) ** 0.5,
        "vdv_mps175": (np.sum(whole**4) / 1000) ** 0.25,
        "rms_force_rate_n_per_s": 1000 * np.mean(np.diff(accel_mps2) ** 2) ** 0.5,
        "rms_force_n": np.mean(accel_mps2**2) ** 0.5,
    }
    found = ride_metrics(pieces, 1000, 2500)
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-8)


def test_metrics_of_sines():
    found = ride_metrics(
        np.outer(np.sin(2 * np.pi * 5 * np.arange(60_000) / 1000), [0.01, 2, 0.004, 7]), 1000, 2500
    )
    amplitudes = {"travel_m": 0.01, "body_accel_mps2": 2, "tyre_m": 0.004, "force_n": 7}
    expected = {f"peak_{name}": each for name, each in amplitudes.items()}
    amplitudes |= {"tyre_load_n": 10, "force_rate_n_per_s": 70 * np.pi}
    expected |= {f"rms_{name}": each / 2**0.5 for name, each in amplitudes.items()}
    expected |= {"weighted_rms_mps2": 1.039 * 2**0.5, "vdv_mps175": 2 * 1.039 * (3 / 8 * 60) ** 0.25}
    assert found == pytest.approx(expected, rel=0.002)


def test_one_tick_has_metrics():
    assert np.isfinite(list(ride_metrics(np.ones((1, 4)), 1000, 2500).values())).all()


def test_the_density_is_welchs():
    accel_mps2 = np.random.default_rng(1).normal(size=200_000)
    frequency_hz, found = density(np.array_split(accel_mps2, 7), len(accel_mps2), 1000)
    welch = signal.welch(accel_mps2, 1000, np.hanning(8000), nfft=16_384)
    assert found == pytest.approx(np.interp(frequency_hz, *welch))


def test_the_interval_of_a_mean_is_students():
    values = [9.8, 10.4, 10.1, 9.6, 10.9]
    assert mean_interval(values)[1:] == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_paired_ratios_cover_the_truth_as_often_as_they_claim():
    random = np.random.default_rng(2)
    roads = random.uniform(0.5, 1.5, (2000, 10))
    rides, references = (ratio * roads + random.normal(0, 0.02, roads.shape) for ratio in (0.7, 1))
    _, low, high = np.array(list(map(ratio_interval, rides, references))).T
    assert np.mean((low < 0.7) & (high > 0.7)) == pytest.approx(0.95, abs=0.015)
    assert np.mean(high - low) < 0.04  # the roads' own spread would make it ten times that


def test_intervals_as_text():
    assert Interval(0.01234, 0.01184, 0.01284).text(1e3) == "12.3 ± 0.5"
    assert mean_interval([9.9999]).text() == "10.0"
    assert mean_interval([1234.5]).text() == "1234"
    assert ratio_interval([1, 2], [0, 0]).text() == "–"


@pytest.mark.parametrize("length", [1, 200, 201, 299, 10_007])
def test_thinning_keeps_order_and_peaks(length):
    values = np.random.default_rng(length).normal(size=length)
    along, kept = thinned(np.arange(length), values, 100)
    assert len(kept) <= 200
    assert (np.diff(along) > 0).all()
    assert (kept.min(), kept.max()) == (values.min(), values.max())


def test_spans_join_neighbours():
    assert spans(np.array([1, 2, 3, 7, 9, 20.0]), 1, 0) == [[1, 4], [7, 8], [9, 10], [20, 21]]
    assert spans(np.array([1, 2, 3, 7, 9, 20.0]), 1, 5) == [[1, 10], [20, 21]]
    assert spans(np.zeros(0), 1, 0) == []
