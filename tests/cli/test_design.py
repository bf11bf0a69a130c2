from pathlib import Path

import command
import numpy as np
import pytest

from controller.config import load_config
from controller.design import design_of
from controller.model import OUTPUTS
from hil.views.set_aside import set_aside

KNOWN = load_config(gate={"road": "known"})


@pytest.fixture
def design(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hil.views.set_picture.RAYS", 8)

    def call(lqr, *options):
        Path("mine.yaml").write_text(f"extends: bench\ngate: {{road: known}}\nlqr: {lqr}")
        status, out, err = command.call(capfd, "design", "--config", "mine.yaml", *options)
        assert status == 0, err
        return out, err

    return call


def test_weights_that_no_envelope_fits_get_the_same_gate(design):
    result, _ = design("{state_weights: [450, 200, 5, 0.01]}", "--json")
    sets = design_of(KNOWN).sets
    assert (result["key"], result["road"], result["stable"]) == (sets.key, "known", True)
    assert result["largest_jump_mps"] < KNOWN.envelope.jump_mps
    assert result["backup_gain"] == pytest.approx(sets.gain)
    assert set(result["road_margin"].values()) == {0}
    for channel, name in enumerate(OUTPUTS):  # no row keeps more than is said
        kept = sets.margins[sets.road.channel == channel].max() * sets.road.unit[channel]
        assert kept <= result["other_margin"][name] < 1.25 * kept
    assert Path(result["picture"]).read_bytes().startswith(b"\x89PNG")


def test_an_unstable_gain_is_named(design):
    out, err = design("{gain: [0, -80, 0, 0]}")
    assert "unstable" in err
    assert "none fits" in out
    assert "up to 3 in a row, once in 50 ms" in out


def test_each_cause_is_charged_for_its_own_setting():
    def travel_m(**gate):
        design = design_of(load_config(KNOWN, gate=gate))
        return {cause: amounts[0] for cause, amounts in set_aside(design, design.sets).items()}

    usual, changed = travel_m(), travel_m(tracking_error_m=2e-4, missed_ticks=0, jitter_ticks=0)
    assert np.min([*usual.values()]) > 0
    assert changed["unknown"] == pytest.approx(usual["unknown"])
    assert changed["tracking"] == pytest.approx(usual["tracking"] / 2, rel=0.02)
    assert changed["clock"] == 0
