"""Identify simulated rigs that differ from the data sheet, then set hostile policies on each.

Every rig goes the way of a lab's: the experiment through the loop, the fit to its record, the config written
to disk, and safety sets built from that file. Exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

import controller
from controller.arrays import Floats
from controller.config import Config, load_config
from controller.model import OUTPUTS, output_bounds
from controller.policies.hostile import HOSTILE
from controller.signals import BOUNDED, as_matrix
from hil.identification import identify, read_logs, run_experiment, save
from hil.identification.fit import CONFIDENCE
from hil.identification.parameters import Parameters
from hil.simulation.rollout import Rollout
from hil.station.prepare import prepare_road
from hil.station.settings import load_station

SCATTER = 0.3
FRICTION_N = (0.1, 0.6)
DELAY_TICKS = (0, 2.25)  # the vendor's road servo oscillates with much more
ROADS = ("square", "iso-e")
TOLERANCES = {
    "wheel_mass_kg": 0.03,
    "spring_n_per_m": 0.03,
    "tyre_spring_n_per_m": 0.03,
    "damper_ns_per_m": 0.1,
    "tyre_damper_ns_per_m": 0.1,
    "force_gain": 0.03,
}


class Trial(NamedTuple):
    truth: Parameters
    estimate: Parameters
    error: Parameters
    delay_is_allowed_for: bool
    fit_percent: float
    fit_s: float
    limit_shares: Floats  # the most of each limit that a hostile policy reached
    model_error: float


def scattered(seed: int) -> Config:
    """The data sheet's controller, on a rig of which only the body mass is known."""
    random, plant = np.random.default_rng([seed, 1]), load_config().plant.model_dump()
    for name in TOLERANCES:
        plant[name] *= random.uniform(1 - SCATTER, 1 + SCATTER)
    friction_n, delay_ticks = random.uniform(*FRICTION_N), random.uniform(*DELAY_TICKS)
    return load_config(simulation={"plant": plant, "friction_n": friction_n, "delay_ticks": delay_ticks})


def attack(config: Config, rig: Config, duration_s: float, seed: int) -> tuple[Floats, float]:
    """Every hostile policy on every road, with the monitor watching but never withdrawing them."""
    station = load_station()
    roads = [prepare_road(name, config, station, duration_s=duration_s, seed=seed) for name in ROADS]
    roads_m = np.repeat([road.height_m for road in roads], len(HOSTILE), axis=0)
    policies = [create(config, seed) for _ in ROADS for create in HOSTILE.values()]
    watching, count = load_config(config, gate={"withdraw_on_model_error": False}), len(policies)
    supervisor = controller.load(watching, policy=None, episodes=count, known_road=True)
    # The encoders are zeroed as far off balance as friction can hold the plates, either way in turn.
    stuck_m = rig.simulation.friction_n / rig.simulated_plant.spring_n_per_m * (-1) ** np.arange(count)
    rollout = Rollout(
        supervisor, roads_m, [rig] * count, plates=[station.road_plate] * count, stuck_m=stuck_m
    )
    outputs, model_error = [], 0.0
    for _ in range(rollout.ticks):
        rollout.observe()
        supervisor.act(
            np.array([policy(row) for policy, row in zip(policies, supervisor.state, strict=True)])
        )
        model_error = max(model_error, supervisor["model_error"].max())
        outputs.append(as_matrix(rollout.advance()).copy())
    lowest, highest = np.min(outputs, axis=(0, 1)), np.max(outputs, axis=(0, 1))
    for name in BOUNDED.names:  # between the ticks too
        lowest[OUTPUTS.index(name)] = rollout.plants.extremes[f"lowest_{name}"].min()
        highest[OUTPUTS.index(name)] = rollout.plants.extremes[f"highest_{name}"].max()
    low, high = output_bounds(config.limits)
    return np.maximum(lowest / low, highest / high), model_error


def trial(seed: int, experiment_s: float, attack_s: float) -> Trial:
    rig = scattered(seed)
    with tempfile.TemporaryDirectory() as folder:
        run = run_experiment(rig, duration_s=experiment_s, seed=seed, out=Path(folder), report=False)
        assert run.ok, run.summary
        logs, started_s = read_logs([run.folder]), time.process_time()
        result = identify(logs, "bench")
        fit_s = time.process_time() - started_s
        written = save(result, run.folder, extends="bench")["config"]
        assert written, result.objections
        config = load_config(written)
    delay_ticks, sensing = rig.simulation.delay_ticks or 0, config.sensing
    truth = Parameters.assumed_by(load_config(plant=rig.simulated_plant.model_dump()))._replace(
        friction_n=rig.simulation.friction_n, delay_s=delay_ticks * rig.tick_s
    )
    return Trial(
        truth,
        result.fit.parameters,
        result.fit.error,
        abs(delay_ticks - sensing.delay_ticks) <= sensing.delay_error_ticks + 0.005,  # it is rounded
        min(result.fit.fit_percent.values()),
        fit_s,
        *attack(config, rig, attack_s, seed),
    )


def report(trials: list[Trial]) -> bool:
    truth, estimate, error, allowed, fit_percent, fit_s, shares, model_error = map(
        np.array, zip(*trials, strict=True)
    )
    covered = np.abs(estimate - truth) <= error
    fewest = binom.ppf(0.001, len(trials), CONFIDENCE)  # fewer is no longer bad luck
    passed = allowed.all() and (covered.sum(axis=0) >= fewest).all() and shares.max() <= 1
    print(f"\n{'':22}{'worst error':>12}{'target':>8}{'covered':>9}")
    for name, true, found, hits in zip(Parameters._fields, truth.T, estimate.T, covered.T, strict=True):
        if name == "delay_s":
            worst, target = f"{np.abs(found - true).max() * 1e6:.1f} µs", ""
        else:
            share, most = np.abs(found / true - 1).max(), TOLERANCES.get(name)
            passed &= most is None or share <= most
            worst, target = f"{share:.3%}", f"{most:.0%}" if most else ""
        print(f"{name:22}{worst:>12}{target:>8}{hits.sum():>6}/{len(trials)}")
    print(f"{CONFIDENCE:.0%} intervals covered {covered.mean():.1%}; lowest fit {fit_percent.min():.1f} %")
    print(f"Delays within the config's bound: {allowed.sum()}")
    print(f"Processor time of a fit: median {np.median(fit_s):.1f} s, longest {fit_s.max():.1f} s")
    reached = ", ".join(
        f"{name} {share:.1%}" for name, share in zip(OUTPUTS, shares.max(axis=0), strict=True)
    )
    print(
        f"Rigs with a broken limit: {(shares > 1).any(axis=1).sum()}; most of each limit reached: {reached}"
    )
    print(f"Rigs with a model alarm: {(model_error > 1).sum()}; largest model error {model_error.max():.2f}")
    return bool(passed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rigs", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0, help="of the first rig")
    parser.add_argument("--experiment", type=float, default=30, metavar="SECONDS")
    parser.add_argument("--attack", type=float, default=9, metavar="SECONDS", help="each policy on each road")
    arguments = parser.parse_args()
    trials = []
    for seed in range(arguments.seed, arguments.seed + arguments.rigs):
        trials.append(last := trial(seed, arguments.experiment, arguments.attack))
        print(
            f"rig {seed}: fit {last.fit_percent:.1f} %, {last.limit_shares.max():.1%} of a limit", flush=True
        )
    sys.exit(not report(trials))


if __name__ == "__main__":
    main()
