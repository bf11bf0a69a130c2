"""Bring in a Stable-Baselines3 policy. Its own export leaves out action scaling and normalisation."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from controller.config import Config, load_config
from controller.errors import InputError
from controller.model import STATES
from hil.learning.export import TOLERANCE, export_policy, probes
from hil.learning.network import Actor


def export_sb3(
    model: Any,
    path: str | Path,
    config: str | Path | Config = "bench",
    inputs: Sequence[str] = STATES,
    normaliser: Any = None,
) -> None:
    """Write the deterministic policy of a PPO, TRPO, A2C, SAC, TD3 or DDPG `model` with an MlpPolicy.

    It must observe `inputs`, and its action must be the adjustment in newtons. `normaliser` is the
    VecNormalize that it was trained in; give it for a model that was loaded without its environment.
    """
    if model.observation_space.shape != (len(inputs),) or model.action_space.shape != (1,):
        raise InputError(
            f"the model maps {model.observation_space.shape} to {model.action_space.shape}; "
            f"a policy maps {', '.join(inputs)} to one force"
        )
    normaliser = normaliser or model.get_vec_normalize_env()
    normaliser = normaliser if normaliser and normaliser.norm_obs else None
    actor = _actor(model, normaliser)

    values = probes(actor).astype(np.float32)
    observed = normaliser.normalize_obs(values) if normaliser else values
    theirs_n, _ = model.predict(observed, deterministic=True)
    if not np.allclose(actor(values), theirs_n[:, 0], rtol=0, atol=TOLERANCE * np.ptp(actor.range_n)):
        raise InputError("the model does not act as a plain MlpPolicy does, so it was not imported")
    made_by = f"Stable-Baselines3's {type(model).__name__}, {model.num_timesteps} steps"
    export_policy(actor, Path(path), load_config(config), made_by, inputs)


def _actor(model: Any, normaliser: Any) -> Actor:
    policy = model.policy
    activation = policy.activation_fn.__name__.lower()
    if activation not in ("relu", "tanh"):
        raise InputError(f"only ReLU and Tanh networks can be imported, not {policy.activation_fn.__name__}")
    if hasattr(policy, "actor"):
        parts = [getattr(policy.actor, name) for name in ("latent_pi", "mu") if hasattr(policy.actor, name)]
    else:
        parts = [policy.mlp_extractor.policy_net, policy.action_net]
    layers = [
        (module.weight.numpy(force=True).T, module.bias.numpy(force=True))
        for part in parts
        for module in part.modules()
        if type(module).__name__ == "Linear"
    ]

    low_n, high_n = model.action_space.low.item(), model.action_space.high.item()
    if not policy.squash_output:  # its output is newtons already, and is only clipped
        half_n, (weights, biases) = (high_n - low_n) / 2, layers[-1]
        layers[-1] = weights / half_n, (biases - low_n) / half_n - 1

    width = len(layers[0][0])
    centre, spread, clip = np.zeros(width), np.ones(width), None
    if normaliser:
        moments = normaliser.obs_rms
        centre, spread, clip = moments.mean, np.sqrt(moments.var + normaliser.epsilon), normaliser.clip_obs
    return Actor(
        layers, centre, spread, (low_n, high_n), clip, activation, "tanh" if policy.squash_output else "clip"
    )
