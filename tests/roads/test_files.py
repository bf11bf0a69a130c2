"""Choosing columns and units, and refusing what is no road."""

import numpy as np
import pyopencrg
import pytest
from scipy.io import savemat

from controller.errors import InputError
from hil.roads import RoadOptions
from hil.roads.files import read_profile

X = np.arange(200) * 0.25
Z = 0.004 * np.sin(X) + 0.002 * np.cos(3 * X)


@pytest.fixture
def read(tmp_path):
    def read(header, *columns, **options):
        np.savetxt(tmp_path / "road.csv", np.column_stack(columns), delimiter=",", header=header, comments="")
        return read_profile(tmp_path / "road.csv", RoadOptions(**options))

    return read


@pytest.mark.parametrize(
    ("header", "columns", "options", "axis"),
    [
        ("", (X, Z), {}, "m"),
        ("x,z", (X, Z), {}, "m"),
        ("Weg,Höhe", (X, Z), {}, "m"),
        ("t,road", (X, Z), {}, "s"),
        ("", (X, Z), {"units": "s,m"}, "s"),
        ("Distance_m,Profile_mm", (X, 1000 * Z), {}, "m"),
        ("Distance (ft),Elevation", (X / 0.3048, Z / 0.0254), {"units": ",in"}, "m"),
        ("x (m),z (m)", (X / 0.3048, Z / 0.0254), {"units": "FT, in"}, "m"),
        ("z_cm,time_ms", (100 * Z, 1000 * X), {}, "s"),
        (",x,z", (4 * X, X, Z), {}, "m"),
        (",z", (X, Z), {}, "m"),
        (",z_mm", (X, 1000 * Z), {"units": "m,"}, "m"),
        ("t,z_s,z_us,z_r", (X, 2 * Z, 3 * Z, Z), {}, "s"),
        ("distance,time,z", (X, X / 20, 1000 * Z), {"units": "m,mm"}, "m"),
        ("time,distance,z", (X, 20 * X, 1000 * Z), {"units": "s,mm"}, "s"),
        ("index,Weg (m),Höhe (m)", (4 * X, X, Z), {}, "m"),
        ("time_s,body_m,road_m,accel_mps2", (X, 2 * Z, Z, Z), {}, "s"),
        ("time_s,road_m,late_us,road_command_m", (X, 2 * Z, Z, Z), {}, "s"),
        ("dist (m),left (m),dist (m),right (m)", (2 * X, -Z, X, Z), {"column": "right"}, "m"),
        ("", (1.5 * X, -Z, X, Z), {"column": 4}, "m"),
        ("", (X, -Z, Z), {"column": "3"}, "m"),
        ("", (4 * X, X, Z), {}, "m"),
        ("", (X, Z + 0.1 * X, Z), {"column": 3}, "m"),
        ("Time (s),Position (mm)", (X, 1000 * Z), {}, "s"),
        ("Time - Road (mm),Amplitude - Road (mm)", (X, 1000 * Z), {}, "s"),
        ("Time (s),Road x (m),Time (s),Body (m)", (X, Z, X, -Z), {}, "s"),
        ("", (Z,), {"spacing": 0.25}, "m"),
        ("a,b", (Z, 1000 * Z), {"spacing": 250, "units": "ms,mm", "column": "b"}, "s"),
    ],
)
def test_the_same_road_however_it_is_laid_out(read, header, columns, options, axis):
    profile = read(header, *columns, **options)
    assert profile.axis == axis
    np.testing.assert_allclose([profile.stations, profile.height_m], [X, Z], atol=1e-12)


def changed(values, at, value):
    values = values.copy()
    values[at] = value
    return values


@pytest.mark.parametrize(
    ("header", "columns", "options", "cause"),
    [
        ("Distance (ft),Elevation", (X, Z), {}, "heights' unit is not given.*--units"),
        ("Distance,Elevation (mm)", (X, Z), {}, "stations' unit is not given.*--units"),
        ("x (m),z (cubits)", (X, Z), {}, "'cubits'.*--units"),
        ("", (X, Z), {"units": "mm"}, "two units"),
        ("", (X, 100 * Z), {}, "no units.*--units"),
        ("", (1000 * X, Z), {}, "no units.*--units"),
        ("time,road", (X, 1000 * Z), {}, "--units"),
        ("x_m,left_mm,right_mm", (X, Z, Z), {}, "--column 2 'left_mm', 3 'right_mm'"),
        ("z_mm", (Z,), {}, "--spacing"),
        ("time_s,z (m/s^2)", (X, Z), {}, "accelerations"),
        ("time,ax,accel_z", (X, Z, Z), {}, "accelerations"),
        ("", (changed(X, 50, 3), Z), {}, "row 51: the stations go backwards"),
        ("", (X[::-1], Z), {}, "backwards"),
        ("", (X, changed(Z, slice(50, 70), np.nan)), {}, "row 71: a gap of 5.25 m"),
        ("", (X + 30 * (X > 20), Z), {}, "a gap of 30.25 m"),
        ("", (X, changed(Z, 9, 3e38)), {}, "row 10: .* absurd"),
        ("", (X, changed(Z, 9, -999)), {}, "row 10: .* absurd"),
        ("x,z", (changed(X, 0, -np.inf), Z), {}, "infinite"),
        ("x,z", (0 * X, Z), {}, "two stations"),
    ],
)
def test_doubt_and_nonsense_are_refused_by_name(read, header, columns, options, cause):
    with pytest.raises(InputError, match=cause):
        read(header, *columns, **options)


def test_short_gaps_are_bridged_and_repeats_merged(read):
    profile = read("x_m,z_m", [0, 1, 2, 2, 3, 4, 5, 5], [0, 0.1, 0.19, 0.21, np.nan, 0.4, 0.5, 0.5])
    np.testing.assert_allclose(profile.height_m, [0, 0.1, 0.2, 0.4, 0.5])
    np.testing.assert_allclose(profile.even_height_m(), [0, 0.125, 0.25, 0.375, 0.5])
    assert "missing value: 1" in " ".join(profile.notes)
    assert "averaged: 2" in " ".join(profile.notes)


def test_a_matrix_in_a_saved_workspace(tmp_path):
    savemat(tmp_path / "all.mat", {"A": np.eye(4), "data": np.column_stack([X, Z])})
    profile = read_profile(tmp_path / "all.mat", RoadOptions(column="data.2"))
    np.testing.assert_array_equal([profile.stations, profile.height_m], [X, Z])


def test_ppf_is_refused_with_the_way_out(tmp_path):
    with pytest.raises(InputError, match=r"PPF.*ERD"):
        read_profile(tmp_path / "road.ppf")


@pytest.mark.parametrize("encoding", ["KDBI", "LDFI"])
def test_opencrg_tracks(tmp_path, encoding):
    path = tmp_path / "road.crg"
    pyopencrg.CrgRoad(np.outer(Z, [1, 2, 3]), u_inc=0.25, v=np.array([-1.0, 0, 1])).save(path, encoding)
    for column, factor in {None: 2, "v=0.5": 2.5, "-1": 1, "3": 3}.items():
        np.testing.assert_allclose(
            read_profile(path, RoadOptions(column=column)).height_m, factor * Z, atol=1e-9
        )
    with pytest.raises(InputError, match="from -1 to 1 m"):
        read_profile(path, RoadOptions(column="v=2"))


def test_a_damaged_opencrg_file_is_refused(tmp_path):
    path = tmp_path / "road.crg"
    pyopencrg.CrgRoad(np.outer(Z, [1, 2, 3]), u_inc=0.25, v=np.array([-1.0, 0, 1])).save(path)
    whole = path.read_bytes()
    path.write_bytes(whole[:-800] + np.full(100, 3e38, ">f4").tobytes() + whole[-400:])
    with pytest.raises(InputError, match=r"road\.crg: .*(OpenCRG|absurd)"):
        read_profile(path)
