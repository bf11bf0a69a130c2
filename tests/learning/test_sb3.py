"""These need PyTorch, so they run only with JOUNCE_TEST_SB3=1."""

import os

import numpy as np
import pytest
from gymnasium.wrappers import RescaleAction

from controller.config import load_config
from controller.errors import InputError
from controller.model import STATES
from hil.learning.environment import SuspensionEnv
from hil.learning.export import run_policy
from hil.learning.saute import SAFETY_INPUTS, RefillingSaute
from hil.learning.sb3 import export_sb3

if not os.environ.get("JOUNCE_TEST_SB3"):
    pytest.skip("set JOUNCE_TEST_SB3=1", allow_module_level=True)

import sb3_contrib
import stable_baselines3
import torch
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

INPUTS = (*STATES, *SAFETY_INPUTS)


def saute():
    return RefillingSaute(SuspensionEnv("paper"), (0.5, 2), 500)


def a_model(algorithm, normalised=True, **network):
    """Its action range is lopsided, and its weights are large enough to saturate."""
    env = DummyVecEnv([lambda: RescaleAction(saute(), np.float32([-1]), np.float32([3]))])
    env = VecNormalize(env, clip_obs=3) if normalised else env
    network = {"net_arch": [16, 16], **network}
    settings = {"n_steps": 64} if algorithm in ("PPO", "A2C", "TRPO") else {"buffer_size": 100}
    settings |= {"batch_size": 64} if algorithm == "TRPO" else {}
    library = sb3_contrib if algorithm == "TRPO" else stable_baselines3
    model = getattr(library, algorithm)("MlpPolicy", env, policy_kwargs=network, seed=0, **settings)
    for weights in model.learn(64).policy.parameters():
        torch.nn.init.normal_(weights, std=0.7)
    return model


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")
def test_the_environment_passes_its_checker():
    check_env(saute())


@pytest.mark.parametrize("algorithm", ["PPO", "TRPO", "A2C", "SAC", "TD3", "DDPG"])
@pytest.mark.parametrize("normalised", [True, False])
def test_the_file_acts_as_the_model_does(algorithm, normalised, tmp_path):
    model = a_model(algorithm, normalised)
    export_sb3(model, tmp_path / "policy.onnx", "paper", INPUTS)
    values = np.random.default_rng(1).normal(size=(500, 6)) * np.geomspace(1e-4, 10, 500)[:, None]
    seen = model.env.normalize_obs(values) if normalised else values
    theirs_n = model.predict(seen, deterministic=True)[0][:, 0]
    assert np.isclose(theirs_n, [[-1], [3]]).any() and np.ptp(theirs_n) > 1
    ours_n = run_policy(tmp_path / "policy.onnx", load_config("paper"), values)
    assert ours_n == pytest.approx(theirs_n, abs=2e-3)


def test_what_cannot_be_imported_is_refused(tmp_path):
    with pytest.raises(InputError, match="only ReLU and Tanh"):
        export_sb3(a_model("PPO", activation_fn=torch.nn.ELU), tmp_path / "policy.onnx", "paper", INPUTS)
    with pytest.raises(InputError, match=r"maps \(6,\)"):
        export_sb3(a_model("SAC"), tmp_path / "policy.onnx", "paper")
    assert not list(tmp_path.iterdir())
