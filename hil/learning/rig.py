"""Learning on a rig: each episode is an ordinary gated run, and the updates come between the runs."""

import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from controller.errors import InputError
from controller.policies.loading import PolicySource
from hil.drivers.base import DriverError
from hil.learning.curves import Row
from hil.learning.settings import Settings
from hil.runs.run import Run
from hil.session.operator import Operator
from hil.session.session import Session
from hil.session.standing import why_uncertified

EPISODES = 8
TEST_SEED = 0


class Rig(ExitStack):
    """One session for all of a training's runs, which are kept under `folder`.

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
        self._announced = False

    def explore(self, policy: PolicySource, seed: int) -> Run:
        return self._run("explore", policy, seed)

    def test(self, policy: PolicySource) -> Row:
        """On the same road each time."""
        run = self._run("test", policy, TEST_SEED)
        rms_mps2 = float(np.sqrt(np.mean(run["body_accel_mps2"][run.ride] ** 2)))
        self._operator.note(f"{run.folder.name}: {rms_mps2:.3f} m/s² RMS on the accelerometer")
        return {"rms_body_accel_mps2": rms_mps2}

    def _run(self, purpose: str, policy: PolicySource, seed: int) -> Run:
        settings = self._settings
        if not self._announced:
            self._operator.tell(
                f"Exploring runs in all: {settings.episodes or EPISODES}, with tests between them. "
                "The rig starts again by itself after each pause."
            )
        numbers = [int(found[0]) for run in self._folder.glob("*") if (found := re.match(r"\d+", run.name))]
        out = self._folder / f"{max(numbers, default=-1) + 1:03}-{purpose}"
        run = self._session.run(policy=policy, seed=seed, out=out, yes=self._yes or self._announced)
        self._announced = True
        if why := _objection(run):
            raise DriverError(f"training stopped: {why}. The run is in {run.folder}")
        return run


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
