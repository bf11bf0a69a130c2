"""Training by gradients through the model, which makes the shipped policies.

A network first copies a teacher: a retuned gain, or the policy to adapt. It then descends on the surrogate's
discomfort, over scattered cars. Each checkpoint is ridden with the real gate, and the best one is kept.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from controller.arrays import Floats
from controller.config import Config
from controller.set_store import sets_for
from controller.sets import Progress
from hil.learning.aims import Aims
from hil.learning.checkpoint import load_checkpoint, save_checkpoint
from hil.learning.export import export_policy
from hil.learning.network import Actor, Layers, init_layers
from hil.learning.retune import Gains, retuned_gain
from hil.learning.surrogate import Cars, Motion, Surrogate
from hil.learning.syllabus import Syllabus
from hil.station import Station, load_station

HIDDEN = (32, 32)
UPDATES = 2000
CHECKPOINTS = 9  # the first is the teacher's copy, so that adapting never loses what it started with
LEARNING_RATE = 2e-3
IMITATION_STEPS, IMITATION_BATCH = 3000, 256


class _Learner(NamedTuple):
    """All that one update hands to the next."""

    layers: Layers
    optimiser: Any
    motion: Motion


def train_by_descent(
    config: Config,
    path: Path,
    *,
    start: str | Path | None = None,
    roads: Sequence[str] | None = None,
    updates: int | None = None,
    seed: int = 0,
    station: Path | Station | None = None,
    checkpoint: Path | None = None,
    progress: Progress | None = None,
) -> list[dict[str, float]]:
    """Train a policy for `config`, going on from `checkpoint` if that exists. `path` holds the best so far.

    Returns the learning curve: each checkpoint's update, surrogate loss and score with the real gate.
    """
    report, updates = progress or (lambda *_: None), updates or UPDATES
    sets = sets_for(config, progress)
    report("Preparing roads and a teacher", 0, updates)
    syllabus = Syllabus(config, sets, load_station(station), roads, seed)
    visited = syllabus.visit(start or Gains(sets.gain - retuned_gain(syllabus.lessons[0].course)))
    actor = _imitate(visited, jax.random.key(seed))
    learner, step = _descent(actor, Surrogate(config), syllabus.aims(visited), updates, seed)
    curve: list[dict[str, float]] = []
    if checkpoint and checkpoint.exists():
        learner, notes = load_checkpoint(checkpoint, like=learner)
        curve = notes["curve"]

    teacher = Path(start).name if start else "a retuned LQR gain"
    names = ", ".join(lesson.course.name for lesson in syllabus.lessons)
    made_by = f"jounce train, by descent through the model from {teacher}: roads {names}; seed {seed}"
    judged_at, losses = np.linspace(1, updates, CHECKPOINTS).round(), []
    stretches = enumerate(syllabus.stretches(), start=1)
    for update, stretch in islice(stretches, int(curve[-1]["update"]) if curve else 0, updates):
        learner, loss = step(learner, *stretch, update)
        losses.append(float(loss))
        if update in judged_at:
            trained = _quiet_at_rest(actor, learner.layers)
            score = syllabus.score(trained)
            if all(score < point["score"] for point in curve):
                chosen = f"update {update} of {updates}, which rode best with the gate on"
                export_policy(trained, path, config, f"{made_by}; {chosen}")
            curve.append({"update": update, "loss": float(np.mean(losses)), "score": score})
            losses.clear()
            if checkpoint:
                save_checkpoint(checkpoint, learner, {"curve": curve})
        report("Training", update, updates)
    return curve


def _descent(
    actor: Actor, surrogate: Surrogate, aims: Aims, updates: int, seed: int
) -> tuple[_Learner, Callable[..., tuple[_Learner, jax.Array]]]:
    """The learner at the start, and the update that takes it over one stretch of road."""
    rate = optax.warmup_cosine_decay_schedule(0, LEARNING_RATE, updates // 20, updates + 1)
    adam = optax.apply_if_finite(optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rate)), updates)

    def loss_of(layers: Layers, cars: Cars, motion: Motion, road_mps: Any, key: Any) -> Any:
        motion, trace = surrogate.drive(_quiet_at_rest(actor, layers), cars, motion, road_mps, key)
        return aims.loss(trace, road_mps), motion

    @jax.jit
    def step(learner: _Learner, cars: Cars, road_mps: Any, from_rest: bool, update: int) -> Any:
        motion = jax.tree.map(lambda part: jnp.where(from_rest, 0, part), learner.motion)
        stretch = cars, motion, road_mps, jax.random.fold_in(jax.random.key(seed), update)
        (loss, motion), slope = jax.value_and_grad(loss_of, has_aux=True)(learner.layers, *stretch)
        change, optimiser = adam.update(slope, learner.optimiser)
        return _Learner(optax.apply_updates(learner.layers, change), optimiser, motion), loss

    return _Learner(actor.layers, adam.init(actor.layers), surrogate.at_rest(len(aims.discomfort))), step


def _quiet_at_rest(actor: Actor, layers: Layers) -> Actor:
    """The actor with these layers, and the last bias that makes it propose nothing at rest."""
    weights, bias = layers[-1]
    at_rest = replace(actor, layers=layers).unit_action(jnp.zeros(len(actor.centre)))
    return replace(actor, layers=[*layers[:-1], (weights, bias - at_rest)])


def _imitate(visited: Floats, key: jax.Array) -> Actor:
    """An actor that proposes what the teacher did; `visited` [ticks, 5] holds states and proposals."""
    size = np.sqrt(np.mean(visited**2, axis=0))
    size[4] = max(size[4], 0.1)  # a teacher may propose nothing
    seen, wanted = np.hsplit(visited / size, [4])
    layers = _carrying(np.linalg.lstsq(seen, wanted[:, 0])[0], key)
    actor = Actor(layers, np.zeros(4), size[:4], (-float(size[4]), float(size[4])), bound=None)
    optimiser = optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, IMITATION_STEPS))

    def miss(layers: Layers, rows: jax.Array) -> jax.Array:
        proposed = _quiet_at_rest(actor, layers).unit_action(jnp.asarray(seen)[rows])
        return optax.huber_loss(proposed, jnp.asarray(wanted)[rows, 0], delta=0.05).mean()

    def step(carried: tuple[Layers, Any], rows: jax.Array) -> tuple[Any, None]:
        layers, memory = carried
        change, memory = optimiser.update(jax.grad(miss)(layers, rows), memory)
        return (optax.apply_updates(layers, change), memory), None

    batches = jax.random.randint(key, (IMITATION_STEPS, IMITATION_BATCH), 0, len(seen))
    return replace(actor, layers=jax.lax.scan(step, (layers, optimiser.init(layers)), batches)[0][0])


def _carrying(gain: Floats, key: jax.Array) -> Layers:
    """Random layers, but for two units in each that carry a linear gain, as relu(z) - relu(-z)."""
    layers = [(np.array(weights), np.array(bias)) for weights, bias in init_layers(key, [4, *HIDDEN, 1])]
    both = np.array([1.0, -1.0])
    for weights, bias in layers[:-1]:
        weights[:, :2] = bias[:2] = 0
    layers[0][0][:, :2] = np.outer(gain, both)
    for weights, _ in layers[1:-1]:
        weights[:2, :2] = np.outer(both, both)
    layers[-1][0][:2, 0] = both
    return layers
