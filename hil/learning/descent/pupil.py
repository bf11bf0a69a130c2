"""What descent changes in a network on the state alone, which starts as a teacher's copy."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import optax

from controller.design import design_of
from controller.policies.linear import Gains
from hil.learning.baselines import retuned_gain
from hil.learning.descent.curriculum import Curriculum
from hil.learning.descent.imitation import imitate, quiet_at_rest
from hil.learning.descent.surrogate import Motion, Surrogate
from hil.learning.export import export_policy
from hil.learning.network import Layers
from hil.learning.settings import Settings


class OnTheState:
    learning_rate, updates, checkpoints = 2e-3, 2000, 9

    def __init__(self, settings: Settings, start: Path | None) -> None:
        self._config, self._surrogate = settings.config, Surrogate(settings.config)
        curriculum = Curriculum(
            self._config, settings.station, settings.road, settings.seed, settings.tyre_weight
        )
        self.stretches, self.mark = curriculum.stretches, curriculum.mark
        self.roads = [lesson.course.name for lesson in curriculum.lessons]
        self.teacher = Path(settings.start).name if settings.start else "a retuned LQR gain"
        lqr_gain = design_of(self._config).lqr_gain
        visited = curriculum.visit(start or Gains(lqr_gain - retuned_gain(curriculum.lessons[0].course)[0]))
        self._actor, self._loss = imitate(visited, jax.random.key(settings.seed)), curriculum.loss(visited)
        self.weights, self.motion = self._actor.layers, self._surrogate.at_rest(len(self._loss.discomfort))

    def optimiser(self, rate: optax.Schedule) -> optax.GradientTransformation:
        return optax.chain(optax.clip_by_global_norm(1.0), optax.adam(rate))

    def loss(self, layers: Layers, motion: Motion, stretch: Any, key: jax.Array) -> tuple[jax.Array, Motion]:
        cars, road_mps, from_rest = stretch
        motion = jax.tree.map(lambda part: jnp.where(from_rest, 0, part), motion)
        motion, trace = self._surrogate.drive(quiet_at_rest(self._actor, layers), cars, motion, road_mps, key)
        return self._loss(trace, road_mps), motion

    def export(self, layers: Layers, path: Path, made_by: str) -> None:
        export_policy(quiet_at_rest(self._actor, layers), path, self._config, made_by)
