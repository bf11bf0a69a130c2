"""A lab's whole day, through the installed command, on the emulated `worn` rig.

It imports nothing from the checkout, so that scripts/check_install.py can run it against a wheel.
"""

import csv
import json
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


def wait_for(process, pattern):
    return next(filter(None, (re.search(pattern, line) for line in process.stderr)))


def arm_from_the_page(process):
    url, origin, token = wait_for(process, r"((http://127\.0\.0\.1:\d+)/\?token=(\S+))").groups()
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert b"Arm" in browser.open(url).read()
    browser.open(urllib.request.Request(f"{origin}/arm", b"", {"Origin": origin, "X-Token": token})).close()


def try_it_in_simulation():
    first = jounce("dry-run --duration 3 --out first")
    assert first["ride"]["this"]["rms_body_accel_mps2"] < first["ride"]["lqr"]["rms_body_accel_mps2"]

    heights_mm = np.cumsum(np.random.default_rng(0).normal(0, 2, 400))
    rows = [f"{0.25 * index};{height:.3f}".replace(".", ",") for index, height in enumerate(heights_mm)]
    Path("road.csv").write_text("\n".join(["Survey of the car park", "Distance (m);Height (mm)", *rows]))
    assert jounce("replay road.csv --speed 20 --out car-park")["ok"]
    jounce("verify car-park")


def test_a_labs_day(tmp_path, monkeypatch):
    """The rig takes real time and training one core, so other steps go on beside them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JOUNCE_HOME", str(tmp_path / "home"))

    with started("emulate --rig worn --lock-step") as emulator:
        rig = f"--driver serial --port {emulator.stdout.readline().strip()}"
        assert "jounce check" in jounce(f"run {rig} --yes", status=2)["error"]
        with started(f"check {rig} --yes --duration 0.3 --json") as checking:
            wait_for(checking, "timing")  # which judges the computer, and so goes alone
            try_it_in_simulation()
            data_sheet_gain = jounce("design")["gain"]
            result_of(checking)

        config = jounce(f"identify {rig} --yes --body-mass 2.3 --duration 5 --out rig")["config"]
        assert jounce(f"design --config {config}")["gain"] != data_sheet_gain

        drive = f"run {rig} --config {config} --road iso-c --duration 3"
        with started(f"train --config {config} --updates 2 --out trained --json") as training:
            lqr = jounce(f"{drive} --policy none --yes --out lqr")
            policy = result_of(training)["policy"]

        with started(f"{drive} --policy {policy} --live --out learned --json") as running:
            arm_from_the_page(running)
            evaluated = jounce(f"evaluate --config {config} --policy {policy} --baselines lqr --duration 3")
            learned = result_of(running)

    assert evaluated["controllers"][-1]["ratio_to_lqr"]["rms_body_accel_mps2"]["value"] < 1
    assert learned["certificate"]["held"]
    assert learned["ride"]["this"]["rms_body_accel_mps2"] < lqr["ride"]["this"]["rms_body_accel_mps2"]
    jounce("report learned lqr --out comparison.html")
    assert "learned" in Path("comparison.html").read_text(encoding="utf-8")

    jounce("export learned")
    with Path("learned/run.csv").open() as table:
        force_n = [float(row["force_n"]) for row in csv.DictReader(table)]
    assert len(force_n) == learned["ticks"]
    assert loadmat("learned/run.mat")["force_n"].ravel() == pytest.approx(force_n)
