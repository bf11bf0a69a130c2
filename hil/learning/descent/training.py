"""Descent, from the starting policy to the checkpoint that rides best."""

import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from controller.sets import Progress
from hil.learning.checkpoint import load_checkpoint, save_checkpoint
from hil.learning.curves import Curves, Row
from hil.learning.descent.memory.pupil import WithMemory
from hil.learning.descent.pupil import OnTheState
from hil.learning.folder import POLICY, START
from hil.learning.settings import Settings

Pupil = OnTheState | WithMemory


class _Learner(NamedTuple):
    """All that one update hands to the next."""

    weights: Any
    optimiser: Any
    motion: Any


def train_by_descent(settings: Settings, folder: Path, progress: Progress) -> Curves:
    """The folder's policy is always the best so far. A curve's score is with the real gate."""
    progress("Preparing roads and a teacher", 0, settings.updates or 1)
    pupil = (WithMemory if settings.memory else OnTheState)(
        settings, folder / START if settings.start else None
    )
    checkpoint, updates = folder / "descent.npz", settings.updates or pupil.updates
    learner, step = _descent(pupil, updates, settings.seed)
    curve: list[Row] = []
    if checkpoint.exists():
        learner, notes = load_checkpoint(checkpoint, like=learner)
        curve = notes["curve"]

    # The first is the starting policy, so that adapting never loses what it started with.
    judged_at, losses = np.linspace(1, updates, pupil.checkpoints).round(), []
    stretches = enumerate(pupil.stretches(), start=1)
    for update, stretch in islice(stretches, curve[-1]["update"] if curve else 0, updates):
        learner, loss = step(learner, stretch, update)
        losses.append(float(loss))
        if update in judged_at:
            with tempfile.TemporaryDirectory() as scratch:
                pupil.export(learner.weights, draft := Path(scratch, POLICY), "a checkpoint")
                marks = pupil.mark(draft)
            if all(marks["score"] < row["score"] for row in curve):
                pupil.export(learner.weights, folder / POLICY, _made_by(settings, pupil, update, updates))
            curve.append({"update": update, "loss": float(np.mean(losses)), **marks})
            losses.clear()
            save_checkpoint(checkpoint, learner, {"curve": curve})
        progress("Training", update, updates)
    return {"descent": curve}


def _descent(
    pupil: Pupil, updates: int, seed: int
) -> tuple[_Learner, Callable[..., tuple[_Learner, jax.Array]]]:
    """The learner at the start, and the update that takes it over one stretch of road."""
    rate = optax.warmup_cosine_decay_schedule(0, pupil.learning_rate, max(updates // 20, 1), updates + 1)
    adam = optax.apply_if_finite(pupil.optimiser(rate), updates)

    @jax.jit
    def step(learner: _Learner, stretch: Any, update: int) -> Any:
        given = learner.weights, learner.motion, stretch, jax.random.fold_in(jax.random.key(seed), update)
        (loss, motion), slope = jax.value_and_grad(pupil.loss, has_aux=True)(*given)
        change, optimiser = adam.update(slope, learner.optimiser)
        return _Learner(optax.apply_updates(learner.weights, change), optimiser, motion), loss

    return _Learner(pupil.weights, adam.init(pupil.weights), pupil.motion), step


def _made_by(settings: Settings, pupil: Pupil, update: int, updates: int) -> str:
    tyre = f"tyre weight {settings.tyre_weight:g}; " if settings.tyre_weight else ""
    return (
        f"jounce train, by descent through the model from {pupil.teacher}: roads {', '.join(pupil.roads)}; "
        f"{tyre}seed {settings.seed}; update {update} of {updates}, which rode best with the gate on"
    )
