"""Identify simulated rigs like `worn`, then judge each one's config on the true rig.

Every rig goes the way of a lab's: both stages of the experiment through the loop, the fit to their records,
and safety sets built from the config that gives. Exits with 1 if a target is missed.
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

import controller
from controller.arrays import Floats
from controller.config import Config, load_config
from controller.model import output_bounds
from controller.policies.hostile import HOSTILE
from controller.signals import BOUNDED, Verdict, as_matrix
from hil.identification import identify, read_logs, run_experiment
from hil.identification.fit import CONFIDENCE
from hil.identification.parameters import Parameters
from hil.session.session import Session
from hil.simulation.reference_rigs import on_rig
from hil.simulation.rollout import Rollout
from hil.simulation.timing import PUNCTUAL, Timing
from hil.station.prepare import prepare_road
from hil.station.settings import load_station, with_drive

SCATTER = 0.3
TOLERANCE = 0.05
HELD_TO_IT = ("wheel_mass_kg", "spring_n_per_m", "tyre_spring_n_per_m", "force_gain")
HOSTILE_ROADS = ("square", "iso-e")
CALM_ROADS = ("square", "bump", "iso-c", "iso-e")
GAPS_APART_TICKS = 203
SQUARE_S = 2.0  # an edge each way
STATION = load_station()


class Ride(NamedTuple):
    limit_shares: Floats  # the most of each of BOUNDED that any episode truly reached
    model_error: float
    tracking_error: float
    overridden: Floats  # ticks, for each episode


class Trial(NamedTuple):
    truth: Parameters
    estimate: Parameters
    error: Parameters
    fit_percent: float
    bounds: dict[str, float]
    square_m: float  # the height of `square`, once fitted to the gate
    lqr_travel_m: float  # on that road, with no gate
    hostile: Ride
    calm: Ride  # the first episode is LQR on `square`


def scattered(seed: int) -> Config:
    """The data sheet's controller on a rig like `worn`, of which only the body's mass is known."""
    random, worn = np.random.default_rng([seed, 1]), on_rig(load_config(), "worn").simulation.model_dump()

    def near(value: float, nominal: float = 0.0) -> float:
        return nominal + (value - nominal) * random.uniform(1 - SCATTER, 1 + SCATTER)

    rig = {
        key: near(value) for key, value in worn.items() if isinstance(value, float) and key != "end_stop_m"
    }
    plant = {key: near(value) for key, value in worn["plant"].items()}
    # The drive and the encoders are given by how far they are off, so that is what is scattered.
    drive = {key: near(value, getattr(STATION.road_plate, key)) for key, value in worn["road_drive"].items()}
    gains = [near(gain, 1.0) for gain in worn["encoder_gains"]]
    return load_config(simulation=rig | {"plant": plant, "road_drive": drive, "encoder_gains": gains})


def ride(
    config: Config, rig: Config, roads_m: list[Floats], propose: Callable[[Floats], Floats], timing: Timing
) -> Ride:
    """With the plate under its servo, and the monitor watching but never withdrawing the policy.

    Two episodes in three begin with the encoders zeroed as far off balance as friction can hold.
    """
    episodes, true = len(roads_m), rig.simulation
    watching = load_config(config, gate={"withdraw_on_model_error": False})
    supervisor = controller.load(watching, policy=None, episodes=episodes, known_road=True)
    stuck_m = true.friction_n * (1 + true.breakaway_share) / rig.simulated_plant.spring_n_per_m
    rollout = Rollout(
        supervisor,
        np.array(roads_m),
        [rig] * episodes,
        plates=[with_drive(STATION, true.road_drive).road_plate] * episodes,
        timing=timing,
        stuck_m=np.resize([0, stuck_m, -stuck_m], episodes),
        between_ticks=True,
    )
    model_error, tracking_error, overridden = np.zeros((3, episodes))
    for tick in range(rollout.ticks):
        if tick not in timing.missed:
            rollout.observe()
            supervisor.act(propose(supervisor.state), elapsed_ticks=rollout.elapsed_ticks)
            np.maximum(model_error, supervisor["model_error"], out=model_error)
            np.maximum(tracking_error, supervisor["tracking_error"], out=tracking_error)
            overridden += supervisor["verdict"] > Verdict.ADMITTED.code
        rollout.advance()
    lowest, highest = np.hsplit(as_matrix(rollout.plants.extremes), 2)
    low, high = (side[: len(BOUNDED)] for side in output_bounds(config.limits))
    shares = np.maximum(lowest / low, highest / high).max(axis=0)
    return Ride(shares, model_error.max(), tracking_error.max(), overridden)


def trial(
    seed: int, stage_s: float | None, ride_s: float, watched_s: float, session: Session | None = None
) -> Trial:
    rig = scattered(seed)
    true, mass_kg = rig.simulation, rig.simulated_plant.body_mass_kg
    plate = with_drive(STATION, true.road_drive).road_plate
    with tempfile.TemporaryDirectory() as folder:
        run = run_experiment(
            rig, mass_kg, session, duration_s=stage_s, seed=seed, out=Path(folder), report=False
        )
        assert run.ok, run.summary
        result = identify(read_logs([run.folder]), "bench", mass_kg)
    assert result.changes and len(result.fit.logs) == 2, result.objections
    config = load_config("bench", **result.changes)
    truth = Parameters.assumed_by(load_config(plant=rig.simulated_plant.model_dump()))._replace(
        friction_n=true.friction_n,
        delay_s=(rig.simulated_delay_ticks + true.amplifier_lag_ticks) * rig.tick_s,
        guide_friction_n=true.guide_friction_n,
        travel_gain=true.encoder_gains[0],
    )
    roads_m = {
        name: prepare_road(name, config, STATION, duration_s=ride_s, seed=seed).height_m
        for name in CALM_ROADS
    }

    policies = [create(config, seed) for _ in HOSTILE_ROADS for create in HOSTILE.values()]
    ticks = np.arange(config.ticks(ride_s))
    gaps = ticks[ticks % GAPS_APART_TICKS >= GAPS_APART_TICKS - config.gate.missed_ticks]
    hostile = ride(
        config,
        rig,
        [roads_m[name] for name in HOSTILE_ROADS for _ in HOSTILE],
        lambda states: np.array([policy(state) for policy, state in zip(policies, states, strict=True)]),
        Timing(missed=set(gaps.tolist()), seed=seed),
    )
    # LQR, and then more and more skyhook on top of it.
    episodes = max(math.ceil(watched_s / ride_s) - len(policies), 1)
    skyhook_ns_per_m = np.linspace(0, 100, episodes)
    calm_m = [roads_m[CALM_ROADS[episode % len(CALM_ROADS)]] for episode in range(episodes)]
    calm = ride(config, rig, calm_m, lambda states: -skyhook_ns_per_m * states[:, 1], PUNCTUAL)

    plain = Rollout(
        controller.load(config, None, gated=False, known_road=True),
        roads_m["square"][: config.ticks(SQUARE_S)],
        [rig],
        plates=[plate],
    )
    lqr_travel_m = max(abs(plain.step()["travel_m"][0]) for _ in range(plain.ticks))

    bounds = config.uncertainty.model_dump() | {
        "delay_error_ticks": config.sensing.delay_error_ticks,
        "scale_error": config.calibration.scale_error,
        "tracking_error_m": config.gate.tracking_error_m,
    }
    found, fit_percent = result.fit, min(result.fit.fit_percent.values())
    return Trial(
        truth,
        found.parameters,
        found.error,
        fit_percent,
        bounds,
        roads_m["square"].max(),
        lqr_travel_m,
        hostile,
        calm,
    )


def trials_of(seeds: range, arguments: argparse.Namespace) -> list[Trial]:
    trials = []
    with Session() as session:
        for seed in seeds:
            trials.append(last := trial(seed, arguments.stage, arguments.ride, arguments.watched, session))
            print(
                f"rig {seed}: fit {last.fit_percent:.1f} %; `square` at {1000 * last.square_m:.1f} mm, where "
                f"LQR takes {1000 * last.lqr_travel_m:.1f} mm "
                f"and is overridden on {last.calm.overridden[0]:g} ticks",
                flush=True,
            )
    return trials


def report(trials: list[Trial]) -> bool:
    truth, estimate, error = np.array([each[:3] for each in trials]).transpose(1, 0, 2)
    worst, covered = np.abs(estimate / truth - 1).max(axis=0), np.abs(estimate - truth) <= error
    print(f"\n{'':22}{'worst error':>12}{'median ±':>10}{'covered':>9}")
    for row in zip(Parameters._fields, worst, np.median(error / truth, 0), covered.sum(0), strict=True):
        print("{:22}{:12.2%}{:10.2%}{:9}".format(*row))
    print(f"Lowest held-out fit: {min(each.fit_percent for each in trials):.1f} %")
    for key in trials[0].bounds:
        print(
            "{}: {:.3g} to {:.3g}, median {:.3g}".format(
                key, *np.quantile([each.bounds[key] for each in trials], [0, 1, 0.5])
            )
        )

    shares, model_error, tracking_error = (
        np.array([np.maximum(each.hostile[part], each.calm[part]) for each in trials]) for part in range(3)
    )
    for name, share in zip(BOUNDED.names, shares.max(axis=0), strict=True):
        print(f"Most of limits.{name} reached: {share:.1%}")
    print(f"Most of the monitor's bounds: {model_error.max():.0%}; of tracking's: {tracking_error.max():.0%}")
    failures = {
        "a broken limit": (shares > 1).any(axis=1),
        "a model alarm": model_error > 1,
        "a tracking alarm": tracking_error > 1,
        "`square` lowered": [each.square_m < 0.02 - 1e-9 for each in trials],
        "LQR overridden on `square`": [each.calm.overridden[0] > 0 for each in trials],
    }
    for failure, rigs in failures.items():
        print(f"Rigs with {failure}: {np.sum(rigs)} of {len(trials)}")
    if needs_m := [each.lqr_travel_m for each in trials if each.calm.overridden[0]]:
        print(f"On those, LQR alone takes {1000 * min(needs_m):.1f} to {1000 * max(needs_m):.1f} mm")
    fewest = binom.ppf(0.001, len(trials), CONFIDENCE)  # fewer is no longer bad luck
    accurate = all(worst[Parameters._fields.index(name)] <= TOLERANCE for name in HELD_TO_IT)
    return bool(accurate and (covered.sum(axis=0) >= fewest).all() and not np.any([*failures.values()]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rigs", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0, help="of the first rig")
    parser.add_argument("--stage", type=float, metavar="SECONDS", help="each of the experiment's two")
    parser.add_argument("--ride", type=float, default=6, metavar="SECONDS", help="each policy on each road")
    parser.add_argument("--watched", type=float, default=600, metavar="SECONDS", help="all of a rig's rides")
    parser.add_argument("--jobs", type=int, default=2, help="processes")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.rigs)
    shares = [seeds[job :: arguments.jobs] for job in range(arguments.jobs)]
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:
        trials = [*chain.from_iterable(pool.map(partial(trials_of, arguments=arguments), shares))]
    sys.exit(not report(trials))


if __name__ == "__main__":
    main()
