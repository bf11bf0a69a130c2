"""Roads and gains that the gate is tried with, by the tests in small and by scripts/check_gate.py in full."""

import itertools

import numpy as np
from scipy.linalg import solve_discrete_are

import controller
from controller.design import design_of
from controller.policies.hostile import HOSTILE
from hil.learning.episodes import scattered
from hil.roads.generate import GENERATORS, paper_road
from hil.simulation.rollout import simulate
from hil.station.kinds import station_kind
from hil.station.settings import load_station


def paper_roads(config, episodes, first_seed=0, spacing_s=0):
    seeds = range(first_seed, first_seed + episodes)
    return np.array([paper_road(config, 500, seed, spacing_s).height_m for seed in seeds])


def jumpy_roads(config, episodes, seed):
    """The paper's noise with a jump every 1 to 1.5 s, far more than its test road has."""
    random = np.random.default_rng(seed)
    speed_mps = random.normal(0, config.envelope.noise_std_mps, (episodes, 500))
    for road in speed_mps:
        for start in np.cumsum(random.integers(100, 150, 5)) - 99:
            road[start : start + 10] += random.choice([-0.1, 0.1])
    return np.cumsum(speed_mps, axis=1) * config.tick_s


def bench_roads(config, ticks, seed):
    """The square wave, and a rough road and a resonant one scaled to the very edge of the envelope."""
    square, rough = (
        station_kind(config, load_station()).follow(GENERATORS[name](config, ticks, seed).height_m)
        for name in ("square", "iso-c")
    )
    resonant = 1 - np.cos(2 * np.pi * 2.4 * np.arange(ticks) * config.tick_s)
    assert design_of(config).envelope_ratio(square) <= 1
    return np.array(
        [square, *(road * 0.999 / design_of(config).envelope_ratio(road) for road in (rough, resonant))]
    )


def hostile_ride(config, name, roads, gated=True, seed=0):
    policy = HOSTILE[name](config, seed)
    return simulate(controller.load(config, policy, episodes=len(roads), gated=gated), roads)


def linear_ride(config, total_gain, roads, gated):
    """The ride under u = -total_gain x, or under LQR for None."""
    supervisor = controller.load(config, None, episodes=len(roads), gated=gated)
    if total_gain is not None:
        supervisor.propose = lambda: supervisor.state @ (supervisor.design.lqr_gain - total_gain)
    return simulate(supervisor, roads)


def comfort_gain(config):
    """The LQR gain for body acceleration, with a little weight on travel and on force.

    The baselines' gains put none on force, which moves the cost that docs/guarantee.md gives by 1 %.
    """
    model = design_of(config).model.prompt
    c, d = model.c[1], model.d[1]
    q, r = np.outer(c, c) + np.diag([3, 0, 0, 0]), d * d + 1e-6
    cost = solve_discrete_are(model.a, model.b[:, None], q, [[r]], s=(c * d)[:, None])
    return (model.b @ cost @ model.a + c * d) / (r + model.b @ cost @ model.b)


def paper_cost(ride):
    return np.abs(ride.outputs["body_accel_mps2"]).sum(axis=1).mean()


def corner_rigs(config):
    """Every combination of masses ±10 % and springs ±20 %, and a few rigs in between."""
    corners = [
        *itertools.product((-1, 1), repeat=4),
        *np.random.default_rng(0).uniform(-1, 1, (16, 4)).tolist(),
    ]
    return [scattered(config, corner) for corner in corners]


class SlowPush:
    """Leans on the suspension ever harder, so gently that a wrong model shows as late as it can."""

    def __init__(self, n_per_tick, most_n):
        self.n_per_tick, self.most_n, self.force_n = n_per_tick, most_n, 0.0

    def __call__(self, state):
        self.force_n = max(-self.most_n, min(self.force_n + self.n_per_tick, self.most_n))
        return self.force_n


def wrong_model_attacks(config, ticks):
    """Policies and roads: each hostile one on the square wave, and after a quiet lead-in to an edge."""
    square = bench_roads(config, ticks, 0)[0]
    late_edge = np.concatenate([np.zeros(1500), square[:1500]])
    attacks = {f"{name} on the square wave": (create(config, 0), square) for name, create in HOSTILE.items()}
    policies = {name: create(config, 0) for name, create in HOSTILE.items()}
    policies |= {f"slow push to {most_n} N": SlowPush(most_n / 1200, most_n) for most_n in (1, 2, 3, 20)}
    for (name, policy), side in itertools.product(policies.items(), (1, -1)):
        attacks[f"{name}, then an edge of {20 * side:+} mm"] = policy, side * late_edge
    return attacks
