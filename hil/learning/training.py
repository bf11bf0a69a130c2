"""One training, in a folder: from its settings to its policy and learning curves."""

from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from controller.config import Config
from controller.design import design_of
from controller.errors import InputError
from controller.policies.base import Policy
from controller.policies.loading import FROM_CONFIG, ON_THE_STATE, WITH_MEMORY, WITH_PREVIEW, load_policy
from controller.policies.naming import preview_s
from controller.sets import Progress
from controller.settings import changed
from hil.learning import Method, curves
from hil.learning.ddpg.training import train_by_ddpg
from hil.learning.descent.memory.pupil import WEIGHTS
from hil.learning.descent.training import train_by_descent
from hil.learning.folder import PLOT, RUNS, TABLE, save_settings
from hil.learning.model_based.rig import train_by_mbpo
from hil.learning.rig import Rig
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
    if settings.method is Method.MBPO and not settings.driver:
        raise InputError("--method mbpo learns on a rig, so give --driver; `--driver sim` simulates one")
    rig = Rig(settings, folder / RUNS, operator or Operator(), port, yes) if settings.driver else None
    with rig or nullcontext():
        save_settings(settings, folder)
        design_of(settings.config).find_sets(progress)  # a new config's take a while, and here that shows
        if settings.method is Method.DESCENT:
            learnt = train_by_descent(settings, folder, progress)
        elif settings.method is Method.MBPO and rig:
            learnt = train_by_mbpo(settings, folder, progress, rig)
        else:
            learnt = train_by_ddpg(settings, folder, progress, rig)
    curves.write_table(learnt, folder / TABLE)
    curves.draw(learnt, folder / PLOT)
    return learnt


class Start(NamedTuple):
    """Of descent, as Settings names them."""

    start: str | None
    memory: bool
    preview_s: float


def starting_point(config: Config, given: str | None, ahead_s: float | None, memory: bool) -> Start:
    """Descent adapts the file `given`, or else the config's policy if that is for another plant.

    The result has memory where the config has encoders, unless it adapts a file with none. Unless told
    otherwise, it sees as far ahead as what it adapts.
    """
    memory = memory and config.sensing.kind == "encoders"
    if ahead_s and not memory:
        raise InputError("--preview needs a policy with memory, and so a config with encoders, as `bench` is")
    if given is None and config.policy == WITH_MEMORY and (ahead_s or not memory):
        config = changed(config, policy=WITH_PREVIEW if ahead_s else ON_THE_STATE)
    if not (policy := _policy_to_adapt(config, given)):
        return Start(None, memory, ahead_s or 0.0)
    memory = memory and WEIGHTS in policy.metadata
    if ahead_s and not memory:
        raise InputError(f"{policy.name} cannot learn to see ahead; give --from {WITH_PREVIEW} or none")
    seen_s = preview_s(policy.inputs) if ahead_s is None and memory else ahead_s
    return Start(str(policy.path and policy.path.resolve()), memory, seen_s or 0.0)


def _policy_to_adapt(config: Config, given: str | None) -> Policy | None:
    if given is None:
        try:
            policy = load_policy(FROM_CONFIG, config)
        except InputError:  # such as a policy for another rate, or the one that is about to be trained
            return None
        return policy if policy and policy.path and policy.notes else None
    if given.lower() == "none":
        return None
    policy = load_policy(given, config)
    if not policy or not policy.path or policy.path.suffix == ".py":
        raise InputError(f"--from takes an ONNX file or `none`, not {given!r}")
    return policy
