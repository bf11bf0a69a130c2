"""`jounce road`, replaying a run, and the public road files where they are at hand."""

from pathlib import Path

import numpy as np
import pytest
from command import call

import hil
from controller.config import load_config
from controller.errors import InputError
from hil.roads import Road, RoadOptions
from hil.roads.files import read_profile
from hil.roads.generate import iso_profile
from hil.roads.grade import rectified_slope
from hil.station.fit import coverage
from hil.station.prepare import prepare_road
from hil.station.settings import load_station
from hil.views.replay import recalled

PUBLIC = Path(__file__).parents[3] / "shared" / "roads"
needs_public_roads = pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public road files are not here")


@pytest.fixture
def jounce(capsys):
    def jounce(*arguments, status=0):
        ended, printed, errors = call(capsys, *arguments)
        assert ended == status, errors
        return printed

    return jounce


def test_it_grades_draws_and_overwrites_nothing(jounce, tmp_path):
    road, figure = tmp_path / "[red]$x^$.txt", tmp_path / "figures" / "road.svg"
    np.savetxt(road, np.column_stack([np.arange(4000) / 10, iso_profile("D", 4000, 0.1, seed=0)]))
    printed = jounce("road", road, "--out", figure)
    assert all(text in printed for text in (road.name, "class D", "m/km", "█", "certificate covers"))
    drawn = figure.read_text(encoding="utf-8")
    assert "ISO 8608 class D" in drawn
    jounce("road", "square", "--out", figure, status=2)
    assert figure.read_text(encoding="utf-8") == drawn


def test_a_road_against_time_is_graded_once_its_speed_is_known(jounce):
    assert jounce("road", "iso-c", "--json")["iri_m_per_km"] is None
    facts = jounce("road", "iso-c", "--json", "--speed", 20)
    assert facts["length_m"] == pytest.approx(240, abs=0.1)
    assert facts["gd_n0_m3"] < 256e-6 * 0.18**2  # at the rig's size, and in its band only


def test_a_run_named_like_a_generator_is_the_run(jounce, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = hil.run("paper", policy="passive", road="iso-c", seed=3, duration_s=1, out="iso-c", report=False)
    jounce("replay", "iso-c", "--config", "paper", "--policy", "passive", "--out", "again")
    assert np.array_equal(hil.load_run("again").road.height_m, run.road.height_m)
    assert jounce("road", "iso-c", "--config", "paper", "--json", "--out", "drawn")["samples"] == 100
    assert Path("drawn/road.png").is_file()


@pytest.mark.parametrize("road", [np.zeros(9), Road("still", np.zeros(9), rate_hz=0)])
def test_what_is_no_road_is_refused(road):
    with pytest.raises(InputError, match="rate"):
        prepare_road(road, load_config("paper"), load_station())


def test_a_runs_road_is_replayed_as_stored(tmp_path):
    config, station = load_config("paper"), load_station()
    run = hil.run(config, policy="passive", seed=3, out=tmp_path / "run", report=False)
    for source in (run.folder, run.folder / "run.parquet"):
        road = prepare_road(recalled(source, config), config, station, seed=99)
        assert np.array_equal(road.height_m, run["road_command_m"])
        assert coverage(road, config, station) == coverage(run.road, config, station)
        assert coverage(road, config, station).ratio is None
    assert "another config" not in str(road.notes)
    assert "another config" in str(recalled(run.folder, load_config("bench")).notes)
    assert (
        "short of the 9 s"
        in prepare_road(recalled(run.folder, config), config, station, duration_s=9).notes[-1]
    )


PLANO = "rroad_ow_plano.csv --spacing 0.1 --units m,mm --column"
REFERENCES = {
    "sorel_profile_1.txt": (2177, 544, 582.0016, 583.1425, 0.302580, 3.3355),
    "sorel_profile_2.txt": (2177, 544, 582.0017, 583.1370, 0.303790, 3.1182),
    "belgian_block.crg": (1001, 10, 2.0660791, 2.1708293, 0.0261668),
    "belgian_block.crg --column v=0.75": (1001, 10, 2.0535896, 2.1652615, 0.0256487),
    "belgian_block.crg --column v=-0.75": (1001, 10, 2.0414972, 2.1514719, 0.0257101),
    "handmade_curved_banked_sloped.crg": (23, 22, 0, 1.2212222, 0.461701),
    "IRI_737b.mat": (10000, 99.99, -0.0123473, 0.0160695, 0.00500257, 7.1774),
    f"{PLANO} 1": (24229, 2422.8, -0.010573, 0, 0.000765700, 0.8596),
    f"{PLANO} 2": (24229, 2422.8, -0.011385, 0, 0.000818917, 0.8759),
}


@needs_public_roads
@pytest.mark.parametrize("arguments", REFERENCES)
def test_public_roads_give_their_reference_values(jounce, arguments):
    name, *options = arguments.split()
    facts = jounce("road", PUBLIC / name, *options, "--duration", 10, "--json")
    statistics, iri = REFERENCES[arguments][:5], REFERENCES[arguments][5:]
    found = [facts[key] for key in ("samples", "length_m", "min_m", "max_m", "std_m")]
    assert found == pytest.approx(statistics, rel=5e-6)
    assert not iri or facts["iri_m_per_km"] == pytest.approx(iri[0], abs=5e-5)
    assert facts["coverage"]["inside"]


@needs_public_roads
def test_iri_by_segment_agrees_with_the_surveys_own_program():
    height_m = read_profile(PUBLIC / "sorel_profile_1.txt", RoadOptions()).height_m[2:]
    by_segment = rectified_slope(height_m, 0.25)[:800].reshape(10, 80).mean(axis=1)
    theirs = [3.6309, 3.9569, 4.3944, 2.5953, 1.8713, 2.3774, 2.5537, 2.0253, 2.4133, 2.8283]
    np.testing.assert_allclose(by_segment, theirs, atol=0.001)
