"""Safe DDPG on a rig: its runs as the agent's experience."""

from typing import Any

import numpy as np

from controller.signals import ESTIMATE, SUPERVISOR, VERDICTS
from hil.learning.curves import Row
from hil.learning.ddpg.agent import BURST, Agent
from hil.learning.ddpg.explorer import Explorer
from hil.learning.ddpg.recipes import RIG
from hil.learning.environment import STEP_S, summarise
from hil.learning.rig import Rig
from hil.learning.settings import Settings
from hil.runs.run import Run

UPDATES_PER_STEP = 8  # a rig's time is dearer than a computer's


class OnRig:
    """Explores and tests as a `Simulation` does."""

    def __init__(self, settings: Settings, rig: Rig) -> None:
        self._rig, self._step_ticks = rig, settings.config.ticks(STEP_S)

    def explore(self, agent: Agent, seed: int, pace: float) -> dict[str, int]:
        run = self._rig.explore(Explorer(agent.actor, agent.noise(pace), seed, self._step_ticks), seed)
        steps = experience(run, self._step_ticks, RIG.effort_weight)
        for step in steps:
            agent.remember(*step)
        random = np.random.default_rng([seed, 0])
        for _ in range(len(steps) * UPDATES_PER_STEP // BURST):
            agent.update(random, pace)
        return {"refused_actions": sum(step[-1] for step in steps)}

    def test(self, agent: Agent) -> Row:
        return self._rig.test(Explorer(agent.actor))


def experience(run: Run, step_ticks: int, effort_weight: float) -> list[tuple[Any, ...]]:
    """Arguments of `Agent.remember`, for each step at full authority. The reward is the accelerometer's."""
    codes = (run["verdict"][:, None] == np.array(VERDICTS)).argmax(axis=1)
    signals = np.column_stack([codes if name == "verdict" else run[name] for name in SUPERVISOR.names])
    decided, states = SUPERVISOR.records(signals), signals[:, : len(ESTIMATE)]
    accel_mps2, proposed_n = run["body_accel_mps2"], run["proposed_n"]
    authority, gain, steps = run["authority"], run.design.lqr_gain, []
    for first in np.flatnonzero(authority)[:-step_ticks:step_ticks]:  # where the explorer chose anew
        held = slice(first, first + step_ticks)
        if (authority[held] == 1).all():
            discomfort, effort, _, applied_n, refused = summarise(decided[held], accel_mps2[held], gain)
            reward = -discomfort - effort_weight * effort
            steps.append((states[first], states[held.stop], proposed_n[first], applied_n, reward, refused))
    return steps
