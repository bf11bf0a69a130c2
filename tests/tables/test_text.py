"""Delimited text, as people really save it."""

from contextlib import nullcontext

import numpy as np
import pytest

from controller.errors import InputError
from hil.tables import bulk, find_column, limits, read_columns
from hil.tables.units import split_unit

X = 998 + np.arange(12) * 0.25
Z = np.array([1200.5, -3.25, 0, 7, 12.125, -1500.75, 3, 4.5, 5, 6, 7.5, 8])
HEADER = "Distance (m),Height (mm)\n"


def rows(form="{},{}\n"):
    return "".join(form.format(x, z) for x, z in zip(X, Z, strict=True))


def european(text):
    return text.translate(str.maketrans(",.", ".,"))


@pytest.fixture(params=["cell by cell", "in blocks"])
def read(tmp_path, request, monkeypatch):
    if request.param == "in blocks":  # as a long file is
        monkeypatch.setattr(bulk, "BLOCK_BYTES", 41)
        monkeypatch.setattr(bulk, "END_BYTES", 20)

    def read(text):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return read_columns(tmp_path / "table.csv")

    return read


SAME_TABLE = {
    "clean": HEADER + rows(),
    "byte-order mark": "\ufeff" + HEADER + rows(),
    "windows": (HEADER + rows()).replace("\n", "\r\n"),
    "old mac": (HEADER + rows()).replace("\n", "\r"),
    "tabs": (HEADER + rows()).replace(",", "\t"),
    "bars": (HEADER + rows()).replace(",", " | "),
    "decimal commas": european((HEADER + rows()).replace(",", ";")),
    "decimal commas and spaces": european((HEADER + rows()).replace(",", " ")),
    "quoted decimal commas": HEADER + european(rows('"{}"."{}"\n')),
    "thousands": HEADER + rows('"{:,}","{:,}"\n'),
    "thousands points": european(HEADER.replace(",", ";") + rows("{:,};{:,}\n")),
    "aligned": "  Distance (m)    Height (mm)\n" + rows("{:14.3f}{:15.4e}\n"),
    "aligned under a rule": "Road distance [m]  Left height [mm]\n-------- --------\n" + rows("{:9} {:9}\n"),
    "title": "Route 9, lane 1\n2024,\nSpeed,20\n\n\n" + HEADER + rows(),
    "empty lines above": "\r\n\r\n" + HEADER + "\r\n" + rows(),
    "units below": "Distance,Height\n[m],[mm]\n" + rows(),
    "units above": "m,mm\nDistance,Height\n" + rows(),
    "header with its own separator": "# distance [m], height [mm]\n" + rows("{} {}\n"),
    "line break in a name": '"Distance\n(m)","Height\n(mm)"\n' + rows(),
    "commented header": "# made by a script\n# x_m z_mm\n" + rows("{} {}\n"),
    "comments between": HEADER + rows("{},{}\n# 1, checked\n"),
    "comments in capitals": HEADER + rows("{},{}\n#CHECKED\n"),
    "comment under the header": HEADER + "# calibrated\n" + rows(),
    "comment like a header": HEADER + "# at 20 m/s, every 0.25 m\n# dry, cold\n" + rows(),
    "comment under a commented header": "# x_m z_mm\n# made by a script\n" + rows("{} {}\n"),
    "remarks above a commented header": "Time,12:00\n# Units,mm\n# x_m,z_mm\n" + rows(),
    "short rule": HEADER + "-,-\n" + rows(),
    "subtitle under the header": HEADER + "Northbound\n" + rows(),
    "header on every page": HEADER + rows("{},{}\n" + HEADER),
    "footer": HEADER + rows() + "\nEnd of data\n",
    "trailing separators": HEADER + rows("{},{},\n"),
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_every_way_of_saving_gives_the_same_table(read, text):
    distance, height = (column for column in read(text) if column.is_numeric)
    assert (distance.unit, height.unit) == ("m", "mm")
    np.testing.assert_allclose(distance.values, X)
    np.testing.assert_allclose(height.si(), Z / 1000, rtol=1e-4)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("form", ["{},{}", "{};{}", "{}\t{}", "{} {}", "{:12} \t{:<9}"])
def test_a_long_file_with_comments_and_a_footer_is_parsed_in_bulk(tmp_path, monkeypatch, form, ending):
    numbers = np.random.default_rng(0).normal(size=(3000, 2)).round(4)
    lines = [form.format(*row) for row in [("x", "z"), *numbers]]
    for at, comment in {2900: "# 1,2", 2000: '% 5" deep', 1500: "// 3;4", 1200: "!", 1100: ""}.items():
        lines.insert(at, comment)
    (tmp_path / "long.csv").write_bytes(ending.join([*lines, "", "End of data"]).encode())
    monkeypatch.setattr(bulk, "BLOCK_BYTES", 5000)
    monkeypatch.setattr("hil.tables.text.suppress", lambda _: nullcontext())  # no second try
    np.testing.assert_array_equal(
        [column.values for column in read_columns(tmp_path / "long.csv")], numbers.T
    )


@pytest.mark.parametrize("error", ["#DIV/0!", "#VALUE!"])
def test_a_sheets_error_is_no_comment(read, error):
    height, _ = read("z,x\n" + rows() + f"{error},1\n" + rows())
    with pytest.raises(InputError, match="on line 14"):
        _ = height.values


def test_missing_first_samples_keep_the_header_and_their_place(read):
    (height,) = read("z_mm\nNaN\n#N/A\n1.5\n2.5\n3\n4\n")
    np.testing.assert_array_equal(height.si(), [np.nan, np.nan, 0.0015, 0.0025, 0.003, 0.004])


@pytest.mark.parametrize("header", [",z_mm\n", "n,z\n,mm\n", "n,z\n-,[mm]\n"])
def test_a_unit_for_only_one_column(read, header):
    assert [column.unit for column in read(header + rows())] == [None, "mm"]


@pytest.mark.parametrize("table", ["0,1\n0.0,0.5\n0.25,0.75\n", ",0,1\n0,0.0,0.5\n1,0.25,0.75\n"])
def test_the_column_numbers_that_pandas_writes_are_no_sample(read, table):
    assert read(table)[-1].values.tolist() == [0.5, 0.75]


@pytest.mark.parametrize("above", ["", "Survey\n", "Speed,20\n", "2024\n\n"])
def test_a_table_with_no_header_keeps_its_first_row(read, above):
    np.testing.assert_array_equal([column.values for column in read(above + rows())], [X, Z])


@pytest.mark.parametrize("header", ["Height (mm)\n", ""])
def test_one_column_of_decimal_commas_is_one_column(read, header):
    (height,) = read(header + "1,5\n-0,25\n3,75\n")
    assert height.values.tolist() == [1.5, -0.25, 3.75]


@pytest.mark.parametrize("separator", ", ")
def test_whole_numbers_are_two_columns(read, separator):
    columns = read("0,5\n1,250\n2,750\n".replace(",", separator))
    assert [column.values.tolist() for column in columns] == [[0, 1, 2], [5, 250, 750]]


def test_decimal_commas_that_begin_after_the_sample(read):
    _, height = read("x;z\n" + "1;0\n" * 2000 + "2;1,234\n")
    assert height.values[-1] == 1.234


def test_labview_names_hold_commas_and_units(read):
    columns = read('"Time (s) - Plate, road","Position (m) - Plate, road","Force [N]"\n0,1,2\n1,3,4\n')
    assert [column.quantity for column in columns] == ["time", "length", "force"]


def test_text_columns_count_and_spoil_only_themselves(read):
    note, good, flawed = read("note,a,b\n" + rows("fine,{},{}\n") + "fine,1001,#DIV/0!\n")
    assert not note.is_numeric
    assert good.values[-1] == 1001
    with pytest.raises(InputError, match="'#DIV/0!' on line 14"):
        _ = flawed.values


@pytest.mark.parametrize("footer", ["", "End\n"])
def test_missing_samples_keep_their_place(read, footer):
    (height,) = read("z\n1.5\nNaN\nNaN\n2.5\n3\n4\n" + footer)
    np.testing.assert_array_equal(height.values, [1.5, np.nan, np.nan, 2.5, 3, 4])


def test_empty_cells_are_nan(read):
    _, height = read("x,z\n0,1\n1,\n2,n/a\n3,4\n4,5\n")
    np.testing.assert_array_equal(height.values, [1, np.nan, np.nan, 4, 5])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows of plain numbers"),
        (HEADER + rows("{} m,{} mm\n"), "plain numbers"),
        (HEADER + rows() + "second drive,\n" + rows(), "line 14 has text"),
        (HEADER + rows() + "1,2,3\n", "line 14 has 3 cells"),
        (HEADER + rows().replace(".", ","), "names 2 columns"),
        (HEADER + '1,"1,200"\n2,"1,300"\n', "decimals or thousands"),
        (HEADER + "about 997,5\n" + rows(), "'about 997' on line 2"),
        ("x\0,\0z\0", "UTF-8"),
        ("1," * 2000 + "1\n", "2,001 columns"),
        ("1," * 100_000, "too long"),
    ],
    ids=lambda value: value[-20:].replace("\0", ""),
)
def test_refusals_name_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        [column.values for column in read(text)]


def test_a_file_past_the_size_limit_is_not_read(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 50)
    with pytest.raises(InputError, match="too large"):
        read(HEADER + rows())


@pytest.mark.parametrize(
    ("label", "unit"),
    [
        ("Profile_mm", "mm"),
        ("ELEVATION [IN]", "in"),
        ("z / µm", "μm"),
        ("Height in mm", "mm"),
        ("Elevation (left) (ft)", "ft"),
        ("a (m/s²)", "m/s2"),
        ("accel_m_s2", "m_s2"),
        ("speed m/s", "m/s"),
        ("distanceKm", "km"),
        ("z (cubits)", "cubits"),
        ("zs", None),
        ("z_s", None),
        ("z_us", None),
        ("z_us_mm", "mm"),
        ("road.s", None),
        ("s", None),
    ],
)
def test_units_in_names(label, unit):
    assert split_unit(label)[1] == unit


def test_columns_are_found_by_number_or_name(read):
    columns = read("x_m,Left track (mm),Right track (mm)\n0,1,2\n1,2,3\n")
    assert [find_column(columns, wanted) for wanted in (1, "3", "LEFT", "right_track", "x")] == [
        0,
        2,
        1,
        2,
        0,
    ]
    for wanted, cause in {"track": "several columns", "4": "no column", "0": "no column"}.items():
        with pytest.raises(InputError, match=f"{cause} .* 2 'Left track"):
            find_column(columns, wanted)


def test_a_quote_may_span_lines_but_not_swallow_rows(read):
    lines = ["x_m,z_m,note\n", *rows("{},{},ok\n").splitlines(keepends=True)]
    lines[7] = lines[7].replace("ok", '"a hole,\nthen gravel"')
    assert read("".join(lines))[1].numbers == pytest.approx(Z)
    lines[7] = lines[7].replace('gravel"', "gravel")
    with pytest.raises(InputError, match="line 8 opens a quote"):
        read("".join(lines))
