"""Opening, recovering and verifying run folders."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from filelock import FileLock

import hil
from controller.errors import InputError
from hil.loop.channel import Channel
from hil.loop.lifecycle import Phase
from hil.loop.recorder import Recorder
from hil.runs.verify import verify


def edit_info(folder, change):
    info = json.loads((folder / "run.json").read_text())
    change(info)
    (folder / "run.json").write_text(json.dumps(info))


def edit_columns(folder, row, **changes):
    table = pq.read_table(folder / "run.parquet")
    for name, change in changes.items():
        values = table[name].to_numpy().copy()
        values[row] = change(values[row])
        table = table.set_column(table.column_names.index(name), name, pa.array(values))
    pq.write_table(table, folder / "run.parquet")


def unfinish(run, folder):
    """Leave `folder` as a kill would have, and return its journal's bytes."""
    layout = run.info["journal"]
    columns = [
        [*map(layout["labels"][name].index, run[name])] if name in layout["labels"] else run[name]
        for name in layout["columns"]
    ]
    (folder / "run.parquet").unlink()
    (folder / "events.jsonl").write_text('{"event": "started"}\n{"event": "runn')
    edit_info(folder, lambda info: info.pop("summary"))
    return np.column_stack(columns).tobytes()


@pytest.mark.parametrize(
    ("rows", "tail"),
    [(0, b"\1"), (1, b""), (2, b"\1" * 12), (700, b"\1" * 160), (700, bytes(4096))],
)
def test_a_killed_run_opens_with_every_whole_row(bench_run, copied_run, rows, tail):
    journal = unfinish(bench_run, copied_run)
    (copied_run / "run.journal").write_bytes(journal[: rows * len(journal) // len(bench_run)] + tail)
    run = hil.load_run(copied_run)
    assert run.table.equals(bench_run.table.slice(0, rows))
    assert (run.summary["ended"], run.ok) == ("killed", False)
    assert verify(run).exact == verify(run).ok == (rows > 0)
    assert not [*copied_run.glob("*.lock")]


def test_a_killed_run_without_its_journal_is_refused_until_that_arrives(jounce, bench_run, copied_run):
    journal = unfinish(bench_run, copied_run)
    status, _, err = jounce("verify", copied_run)
    assert (status, "run.journal" in err) == (2, True)
    (copied_run / "run.journal").write_bytes(journal)
    assert hil.load_run(copied_run).table.equals(bench_run.table)


@pytest.mark.parametrize("preallocated", [False, True])
def test_a_run_opened_in_mid_copy_takes_in_the_rest(bench_run, copied_run, preallocated):
    journal = unfinish(bench_run, copied_run)
    half = len(journal) // len(bench_run) * 500
    with (copied_run / "run.journal").open("wb", buffering=0) as copy:
        copy.truncate(len(journal) * preallocated)
        assert len(hil.load_run(copied_run)) == 0
        copy.write(journal[:half])
        assert hil.load_run(copied_run).summary["ticks"] == 500
        copy.write(journal[half:])
    assert hil.load_run(copied_run).table.equals(bench_run.table)
    shutil.copy(bench_run.folder / "events.jsonl", copied_run)
    assert hil.load_run(copied_run).summary == bench_run.summary
    assert not (copied_run / "run.journal").exists()


def test_a_shorter_journal_never_replaces_the_table(bench_run, copied_run):
    journal = unfinish(bench_run, copied_run)
    shutil.copy(bench_run.folder / "run.parquet", copied_run)
    (copied_run / "run.journal").write_bytes(journal[:5000])
    assert hil.load_run(copied_run).table.equals(bench_run.table)


def test_a_kill_while_finishing_loses_nothing(bench_run, copied_run):
    edit_info(copied_run, lambda info: info.pop("summary"))
    (copied_run / "run.json.0123abcd.partial").write_text("{")
    assert hil.load_run(copied_run / "run.parquet").summary == bench_run.summary
    assert not [*copied_run.glob("*.partial")]


def test_a_record_that_is_short_of_what_the_loop_wrote_is_not_ok(bench_run, copied_run):
    (copied_run / "run.journal").write_bytes(unfinish(bench_run, copied_run)[:-1])
    shutil.copy(bench_run.folder / "events.jsonl", copied_run)
    assert hil.load_run(copied_run).summary["fault"] == "the last 1 rows never reached the disk"


def test_a_recorder_that_outlives_the_rest_does_not_call_the_run_good(bench_run, copied_run):
    (copied_run / "run.journal").write_bytes(unfinish(bench_run, copied_run))
    files = copied_run / "run.journal", copied_run / "events.jsonl"
    with Channel.create(1) as channel, Recorder(*files, channel, 0.001) as recorder:
        channel.phase, channel.block.written = Phase.RUNNING, len(bench_run)
        recorder.end()
    run = hil.load_run(copied_run)
    assert (run.ok, run.summary["fault"], len(run)) == (False, "the run was killed", len(bench_run))


def test_a_run_in_progress_is_left_alone(bench_run, copied_run, monkeypatch):
    (copied_run / "run.journal").write_bytes(unfinish(bench_run, copied_run))
    monkeypatch.setattr("hil.runs.opening.LOCK_WAIT_S", 0)
    with FileLock(copied_run / "recorder.lock"), pytest.raises(InputError, match="still being recorded"):
        hil.load_run(copied_run)
    assert (copied_run / "run.journal").exists()


@pytest.mark.parametrize("name", ["run.json", "run.parquet", "sets.npz", "policy.onnx", "road.npy"])
def test_a_damaged_file_is_named(jounce, copied_run, name):
    (copied_run / name).write_bytes((copied_run / name).read_bytes()[:-20])
    status, out, err = jounce("verify", copied_run)
    assert status in (2, 3)
    assert name in out + err


def test_an_altered_road_is_neither_verified_nor_replayed(jounce, copied_run):
    np.save(copied_run / "road.npy", np.load(copied_run / "road.npy") / 2)
    for command, refusal in (("verify", 3), ("replay", 2)):
        status, out, err = jounce(command, copied_run)
        assert (status, "not the road that the run used" in out + err) == (refusal, True)


def test_a_road_with_a_damaged_header_is_named(jounce, copied_run):
    (copied_run / "road.npy").write_bytes((copied_run / "road.npy").read_bytes().replace(b"}", b" ", 1))
    status, _, err = jounce("replay", copied_run)
    assert (status, "road.npy" in err) == (2, True)


@pytest.mark.parametrize(
    ("change", "expected", "words"),
    [
        (lambda info: info["config"]["limits"].update(travel_m=[-0.018, 0.018]), 3, "made for"),
        (lambda info: info["summary"]["limits"]["travel_m"].update(margin=1), 3, "`limits`"),
        (lambda info: info["summary"]["verdicts"].update(admitted=0), 3, "`verdicts`"),
        (lambda info: info["summary"].pop("ticks"), 2, "run.json is damaged: it has no `summary.ticks`"),
        (lambda info: info.pop("policy"), 2, "run.json is damaged: it has no `policy`"),
        (lambda info: info["summary"]["verdicts"].pop("off"), 2, "`summary.verdicts`: it must hold"),
        (lambda info: info["road"].update(ticks="many"), 2, "run.json is damaged: `road.ticks`"),
        (lambda info: info["config"].update(plant=None), 2, "run.json is damaged: `config.plant`"),
    ],
)
def test_verify_finds_an_edited_description(jounce, copied_run, change, expected, words):
    edit_info(copied_run, change)
    status, out, err = jounce("verify", copied_run)
    assert (status, words in out + err) == (expected, True)


def test_a_lost_column_is_named(jounce, bench_run, copied_run):
    pq.write_table(bench_run.table.drop(["force_n"]), copied_run / "run.parquet")
    status, _, err = jounce("verify", copied_run)
    assert (status, err.startswith("Error: no column 'force_n'")) == (2, True)


def test_a_killed_experiment_is_reported_and_is_not_taken_for_a_run(jounce, bench_run, monkeypatch):
    monkeypatch.setattr("hil.views.reports.report.write_report", lambda runs, path: path.touch())
    for number in (1, 2):
        shutil.copytree(bench_run.folder, f"lab/trial-{number}")
    Path("lab/trial-3").mkdir()
    assert len(jounce("report", "lab", "--json")[1]["runs"]) == 2
    for command in ("verify", "export", "replay", "identify"):
        status, _, err = jounce(command, "lab")
        assert (status, "trial-1" in err) == (2, True)


def test_a_run_given_twice_to_identify_is_refused(jounce, copied_run):
    status, _, err = jounce("identify", copied_run, copied_run / "run.parquet")
    assert (status, "given twice" in err) == (2, True)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere every name is Unicode")
def test_a_folder_whose_name_is_not_utf_8(bench_run, copied_run):
    (copied_run / "run.journal").write_bytes(unfinish(bench_run, copied_run))
    assert hil.load_run(copied_run.rename(os.fsdecode(b"H\xf6he"))).table.equals(bench_run.table)


def test_a_later_format_is_refused(copied_run):
    edit_info(copied_run, lambda info: info.update(format=3))
    with pytest.raises(InputError, match="upgrade"):
        hil.load_run(copied_run)


def test_verify_is_exact(jounce, bench_run):
    status, answer, _ = jounce("verify", bench_run.folder, "--json")
    assert (status, answer["exact"], answer["policy_rerun"], answer["ticks"]) == (
        0,
        True,
        True,
        len(bench_run),
    )


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("proposed_n", lambda value: np.nextafter(value, 1e9)),
        ("force_n", lambda value: np.nextafter(value, 1e9)),
        ("verdict", lambda _: "backup"),
        ("travel_count", lambda count: count + 1),
        ("suspension_v", lambda volts: -volts),
    ],
)
def test_verify_finds_the_smallest_change(jounce, copied_run, column, change):
    edit_columns(copied_run, 300, **{column: change})
    status, out, _ = jounce("verify", copied_run)
    assert (status, "0.300 s" in out) == (3, True)


@pytest.mark.parametrize(("error_n", "ok"), [(1e-5, True), (1e-2, False)])
def test_on_another_machine_verify_allows_for_rounding_only(bench_run, copied_run, error_n, ok):
    edit_info(copied_run, lambda info: info["versions"].update(cpu="another"))
    force_n = bench_run["force_n"][300] + error_n
    edit_columns(
        copied_run,
        300,
        force_n=lambda _: force_n,
        applied_force_n=lambda _: force_n,
        suspension_v=lambda _: force_n / -9.58,
    )
    result = verify(hil.load_run(copied_run))
    assert (result.ok, result.exact, result.same_build) == (ok, False, False)


def test_a_run_finished_in_pieces_is_the_same_run():
    """With ticks missed on a seam and elsewhere, and the ride starting in a later piece."""
    folder = hil.run(policy=lambda state: 99 * state[1], road="iso-c", duration_s=1).folder
    table, info = hil.load_run(folder).table, json.loads((folder / "run.json").read_text())
    tick = np.delete(table["tick"], [128, 129, 150])
    table = table.take(tick).set_column(2, "elapsed_ticks", pa.array(np.diff(tick, prepend=-1)))
    del info["summary"]
    found = []
    for rows in (len(table), 64):
        pq.write_table(table, folder / "run.parquet", row_group_size=rows)
        (folder / "run.json").write_text(json.dumps(info))
        found.append((hil.load_run(folder).summary, np.load(folder / "baselines.npy").tolist()))
    assert found[0] == found[1]
    assert found[1][0]["timing"]["missed_ticks"] == 3
    assert "1 such, up to 1 long, the first at 0.151 s" in found[1][0]["certificate"]["reasons"][0]
