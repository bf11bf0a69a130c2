"""The DDPG agents that Jounce trains, and their training from first episode to last."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import jax
import numpy as np

from controller.model import STATES
from controller.sets import Progress
from hil.learning.checkpoint import load_checkpoint, save_checkpoint
from hil.learning.ddpg import Agent, Env, Tuning, play, typical_range
from hil.learning.environment import SuspensionEnv, force_limit_n
from hil.learning.explorer import Explorer
from hil.learning.job import Job
from hil.learning.saute import SAFETY_INPUTS, RefillingSaute

CHECKPOINTS = 20
TEST_EPISODES = 5
BUDGET_SHARES = (0.125, 0.5)  # of the action range
PRICE = 0.3

Row = dict[str, Any]  # one point of a learning curve


@dataclass(frozen=True)
class Recipe:
    name: str
    action_share: float  # of the force limit
    effort_weight: float  # α
    tuning: Tuning
    episodes: int
    observed: tuple[str, ...] = STATES
    budgeted: bool = False

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.observed + SAFETY_INPUTS * self.budgeted

    def action_n(self, job: Job) -> float:
        return job.action_n or self.action_share * force_limit_n(job.config)


OPT = Recipe("opt", 0.2, 0.2, Tuning(), 100)
SAFE = Recipe("safe", 0.1, 0.5, Tuning(), 100, observed=(*STATES, "jump"))
# Exploring spends the budget too, so there is less of it; and G is on the scale of the exhausted reward.
SAUTE = Recipe("saute", 0.1, 0.2, Tuning(penalty=1.5, noise=0.1), 300, budgeted=True)


class Track(Protocol):
    """Where an agent gathers its experience."""

    def explore(self, agent: Agent, seed: int, pace: float) -> dict[str, int]:
        """Learn from one episode. Returns what to count."""

    def test(self, agent: Agent) -> Row:
        """Ride without noise, on the same roads each time."""


MakeTrack = Callable[[Job, Recipe], Track]


class SimulatedTrack:
    """As in the paper, exploring is gated and testing is not, so the curve shows what the agent knows."""

    def __init__(self, job: Job, recipe: Recipe) -> None:
        self.env = make_env(job, recipe, explore=True)
        self._test_env = make_env(job, recipe, gated=False)

    def explore(self, agent: Agent, seed: int, pace: float) -> dict[str, int]:
        start, *steps = agent.learn(self.env, seed, pace)
        where = "inside" if start["inside_envelope"] else "outside"
        return {
            "refused_actions": sum(step["refused"] for step in steps),
            f"breaks_{where}_envelope": any(step["broke_limit"] for step in steps),
        }

    def test(self, agent: Agent) -> Row:
        episodes = [play(self._test_env, Explorer(agent.actor), seed) for seed in range(TEST_EPISODES)]
        returns = [
            rewards.sum() for _, rewards, steps in episodes if not any(step["broke_limit"] for step in steps)
        ]
        return {
            "return": float(np.mean(returns)) if returns else None,
            "return_std": float(np.std(returns)) if returns else None,
            "violations": TEST_EPISODES - len(returns),
        }


def make_env(job: Job, recipe: Recipe, **gate: Any) -> Env:
    action_n = recipe.action_n(job)
    env = SuspensionEnv(
        job.config,
        station=job.station,
        road=job.road,
        duration_s=job.episode_s,
        inputs=recipe.observed,
        action_n=action_n,
        effort_weight=recipe.effort_weight,
        penalty=None,  # it goes into the virtual experience
        **gate,
    )
    if not recipe.budgeted:
        return env
    budgets_n = job.budgets_n or (BUDGET_SHARES[0] * action_n, BUDGET_SHARES[1] * action_n)
    window_steps = job.config.ticks(job.config.budget.window_s) / env.step_ticks
    return RefillingSaute(env, budgets_n, window_steps, lowest_reward=-recipe.tuning.penalty, price=PRICE)


def train_agent(
    job: Job,
    recipe: Recipe,
    checkpoint: Path,
    progress: Progress,
    make_track: MakeTrack = SimulatedTrack,
) -> tuple[Agent, list[Row]]:
    """The agent and its learning curve. From a checkpoint it goes on exactly as if it had never stopped."""
    track, episodes = make_track(job, recipe), job.episodes or recipe.episodes
    typical = typical_range(make_env(job, recipe, explore=True), job.seed)
    agent = Agent(typical, recipe.action_n(job), recipe.tuning, job.seed)
    first_weight = _mean_weight(agent)
    counts = dict.fromkeys(("refused_actions", "breaks_inside_envelope", "breaks_outside_envelope"), 0)
    curve: list[Row] = []
    if checkpoint.exists():
        agent.memory, notes = load_checkpoint(checkpoint, like=agent.memory)
        curve, counts = notes["curve"], notes["counts"]

    for episode in range(curve[-1]["episode"] + 1 if curve else 0, episodes + 1):
        progress(f"Training {recipe.name}", episode, episodes)
        if episode:
            seed = int(np.random.default_rng([job.seed, episode]).integers(TEST_EPISODES, 2**63))
            for name, count in track.explore(agent, seed, pace=1 - (episode - 1) / episodes).items():
                counts[name] += count
        if episode % max(episodes // CHECKPOINTS, 1) == 0 or episode == episodes:
            weight = _mean_weight(agent) / first_weight
            curve.append({"episode": episode, **track.test(agent), "relative_weight": weight, **counts})
            save_checkpoint(checkpoint, agent.memory, {"curve": curve, "counts": counts})
    return agent, curve


def _mean_weight(agent: Agent) -> float:
    return float(np.abs(np.concatenate(jax.tree.leaves(agent.learner.online), axis=None)).mean())
