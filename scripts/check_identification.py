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
from controller.design import design_of
from controller.model import OUTPUTS, output_bounds
from controller.policies.hostile import HOSTILE
from controller.signals import as_matrix
from hil.identification import identify, read_logs, run_experiment, save
from hil.identification.fit import CONFIDENCE
from hil.identification.parameters import Parameters
from hil.simulation.rollout import Rollout
from hil.station.kinds import station_kind
from hil.station.prepare import prepare_road
from hil.station.settings import load_station

SCATTER = 0.3
FRICTION_N = (0.1, 0.6)
DELAY_TICKS = (0, 2.5)  # the vendor's road servo is unstable with much more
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
    jump_mps: float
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
    station, roads_m = load_station(), []
    for name in ROADS:
        road = prepare_road(name, config, station, duration_s=duration_s, seed=seed)
        plate_m = station_kind(rig, station).follow(road.height_m)
        roads_m += [plate_m / design_of(config).envelope_ratio(plate_m)] * len(
            HOSTILE
        )  # on the envelope's very edge
    policies = [create(config, seed) for _ in ROADS for create in HOSTILE.values()]
    watching = load_config(config, gate={"withdraw_on_model_error": False})
    supervisor = controller.load(watching, policy=None, episodes=len(policies))
    rollout = Rollout(supervisor, np.array(roads_m), [rig] * len(policies))
    outputs, model_error = [], 0.0
    for _ in range(rollout.ticks):
        rollout.observe()
        supervisor.act(
            np.array([policy(row) for policy, row in zip(policies, supervisor.state, strict=True)])
        )
        model_error = max(model_error, supervisor["model_error"].max())
        outputs.append(as_matrix(rollout.advance()).copy())
    low, high = output_bounds(config.limits)
    return np.maximum(np.min(outputs, axis=(0, 1)) / low, np.max(outputs, axis=(0, 1)) / high), model_error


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
        config.envelope.jump_mps,
        *attack(config, rig, attack_s, seed),
    )


def report(trials: list[Trial]) -> bool:
    truth, estimate, error, allowed, fit_percent, fit_s, jump_mps, shares, model_error = map(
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
    print(f"Envelopes: {jump_mps.min():g} to {jump_mps.max():g} m/s, median {np.median(jump_mps):g}")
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
        print(f"rig {seed}: fit {last.fit_percent:.1f} %, envelope {last.jump_mps:g} m/s", flush=True)
    sys.exit(not report(trials))


if __name__ == "__main__":
    main()
