"""The file that `jounce check` ends with."""

import json
from pathlib import Path

import command
import numpy as np
import pytest
from benches import CONFIG, STATION
from quanser_sdk import stand_in_driver

from controller.folders import user_folder
from hil.cli.main import main
from hil.commission import host_check
from hil.commission.finding import Finding
from hil.commission.support_file import SupportFile


@pytest.fixture(autouse=True)
def _janes_computer(tmp_path, monkeypatch):
    home = tmp_path / "Jane Doe"
    home.mkdir()
    monkeypatch.chdir(home)
    settings = {"HOME": home, "USERPROFILE": home, "LOGNAME": "jdoe7", "JOUNCE_HOME": home / "jounce"}
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(host_check, "check_priority", lambda: Finding("priority", "ok", ""))
    monkeypatch.setattr(host_check, "measure_lateness_s", lambda *_: np.full(9, 1e-5))


def written():
    (path,) = Path().glob("check-*.json")
    text = path.read_text()
    assert not any(private in text.lower() for private in ("jane", "jdoe7", Path.home().parent.name.lower()))
    return json.loads(text)


def on_a_board(monkeypatch, **options):
    monkeypatch.setattr(
        "hil.commission.check.create_driver", lambda _, setup: stand_in_driver(**options)(setup)
    )


def test_a_pass_keeps_all_that_it_was_judged_by(capfd):
    status, result, _ = command.call(capfd, "check", "--json")
    file = written()
    assert status == 0 and Path(result["support_file"]).is_file()
    assert (file["format"], file["passed"], file["error"]) == (1, True, None)
    assert [each["detail"] for each in file["findings"]] == [each["detail"] for each in result["findings"]]
    assert file["versions"]["numpy"] == np.__version__ and file["host"]["lateness_s"] == [1e-5] * 9
    assert (type(CONFIG).model_validate_json(json.dumps(file["config"]))).plant == CONFIG.plant
    servo = file["traces"][-1]
    assert (
        " ".join(servo)
        == "tick travel_count road_count body_count accel_v late_us host_time_s suspension_v road_v"
    )
    assert np.ptp(servo["road_count"]) * abs(STATION.wiring.road.m_per_count) == pytest.approx(0.002, rel=0.1)
    assert any(servo["road_v"]) and not any(servo["suspension_v"])


def test_a_fault_keeps_the_samples_that_led_to_it(monkeypatch, capfd):
    on_a_board(monkeypatch, errors={"any": (700, -1029)})
    assert command.call(capfd, "check", "--driver", "quanser", "--yes")[0] == 3
    file = written()
    assert not file["passed"] and "-1029" in file["findings"][-1]["detail"]
    assert file["device"] == "q8_usb 0" and file["traces"][0]["tick"][-1] == pytest.approx(700, abs=2)


def test_a_port_that_cannot_be_opened_is_named_without_its_owner(capfd):
    port = Path.home() / "JDOE7_rig"
    assert command.call(capfd, "check", "--driver", "serial", "--port", port)[0] == 3
    file = written()
    assert Path(file["port"]) == Path("~/USER_rig") and file["findings"][0]["status"] == "failed"


@pytest.mark.parametrize("kind", [ZeroDivisionError, KeyboardInterrupt])
def test_a_check_that_is_cut_short_says_where(kind, monkeypatch):
    def fail(*_):
        raise kind(repr(str(Path.home())))

    monkeypatch.setattr("hil.commission.rig_check.diagnose", fail)
    with pytest.raises((ZeroDivisionError, SystemExit)):
        main(["check"])
    file = written()
    assert not file["passed"] and file["traces"]
    assert (file["error"]["type"], file["error"]["message"]) == (kind.__name__, "'~'")
    assert file["error"]["where"][-2].startswith("rig_check.py:")


def test_nothing_is_overwritten_or_lost(capfd):
    support = SupportFile("sim", CONFIG, STATION)
    first, second = support.save(), support.save()
    assert first != second and first.exists()
    assert command.call(capfd, "check", "--out", first)[0] == 2
    assert support.save(first / "not a folder").parent == user_folder("state")
