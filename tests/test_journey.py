"""A lab's whole day, through the installed command, on an emulated rig that is unlike its data sheet."""

import csv
import json
import os
import re
import shutil
import subprocess
import sysconfig
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat

JOUNCE = shutil.which("jounce", path=sysconfig.get_path("scripts"))
RIG = """
extends: bench
simulation:
  plant: {wheel_mass_kg: 1.15, spring_n_per_m: 1100, tyre_spring_n_per_m: 2100, force_gain: 0.9}
  friction_n: 0.3
"""


@contextmanager
def started(command):
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [JOUNCE, *command.split()], stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, text=True
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def result_of(process, status=0):
    out, err = process.communicate()
    assert process.returncode == status, err
    return json.loads(out)


def jounce(command, status=0):
    with started(f"{command} --json") as process:
        return result_of(process, status)


def test_a_labs_day(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JOUNCE_HOME", os.fspath(tmp_path / "home"))

    first = jounce("dry-run --duration 3 --out first")
    assert first["ride"]["this"]["rms_body_accel_mps2"] < first["ride"]["lqr"]["rms_body_accel_mps2"]

    heights_mm = np.cumsum(np.random.default_rng(0).normal(0, 2, 400))
    rows = [f"{0.25 * index};{height:.3f}".replace(".", ",") for index, height in enumerate(heights_mm)]
    Path("road.csv").write_text("\n".join(["Survey of the car park", "Distance (m);Height (mm)", *rows]))
    assert jounce("replay road.csv --speed 20 --out car-park")["ok"]
    jounce("verify car-park")

    Path("truth.yaml").write_text(RIG)
    with started("emulate --config truth.yaml --lock-step") as emulator:
        rig = f"--driver serial --port {emulator.stdout.readline().strip()} --yes"
        assert "jounce check" in jounce(f"run {rig}", status=2)["error"]
        jounce(f"check {rig} --duration 0.3")

        config = jounce(f"identify {rig} --duration 6 --out rig")["config"]
        design = jounce(f"design --config {config}")
        assert design["gain"] != jounce("design")["gain"]
        policy = jounce(f"train --config {config} --updates 2 --out trained")["policy"]
        evaluated = jounce(f"evaluate --config {config} --policy {policy} --baselines lqr --duration 3")
        assert evaluated["controllers"][-1]["ratio_to_lqr"]["rms_body_accel_mps2"]["value"] < 1

        drive = f"run {rig} --config {config} --road iso-c --duration 3"
        with started(f"{drive} --policy {policy} --live --out learned --json") as running:
            url = next(filter(None, (re.search(r"http://127\.0\.0\.1\S+", line) for line in running.stderr)))[
                0
            ]
            assert b"Arm" in urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()
            learned = result_of(running)
        lqr = jounce(f"{drive} --policy none --out lqr")

    assert learned["certificate"]["held"]
    assert learned["ride"]["this"]["rms_body_accel_mps2"] < lqr["ride"]["this"]["rms_body_accel_mps2"]
    jounce("report learned lqr --out comparison.html")
    assert "learned" in Path("comparison.html").read_text(encoding="utf-8")

    jounce("export learned")
    with Path("learned/run.csv").open() as table:
        force_n = [float(row["force_n"]) for row in csv.DictReader(table)]
    assert len(force_n) == learned["ticks"]
    assert loadmat("learned/run.mat")["force_n"].ravel() == pytest.approx(force_n)
