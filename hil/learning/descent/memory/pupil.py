"""What descent changes in a policy with memory: the isolator's tuning, and its guide."""

import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax

from controller.design import design_of
from controller.errors import InputError
from controller.policies.guide import PER_MOTION, TAPS, Guidance, Guide
from controller.policies.isolator import Isolator, Tuning
from controller.policies.naming import preview_s
from controller.policies.onnx import OnnxPolicy
from hil.learning.curves import Row
from hil.learning.descent.memory import ideal, surrogate
from hil.learning.descent.memory.curriculum import Curriculum, Lesson
from hil.learning.descent.memory.loss import Loss
from hil.learning.descent.memory.surrogate import Motion
from hil.learning.export import export_cell
from hil.learning.settings import Settings
from hil.station.settings import ENCODERS

WEIGHTS = "weights"  # in a file's metadata: what its matrices were made from
UNITS = 24
UPDATES_AFRESH, UPDATES_TO_ADAPT = 1000, 600
ADAPTING_PACE = 0.4  # of the isolator, which carries over well and can learn to chatter

Weights = tuple[Tuning, Guidance]


class WithMemory:
    """The guide learns over whole laps with perfect isolation, and the isolator over stretches in detail.

    Kept apart, each gets a clean gradient: the guide's reaches over seconds, and the isolator's is not
    drowned by the limits.
    """

    learning_rate, checkpoints = 0.015, 3

    def __init__(self, settings: Settings, start: Path | None) -> None:
        self._config = config = settings.config
        self._guide = Guide(config.rate_hz, settings.preview_s)
        self._isolator = Isolator(design_of(config), self._guide)
        self._ahead_ticks = np.rint(self._guide.ahead_s * config.rate_hz).astype(int)
        self._counts_m = [settings.station.wiring.scale(role) for role in ENCODERS]
        weights = _afresh(settings.seed)
        if start:
            weights = _weights_in(OnnxPolicy(start, config, 1), weights, preview_s(self._isolator.inputs))
        ahead_ticks = self._ahead_ticks.max(initial=0)
        self._curriculum = curriculum = Curriculum(
            config, settings.station, settings.road, settings.seed, ahead_ticks
        )
        self._loss = Loss(config, curriculum.kinds, settings.tyre_weight)
        self.stretches, self.roads = curriculum.lessons, [kind.name for kind in curriculum.kinds]
        self.teacher = Path(settings.start).name if settings.start else "the hand-made isolator"
        self._tuning_pace = ADAPTING_PACE if start else 1.0
        self.updates = UPDATES_TO_ADAPT if start else UPDATES_AFRESH
        self.weights = jax.tree.map(lambda part: jnp.asarray(part, jnp.float32), weights)
        self.motion = surrogate.at_rest(next(self.stretches()).stretch.cars, self._isolator.cell(*weights))

    def optimiser(self, rate: optax.Schedule) -> optax.GradientTransformation:
        paced = optax.masked(optax.scale(self._tuning_pace), (True, False))
        return optax.chain(optax.clip_by_block_rms(0.1), optax.adam(rate), paced)

    def loss(
        self, weights: Weights, motion: Motion, lesson: Lesson, key: jax.Array
    ) -> tuple[jax.Array, Motion]:
        (tuning, guidance), config, (cars, plate_m, command_m, lqr) = weights, self._config, lesson.stretch
        motion = jax.tree.map(lambda part: jnp.where(lesson.from_rest, 0, part.T).T, motion)
        ahead_m = command_m[np.arange(len(plate_m) - 2)[:, None] + self._ahead_ticks].transpose(0, 2, 1)
        cell = self._isolator.cell(tuning, jax.lax.stop_gradient(guidance), jnp)
        motion, trace = surrogate.drive(config, self._counts_m, cell, cars, motion, plate_m, ahead_m, key)
        laps = ideal.drive(config, self._guide, guidance, *lesson.laps[:3])
        guided = self._loss.of_guide(laps, lesson.laps, self._curriculum.lane_kinds)
        return guided + self._loss.of_isolator(trace, lqr), motion

    def export(self, weights: Weights, path: Path, made_by: str) -> None:
        weights = jax.tree.map(lambda part: np.asarray(part, float), weights)
        said = {name: part.tolist() for each in weights for name, part in each._asdict().items()}
        cell, inputs = self._isolator.cell(*weights), self._isolator.inputs
        export_cell(cell, path, self._config, inputs, made_by, {WEIGHTS: json.dumps(said)})

    def mark(self, policy: Path) -> Row:
        curriculum = self._curriculum
        return self._loss.marks(curriculum.ride(policy), curriculum.marking_lqr, curriculum.marking_kinds)


def _afresh(seed: int) -> Weights:
    """A few units start as bump stops that look ahead by 20 to 90 ms, and a brake. The rest are random."""
    net_in, net_out = np.random.default_rng(seed).normal(size=(UNITS, len(PER_MOTION))) * 0.4, np.zeros(UNITS)
    net_in[:, -TAPS:] /= 2
    net_in[:5] = 0
    for unit, ahead_s in enumerate([0.02, 0.04, 0.06, 0.09]):
        net_in[unit, [0, 1, 3, 4]] = 0.8, ahead_s / 0.15, -ahead_s / 0.15, -ahead_s / 0.1
    net_in[4, 1], net_out[:5] = 1.5, -0.6
    return Tuning(), Guidance(net_in=net_in, net_out=net_out)


def _weights_in(policy: OnnxPolicy, afresh: Weights, sees_s: float) -> Weights:
    """A guide that was made for another preview is no guide, so that part starts afresh."""
    try:
        said = json.loads(policy.metadata[WEIGHTS])
        tuning, guidance = (
            [np.array(said[name], float).reshape(like.shape) for name, like in each._asdict().items()]
            for each in afresh
        )
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{policy.name} does not hold the weights that it was made from; give --from none"
        ) from None
    return Tuning(*tuning), Guidance(*guidance) if preview_s(policy.inputs) == sees_s else afresh[1]
