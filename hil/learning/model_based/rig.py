"""MBPO on a rig. A step is one tick, since friction changes its sign within a few of them."""

import math
import tempfile
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from controller.arrays import Floats
from controller.design import Design, design_of
from controller.model import STATES
from controller.policies.naming import ACCELEROMETER
from controller.sets import Progress
from controller.signals import ESTIMATE, OVERRIDES
from hil.learning.checkpoint import load_checkpoint, save_checkpoint
from hil.learning.curves import Curves, Row
from hil.learning.environment import force_limit_n
from hil.learning.episodes import TRAINING_SEED
from hil.learning.folder import POLICY, START
from hil.learning.model_based.mbpo import Mbpo
from hil.learning.model_based.on_top import Shaking, export_on_top
from hil.learning.model_based.task import LAST_FORCE, ROAD_VELOCITY, START_N, Steps, Task
from hil.learning.rig import EPISODES, Rig
from hil.learning.settings import Settings
from hil.runs.replayed import Replayed
from hil.runs.run import Run

ACTION_SHARE = 0.25  # of the force limit: enough to cancel the spring on a rough road
SHAKING_SHARE = 0.04  # of the action range, as an RMS in the first episode; it falls to half
DISCOUNT, IMAGINED_NOISE_N = 0.9, 0.3
SOFT_RAD_PER_S = 3.0
STEP_MPS2_PER_N = 0.25  # what a step of force is as bad as
SMALL_MPS2 = 0.2  # the reward is quadratic in errors below this, and linear above

RMS = "rms_body_accel_mps2"
_TRAVEL, _BODY = map(STATES.index, ("travel_m", "body_velocity_mps"))


def train_by_mbpo(settings: Settings, folder: Path, progress: Progress, rig: Rig) -> Curves:
    """The folder's policy is always the one that tested best so far, and at first that is the start."""
    config, episodes = settings.config, settings.episodes or EPISODES
    start, checkpoint = folder / START if settings.start else None, folder / "mbpo.npz"
    action_n = settings.action_n or ACTION_SHARE * force_limit_n(config)
    agent = Mbpo(rig_task(design_of(config), action_n, bool(start)), settings.seed)
    curve: list[Row] = []
    if checkpoint.exists():
        (agent.learner, agent.steps), notes = load_checkpoint(checkpoint, like=(agent.learner, agent.steps))
        curve = notes["curve"]

    def write(path: Path, episode: int, shaking: Shaking | None = None) -> Path:
        origin = Path(settings.start).name if settings.start else "LQR"
        made_by = (
            f"jounce train, by MBPO through the gate with the driver {settings.driver}, from {origin}: "
            f"road {Path(settings.road or config.road).name}; seed {settings.seed}; "
            f"episode {episode} of {episodes}"
        )
        export_on_top(agent.actor, agent.task.inputs, start, path, config, made_by, shaking)
        return path

    refused = curve[-1]["refused_actions"] if curve else 0
    with tempfile.TemporaryDirectory() as drafts:
        for episode in range(len(curve), episodes + 1):
            progress("Training mbpo", episode, episodes)
            if episode:
                random = np.random.default_rng([settings.seed, episode])
                shaking = Shaking.drawn(
                    SHAKING_SHARE * action_n * 0.5 ** ((episode - 1) / episodes), config, random
                )
                explorer = write(Path(drafts, "explorer.onnx"), episode - 1, shaking)
                run = rig.explore(explorer, int(random.integers(TRAINING_SEED, 2**63)))
                refused += int(run.labelled("verdict", *OVERRIDES).sum())
                agent.learn(steps_of(run, start), random)
            tested = rig.test(write(Path(drafts, POLICY), episode))
            if all(tested[RMS] < row[RMS] for row in curve):
                write(folder / POLICY, episode)
            curve.append({"episode": episode, **tested, "refused_actions": refused})
            save_checkpoint(checkpoint, (agent.learner, agent.steps), {"curve": curve})
    return {"mbpo": curve}


def rig_task(design: Design, action_n: float, has_start: bool) -> Task:
    """The actor sees every force that the accelerometer has yet to show, and the last that it has shown."""
    past = [f"{LAST_FORCE}@{-age * design.config.tick_s:.12g}" for age in range(1, _felt_after(design))]
    inputs = (*STATES, ROAD_VELOCITY, ACCELEROMETER, LAST_FORCE, *past, *[START_N] * has_start)
    return Task(
        design, inputs, 1, action_n, IMAGINED_NOISE_N, partial(_softness, inputs.index(LAST_FORCE)), DISCOUNT
    )


def steps_of(run: Run, start: Path | None) -> Steps:
    """Each tick at full authority with none missed near it, and the acceleration that its force gave."""
    felt_after, force_n = _felt_after(run.design), run["applied_force_n"]
    state = np.column_stack([run[name] for name in ESTIMATE.names])
    start_n = _proposals_n(run, start) if start else np.zeros(len(run))
    past_n = [np.roll(force_n, age + 1) for age in range(felt_after)]
    seen = np.column_stack([state, run[ROAD_VELOCITY], run[ACCELEROMETER], *past_n, *[start_n] * bool(start)])
    whole = (run["authority"] == 1) & (run["elapsed_ticks"] == 1)
    rows = felt_after + np.flatnonzero(
        np.lib.stride_tricks.sliding_window_view(whole, 2 * felt_after + 1).all(axis=1)
    )
    action_n = force_n + state @ run.design.lqr_gain - start_n
    return Steps(
        seen[rows], action_n[rows], run[ACCELEROMETER][rows + felt_after], force_n[rows], seen[rows + 1]
    )


def _felt_after(design: Design) -> int:
    """The ticks from writing a force to reading its effect: the delay, and one for the accelerometer."""
    return math.ceil(design.model.delay_ticks) + 1


def _softness(last_force: int, inputs: jax.Array, accel_mps2: jax.Array, force_n: jax.Array) -> jax.Array:
    """Highest when the body moves as on a very soft spring, damped against the sky, and the force is smooth.

    That motion is the best for the cost a² + ω⁴ travel², so the critics need not look seconds ahead for it.
    """
    omega = SOFT_RAD_PER_S
    wanted_mps2 = -(omega**2) * inputs[..., _TRAVEL] - math.sqrt(2) * omega * inputs[..., _BODY]
    miss = (accel_mps2 - wanted_mps2) ** 2 + (STEP_MPS2_PER_N * (force_n - inputs[..., last_force])) ** 2
    return SMALL_MPS2 - jnp.sqrt(SMALL_MPS2**2 + miss)


def _proposals_n(run: Run, policy: Path) -> Floats:
    """The adjustment that `policy` alone would have proposed on each of the run's ticks."""
    supervisor = Replayed(run, policy)
    return np.concatenate([supervisor.decide_again(piece)["proposed_n"] for piece in run.pieces()])
