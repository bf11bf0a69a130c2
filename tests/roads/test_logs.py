"""Logs as labs save them give the logged sine, or a question. Damaged ones give a result or a clear error."""

from contextlib import suppress

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

from controller.errors import InputError
from hil.roads import RoadOptions
from hil.roads.files import read_profile

T = np.arange(1200) / 500
Z = 0.003 * np.sin(2 * np.pi * 2.3 * T)


def text(header, *columns, encoding="utf-8", separator=","):
    rows = [separator.join(map(str, row)) for row in zip(*columns, strict=True)]
    return lambda path: path.write_bytes("\r\n".join([header, *rows, ""]).encode(encoding))


def lvm(x_columns, unit, names, *columns):
    more = "\t" * names.count("\t")
    header = (
        f"LabVIEW Measurement\t\nSeparator\tTab\nX_Columns\t{x_columns}\n***End_of_Header***\t\n\t\n"
        f"Channels\t1\t{more}\nY_Unit_Label\t{unit}\t\nX_Dimension\tTime\t\nX0\t0.0\t\nDelta_X\t0.002\t\n"
        f"***End_of_Header***\t\t\nX_Value\t{names}\tComment"
    )
    return text(header, *columns, separator="\t")


def tdms(path):
    with TdmsWriter(path) as file:
        file.write_segment(
            [ChannelObject("g", "road", 1000 * Z, {"wf_increment": 0.002, "unit_string": "mm"})]
        )


def mat_7_3(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, values in {"log/t": T, "log/road": Z}.items():
            file.create_dataset(name, data=values[None]).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def workbook(path):
    book = openpyxl.Workbook()
    for row in [("t", "z"), *zip(T, Z, strict=True)]:
        book.active.append(row)
    book.save(path)


def mat(**variables):
    return lambda path: savemat(path, variables)


LOGS = {
    "seconds.csv": text("seconds,roadPosition", T, Z),
    "millis.csv": text("millis,road", 1000 * T, Z),
    "minutes.csv": text("time_min,mm_road", T / 60, 1000 * Z),
    "windows.csv": text("time_µs,road_mm", 1e6 * T, 1000 * Z, encoding="cp1252"),
    "unicode.txt": text("Time (s)\tHöhe (mm)", T, 1000 * Z, encoding="utf-16", separator="\t"),
    "seconds.mat": mat(carPosition=Z / 2, roadPosition=Z, roadVelocity=np.gradient(Z, T), seconds=T),
    "to_file.mat": mat(ans=np.array([T, Z])),
    "struct.mat": mat(
        zr={"time": T, "signals": {"values": Z[None, None], "dimensions": [1, 1], "label": ""}}
    ),
    "hdf5.mat": mat_7_3,
    "one_x.lvm": lvm("One", "m", "Road", T, Z),
    "one_x_cm.lvm": lvm("One", "cm", "Road", T, 100 * Z),
    "no_x.lvm": lvm("No", "m", "Road\tBody", [""] * len(T), Z, Z / 2),
    "log.tdms": tdms,
    "log.xlsx": workbook,
    "log.parquet": lambda path: pyarrow.parquet.write_table(pa.table({"t": T, "z": Z}), path),
    "log.erd": text("ERDFILEV2.00\n1, -1, -1, 1, 5, 0.002\nUNITSNAMm\nXUNITS  s\nEND", Z, encoding="utf-16"),
}


def assert_is_the_sine(profile):
    assert profile.axis == "s"
    np.testing.assert_allclose([profile.stations, profile.height_m], [T, Z], atol=1e-12)


@pytest.mark.parametrize("name", LOGS)
def test_every_log_is_the_sine_against_time(tmp_path, name):
    LOGS[name](tmp_path / name)
    assert_is_the_sine(read_profile(tmp_path / name))


def test_a_rounded_clock_needs_its_spacing(tmp_path):
    text("Time - Road (m),Amplitude - Road (m)", T.round(), Z)(path := tmp_path / "log.csv")
    with pytest.raises(InputError, match=r"1,200 rows share 3 stations.*--spacing"):
        read_profile(path)
    assert_is_the_sine(read_profile(path, RoadOptions(spacing=0.002)))


@pytest.mark.parametrize(
    ("name", "write", "units", "cause"),
    [
        ("road.rdf", text("[UNITS]\n LENGTH = 'mm'", T, Z), None, "RDF"),
        ("road.csv", text("# Heights in inches\nx,z", 100 * T, Z), None, "Heights in inches"),
        ("road.csv", text("", T, Z), None, "time or distance"),
        ("road.csv", text("time,road_mm", 1000 * T, Z), None, "unlikely to be seconds"),
        ("road.csv", text("time,road", T, Z), "m,m", "is a clock"),
    ],
)
def test_a_doubtful_axis_or_unit_is_a_question(tmp_path, name, write, units, cause):
    write(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        read_profile(tmp_path / name, RoadOptions(units=units))


def test_a_level_gap_is_flat_and_costs_no_detail(tmp_path):
    text("x (m),z (mm)", [0, 20, 20.5, 21, 21.5], [0, 0, 4, 1, 0])(tmp_path / "road.csv")
    np.testing.assert_allclose(
        read_profile(tmp_path / "road.csv").even_height_m(), [0] * 41 + [0.004, 0.001, 0]
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", LOGS)
def test_a_damaged_file_gives_a_road_or_a_clear_error(tmp_path, name):
    LOGS[name](path := tmp_path / name)
    whole, random = path.read_bytes(), np.random.default_rng(0)
    for _ in range(12):
        at = int(len(whole) ** random.random())  # mostly in the header
        noise, rest = random.bytes(random.integers(1, 9)), whole[at:]
        path.write_bytes(
            whole[:at] + [b"", noise + rest[len(noise) :], noise + rest, rest[9:]][random.integers(4)]
        )
        with suppress(InputError):
            profile = read_profile(path)
            assert np.isfinite(profile.height_m).all()
            assert (np.diff(profile.stations) > 0).all()
