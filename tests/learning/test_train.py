import csv
import io
import json
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from command import call
from emulated import emulated

import controller
import hil
from controller.config import load_config
from controller.model import STATES
from hil.drivers.base import DriverError
from hil.learning import training
from hil.learning.ddpg.rig import experience
from hil.learning.folder import load_settings, new_training
from hil.learning.model_based.rig import rig_task
from hil.learning.settings import Settings
from hil.session.operator import Operator
from hil.station.settings import load_station, wiring_hash

SHORT = "--config", "paper", "--episodes", 4, "--duration", 1


@pytest.fixture
def train(capfd, tmp_path, monkeypatch):
    """Runs `jounce train`, which must end with `status`. Returns all that it printed, or its JSON."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        ended, out, err = call(capfd, "train", *arguments)
        assert ended == status, (out, err)
        return out if "--json" in arguments else out + err

    return run


def test_a_training_leaves_a_policy_and_its_curves(train):
    answer = train(*SHORT, "--method", "ddpg-combined", "--seed", 3, "--json")
    policy, folder = controller.load("paper", answer["policy"]).policy, Path(answer["folder"])
    assert policy.inputs == (*STATES, "jump")
    assert "ddpg-combined" in policy.metadata["made_by"] and "seed 3" in policy.metadata["made_by"]
    rows = list(csv.DictReader((folder / "curves.csv").read_text().splitlines()))
    assert [(row["learner"], int(row["episode"])) for row in rows] == [
        (name, episode) for name in ("opt", "safe") for episode in range(5)
    ]
    assert (folder / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_a_resumed_training_ends_exactly_as_an_unbroken_one(train, monkeypatch):
    def interrupt(_, episode, episodes):
        if episode == 3:
            raise KeyboardInterrupt

    assert "--budget NEWTONS" in train(*SHORT, "--method", "saute", "--out", "whole")
    with pytest.raises(KeyboardInterrupt):
        training.train(load_settings(Path("whole")), Path("broken"), interrupt)
    assert not Path("broken/policy.onnx").exists()
    monkeypatch.setattr(
        "hil.learning.ddpg.simulation.SURVEY_EPISODES", 1
    )  # the normalisation must be the checkpoint's
    train("--resume", "broken")
    for name in ("policy.onnx", "curves.csv"):
        assert Path("broken", name).read_bytes() == Path("whole", name).read_bytes()

    Path("broken/saute.npz").write_bytes(Path("whole/saute.npz").read_bytes()[:1000])
    assert "is damaged" in train("--resume", "broken", status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--episodes", 5), "--episodes does not go with --method descent"),
        (("--method", "ddpg", "--budgets", 1, 2), "--budgets does not go"),
        (("--method", "saute", "--driver", "sim"), "--driver does not go"),
        (("--method", "saute", "--budgets", 2, 1), "lowest budget"),
        (("--method", "ddpg", "--range", 0), "above zero"),
        (("--method", "ddpg", "--road", "nowhere"), "no road 'nowhere'"),
        (("--port", "COM3"), "--port does not go"),
        (("--resume", ".", "--seed", 1), "--seed does not go with --resume"),
        (("--resume", "."), "is not a training"),
        (("--preview", 2), "--preview"),
        (("--preview", 1, "--config", "paper"), "needs a policy with memory"),
        (("--preview", 1, "--from", "bench-state.onnx"), "cannot learn to see ahead"),
        (("--tyre-weight", "nan"), "--tyre-weight"),
        (("--method", "ddpg", "--tyre-weight", 1), "--tyre-weight does not go"),
        (("--road", "flat"), "teaches nothing"),
        (("--from", "nothing.onnx"), "no policy"),
        (("--from", "passive"), "takes an ONNX file"),
        (("--from", "bench.onnx", "--road", "nowhere"), "no road 'nowhere'"),
        (("--from", "bench.onnx", "--driver", "sim", "--method", "ddpg"), "--from does not go"),
        (("--method", "mbpo"), "give --driver"),
        (("--driver", "serial", "--port", "loop://"), "run `jounce identify`"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_file(train, arguments, message):
    assert message in train(*arguments, status=2)
    assert not [path for path in Path().rglob("*") if path.is_file()]


def test_an_earlier_training_is_not_overwritten(train):
    Path("policy.onnx").write_text("mine")
    assert "nothing is overwritten" in train(*SHORT, "--method", "ddpg", "--out", ".", status=2)
    assert Path("policy.onnx").read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "arguments", "start"),
    [
        ("plant: {spring_n_per_m: 1000}", (), "paper.onnx"),
        ("plant: {spring_n_per_m: 1000}", ("--from", "none"), None),
        ("duration_s: 4", (), None),
        ("duration_s: 4", ("--from", "paper-opt.onnx"), "paper-opt.onnx"),
    ],
)
def test_descent_adapts_a_policy_that_was_made_for_another_plant(
    train, monkeypatch, change, arguments, start
):
    def descend(settings, *_):
        starts.append(settings.start and Path(settings.start).name)
        return {"descent": [{"update": n, "score": score} for n, score in [(1, 0.5), (2, 0.25), (3, 0.75)]]}

    starts = []
    monkeypatch.setattr("hil.learning.training.train_by_descent", descend)
    Path("lab.yaml").write_text(f"extends: paper\n{change}")
    printed = train("--config", "lab.yaml", *arguments)
    assert starts == [start]
    assert "Kept: update 2" in printed and "0.25" in printed


def test_a_run_gives_the_steps_that_the_explorer_took(tmp_path):
    class Stairs:
        def reset(self):
            self.calls = -1

        def __call__(self, state):
            self.calls += 1
            return self.calls // 10 / 100

    run = hil.run(policy=Stairs(), road="iso-c", duration_s=1, out=tmp_path, report=False)
    before, after, proposed_n, applied_n, rewards, refused = map(
        np.array, zip(*experience(run, 10, 0), strict=True)
    )
    assert proposed_n == pytest.approx(np.arange(10, 100) / 100) == applied_n
    assert (before[1:] == after[:-1]).all() and before[0, 0] == run["est_travel_m"][100]
    assert rewards == pytest.approx(-np.abs(run["body_accel_mps2"][100:1000]).reshape(-1, 10).mean(axis=1))
    assert not refused.any()


def test_an_emulated_rig_is_explored_through_gated_runs(train, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("no"))
    identified = {
        "measured": load_config().as_measured(),
        "date": "today",
        "wiring": wiring_hash(load_station()),
        "delay_s": 0.001,
        "wheel_fit_percent": 99,
        "body_fit_percent": 99,
    }
    Path("lab.yaml").write_text(json.dumps({"extends": "bench", "identified": identified}))
    with emulated(config="lab.yaml") as rig:
        rig.pass_check()
        arguments = (
            "--method",
            "ddpg",
            "--config",
            "lab.yaml",
            "--road",
            "iso-c",
            "--episodes",
            1,
            "--duration",
            1,
            "--out",
            "rig",
        )
        assert "not armed" in train("--driver", "serial", "--port", rig.url, *arguments, status=2)
        assert "Measured" in train("--driver", "serial", "--port", rig.url, "--yes", *arguments)
    runs = {path.name: hil.load_run(path) for path in sorted(Path("rig/runs").iterdir())}
    assert list(runs) == ["000-test", "001-explore", "002-test"]
    assert all(run.ok and "off" not in run["verdict"] for run in runs.values())
    assert runs["001-explore"]["proposed_n"].std() > 10 * runs["000-test"]["proposed_n"].std()
    assert controller.load("lab.yaml", "rig/policy.onnx").step([0.001, 0, 0, 0]).proposed != 0


def test_mbpo_learns_on_a_rig_through_the_gate_and_goes_on_after_an_interruption(train, monkeypatch, capfd):
    def interrupt(_, episode, episodes):
        if episode == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr("hil.learning.model_based.rig.rig_task", cache(rig_task))  # compiles once
    monkeypatch.setattr("hil.learning.model_based.ensemble.CHECKS", 20)
    settings = Settings(
        method="mbpo",
        config=load_config(),
        station=load_station(),
        driver="sim",
        road="iso-c",
        episodes=2,
        duration_s=2.0,
    )
    with pytest.raises(KeyboardInterrupt):
        training.train(settings, Path("rig"), interrupt)
    capfd.readouterr()
    lqr, *trained = train("--resume", "rig", "--json")["curves"]["mbpo"]
    best = min(trained, key=lambda row: row["rms_body_accel_mps2"])
    assert best["rms_body_accel_mps2"] < 0.6 * lqr["rms_body_accel_mps2"]
    assert (
        f"episode {best['episode']} of 2"
        in controller.load(policy="rig/policy.onnx").policy.metadata["made_by"]
    )
    runs = list(map(hil.load_run, Path("rig/runs").iterdir()))
    assert len(runs) == 5 and all(run.ok and "off" not in run["verdict"] for run in runs)


def test_the_rig_is_not_started_again_after_the_operator_has_stopped_it(tmp_path, monkeypatch):
    class Stopper(Operator):
        @contextmanager
        def watching(self, channel, road, hardware):
            yield lambda: setattr(channel.block, "stop", int(channel.block.written > 0))

    # A long run leaves time to stop it; its inputs need no survey of that length.
    monkeypatch.setattr("hil.learning.ddpg.training.typical_range", lambda *_: np.zeros((2, 4)))
    settings = Settings(
        method="ddpg", config=load_config(), station=load_station(), driver="sim", duration_s=60.0
    )
    with pytest.raises(DriverError, match="operator stopped"), new_training(tmp_path):
        (tmp_path / "runs/001-test").mkdir(parents=True)  # of earlier runs, the first has been deleted
        (tmp_path / "runs/001-test/run.json").touch()
        training.train(settings, tmp_path, operator=Stopper())
    assert sorted(run.name for run in (tmp_path / "runs").iterdir()) == ["001-test", "002-test"]
    assert load_settings(tmp_path) == settings  # so it can be resumed
