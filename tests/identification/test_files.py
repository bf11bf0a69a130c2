import shutil

import numpy as np
import pytest
from scipy.io import savemat

from controller.errors import InputError
from hil.identification import read_logs

TIME_S = np.arange(2500) / 500
FORCE_N = np.round(np.sin(20 * TIME_S), 5)
ROAD_M, WHEEL_M, BODY_M = (np.round(1e-3 * np.sin(rate * TIME_S), 8) for rate in (7, 9, 11))
NAMED = {"time": TIME_S, "force": FORCE_N, "road": ROAD_M, "wheel": WHEEL_M, "body": BODY_M}


def write(path, columns, header=True):
    names = ",".join(f'"{name}"' for name in columns) if header else ""
    np.savetxt(path, np.column_stack(list(columns.values())), "%.10g", ",", header=names, comments="")
    return path


def assert_is_the_recording(paths, **options):
    (log,) = read_logs(paths, **options)
    assert log.tick_s == pytest.approx(0.002)
    np.testing.assert_allclose(log.force_n, FORCE_N, atol=1e-9)
    np.testing.assert_allclose(log.road_m, ROAD_M, atol=1e-9)
    np.testing.assert_allclose(log.plates_m.T, [WHEEL_M, BODY_M], atol=1e-9)
    assert log.recorded.all()


@pytest.fixture
def labview(tmp_path):
    """Two files, a time column for each signal, units and commas in the headers, and a bracket left open."""
    plates = {}
    for name, height_m in (
        ("Top Plate, Body", BODY_M),
        ("Base Plate, Road", ROAD_M),
        ("Middle Plate, Tire", WHEEL_M),
    ):
        plates |= {f"Time - {name} (m)": TIME_S, f"Amplitude - {name} (m)": height_m}
    force = {"Time - Fc (N": TIME_S, "Amplitude - Fc (N": FORCE_N}
    return [write(tmp_path / "input.csv", force), write(tmp_path / "output.csv", plates)]


def test_labview_headers_say_which_signal_is_which(labview):
    assert_is_the_recording(labview)
    assert_is_the_recording(labview[::-1])


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 1, 3)])
def test_files_whose_headers_repeat_are_further_recordings(labview, tmp_path, order):
    force = {"Time - Fc (N": TIME_S, "Amplitude - Fc (N": 2 * FORCE_N}
    files = [
        *labview,
        write(tmp_path / "input2.csv", force),
        shutil.copy(labview[1], tmp_path / "output2.csv"),
    ]
    first, second = read_logs([files[index] for index in order], {"force": "2"})
    np.testing.assert_allclose([first.force_n, second.force_n], [FORCE_N, 2 * FORCE_N], atol=1e-9)
    assert "input2.csv" in second.name and "output2.csv" in second.name


def test_files_alike_that_hold_a_signal_each_are_one_recording(tmp_path):
    roles = "force", "road", "wheel", "body"
    files = [write(tmp_path / f"{role}.csv", {"time": TIME_S, "value": NAMED[role]}) for role in roles]
    assert_is_the_recording(files, signals=dict(zip(roles, "2468", strict=True)))


def test_columns_are_counted_on_across_the_files(labview):
    assert_is_the_recording(labview, signals={"force": "2", "body": "4", "road": "6", "wheel": "8"})
    (swapped,) = read_logs(labview, {"wheel": "4", "body": "Amplitude - Middle"})
    np.testing.assert_allclose(swapped.plates_m.T, [BODY_M, WHEEL_M], atol=1e-9)


def test_a_file_without_headers_needs_its_signals_named(tmp_path):
    path = write(tmp_path / "bare.csv", NAMED, header=False)
    with pytest.raises(InputError, match="--signal force=N"):
        read_logs([path])
    assert_is_the_recording([path], signals={"force": 2, "road": 3, "wheel": 4, "body": 5})


def test_units_come_from_headers_or_the_option(tmp_path):
    small = {"road": 1e3 * ROAD_M, "wheel": 1e3 * WHEEL_M, "body": 1e3 * BODY_M}
    headed = {"t [ms]": 1e3 * TIME_S, "Force": FORCE_N} | {
        f"{name}_mm": values for name, values in small.items()
    }
    assert_is_the_recording([write(tmp_path / "headed.csv", headed)])
    bare = write(tmp_path / "bare.csv", NAMED | small)
    with pytest.raises(InputError, match="--units s,mm"):
        read_logs([bare])
    assert_is_the_recording([bare], units="s,mm")


def test_a_file_without_time_needs_its_spacing(tmp_path):
    path = write(tmp_path / "log.csv", {name: NAMED[name] for name in list(NAMED)[1:]})
    with pytest.raises(InputError, match="--spacing"):
        read_logs([path])
    assert_is_the_recording([path], spacing=0.002)


def test_simulink_structures_and_travel_in_place_of_the_wheel(tmp_path):
    def logged(values):
        return {"time": TIME_S[:, None], "signals": {"values": values[:, None], "dimensions": 1}}

    variables = {"Fc": FORCE_N, "zr": ROAD_M, "zs": BODY_M, "travel": BODY_M - WHEEL_M}
    savemat(tmp_path / "log.mat", {name: logged(values) for name, values in variables.items()})
    assert_is_the_recording([tmp_path / "log.mat"])


def test_gaps_in_the_travel_count_as_those_in_any_signal(tmp_path):
    def read(blank):
        columns = {name: values for name, values in NAMED.items() if name != "wheel"}
        travel = {"travel": np.where(blank, np.nan, BODY_M - WHEEL_M)}
        return read_logs([write(tmp_path / "log.csv", columns | travel)])[0]

    short = np.abs(TIME_S - 2) < 0.1
    np.testing.assert_array_equal(read(short).recorded, ~short)
    with pytest.raises(InputError, match="the travel has a gap"):
        read(np.abs(TIME_S - 2) < 1)
    with pytest.raises(InputError, match="travel"):
        read(TIME_S >= 0)


def test_deflections_and_commands_are_not_taken_for_heights(tmp_path):
    others = {
        "Tire deflection (m)": ROAD_M,
        "zs - zus": ROAD_M,
        "Road command": BODY_M,
        "Body accel (m/s^2)": ROAD_M,
    }
    assert_is_the_recording([write(tmp_path / "log.csv", NAMED | others)])


def test_an_exported_run_is_read_by_its_own_names(tmp_path):
    columns = {"tick": 500 * TIME_S, "time_s": TIME_S, "compute_us": 30 + FORCE_N, "force_n": 2 * FORCE_N}
    columns |= {"travel_m": BODY_M - WHEEL_M, "road_m": ROAD_M, "body_m": BODY_M, "tyre_m": WHEEL_M - ROAD_M}
    assert_is_the_recording([write(tmp_path / "run.csv", columns | {"applied_force_n": FORCE_N})])


def test_signals_on_different_clocks_are_cut_to_what_they_share(tmp_path):
    plates = {name: values for name, values in NAMED.items() if name != "force"}
    force = {"time": TIME_S[100::2], "force": FORCE_N[100::2]}
    (log,) = read_logs([write(tmp_path / "plates.csv", plates), write(tmp_path / "force.csv", force)])
    np.testing.assert_allclose(log.road_m, ROAD_M[100:-1], atol=1e-9)
    np.testing.assert_allclose(log.force_n, np.repeat(FORCE_N[100::2], 2)[:-1])


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"top": BODY_M}, {}, "columns 5 and 6 could each be the body"),
        ({"time": TIME_S / 10}, {}, "a fit takes 4 to"),
        ({"time": TIME_S * 1000}, {}, "--units ms,m"),
        ({"time": np.round(TIME_S, 2)}, {}, "time does not rise"),
        ({"time": TIME_S + (TIME_S > 2)}, {}, "gap of over"),
        ({"body": 0 * BODY_M}, {}, "the body never moves"),
        ({"force": 1e200 * FORCE_N}, {}, "the force"),
        ({"u (V)": FORCE_N}, {"signals": {"force": "6"}}, "holds voltage"),
        ({"z (counts)": ROAD_M}, {"signals": {"road": "6"}}, "counts"),
        ({}, {"signals": {"tyre": "2"}}, "no role 'tyre'"),
        ({}, {"signals": {"force": "9"}}, "no column matches"),
        ({}, {"signals": {"wheel": "4", "body": "4"}}, "two roles"),
        ({}, {"units": "mm"}, "time and of height"),
        ({}, {"spacing": -1}, "--spacing"),
    ],
)
def test_a_bad_log_is_refused_by_its_cause(tmp_path, changes, options, message):
    with pytest.raises(InputError, match=message):
        read_logs([write(tmp_path / "log.csv", NAMED | changes)], **options)


def test_units_that_stand_only_in_a_remark_are_asked_for(tmp_path):
    path = write(
        tmp_path / "log.csv", NAMED | {name: 100 * NAMED[name] for name in ("road", "wheel", "body")}
    )
    path.write_text(f"# All heights in cm\n{path.read_text()}")
    with pytest.raises(InputError, match="speaks of units"):
        read_logs([path])
    assert_is_the_recording([path], units="s,cm")
