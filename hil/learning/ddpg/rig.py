"""Learning on a rig: each episode is an ordinary gated run, and the updates come between the runs."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from controller.errors import InputError
from controller.signals import ESTIMATE, SUPERVISOR, VERDICTS
from hil.drivers.base import DriverError
from hil.learning.curves import Row
from hil.learning.ddpg.agent import BURST, Agent
from hil.learning.ddpg.explorer import Explorer
from hil.learning.ddpg.recipes import RIG
from hil.learning.environment import STEP_S, summarise
from hil.learning.settings import Settings
from hil.runs.run import Run
from hil.session.operator import Operator
from hil.session.session import Session
from hil.session.standing import why_uncertified

UPDATES_PER_STEP = 8  # a rig's time is dearer than a computer's
TEST_SEED = 0


class Rig(ExitStack):
    """Explores and tests as a `Simulation` does, in one session, whose runs are kept under `folder`.

    Any run that is faulted or stopped ends the training.
    """

    def __init__(
        self, settings: Settings, folder: Path, operator: Operator, port: str | None, yes: bool
    ) -> None:
        if settings.driver != "sim" and (why := why_uncertified(settings.config, settings.station)):
            raise InputError(
                f"exploring relies on the gate, and {why}: "
                "run `jounce identify`, and give the config that it writes"
            )
        super().__init__()
        self._settings, self._folder, self._operator, self._yes = settings, folder, operator, yes
        self._session = self.enter_context(
            Session(
                settings.config,
                driver=settings.driver or "sim",
                port=port,
                rig=settings.rig,
                station=settings.station,
                road=settings.road,
                duration_s=settings.episode_s,
                report=False,
                operator=operator,
            )
        )
        self._step_ticks = settings.config.ticks(STEP_S)
        self._announced = False

    def explore(self, agent: Agent, seed: int, pace: float) -> dict[str, int]:
        run = self._run("explore", Explorer(agent.actor, agent.noise(pace), seed, self._step_ticks), seed)
        steps = experience(run, self._step_ticks, RIG.effort_weight)
        for step in steps:
            agent.remember(*step)
        random = np.random.default_rng([seed, 0])
        for _ in range(len(steps) * UPDATES_PER_STEP // BURST):
            agent.update(random, pace)
        return {"refused_actions": sum(step[-1] for step in steps)}

    def test(self, agent: Agent) -> Row:
        run = self._run("test", Explorer(agent.actor), TEST_SEED)
        rms_mps2 = float(np.sqrt(np.mean(run["body_accel_mps2"][run.ride] ** 2)))
        self._operator.note(f"{run.folder.name}: {rms_mps2:.3f} m/s² RMS on the accelerometer")
        return {"rms_body_accel_mps2": rms_mps2}

    def _run(self, purpose: str, policy: Explorer, seed: int) -> Run:
        settings = self._settings
        if not self._announced:
            self._operator.tell(
                f"Exploring runs in all: {settings.episodes or RIG.episodes}, with tests between them. "
                "The rig starts again by itself after each pause."
            )
        numbers = [int(found[0]) for run in self._folder.glob("*") if (found := re.match(r"\d+", run.name))]
        out = self._folder / f"{max(numbers, default=-1) + 1:03}-{purpose}"
        run = self._session.run(policy=policy, seed=seed, out=out, yes=self._yes or self._announced)
        self._announced = True
        if why := _objection(run):
            raise DriverError(f"training stopped: {why}. The run is in {run.folder}")
        return run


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


def _objection(run: Run) -> str | None:
    if not run.ok:
        return run.outcome.fault or "a limit was broken"
    if run.outcome.ended != "completed":
        return "the operator stopped the run"
    if run["model_failed"].any():
        return "the rig no longer fits the config's model, so identify it again"
    if run["tracking_failed"].any():
        return "the road plate strayed from its forecast, so run `jounce check`"
    return None
