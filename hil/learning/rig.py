"""Learning on a rig: each episode is an ordinary gated run, and the updates come between the runs."""

from pathlib import Path
from typing import Any

import numpy as np

import hil
from controller.errors import InputError
from controller.model import STATES
from controller.status import COLUMNS, VERDICT, VERDICTS
from hil.drivers.base import DriverError
from hil.learning.agents import Recipe, Row
from hil.learning.ddpg import BURST, Agent, Tuning
from hil.learning.environment import STEP_S, summarise
from hil.learning.explorer import Explorer
from hil.learning.job import Job
from hil.runs import Run
from hil.session.operator import Operator
from hil.session.preflight import why_uncertified

UPDATES_PER_STEP = 8  # a rig's time is dearer than a computer's
TEST_SEED = 0

# Half the range of the paper's opt agent, and half its noise: the motor and the plates are real.
RIG = Recipe("rig", 0.1, 0.2, Tuning(noise=0.1), 8)


class RigTrack:
    """Runs are kept under `folder`. Any run that is faulted or stopped ends the training."""

    def __init__(
        self, job: Job, recipe: Recipe, folder: Path, operator: Operator, port: str | None, yes: bool
    ) -> None:
        self._job, self._recipe, self._folder = job, recipe, folder
        self._operator, self._port, self._yes = operator, port, yes
        self._step_ticks = job.config.ticks(STEP_S)
        self._announced = False

    def explore(self, agent: Agent, seed: int, pace: float) -> dict[str, int]:
        run = self._run("explore", Explorer(agent.actor, agent.noise(pace), seed, self._step_ticks), seed)
        steps = experience(run, self._step_ticks, self._recipe.effort_weight)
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
        job = self._job
        if not self._announced:
            self._operator.tell(
                f"Exploring runs to drive: {job.episodes or self._recipe.episodes}, with tests between them. "
                "The rig starts again by itself after each pause."
            )
        run = hil.run(
            job.config,
            driver=job.driver or "sim",
            port=self._port,
            station=job.station,
            policy=policy,
            road=job.road,
            duration_s=job.episode_s,
            seed=seed,
            out=self._folder / f"{len(list(self._folder.glob('*'))):03}-{purpose}",
            yes=self._yes or self._announced,
            report=False,
            operator=self._operator,
        )
        self._announced = True
        if why := _objection(run):
            raise DriverError(f"training stopped: {why}. The run is in {run.folder}")
        return run


def require_identified(job: Job) -> None:
    if job.driver != "sim" and (why := why_uncertified(job.config, job.station)):
        raise InputError(
            f"exploring relies on the gate, and {why}: "
            "run `jounce identify`, and give the config that it writes"
        )


def experience(run: Run, step_ticks: int, effort_weight: float) -> list[tuple[Any, ...]]:
    """Arguments of `Agent.remember`, for each step at full authority. The reward is the accelerometer's."""
    decided = np.column_stack([run[name] if name != "verdict" else np.zeros(len(run)) for name in COLUMNS])
    decided[:, VERDICT] = (run["verdict"][:, None] == np.array(VERDICTS)).argmax(axis=1)
    states, accel_mps2, proposed_n = decided[:, : len(STATES)], run["body_accel_mps2"], run["proposed_n"]
    authority, gain, steps = run["authority"], run.sets.gain, []
    for first in np.flatnonzero(authority)[:-step_ticks:step_ticks]:  # where the explorer chose anew
        held = slice(first, first + step_ticks)
        if (authority[held] == 1).all():
            discomfort, effort, _, applied_n, refused = summarise(decided[held], accel_mps2[held], gain)
            reward = -discomfort - effort_weight * effort
            steps.append((states[first], states[held.stop], proposed_n[first], applied_n, reward, refused))
    return steps


def _objection(run: Run) -> str | None:
    if not run.ok:
        return run.summary["fault"] or "a limit was broken"
    if run.summary["ended"] != "completed":
        return "the operator stopped the run"
    if run["model_failed"].any():
        return "the rig no longer fits the config's model, so identify it again"
    return None
