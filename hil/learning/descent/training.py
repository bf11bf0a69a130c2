"""Descent, from the teacher's copy to the checkpoint that rides best."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from controller.design import design_of
from controller.policies.linear import Gains
from controller.sets import Progress
from hil.learning.baselines import retuned_gain
from hil.learning.checkpoint import load_checkpoint, save_checkpoint
from hil.learning.curves import Curves, Row
from hil.learning.descent.curriculum import Curriculum
from hil.learning.descent.imitation import imitate, quiet_at_rest
from hil.learning.descent.loss import Loss
from hil.learning.descent.surrogate import Cars, Motion, Surrogate
from hil.learning.export import export_policy
from hil.learning.folder import POLICY, START
from hil.learning.network import Actor, Layers
from hil.learning.settings import Settings

UPDATES = 2000
CHECKPOINTS = 9  # the first is the teacher's copy, so that adapting never loses what it started with
LEARNING_RATE = 2e-3


class _Learner(NamedTuple):
    """All that one update hands to the next."""

    layers: Layers
    optimiser: Any
    motion: Motion


def train_by_descent(settings: Settings, folder: Path, progress: Progress) -> Curves:
    """The folder's policy is always the best so far. A curve's score is with the real gate."""
    config, seed, updates = settings.config, settings.seed, settings.updates or UPDATES
    checkpoint, lqr_gain = folder / "descent.npz", design_of(config).lqr_gain
    progress("Preparing roads and a teacher", 0, updates)
    curriculum = Curriculum(config, settings.station, settings.road, seed)
    teacher = (
        folder / START if settings.start else Gains(lqr_gain - retuned_gain(curriculum.lessons[0].course))
    )
    visited = curriculum.visit(teacher)
    actor = imitate(visited, jax.random.key(seed))
    learner, step = _descent(actor, Surrogate(config), curriculum.loss(visited), updates, seed)
    curve: list[Row] = []
    if checkpoint.exists():
        learner, notes = load_checkpoint(checkpoint, like=learner)
        curve = notes["curve"]

    judged_at, losses = np.linspace(1, updates, CHECKPOINTS).round(), []
    stretches = enumerate(curriculum.stretches(), start=1)
    for update, stretch in islice(stretches, curve[-1]["update"] if curve else 0, updates):
        learner, loss = step(learner, *stretch, update)
        losses.append(float(loss))
        if update in judged_at:
            trained = quiet_at_rest(actor, learner.layers)
            score = curriculum.score(trained)
            if all(score < row["score"] for row in curve):
                export_policy(
                    trained, folder / POLICY, config, _made_by(settings, curriculum, update, updates)
                )
            curve.append({"update": update, "loss": float(np.mean(losses)), "score": score})
            losses.clear()
            save_checkpoint(checkpoint, learner, {"curve": curve})
        progress("Training", update, updates)
    return {"descent": curve}


def _descent(
    actor: Actor, surrogate: Surrogate, loss_on: Loss, updates: int, seed: int
) -> tuple[_Learner, Callable[..., tuple[_Learner, jax.Array]]]:
    """The learner at the start, and the update that takes it over one stretch of road."""
    rate = optax.warmup_cosine_decay_schedule(0, LEARNING_RATE, max(updates // 20, 1), updates + 1)
    adam = optax.apply_if_finite(optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rate)), updates)

    def loss_of(layers: Layers, cars: Cars, motion: Motion, road_mps: Any, key: Any) -> Any:
        motion, trace = surrogate.drive(quiet_at_rest(actor, layers), cars, motion, road_mps, key)
        return loss_on(trace, road_mps), motion

    @jax.jit
    def step(learner: _Learner, cars: Cars, road_mps: Any, from_rest: bool, update: int) -> Any:
        motion = jax.tree.map(lambda part: jnp.where(from_rest, 0, part), learner.motion)
        stretch = cars, motion, road_mps, jax.random.fold_in(jax.random.key(seed), update)
        (loss, motion), slope = jax.value_and_grad(loss_of, has_aux=True)(learner.layers, *stretch)
        change, optimiser = adam.update(slope, learner.optimiser)
        return _Learner(optax.apply_updates(learner.layers, change), optimiser, motion), loss

    return _Learner(actor.layers, adam.init(actor.layers), surrogate.at_rest(len(loss_on.discomfort))), step


def _made_by(settings: Settings, curriculum: Curriculum, update: int, updates: int) -> str:
    teacher = Path(settings.start).name if settings.start else "a retuned LQR gain"
    roads = ", ".join(lesson.course.name for lesson in curriculum.lessons)
    return (
        f"jounce train, by descent through the model from {teacher}: roads {roads}; seed {settings.seed}; "
        f"update {update} of {updates}, which rode best with the gate on"
    )
