"""A method's agents, from their first episode to one ONNX file."""

from pathlib import Path

import jax
import numpy as np

from controller.sets import Progress
from hil.learning.checkpoint import load_checkpoint, save_checkpoint
from hil.learning.curves import Curves, Row
from hil.learning.ddpg.agent import Agent
from hil.learning.ddpg.recipes import OPT, RECIPES, RIG, SAFE, Recipe
from hil.learning.ddpg.rig import OnRig
from hil.learning.ddpg.simulation import TEST_EPISODES, Simulation, make_env, typical_range
from hil.learning.export import Switch, export_policy
from hil.learning.folder import POLICY
from hil.learning.rig import Rig
from hil.learning.settings import Settings

CHECKPOINTS = 20


def train_by_ddpg(settings: Settings, folder: Path, progress: Progress, rig: Rig | None = None) -> Curves:
    recipes = [RIG] if rig else RECIPES[settings.method]
    curves, actors = {}, {}
    for recipe in recipes:
        agent, curves[recipe.name] = train_agent(settings, recipe, folder, progress, rig)
        actors[recipe] = agent.actor, recipe.inputs
    policy = agent.actor if len(recipes) == 1 else Switch("jump", actors[SAFE], otherwise=actors[OPT])
    export_policy(policy, folder / POLICY, settings.config, _made_by(settings), recipes[-1].inputs)
    return curves


def train_agent(
    settings: Settings, recipe: Recipe, folder: Path, progress: Progress, rig: Rig | None = None
) -> tuple[Agent, list[Row]]:
    """The agent and its learning curve. From a checkpoint it goes on exactly as if it had never stopped."""
    world = OnRig(settings, rig) if rig else Simulation(settings, recipe)
    episodes, checkpoint = settings.episodes or recipe.episodes, folder / f"{recipe.name}.npz"
    typical = typical_range(make_env(settings, recipe), settings.seed)
    agent = Agent(typical, recipe.action_n(settings), recipe.tuning, settings.seed)
    first_weight = _mean_weight(agent)
    counts = dict.fromkeys(("refused_actions", "breaks_inside_envelope", "breaks_outside_envelope"), 0)
    curve: list[Row] = []
    if checkpoint.exists():
        agent.memory, notes = load_checkpoint(checkpoint, like=agent.memory)
        curve, counts = notes["curve"], notes["counts"]

    for episode in range(curve[-1]["episode"] + 1 if curve else 0, episodes + 1):
        progress(f"Training {recipe.name}", episode, episodes)
        if episode:
            seed = int(np.random.default_rng([settings.seed, episode]).integers(TEST_EPISODES, 2**63))
            for name, count in world.explore(agent, seed, pace=1 - (episode - 1) / episodes).items():
                counts[name] += count
        if episode % max(episodes // CHECKPOINTS, 1) == 0 or episode == episodes:
            weight = _mean_weight(agent) / first_weight
            curve.append({"episode": episode, **world.test(agent), "relative_weight": weight, **counts})
            save_checkpoint(checkpoint, agent.memory, {"curve": curve, "counts": counts})
    return agent, curve


def _mean_weight(agent: Agent) -> float:
    return float(np.abs(np.concatenate(jax.tree.leaves(agent.learner.online), axis=None)).mean())


def _made_by(settings: Settings) -> str:
    given = settings.model_dump(exclude={"format", "config", "station"}, exclude_none=True)
    if settings.road:
        given["road"] = Path(settings.road).name  # a policy is shared, and its maker's folders are not
    listed = ", ".join(f"{name} {value}" for name, value in given.items())
    return f"jounce train, by safe DDPG with the gate on: {listed}"
