"""What 0.1.0 and 0.2.0 stored opens whole, and is left as it was."""

import json
from pathlib import Path

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from samples import contents, holds
from scipy.io import loadmat

import controller
import hil
from controller.config import load_config
from hil.learning.folder import load_settings
from hil.runs.verify import verify
from hil.session.standing import why_uncertified
from hil.station.settings import load_station, wiring_hash

STORED = Path(__file__).parent / "format_1"
runs = pytest.mark.parametrize("name", ["run", "run_0.1.0", "run_clipped"])
pytestmark = pytest.mark.usefixtures("in_a_copy")


@runs
def test_a_run_opens_whole(name):
    run, stored = hil.load_run(name), json.loads(Path(name, "run.json").read_bytes())
    if name == "run_0.1.0":  # its baselines are simulated again
        assert run.summary["ride"]["lqr"] == pytest.approx(stored["summary"]["ride"].pop("lqr"), rel=0.02)
    assert holds(run.info, stored)
    assert run.table.equals(pq.read_table(Path(name, "run.parquet")))
    assert np.array_equal(run.road.height_m, np.load(Path(name, "road.npy")))
    assert run.events[-1]["ended"] == "completed"
    time = run.outcome.policy_time
    assert (time and time.acted_s) == (run.trial.policy.output and run.road.duration_s)


@runs
def test_a_run_is_reported_exported_verified_and_replayed_and_never_changed(jounce, name):
    run = hil.load_run(name)
    assert jounce("report", name, "--out", "report.html")[0] == 0
    title = "LQR alone" if name == "run_0.1.0" else "Gated LQR"
    assert title in Path("report.html").read_text(encoding="utf-8")

    assert jounce("export", name, "--out", "tables")[0] == 0
    assert np.array_equal(pyarrow.csv.read_csv("tables/run.csv")["force_n"], run["force_n"])
    assert np.array_equal(loadmat("tables/run.mat")["force_n"][:, 0], run["force_n"])

    assert (verify(run).problems, verify(run).recomputed) == ([], False)
    assert np.array_equal(hil.run(road=Path(name), report=False).road.height_m, run.road.height_m)
    assert contents(name) == contents(STORED / name)


def test_the_samples_hold_what_they_are_kept_for():
    clipped = hil.load_run("run_clipped")
    assert (clipped["applied_force_n"] != clipped["force_n"]).any()  # after the gate, on an uncertified rig
    assert hil.load_run("run_0.1.0").summary["verdicts"]["corrected"] > 50


@runs
def test_a_killed_run_is_recovered(name):
    whole, info = hil.load_run(STORED / name), json.loads(Path(name, "run.json").read_bytes())
    layout = info["journal"]
    columns = [
        [*map(layout["labels"][each].index, whole[each])]
        if each in layout["labels"]
        else (whole[each] if each in whole else np.full(len(whole), np.nan))
        for each in layout["columns"]
    ]
    np.column_stack(columns).tofile(f"{name}/run.journal")
    for lost in ("run.parquet", "events.jsonl", "baselines.npy"):
        Path(name, lost).unlink(missing_ok=True)
    kept = {key: value for key, value in info.items() if key not in ("summary", "baselines_sha256")}
    Path(name, "run.json").write_text(json.dumps(kept))

    run = hil.load_run(name)
    assert run.table.equals(whole.table)
    assert (run.outcome.ended, run.outcome.limits) == ("killed", whole.outcome.limits)
    assert "LQR alone" in Path(name, "report.html").read_text(encoding="utf-8")
    assert verify(hil.load_run(name)).problems == []


def test_an_identified_config_and_a_station_file_open():
    station, config = load_station("station.yaml"), load_config("rig/identified.yaml")
    assert (config.plant.spring_n_per_m, config.identified.delay_s) == (1000.015, 0.00125149)
    on_this_rig = load_config(config, identified={"wiring": wiring_hash(station)})
    assert why_uncertified(on_this_rig, station) == "the config does not record what was measured"


def test_a_training_opens():
    settings = load_settings(Path("training"))
    assert settings.method == "descent"
    assert controller.load(settings.config, "training/policy.onnx").step([0.001, 0, 0, 0]).proposed != 0
