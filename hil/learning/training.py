"""One training, in a folder: from its settings to its policy and learning curves."""

from contextlib import nullcontext
from pathlib import Path

import controller
from controller.config import Config
from controller.design import design_of
from controller.errors import InputError
from controller.sets import Progress
from hil.learning import Method, curves
from hil.learning.ddpg.rig import Rig
from hil.learning.ddpg.training import train_by_ddpg
from hil.learning.descent.training import train_by_descent
from hil.learning.folder import PLOT, RUNS, TABLE, save_settings
from hil.learning.settings import Settings
from hil.session.operator import Operator


def train(
    settings: Settings,
    folder: Path,
    progress: Progress = lambda *_: None,
    *,
    operator: Operator | None = None,
    port: str | None = None,
    yes: bool = False,
) -> curves.Curves:
    """Train in `folder`, from its last checkpoint if any. The keywords are for a rig, as in `hil.run`."""
    rig = Rig(settings, folder / RUNS, operator or Operator(), port, yes) if settings.driver else None
    with rig or nullcontext():
        save_settings(settings, folder)
        design_of(settings.config).find_sets(progress)  # a new config's take a while, and here that shows
        if settings.method is Method.DESCENT:
            learnt = train_by_descent(settings, folder, progress)
        else:
            learnt = train_by_ddpg(settings, folder, progress, rig)
    curves.write_table(learnt, folder / TABLE)
    curves.draw(learnt, folder / PLOT)
    return learnt


def policy_to_adapt(config: Config, given: str | None, progress: Progress) -> str | None:
    """Where descent starts: the file `given`, or else the config's policy if that is for another plant."""
    if given is None:
        try:
            policy = controller.load(config, known_road=True, progress=progress).policy
        except InputError:  # such as a policy for another rate, or the one that is about to be trained
            return None
        return str(policy.path.resolve()) if policy and policy.path and policy.notes else None
    if given.lower() == "none":
        return None
    policy = controller.load(config, given, known_road=True, progress=progress).policy
    if not policy or not policy.path or policy.path.suffix == ".py":
        raise InputError(f"--from takes an ONNX file or `none`, not {given!r}")
    return str(policy.path.resolve())
