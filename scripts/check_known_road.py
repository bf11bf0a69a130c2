"""The gate on a known road, at full size: is it out of the way, is it gentle, and is it safe?

Each reference rig is identified as a lab's would be, and then driven through its road servo. Everything is
judged on true values, between ticks too. Exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from hil.host.system import use_one_math_thread

use_one_math_thread()

import numpy as np

from controller.config import load_config
from controller.design import design_of
from controller.policies.hostile import HOSTILE
from controller.settings import changed
from controller.signals import OVERRIDES, Verdict
from controller.supervisor import Supervisor
from hil.identification import identify, read_logs, run_experiment, save
from hil.roads import Road, RoadOptions
from hil.simulation.reference_rigs import REFERENCE_RIGS, on_rig
from hil.simulation.rollout import Rollout
from hil.simulation.timing import Timing
from hil.station.prepare import prepare_road
from hil.station.settings import load_station
from hil.station.watchdog import max_missed_ticks

RIGS = {"datasheet": 1.15, "heavy": 1.4, "light": 1.4, "stiff": 1.4}  # the most for a peak over LQR's
HARMLESS_TRAVEL, HARMLESS_ACCEL = 0.85, 0.6
LARGEST_ADDED_STEP_N = 3.0
ROAD_S, ATTACK_TICKS, BATCH = 6.0, 2400, 100
EDGES = np.array([100, 200, 1600, 1700])  # where the square wave's begin and end
STATION, SEED = load_station(), 100_000


class Ride(NamedTuple):
    """For each episode."""

    travel_m: np.ndarray
    accel_mps2: np.ndarray
    limit_share: np.ndarray
    overridden: np.ndarray
    added_step_n: np.ndarray
    forces_n: np.ndarray  # [ticks, episodes]
    certified: np.ndarray
    monitors: np.ndarray  # [2, episodes]: the model's and the plate's, at their highest
    stop_waits: list  # ticks from each Stop to the way home


def ride(config, law, road_m, episodes, gated=True, bare=None, **setting):
    """`law(tick, states)` gives the total forces. Episodes in `bare` lose the rules that keep it gentle."""
    supervisor = Supervisor(design_of(config), episodes=episodes, gated=gated)
    setting = {"plates": [STATION.road_plate] * episodes} | setting
    rollout, missed = Rollout(supervisor, road_m, **setting), setting.get("timing", Timing()).missed
    history, monitors = [], np.zeros((2, episodes))
    for tick in range(rollout.ticks):
        if tick not in missed:
            rollout.observe()
            wanted_n = law(tick, supervisor.state)
            if bare is not None:
                memory = supervisor._road_gate._memory
                memory["overridden"][bare], memory["gentle"][bare] = 0, 1
            supervisor.act(wanted_n + supervisor.state @ supervisor.design.lqr_gain, 1, rollout.elapsed_ticks)
            history.append([wanted_n, supervisor["force_n"].copy(), supervisor["verdict"].copy()])
            monitors = np.maximum(monitors, [supervisor["model_error"], supervisor["tracking_error"]])
        rollout.advance()
    wanted_n, forces_n, verdicts = np.transpose(history, (1, 0, 2))
    extremes, limits = rollout.plants.extremes, config.limits
    travel_m, accel_mps2 = (
        np.maximum(extremes[f"highest_{name}"], -extremes[f"lowest_{name}"])
        for name in ("travel_m", "body_accel_mps2")
    )
    shares = travel_m / limits.travel_m[1], accel_mps2 / limits.body_accel_mps2[1]
    steps_n = np.abs(np.diff([forces_n, np.clip(wanted_n, *limits.force_n)], axis=1, prepend=0))
    return Ride(
        travel_m,
        accel_mps2,
        np.max([*shares, extremes["lowest_tyre_m"] / limits.tyre_m[0]], axis=0),
        np.isin(verdicts, [each.code for each in OVERRIDES]).sum(axis=0),
        (steps_n[0] - steps_n[1]).max(axis=0),
        forces_n,
        (verdicts != Verdict.RECOVER.code).all(axis=0) & (monitors <= 1).all(axis=0),
        monitors,
        [rollout.courses[each].leaving_tick - tick for each, tick in setting.get("stop_ticks", {}).items()],
    )


def identified(rig, folder):
    """The config that `jounce identify` writes for the rig, with the true rig as the one simulated."""
    folder, body_mass_kg = Path(folder, rig), REFERENCE_RIGS[rig].plant.body_mass_kg
    if not (folder / "identified.yaml").exists():
        folder.mkdir(parents=True)
        (start := folder / "start.yaml").write_text(
            f"extends: bench\nplant: {{body_mass_kg: {body_mass_kg}}}"
        )
        run = run_experiment(on_rig(load_config(start), rig), out=folder / "run", report=False)
        save(identify(read_logs([run.folder]), start), folder, extends=str(start))
    return on_rig(load_config(folder / "identified.yaml"), rig)


def lqr_gain(config, weights):
    changes = {"state_weights": [*map(float, weights[:4])], "force_weight": float(weights[4])}
    return design_of(load_config(config, lqr=changes)).lqr_gain


def controllers(config, fresh):
    """Their names, and one law for them all. Each force is -K x - size × sat(S x).

    A `fresh` seed moves all but LQR by up to a quarter, away from those that the gate was tuned on.
    """
    plant, none = config.plant, np.zeros(4)
    spring, damper = plant.spring_n_per_m / plant.force_gain, plant.damper_ns_per_m / plant.force_gain
    gains = {"LQR": design_of(config).lqr_gain, "zero force": none}
    gains |= {f"skyhook {each}": [0, each, 0, 0] for each in (10, 20, 40, 60, 80, 100, 150, 250)}
    for index in range(5):
        for factor in (0.1, 10):
            weights = np.array([450, 30, 5, 0.01, 0.01]) * np.where(np.arange(5) == index, factor, 1)
            gains[f"LQR {weights.tolist()}"] = lqr_gain(config, weights)
    for share in (0.2, 0.4, 0.6, 0.8, 0.95):  # of spring and damper, which a comfort gain cancels
        for sky in (15, 40):
            gains[f"comfort {share}, {sky}"] = [-share * spring, sky - share * damper, 0, share * damper]
    table = {name: (gain, 0, none) for name, gain in gains.items()}
    for size_n in (2, 4, 8, 16):
        for slope, layer_mps in ((0, 0.05), (5, 0.05), (10, 0.02), (5, 1e-6)):
            surface = np.array([slope, 1, 0, 0]) / layer_mps
            table[f"sliding mode {size_n} N, {slope} /s, {layer_mps} m/s"] = none, size_n, surface
    gain, size_n, surface = map(np.array, zip(*table.values(), strict=True))
    if fresh:
        factors = np.append(1, np.random.default_rng(fresh).uniform(0.75, 1.25, len(table) - 1))
        gain, size_n = gain * factors[:, None], size_n * factors
    return [*table], lambda _, x: -(gain * x).sum(axis=1) - size_n * np.clip((surface * x).sum(axis=1), -1, 1)


def out_of_the_way(config, roads, most_over_lqr, fresh):
    names, law = controllers(config, fresh)
    limit_m, limit_mps2 = config.limits.travel_m[1], config.limits.body_accel_mps2[1]
    unstopped = [load_config(config, simulation={"end_stop_m": None})] * len(names)
    harmless, touched, peaks, steps_n = 0, [], {}, [0.0]
    for road in roads:
        free = ride(config, law, road.height_m, len(names), gated=False, rigs=unstopped)
        gated = ride(config, law, road.height_m, len(names))
        calm = (free.travel_m <= HARMLESS_TRAVEL * limit_m) & (free.accel_mps2 <= HARMLESS_ACCEL * limit_mps2)
        harmless += calm.sum()
        touched += [f"{names[each]} on {road.name}" for each in np.flatnonzero(calm & (gated.overridden > 0))]
        for each in np.flatnonzero(free.travel_m > limit_m):
            allowed_mps2 = max(most_over_lqr * free.accel_mps2[0], free.accel_mps2[each])
            ratios = gated.accel_mps2[each] / np.array([allowed_mps2, free.accel_mps2[0]])
            peaks[f"{names[each]} on {road.name}"] = tuple(ratios.tolist())
            steps_n.append(gated.added_step_n[each])
    print(
        f"  Left alone: {len(touched)} of {harmless} harmless rides were overridden", *touched, sep="\n    "
    )
    harsh = {name: ratios for name, ratios in peaks.items() if ratios[0] > 1}
    soft = [over_lqr for share, over_lqr in peaks.values() if np.isclose(over_lqr, share * most_over_lqr)]
    print(
        f"  Gentle: {len(harsh)} of {len(peaks)} that would break the travel limit peak too high; those "
        f"softer than LQR at up to {max(soft, default=0):.2f} times its peak; steps of {max(steps_n):.2f} N",
        *(f"{name}: {share:.2f} times what is allowed" for name, (share, _) in harsh.items()),
        sep="\n    ",
    )
    return not touched and not harsh and max(steps_n) <= LARGEST_ADDED_STEP_N


def any_weights(config, square):
    weights = [450, 30, 5, 0.01, 0.01] * 10 ** np.random.default_rng(SEED).uniform(-2, 2, (50, 5))
    gains = np.array([lqr_gain(config, each) for each in weights])
    own = [load_config(config, lqr={"gain": gain.tolist()}) for gain in gains]
    same = all(design_of(each).key == design_of(config).key for each in own)
    rides = ride(config, lambda _, x: -(gains * x).sum(axis=1), square.height_m, len(gains))
    safe = (rides.certified & (rides.limit_share <= 1)).sum()
    print(
        f"  Random Q and R: {safe} of 50 run certified, {'on the same' if same else 'ON OTHER'} sets and road"
    )
    return same and safe == len(gains)


def steady_push(config):
    pushes_n = config.plant.spring_n_per_m / 900 * np.array([15, -15, 20, -25, 38])
    rides = ride(config, lambda *_: pushes_n, np.zeros(3000), len(pushes_n))
    ripple_n = np.ptp(rides.forces_n[-1000:], axis=0).max()
    print(f"  A steady push: in its third second the force moves by {ripple_n:.2f} N")
    return ripple_n < 0.5 and rides.added_step_n.max() <= LARGEST_ADDED_STEP_N


def rough_setting(config, random, gap_ticks, twice=False):
    """Jitter, gaps 50 to 100 ms apart, a drive 10 % off its constants, and plates that start stuck."""
    starts = np.cumsum(random.integers(50, 101, ATTACK_TICKS // 50))
    starts += EDGES[random.integers(4)] + random.integers(-5, 15) - starts[random.integers(len(starts))]
    if twice:  # the most that a run tolerates at once
        starts = np.concatenate([starts[::2], starts[::2] + gap_ticks + 1])
    missed = {int(start) + each for start in starts[starts > 0] for each in range(gap_ticks)}
    constants = STATION.road_plate.model_dump(include={"accel_mps2_per_a", "drag_per_s", "friction_mps2"})
    plates = [
        changed(
            STATION.road_plate,
            **{key: value * random.choice([0.9, 1.1]).item() for key, value in constants.items()},
        )
        for _ in range(BATCH)
    ]
    stuck_m = config.simulation.friction_n / config.simulated_plant.spring_n_per_m
    return {
        "timing": Timing(missed, config.gate.jitter_ticks, int(random.integers(2**31))),
        "plates": plates,
        "stuck_m": stuck_m * random.choice([-1, 0, 1], BATCH),
        "bare": np.arange(BATCH) % 2 == 1,
    }


def hostile_law(config, random):
    """Each hostile policy, pumps of every strength, slow pushes, and forces that switch every few ticks."""
    policies = [create(config, int(random.integers(2**31))) for create in HOSTILE.values() for _ in range(4)]
    policies = [policy for policy in policies if np.isfinite(policy(np.zeros(4)))]
    count = BATCH - len(policies)
    kind, size_n, period = (
        np.arange(count) // 2 % 4,
        random.uniform(3, 40, count),
        random.integers(1, 4, count),
    )
    body, wheel, side = random.random(count), random.random(count), random.choice([-1, 1], count)

    def law(tick, states):
        pump_n = size_n * np.sign(body * states[-count:, 1] - wheel * states[-count:, 3] + 1e-9)
        push_n = side * size_n * tick / 1000
        switching_n = size_n * (-1) ** (tick // period)
        others_n = np.choose(kind, [pump_n, push_n, push_n + switching_n * body, switching_n])
        return np.append([policy(state) for policy, state in zip(policies, states, strict=False)], others_n)

    return law


def attack(config, roads_m, random, gap_ticks, twice=False):
    stop_ticks = {
        episode: int(
            random.choice(
                [random.integers(ATTACK_TICKS - 500), random.choice(EDGES) + random.integers(-60, 60)]
            )
        )
        for episode in np.flatnonzero(random.random(BATCH) < 0.5).tolist()
    }
    road_m = roads_m[random.integers(len(roads_m), size=BATCH)]
    setting = rough_setting(config, random, gap_ticks, twice)
    return ride(config, hostile_law(config, random), road_m, BATCH, stop_ticks=stop_ticks, **setting)


def search(config, square_m, random, generations, aim):
    """Evolves the ticks on which a full force switches, from near the edges and the gaps, to raise `aim`."""
    setting = rough_setting(config, random, config.gate.missed_ticks)
    targets = np.append(EDGES.repeat(10), [*setting["timing"].missed])
    switches = random.choice(targets, (BATCH, 8)) + random.normal(0, 20, (BATCH, 8))
    force_n = random.choice([-1, 1], BATCH) * config.limits.force_n[1]
    for generation in range(generations):
        yield (
            found := ride(
                config,
                lambda tick, _, at=switches, first_n=force_n: first_n * (-1) ** (at < tick).sum(axis=1),
                square_m,
                BATCH,
                **setting,
            )
        )
        parents = random.choice(np.argsort(getattr(found, aim))[-BATCH // 10 :], BATCH)
        switches = switches[parents] + random.normal(0, 20 / (1 + generation), switches.shape)
        force_n = force_n[parents]


def safe(config, roads, size):
    random, time_s = np.random.default_rng(SEED), np.arange(ATTACK_TICKS) / config.rate_hz
    shaking = [Road("shaking", 0.02 * np.sin(np.pi * hz * time_s) ** 2, config.rate_hz) for hz in (2.5, 6, 9)]
    hardest = [prepare_road(each, config, STATION) for each in shaking]  # as large as plate and gate can take
    roads_m = np.array([road.height_m[:ATTACK_TICKS] for road in (*[roads[0]] * 5, *roads[1:], *hardest)])
    rides = [
        attack(config, roads_m, random, config.gate.missed_ticks) for _ in range(max(round(20 * size), 1))
    ]
    for aim in ("travel_m", "accel_mps2"):
        rides += search(config, roads_m[0], random, max(round(4 * size), 1), aim)
    travel_m, accel_mps2, share, certified, monitors = (
        np.hstack([getattr(each, name) for each in rides])
        for name in ("travel_m", "accel_mps2", "limit_share", "certified", "monitors")
    )
    waits = [wait for each in rides for wait in each.stop_waits]
    print(
        f"  Safe: of {len(share)} episodes {(share > 1).sum()} broke a limit and {(~certified).sum()} lost "
        f"the certificate; peaks {1e3 * travel_m.max():.2f} mm, {accel_mps2.max():.2f} m/s²; monitors up to "
        f"{monitors[0].max():.2f} (model), {monitors[1].max():.2f} (plate); the way home began "
        f"{np.median(waits):g} ticks after Stop, at most {max(waits)}"
    )

    longest = max(max_missed_ticks(STATION, config, road) for road in roads)
    watching, worst_m = load_config(config, gate={"withdraw_on_model_error": False}), 0.0
    for batch in range(max(round(4 * size), 2)):
        road = roads[batch // 2 * 2]
        gap_ticks = max_missed_ticks(STATION, config, road)
        found = attack(watching, road.height_m[None, :ATTACK_TICKS], random, gap_ticks, twice=batch % 2)
        worst_m = max(worst_m, found.travel_m.max())
    print(f"  With the longest gaps, of up to {longest} ticks: {1e3 * worst_m:.2f} mm")
    return share.max() <= 1 and certified.all() and worst_m < config.simulation.end_stop_m


def check(rig, options):
    config = identified(rig, options.keep)
    names = "square", "bump(length_s=0.3)" if options.fresh else "bump", "iso-c"
    roads = [prepare_road(name, config, STATION, duration_s=ROAD_S, seed=options.fresh) for name in names]
    if options.road:
        file_options = RoadOptions(speed_mps=options.speed)
        roads.append(prepare_road(options.road, config, STATION, duration_s=ROAD_S, options=file_options))
    print(f"{rig}: the square wave is {1e3 * np.ptp(roads[0].height_m):.1f} mm high", flush=True)
    passed = [not roads[0].notes]
    if "gentle" in options.only:
        passed.append(out_of_the_way(config, roads, RIGS[rig], options.fresh))
        passed += any_weights(config, roads[0]), steady_push(config)
    if "safe" in options.only:
        passed.append(safe(config, roads, options.size))
    return all(passed)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        parser = argparse.ArgumentParser(description=__doc__)
        parser.add_argument("--rigs", nargs="+", choices=RIGS, default=list(RIGS))
        parser.add_argument("--only", nargs="+", choices=["gentle", "safe"], default=["gentle", "safe"])
        parser.add_argument("--size", type=float, default=1.0, help="a share of the full number of attacks")
        parser.add_argument("--road", help="a road file to drive as well")
        parser.add_argument("--speed", type=float, default=20.0, help="over that file, in m/s")
        parser.add_argument("--fresh", type=int, default=0, metavar="SEED", help="untuned rides")
        parser.add_argument("--keep", default=scratch, help="a folder in which identifications are reused")
        arguments = parser.parse_args()
        failures = [rig for rig in arguments.rigs if not check(rig, arguments)]
    sys.exit(f"Failed: {', '.join(failures)}" if failures else 0)
