"""Safe DDPG: Algorithm 1 of Li, Chu and Kalabić. The environment holds the gate; JAX does the updates."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from controller.arrays import Floats
from hil.learning.ddpg.explorer import Explorer
from hil.learning.environment import Observation
from hil.learning.network import Actor, Layers, init_layers, mlp

Env = gymnasium.Env[Observation, Observation]

HIDDEN = (64, 64)
BATCH = 64
BURST = 50  # updates are run this many at a time, as one compiled call
CAPACITY = 1_000_000
CLIP = 1.5
DISCOUNT = 0.95
ACTOR_RATE, CRITIC_RATE, TARGET_RATE = 3e-4, 1e-3, 0.01

_ADAM = optax.scale_by_adam()


@dataclass(frozen=True)
class Tuning:
    penalty: float = 100.0  # G
    noise: float = 0.2  # σ at the start, as a share of the action range


class Networks(NamedTuple):
    actor: Layers
    critic: Layers


class Learner(NamedTuple):
    online: Networks
    target: Networks
    optimiser: Any


Memory = tuple[Learner, Actor, NDArray[np.float32], int]


class Agent:
    """An actor, its critic and their replay buffer. `typical` [2, inputs] is what is normalised to ±1."""

    def __init__(self, typical: Floats, action_n: float, tuning: Tuning, seed: int) -> None:
        low, high = typical.astype(np.float32)
        actor_key, critic_key = jax.random.split(jax.random.key(seed))
        networks = Networks(
            init_layers(actor_key, (len(low), *HIDDEN, 1)),
            init_layers(critic_key, (len(low) + 1, *HIDDEN, 1)),
        )
        self.tuning = tuning
        self.learner = Learner(networks, networks, _ADAM.init(networks))
        spread = np.where(high > low, (high - low) / 2, np.float32(1))
        self._blank = Actor([], (high + low) / 2, spread, (-action_n, action_n), CLIP)
        self._buffer = np.empty((CAPACITY, 2 * len(low) + 3), dtype=np.float32)
        self._remembered = 0

    @property
    def actor(self) -> Actor:
        return replace(self._blank, layers=self.learner.online.actor)

    @property
    def experience(self) -> NDArray[np.float32]:
        """Rows of observation, next observation, action in newtons, reward, and 0 if it ended the episode."""
        return self._buffer[: self._remembered]

    @property
    def memory(self) -> Memory:
        """All that a checkpoint must hold. The weights mean nothing without their normalisation."""
        return self.learner, self._blank, self.experience, self._remembered

    @memory.setter
    def memory(self, memory: Memory) -> None:
        self.learner, self._blank, experience, remembered = memory
        self._buffer[: len(experience)], self._remembered = experience, int(remembered)

    def remember(
        self,
        before: Observation,
        after: Observation,
        proposed_n: float,
        applied_n: float,
        reward: float,
        refused: bool,
        terminated: bool = False,
    ) -> None:
        """Lines 14 to 17: what happened, and for a refused action the virtual experience too."""
        virtual = [(proposed_n, min(-self.tuning.penalty, reward))] if refused else []
        for outcome in [(applied_n, reward), *virtual]:
            row = *before.tolist(), *after.tolist(), *outcome, not terminated
            self._buffer[self._remembered % CAPACITY] = row
            self._remembered += 1

    def update(self, random: np.random.Generator, pace: float = 1.0) -> None:
        """Line 18, BURST times. `pace` scales the learning rates."""
        batches = self._buffer[random.integers(0, len(self.experience), (BURST, BATCH))]
        self.learner = _update(self.learner, self._blank, batches, pace)

    def noise(self, pace: float) -> float:
        """σ, which falls to a quarter as `pace` falls from 1 to 0."""
        return self.tuning.noise * (1 + 3 * pace) / 4

    def learn(self, env: Env, seed: int, pace: float = 1.0) -> list[dict[str, Any]]:
        """Lines 3 to 19: an exploring episode, with an update for each step. Returns the infos."""
        random = np.random.default_rng([seed, 0])
        explorer = Explorer(self.actor, self.noise(pace), int(random.integers(2**63)))
        before, info = env.reset(seed=seed)
        infos, ended = [info], False
        while not ended:
            proposed_n = explorer(before)
            after, reward, terminated, truncated, info = env.step(np.array([proposed_n]))
            applied_n, refused = info.get("applied_n", proposed_n), info.get("refused", False)
            self.remember(before, after, proposed_n, applied_n, float(reward), refused, terminated)
            before, ended = after, terminated or truncated
            if len(infos) % BURST == 0 or ended:
                self.update(random, pace)
                explorer.follow(self.actor)
            infos.append(info)
        return infos


@jax.jit
def _update(learner: Learner, blank: Actor, batches: jax.Array, pace: float) -> Learner:
    def act(layers: Layers, state: jax.Array) -> jax.Array:
        return replace(blank, layers=layers).unit_action(state)

    def value(layers: Layers, state: jax.Array, action: jax.Array) -> jax.Array:
        return mlp(layers, jnp.column_stack([state, action]))[:, 0]

    def step(learner: Learner, batch: tuple[jax.Array, ...]) -> tuple[Learner, None]:
        online, target, optimiser = learner
        state, next_state, action, reward, goes_on = batch
        next_value = value(target.critic, next_state, act(target.actor, next_state))
        wanted = reward + goes_on * DISCOUNT * next_value

        def actor_loss(actor: Layers) -> jax.Array:
            return -value(online.critic, state, act(actor, state)).mean()

        def critic_loss(critic: Layers) -> jax.Array:
            """Huber's, or the few experiences at -G would drown all the others."""
            return optax.huber_loss(value(critic, state, action), wanted).mean()

        gradients = Networks(jax.grad(actor_loss)(online.actor), jax.grad(critic_loss)(online.critic))
        steps, optimiser = _ADAM.update(gradients, optimiser)
        online = Networks(
            optax.tree.add_scale(online.actor, -pace * ACTOR_RATE, steps.actor),
            optax.tree.add_scale(online.critic, -pace * CRITIC_RATE, steps.critic),
        )
        return Learner(online, optax.incremental_update(online, target, TARGET_RATE), optimiser), None

    before, after = map(blank.normalise, jnp.split(batches[..., :-3], 2, axis=-1))
    action_n, reward, goes_on = jnp.moveaxis(batches[..., -3:], -1, 0)
    return jax.lax.scan(step, learner, (before, after, action_n / blank.range_n[1], reward, goes_on))[0]
