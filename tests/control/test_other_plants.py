"""The gate is sized by its matrices. Here it guards a plant that is no quarter car."""

import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

from controller.config import GateSettings
from controller.gate.construction import build_sets
from controller.gate.gate import Gate
from controller.model import Model, OutputBounds, discretise
from controller.signals import Verdict

TICK_S, TICKS, EPISODES = 0.02, 1500, 12
SHAKE = 0.1  # the most that an unknown force on the last mass can be
LIMITS = OutputBounds(-np.array([0.25, 0.2, 0.3, 0.6, 8]), np.array([0.25, 0.2, 0.15, 0.6, 8]))


def chain():
    """Three masses on springs, pushed at the first. Outputs: positions, the last one's speed, the force."""
    springs = 20 * np.array([[2.0, -1, 0], [-1, 2, -1], [0, -1, 1]])
    a = np.block([[np.zeros((3, 3)), np.eye(3)], [-springs, -0.02 * springs]])
    states, c = np.eye(6), np.vstack([np.eye(6)[[0, 1, 2, 5]], np.zeros(6)])
    return discretise(
        Model(a, states[3], states[5], np.zeros((6, 0)), c, np.eye(5)[4], np.zeros((5, 0))), TICK_S
    )


@pytest.fixture(scope="module")
def design():
    model = chain()
    cost = solve_discrete_are(model.a, model.b[:, None], np.eye(6), [[0.02]])
    gain = model.b @ cost @ model.a / (0.02 + model.b @ cost @ model.b)
    response, margin = model.b_road, [np.zeros(5)]
    for _ in range(3000):
        margin.append(margin[-1] + SHAKE * np.abs((model.c - np.outer(model.d, gain)) @ response))
        response = (model.a - np.outer(model.b, gain)) @ response
    return model, build_sets("chain", model, gain, LIMITS, np.array(margin), [1, 2, 4, 8, 16])


def hostile_n(state, random):
    """Two episodes each: pumping each mass, pushing, pulling, and noise."""
    laws = [*np.sign(state[:, 3:] + 1e-9).T, 1, -1, random.uniform(-1, 1, EPISODES)]
    return 50 * np.choose(np.arange(EPISODES) // 2, laws)


@pytest.mark.parametrize("gated", [True, False])
def test_the_gate_holds_a_six_state_plant_inside_its_limits(design, gated):
    (model, sets), random = design, np.random.default_rng(0)
    gate = Gate(sets, (-8, 8), GateSettings(later_moves_s=(1.0,)), EPISODES)
    state, used = np.zeros((EPISODES, 6)), np.zeros(EPISODES)
    for _ in range(TICKS):
        force_n = np.clip(wanted_n := hostile_n(state, random), -8, 8)
        if gated:
            decisions = gate.decide(state, wanted_n, gate.bounds, 1)
            force_n = decisions["force_n"]
            assert Verdict.RECOVER.code not in decisions["verdict"]
        outputs = state @ model.c.T + np.outer(force_n, model.d)
        used = np.maximum(used, np.maximum(outputs / LIMITS.low, outputs / LIMITS.high)[:, :4].max(axis=1))
        shake = SHAKE * np.where(
            np.arange(EPISODES) % 2, np.sign(state[:, 5]), random.choice([-1, 1], EPISODES)
        )
        state = state @ model.a.T + np.outer(force_n, model.b) + np.outer(shake, model.b_road)
    assert (0.8 < used.max() <= 1) if gated else (used > 1).all()
