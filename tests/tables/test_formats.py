"""Workbooks, MAT, Parquet and ERD."""

import struct

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from scipy.io import savemat

from controller.errors import InputError
from hil.tables import read_columns

X, Z = np.arange(6) * 0.5, np.array([1.5, -2, 3, 4, -5.25, 6])


def by_name(path):
    return {column.name: column.values.tolist() for column in read_columns(path) if column.is_numeric}


def test_a_workbook_with_a_cover_sheet_a_title_and_a_margin(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Speed", 20])
    sheet = book.create_sheet()
    for row in [
        ["Survey"],
        [],
        [None, "x (m)", "z (mm)"],
        *([None, x, str(z)] for x, z in zip(X, Z, strict=True)),
    ]:
        sheet.append(row)
    book.save(tmp_path / "road.XLSX")
    assert by_name(tmp_path / "road.XLSX") == {"x (m)": X.tolist(), "z (mm)": Z.tolist()}


def test_a_sheet_of_notes_is_passed_over_but_a_broken_table_is_named(tmp_path):
    book = openpyxl.Workbook()
    notes, table = book.active, book.create_sheet("Drive")
    for row in [["Speed", 20], ["Lane", 1], ["Surface", "dry"], ["Run", 3], ["Year", 2024]]:
        notes.append(row)
    for row in [["x", "z"], *[[1, 2]] * 60]:
        table.append(row)
    book.save(tmp_path / "road.xlsx")
    assert by_name(tmp_path / "road.xlsx") == {"x": [1] * 60, "z": [2] * 60}
    table["A9"] = table["B9"] = "lost"
    book.save(tmp_path / "road.xlsx")
    with pytest.raises(InputError, match="sheet 'Drive', line 9"):
        read_columns(tmp_path / "road.xlsx")


def test_a_sheet_with_a_stray_far_cell_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "road.xlsx")
    with pytest.raises(InputError, match="used range"):
        read_columns(tmp_path / "road.xlsx")


def test_mat_vectors_matrices_and_structs(tmp_path):
    log = {"time": X[:, None], "signals": {"values": Z, "label": "road_mm", "dimensions": 1}}
    savemat(tmp_path / "log.mat", {"both": np.array([X, Z]), "log": log, "rate": 500, "who": "text"})
    x, z = X.tolist(), Z.tolist()
    assert by_name(tmp_path / "log.mat") == {
        "both.1": x,
        "both.2": z,
        "log.time": x,
        "log.signals.road_mm": z,
    }


@pytest.mark.filterwarnings("error")
def test_mat_objects_are_passed_over(tmp_path):
    def element(kind, data):
        return struct.pack("<II", kind, len(data)) + data + bytes(-len(data) % 8)

    def array(array_class, *parts):
        return element(14, element(6, struct.pack("<II", array_class, 0)) + b"".join(parts))

    handle = array(13, element(5, struct.pack("<ii", 1, 1)), element(1, b""), element(6, bytes(4)))
    string = array(17, element(1, b"who"), element(1, b"MCOS"), element(1, b"string"), handle)
    savemat(tmp_path / "log.mat", {"z": Z})
    with (tmp_path / "log.mat").open("ab") as file:
        file.write(2 * string)
    assert by_name(tmp_path / "log.mat") == {"z": Z.tolist()}


def test_parquet_with_durations_and_text(tmp_path):
    table = pa.table({"Time": (1000 * X).astype("timedelta64[ms]"), "z": Z.astype("f4"), "note": ["a"] * 6})
    pyarrow.parquet.write_table(table, tmp_path / "log.parquet")
    assert by_name(tmp_path / "log.parquet") == {"Time (s)": X.tolist(), "z": Z.tolist()}


def test_parquet_times_are_seconds_whatever_their_name_says(tmp_path):
    table = pa.table({"t (ms)": pa.array([None, 9000, 9500], pa.timestamp("ms", "UTC"))})
    pyarrow.parquet.write_table(table, tmp_path / "log.parquet")
    np.testing.assert_array_equal(read_columns(tmp_path / "log.parquet")[0].si(), [np.nan, 0, 0.5])


ERD = """ERDFILEV2.00
2, 3, -1, 1, 5, 0.0250, -1,

TITLE   Two tracks
SHORTNAMLElev.  RElev.
UNITSNAMmm      in
GAIN    2, 1
XLABEL  Distance
XUNITS  ft
XSTART  10
END
 1.000-2.5E-1
 3.000 4.000
-5.000-6.000
"""


def test_erd(tmp_path):
    (tmp_path / "road.erd").write_text(ERD)
    assert by_name(tmp_path / "road.erd") == {
        "LElev. (mm)": [2, 6, -10],
        "RElev. (in)": [-0.25, 4, -6],
        "x Distance (ft)": [10, 10.025, 10.05],
    }


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("1, 5,", "1, 1,", "number type 1"), ("2, 3,", "2, 4,", "promises 4 samples"), ("END", "", "END")],
)
def test_erd_refusals(tmp_path, old, new, cause):
    (tmp_path / "road.erd").write_text(ERD.replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_columns(tmp_path / "road.erd")


@pytest.mark.parametrize("suffix", ["xlsx", "mat", "parquet"])
def test_a_damaged_or_absent_file_is_bad_input(tmp_path, suffix):
    path = tmp_path / f"road.{suffix}"
    with pytest.raises(InputError, match="cannot read"):
        read_columns(path)
    path.write_text("0,1\n" * 100)
    with pytest.raises(InputError, match="damaged"):
        read_columns(path)
