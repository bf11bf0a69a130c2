"""What 0.3.0 stored opens whole, and is left as it was."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from samples import contents, holds

import controller
import hil
from controller.config import load_config
from controller.sets import SafetySets
from hil.learning.folder import load_settings
from hil.runs.verify import verify

STORED = Path(__file__).parent / "format_2"
pytestmark = pytest.mark.usefixtures("in_a_copy")


def as_older(folder):
    path = Path(folder, "run.json")
    info = json.loads(path.read_bytes())
    info["versions"]["decisions"] = "1"
    path.write_text(json.dumps(info))
    return hil.load_run(folder)


def test_a_run_opens_whole():
    run = hil.load_run("run")
    assert holds(run.info, json.loads(Path("run/run.json").read_bytes()))
    assert run.table.equals(pq.read_table("run/run.parquet"))
    assert np.array_equal(run.road.height_m, np.load("run/road.npy"))
    assert (run.config.gate.road, run.outcome.ended, run.outcome.verdicts["corrected"]) == (
        "known",
        "stopped",
        299,
    )
    [(row, _, change)] = run.changes
    assert (change.values, change.lqr["force_weight"]) == ({"gain": 30}, 0.02)
    assert np.abs(run["own_push_n"][row - 1 : row + 1]).tolist() == [5, 30]


def test_a_run_is_reported_exported_verified_and_replayed_and_never_changed(jounce):
    """If `verify` fails here after a change to the controller, raise hil.runs.versions.DECISIONS."""
    run = hil.load_run("run")
    assert jounce("report", "run", "--out", "report.html")[0] == 0
    assert all(text in Path("report.html").read_text(encoding="utf-8") for text in ("push_n", "gain = 30"))
    assert jounce("export", "run", "--out", "run.csv")[0] == 0
    assert np.array_equal(pyarrow.csv.read_csv("run.csv")["own_push_n"], run["own_push_n"])
    assert verify(run).problems == []
    assert np.array_equal(hil.run(road=Path("run"), report=False).road.height_m, run.road.height_m)
    assert contents("run") == contents(STORED / "run")


def test_an_older_controllers_run_is_checked_and_said_not_to_be_recomputed(jounce):
    as_older("run")
    code, said, _ = jounce("verify", "run")
    assert (code, "were not recomputed" in " ".join(said.split())) == (0, True)


@pytest.mark.parametrize(("row", "more_n"), [(250, 2), (436, -20)], ids=["at a limit", "going home"])
def test_an_older_controllers_force_is_caught_if_its_own_sets_refuse_it(row, more_n):
    """The volts are altered to match, so only the sets can tell."""
    run = hil.load_run("run")
    columns = {name: run[name].copy() for name in run.columns}
    force_n = columns["force_n"]
    force_n[row] += more_n
    columns["applied_force_n"] = force_n
    columns["suspension_v"] = force_n / run.station.wiring.suspension_motor.n_per_v
    pq.write_table(pa.table(columns), "run/run.parquet")
    problem = verify(as_older("run")).problems[0]
    assert problem.startswith("force_n is not admissible") and problem.endswith(
        f"first at {row / 1000:.3f} s"
    )


def test_sets_open_whole():
    sets, stored = SafetySets.load(Path("run/sets.npz")), np.load(STORED / "run/sets.npz")
    for name in set(stored) - {"format"}:
        owner = sets.road if name.startswith("road_") else sets
        assert np.array_equal(getattr(owner, name.removeprefix("road_")), stored[name]), name


def test_an_identified_config_opens():
    config = load_config("rig/identified.yaml")
    assert (config.plant.spring_n_per_m, config.calibration.road_drive.drag_per_s) == (900.0768, 59.96)
    assert (config.gate.push_noise_n, config.identified.measured.tracking_error_m) == (0.35, 0.0004)


def test_a_training_opens_and_its_policy_acts():
    settings = load_settings(Path("training"))
    assert settings.method == "descent"
    assert controller.load(settings.config, "training/policy.onnx").step([0.001, 0, 0, 0]).proposed != 0
