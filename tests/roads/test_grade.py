"""IRI and ISO 8608, against independent answers."""

import numpy as np
import pytest
from scipy.linalg import expm

from hil.roads.generate import ISO_CLASSES, iso_profile
from hil.roads.grade import GOLDEN_A, GOLDEN_B, iri_m_per_km, rectified_slope, spectrum


def golden_step(spacing_m):
    s = expm(GOLDEN_A * spacing_m / (80 / 3.6))
    return s, np.linalg.solve(GOLDEN_A, (s - np.eye(4)) @ GOLDEN_B)


def test_the_golden_car_has_the_published_matrices():
    s, p = golden_step(0.25)
    np.testing.assert_allclose(s[0], [0.9966071, 0.01091514, -0.002083274, 0.0003190145], rtol=1e-6)
    np.testing.assert_allclose(p, [0.005476, 1.388776, 0.227597, 35.79262], rtol=1e-4)


@pytest.mark.parametrize(("spacing_m", "base"), [(0.25, 1), (0.1, 3), (0.002, 125)])
def test_iri_equals_the_recipe_step_by_step(spacing_m, base):
    height_m = iso_profile("C", 8000, spacing_m, seed=1) + 0.03 * spacing_m * np.arange(8000)
    s, p = golden_step(spacing_m)
    state = np.array([1, 0, 1, 0]) * (height_m[round(11 / spacing_m)] - height_m[0]) / 11
    movement = []
    for slope in (height_m[base:] - height_m[:-base]) / (base * spacing_m):
        state = s @ state + p * slope
        movement.append(abs(state[0] - state[2]))
    assert iri_m_per_km(height_m, spacing_m) == pytest.approx(1000 * np.mean(movement), rel=1e-7)


def test_running_iri_of_the_classic_triangle():
    running = rectified_slope(np.interp(np.arange(121) / 4, [1, 3, 5], [0, 0.002, 0]), 0.25)
    means = [running[: 4 * metres].mean() for metres in (3, 5, 10, 30)]
    np.testing.assert_allclose(means, [0.47518, 0.78293, 0.50867, 0.20495], atol=1e-5)


def test_iri_of_a_sine_settles():
    running = rectified_slope(0.001 * np.sin(2 * np.pi * np.arange(4001) / 40), 0.25)
    assert running[2000:].mean() == pytest.approx(0.503, abs=0.001)


@pytest.mark.parametrize("spacing_m", [0.05, 0.25])
@pytest.mark.parametrize("rank", range(8))
def test_iso_8608_round_trip(rank, spacing_m):
    height_m = iso_profile(ISO_CLASSES[rank], 100_000, spacing_m, seed=rank)
    graded = spectrum(height_m + 0.05 * spacing_m * np.arange(100_000), spacing_m)
    assert graded.road_class == ISO_CLASSES[rank]
    assert graded.gd_n0_m3 == pytest.approx(16e-6 * 4**rank, rel=0.05)


def test_class_a_has_the_variance_of_its_spectrum():
    height_m = iso_profile("A", 2**19, 0.1, seed=0)
    assert height_m.std() == pytest.approx(3.81e-3, rel=0.005)
    assert iri_m_per_km(height_m, 0.1) == pytest.approx(2.2, abs=0.1)


def test_flat_and_short_roads():
    assert spectrum(np.zeros(1000), 0.1).road_class == "A"
    assert spectrum(np.zeros(5), 0.1) is None
    assert iri_m_per_km(np.zeros(100), 0.1) is None
