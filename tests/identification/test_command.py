from dataclasses import replace
from functools import partial
from pathlib import Path

import command
import numpy as np
import pytest
from emulated import emulated

import hil
from controller.config import load_config
from hil.identification import identify, run_experiment, save
from hil.simulation.reference_rigs import REFERENCE_RIGS, on_rig
from hil.station.settings import load_station, wiring_hash

RIG = """
extends: bench
limits: {body_accel_mps2: [-9, 9]}
simulation:
  plant: {wheel_mass_kg: 1.3, spring_n_per_m: 3000, tyre_spring_n_per_m: 4400, force_gain: 0.8}
  delay_ticks: 2
  friction_n: 0.4
"""


@pytest.fixture
def jounce(capfd, tmp_path, monkeypatch):
    """Runs `jounce identify` beside `lab.yaml`. Returns its exit status, its output and its errors."""
    monkeypatch.chdir(tmp_path)
    Path("lab.yaml").write_text(RIG)
    return partial(command.call, capfd, "identify")


def write_csv(name, signals):
    np.savetxt(
        name, np.column_stack(list(signals.values())), "%.8g", ",", header=",".join(signals), comments=""
    )
    return name


def test_an_emulated_rig_far_from_the_data_sheet_ends_up_certified(jounce):
    with emulated(config="lab.yaml") as rig:
        rig.pass_check()
        arguments = "--driver", "serial", "--port", rig.url, "--duration", 5, "--config", "lab.yaml"
        status, answer, _ = jounce(*arguments, "--yes", "--out", "found", "--json")
    assert status == 0
    assert min(answer["fit_percent"]["wheel"], answer["fit_percent"]["body"]) > 99
    lab, found = load_config("lab.yaml"), load_config(answer["config"])
    assert found.plant.model_dump() == pytest.approx(lab.simulated_plant.model_dump(), rel=0.01)
    assert (found.sensing.delay_ticks, found.simulated_delay_ticks) == (2, 2)
    assert found.simulated_plant == found.plant
    assert found.simulation.friction_n == pytest.approx(0.4, abs=0.01)
    assert found.limits == lab.limits
    assert found.identified.wiring == wiring_hash(load_station())
    assert found.gate.withdraw_on_model_error and len(answer["logs"]) == 2
    assert Path(answer["plot"]).read_bytes().startswith(b"\x89PNG")

    status, again, _ = jounce("found", "--config", "lab.yaml", "--json")
    assert (status, again["parameters"]) == (0, answer["parameters"])
    assert again["config"] != answer["config"]


def test_a_simulated_experiment_certifies_no_hardware(jounce):
    status, out, _ = jounce("--driver", "sim", "--duration", 4, "--out", "found")
    assert status == 0
    assert "stay uncertified" in out and "jounce design --config" in out
    assert load_config("found/identified.yaml").identified.wiring == "simulated"


def test_a_reference_rig_is_weighed_then_and_in_a_later_fit(jounce):
    status, answer, _ = jounce(
        "--driver", "sim", "--rig", "light", "--duration", 5, "--out", "found", "--json"
    )
    found, light = load_config(answer["config"]), REFERENCE_RIGS["light"]
    assert status == 0
    assert found.plant.model_dump() == pytest.approx(light.plant.model_dump(), rel=0.01)
    assert found.sensing.delay_ticks == pytest.approx(light.delay_ticks, abs=0.011)
    assert on_rig(found, "light").simulated_plant == light.plant != found.simulated_plant
    assert jounce("found", "--json")[1]["parameters"] == answer["parameters"]
    assert jounce("found", "--body-mass", 1.5, "--json")[1]["body_mass_kg"] == 1.5


def test_a_wiring_hash_that_looks_like_a_number_stays_text(rigs, tmp_path):
    result = identify([replace(rigs.as_log(rigs.data_sheet), wiring="4021e77315086294")])
    assert load_config(save(result, tmp_path, "bench")["config"]).identified.wiring == "4021e77315086294"


def test_the_experiment_is_gentle_even_on_a_soft_rig_with_a_strong_motor(tmp_path):
    soft = {"spring_n_per_m": 450.0, "tyre_spring_n_per_m": 1250.0, "damper_ns_per_m": 1.0, "force_gain": 1.5}
    config = load_config(simulation={"plant": load_config().plant.model_dump() | soft, "friction_n": 0.0})
    run = run_experiment(config, duration_s=6, out=tmp_path, report=False)
    assert run.ok
    assert np.abs(run["true_travel_m"]).max() < 0.015
    assert np.abs(run["proposed_n"][-3000:]).max() > 3  # the model monitor left it on
    assert np.abs(hil.load_run(tmp_path / "large")["true_travel_m"]).max() < 0.017


def test_a_fault_in_the_experiment_writes_no_config(jounce):
    with emulated("lost@0.5+1") as rig:
        rig.pass_check()
        status, _, err = jounce(
            "--driver", "serial", "--port", rig.url, "--duration", 4, "--yes", "--out", "found"
        )
    assert status == 3
    assert "the experiment failed" in err
    assert not Path("found/identified.yaml").exists()
    assert len(hil.load_run("found"))


def test_logs_that_support_no_config_are_still_reported(jounce, rigs):
    signals = rigs.record(inputs=lambda t: (np.sin(6 * t + 4 * t**2), 1e-3 * np.sin(6 * t + 4 * t**2)))
    status, out, _ = jounce(write_csv("[b]log.csv", signals), "--out", "[b]found")
    assert status == 0
    assert "same chirp" in out and "No config was written" in out and "[b]found" in out
    assert "Next: Add a recording" in out
    assert {path.name for path in Path("[b]found").iterdir()} == {"identified.json", "identified.png"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "either logs"),
        (("log.csv", "--driver", "sim"), "either logs"),
        (("log.csv", "--out", "."), "nothing is overwritten"),
        (("log.csv", "--out", "lab.yaml"), "names a folder"),
        (("log.csv", "--signal", "force"), "ROLE=N|NAME"),
        (("log.csv", "--rig", "light"), "for the experiment"),
        (("log.csv", "--body-mass", 0), "above zero"),
        (("log.csv", "log.csv"), "given twice"),
        (("missing.csv",), "missing.csv"),
        (("--driver", "sim", "--duration", 1), "a fit takes 4 to"),
    ],
)
def test_bad_input_changes_nothing(jounce, arguments, message):
    status, _, err = jounce(*arguments)
    assert status == 2
    assert message in err
    assert [path.name for path in Path().iterdir()] == ["lab.yaml"]
    assert Path("lab.yaml").read_text() == RIG
