"""The benchmark's yardstick is fair only while it does the gate's work."""

from importlib import import_module
from pathlib import Path

import numpy as np

import controller
from controller.config import load_config
from controller.signals import Verdict
from hil.simulation.rollout import Rollout


def test_it_gives_the_supervisors_forces_on_a_known_road(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    benchmark, config = import_module("benchmark_step"), load_config()
    policy, plate_m = benchmark.networks(tmp_path, config)["hostile"], benchmark.road_m(config, 1200, 0)
    supervisor = controller.load(config, policy, known_road=True)
    plain, rollout = (
        benchmark.PlainKnownRoad(supervisor.design, policy, plate_m),
        Rollout(supervisor, plate_m),
    )
    readings_m, force_n, apart_n, corrected = (
        rollout.plants.sensed(supervisor.measures)[0],
        supervisor["force_n"],
        [],
        0,
    )
    for _ in range(rollout.ticks):
        plain_n = plain.tick(readings_m.tolist(), force_n.item())
        rollout.step()
        apart_n.append(abs(plain_n - force_n.item()))
        corrected += supervisor["verdict"].item() == Verdict.CORRECTED.code
    assert np.max(apart_n) < benchmark.SAME_FORCE_N
    assert corrected > 300
