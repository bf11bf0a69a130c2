"""MBPO (Janner and others, 2019): an actor-critic learns from short imagined rollouts off real states.

It departs from the paper's SAC in two ways. The actor's noise has a fixed size and earns nothing, as in TD3.
And the two critics learn only what follows a step: the step's own reward comes from the model.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from controller.arrays import Floats
from hil.learning.model_based.ensemble import MEMBERS, Ensemble
from hil.learning.model_based.task import Steps, Task
from hil.learning.model_based.whitening import Whitening
from hil.learning.network import Actor, Layers, init_layers, mlp

HIDDEN = (48, 48)
ROUNDS = 20  # after each real episode; a round is new rollouts, and then updates on them
BRANCHES, ROLLOUT_STEPS = 512, 4  # for each member
UPDATES, BATCH = 100, 64  # the batch too is each member's
LEARNING_RATE, TARGET_RATE = 2e-3, 0.05


class Networks(NamedTuple):
    actor: Layers
    critics: tuple[Layers, ...]


class Learner(NamedTuple):
    networks: Networks
    seen: Whitening  # of what the actor sees
    judged: Whitening  # of that and the action, for the critics


class Mbpo:
    """`learner` and `steps` are all that a checkpoint must hold. It starts by proposing nothing."""

    def __init__(self, task: Task, seed: int = 0) -> None:
        width, (actor_key, *critic_keys) = len(task.observed), jax.random.split(jax.random.key(seed), 3)
        networks = Networks(
            init_layers(actor_key, (width, *HIDDEN, 1), last_scale=0),
            tuple(init_layers(key, (width + 1, *HIDDEN, 1)) for key in critic_keys),
        )
        self.task, self.steps = task, Steps.none(len(task.inputs))
        self.learner = Learner(networks, Whitening.of(np.eye(width)), Whitening.of(np.eye(width + 1)))

    @property
    def actor(self) -> Actor:
        """On observations in SI units."""
        networks, seen, _ = self.learner
        (weights, biases), *rest = networks.actor
        spread = np.linalg.norm(seen.root, axis=0)
        layers = [(spread[:, None] * seen.inverse @ weights, biases), *rest]
        return replace(_blank(self.task), layers=layers, centre=seen.centre, spread=spread)

    def propose(self, observations: Floats) -> Floats:
        return np.asarray(_propose(self.task, self.learner, observations))

    def learn(self, steps: Steps, random: np.random.Generator) -> None:
        """From one more episode."""
        task, (networks, old_seen, old_judged), is_first = self.task, self.learner, not len(self.steps.before)
        self.steps = self.steps.joined(steps)
        rows = random.integers(len(self.steps.before), size=ROUNDS * MEMBERS * BRANCHES)
        starts = self.steps.before[rows]
        if task.saute:  # the car's motion does not depend on these, so any of them could have been
            starts = np.column_stack([starts, *task.saute.draw(random, len(starts))])
        seen, judged = (
            Whitening.of(starts),
            Whitening.of(np.column_stack([starts, self.steps.action_n[rows]])),
        )
        if not is_first:
            critics = tuple(judged.adopt(critic, old_judged) for critic in networks.critics)
            networks = Networks(seen.adopt(networks.actor, old_seen), critics)
        learner, starts = Learner(networks, seen, judged), starts.reshape(ROUNDS, MEMBERS, BRANCHES, -1)
        key = jax.random.key(random.integers(2**32))
        self.learner = learner._replace(
            networks=_improve(task, task.fit(self.steps, random), learner, starts, key)
        )


def _blank(task: Task) -> Actor:
    return Actor([], 0.0, 1.0, (-task.action_n, task.action_n), bound="clip")


@partial(jax.jit, static_argnums=0)
def _propose(task: Task, learner: Learner, observations: jax.Array) -> jax.Array:
    return replace(_blank(task), layers=learner.networks.actor)(learner.seen(observations))


@partial(jax.jit, static_argnums=0)
def _improve(task: Task, learnt: Ensemble, learner: Learner, starts: jax.Array, key: jax.Array) -> Networks:
    networks, seen, judged = learner
    adam = optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, ROUNDS * UPDATES))

    def act(actor: Layers, observation: jax.Array) -> jax.Array:
        return replace(_blank(task), layers=actor)(seen(observation))

    def to_come(critics: tuple[Layers, ...], observation: jax.Array, action_n: jax.Array) -> jax.Array:
        """By each critic: the discounted rewards after this step."""
        both = judged(jnp.concatenate([observation, action_n[..., None]], axis=-1))
        return jnp.stack([mlp(critic, both)[..., 0] for critic in critics])

    def worth(actor: Layers, critics: Any, observation: jax.Array, noise: jax.Array) -> jax.Array:
        """Q of the actor's action."""
        action_n = act(actor, observation)
        _, reward = task.imagine(learnt, observation, action_n, noise)
        return reward + to_come(critics, observation, action_n).min(axis=0)

    def branch(actor: Layers, observation: jax.Array, key: jax.Array) -> tuple[jax.Array, Any]:
        for_actor, for_model = jax.random.split(key)
        action_n = act(actor, observation) + task.noise_n * jax.random.normal(for_actor, (MEMBERS, BRANCHES))
        after, _ = task.imagine(learnt, observation, action_n, task.chance(for_model, MEMBERS, BRANCHES))
        return jnp.roll(after, 1, axis=0), (observation, action_n, after)  # another member takes each on

    def update(carried: tuple[Networks, Any, Any], batch: list[jax.Array]) -> tuple[Any, None]:
        (online, targets, optimiser), (observation, action_n, after, noise) = carried, batch
        wanted = task.discount * worth(online.actor, targets, after, noise)

        def loss(networks: Networks) -> jax.Array:
            miss = optax.huber_loss(to_come(networks.critics, observation, action_n) - wanted)
            return miss.mean() - worth(networks.actor, online.critics, observation, noise).mean()

        change, optimiser = adam.update(jax.grad(loss)(online), optimiser)
        online = optax.apply_updates(online, change)
        return (online, optax.incremental_update(online.critics, targets, TARGET_RATE), optimiser), None

    def one_round(carried: tuple[Networks, Any, Any], given: tuple[jax.Array, jax.Array]) -> tuple[Any, None]:
        real, (to_branch, to_pick, to_imagine) = given[0], jax.random.split(given[1], 3)
        keys = jax.random.split(to_branch, ROLLOUT_STEPS)
        _, imagined = jax.lax.scan(partial(branch, carried[0].actor), real, keys)
        rows = jax.random.randint(to_pick, (UPDATES, MEMBERS, BATCH), 0, ROLLOUT_STEPS * MEMBERS * BRANCHES)
        batches = [jax.lax.collapse(each, 0, 3)[rows] for each in imagined]
        return jax.lax.scan(update, carried, [*batches, task.chance(to_imagine, *rows.shape)])

    carried = networks, networks.critics, adam.init(networks)
    return jax.lax.scan(one_round, carried, (starts, jax.random.split(key, ROUNDS)))[0][0]
