"""Estimator → policy → fade and budget → gate, for one episode or a batch of them."""

import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from controller import budget
from controller.arrays import Episodes, Floats
from controller.config import Config, load_config, shipped
from controller.errors import InputError, did_you_mean
from controller.estimator import Estimator
from controller.gate import Gate
from controller.policy import (
    Function,
    Policy,
    PolicyOutput,
    PythonPolicy,
    checked_output,
    input_columns,
    load_python_policy,
    with_place,
)
from controller.set_store import sets_for
from controller.sets import Progress, SafetySets
from controller.status import (
    AUTHORITY,
    BUDGET,
    BUDGET_LEFT,
    COLUMNS,
    EFFORT,
    FORCE,
    MODEL_ERROR,
    MODEL_FAILED,
    OFF,
    POLICY_FAULTS,
    PROPOSED,
    VERDICT,
    VERDICTS,
    Decision,
)

FROM_CONFIG = "<the config's>"
NO_POLICY = ("none", "lqr")
TOTAL = "total:"  # before a policy's name: it gives the whole force
NOT_FINITE = "its output was not a finite number"
_FOUR_NUMBERS = struct.Struct("4d")  # quicker than NumPy for so few, and it spreads no lone number over all

PolicySource = str | Path | Function | Policy | None


class Supervisor:
    """`step` and `tick` serve one episode; `observe`, `propose` and `act` are their stages, for a batch.

    Every stage works in place on `status`, which has a row of status.COLUMNS for each episode.
    """

    enforce_budget = True

    def __init__(
        self,
        config: Config,
        sets: SafetySets,
        policy: PolicySource = None,
        *,
        policy_output: PolicyOutput = "adjustment",
        episodes: int = 1,
        gated: bool = True,
    ) -> None:
        self.config, self.sets = config, sets
        self.passive = isinstance(policy, str) and policy.lower() == "passive"
        self.gated = gated and not self.passive
        self.policy = None if self.passive else load_policy(policy, config, episodes)
        self.policy_output = (self.policy and self.policy.output) or checked_output(policy_output)
        self._policy_columns = input_columns(self.policy) if self.policy else np.zeros(0, int)
        self._proposals_n = np.zeros(episodes)
        self.status = np.zeros((episodes, len(COLUMNS)))
        self.gate = Gate(config, sets, self.status)
        self._estimator = Estimator(config, self.status)
        self._exact = config.sensing.kind == "exact"
        self._monitor_model = config.gate.withdraw_on_model_error
        self._budgeted = config.budget.force_rms_n is not None
        self._window_ticks = config.budget.window_s * config.rate_hz
        self._undo_lqr = sets.gain * (self.policy_output == "total" and self.policy is not None)
        self._readings = np.zeros((episodes, 4))
        self._nothing = np.zeros(episodes)
        self._first_reading = self._readings[0].data
        self._first_result = self.status[0, FORCE : EFFORT + 1].data
        if self.policy and "budget_n" in self.policy.inputs and not self._budgeted:
            raise InputError(
                f"{self.policy.name} rides to a budget; give one with --budget or budget.force_rms_n"
            )
        self.reset()

    @property
    def last_policy_error(self) -> str | None:
        if self.policy and self.status[:, POLICY_FAULTS].any():
            return self.policy.last_error or NOT_FINITE
        return None

    def reset(self, episodes: Episodes = slice(None)) -> None:
        self.status[episodes] = 0
        self.status[episodes, BUDGET_LEFT] = 1
        self.status[episodes, BUDGET] = self.config.budget.force_rms_n or 0
        self._estimator.reset(episodes)
        self.gate.reset(episodes)
        if self.policy:
            self.policy.reset(episodes)

    def step(self, state: Iterable[float]) -> Decision:
        """Decide for [travel m, body velocity m/s, tyre deflection m, wheel velocity m/s].

        Where the config has a delay, give the state that the force will meet; `tick` predicts it.
        """
        try:
            _FOUR_NUMBERS.pack_into(self._first_reading, 0, *state)
        except (struct.error, TypeError):
            raise InputError(f"the state must be four finite numbers, not {state!r}") from None
        self._estimator.accept(self._readings)
        if self._budgeted:
            budget.charge(self.status, self._window_ticks, 1)
        return self._decide(1.0, 1)

    def tick(
        self, measured: Any, applied_force_n: float, elapsed_ticks: int = 1, authority: float = 1.0
    ) -> Decision:
        """Decide from (travel, road, body) in metres, or from the state where sensing is exact.

        `applied_force_n` is the force last written to the motor; `authority` fades the policy, from 0 to 1.
        """
        reading = measured if self._exact else (*measured, applied_force_n)
        _FOUR_NUMBERS.pack_into(self._first_reading, 0, *reading)
        self.observe(self._readings, elapsed_ticks)
        return self._decide(authority, elapsed_ticks)

    def observe(self, readings: Floats, elapsed_ticks: int = 1) -> None:
        """`readings` [episodes, 4]: exact states, or travel, road, body and the force last written."""
        if self._exact:
            self._estimator.accept(readings)
        else:
            self._estimator.update(readings, elapsed_ticks)
        if self._budgeted:
            budget.charge(self.status, self._window_ticks, elapsed_ticks)

    def propose(self) -> NDArray[Any]:
        """The policy's output for each episode; zero without a policy."""
        if self.policy is None:
            return self._nothing
        try:
            self._proposals_n[:] = self.policy.propose(self.status.take(self._policy_columns, axis=1))
        except (Exception, SystemExit) as error:
            self._proposals_n[:], self.policy.last_error = np.nan, with_place(error)
        return self._proposals_n

    def require_working_policy(self) -> None:
        """Refuse a policy that fails on its first call, at rest. That uses it up, so try a copy."""
        if self.policy and not np.isfinite(self.propose()).all():
            cause = self.policy.last_error or NOT_FINITE
            raise InputError(f"the policy {self.policy.name} fails on its first call: {cause}")

    def act(self, proposals: NDArray[Any], authority: float = 1.0, elapsed_ticks: int = 1) -> None:
        """Leave each episode's force, verdict and effort in `status`."""
        status = self.status
        _fade(status, proposals, self._undo_lqr, authority, self._monitor_model)
        if self._budgeted and self.enforce_budget:
            budget.enforce(status, self._window_ticks, self.sets.gain)
        if self.gated:
            self.gate.decide(elapsed_ticks)
        else:
            wanted_n = 0.0 if self.passive else status[:, PROPOSED] - status[:, :4] @ self.sets.gain
            status[:, FORCE], status[:, VERDICT] = np.clip(wanted_n, *self.config.limits.force_n), OFF

    def _decide(self, authority: float, elapsed_ticks: int) -> Decision:
        self.act(self.propose() if authority else self._nothing, authority, elapsed_ticks)
        force_n, verdict, proposed_n, effort = _FOUR_NUMBERS.unpack(self._first_result)
        return tuple.__new__(
            Decision, (force_n, VERDICTS[int(verdict)], proposed_n, effort)
        )  # twice as quick


@njit([f"void(f8[:, ::1], {kind}[::1], f8[::1], f8, b1)" for kind in ("f4", "f8")], cache=True)
def _fade(status: Floats, proposals: Floats, undo_lqr: Floats, authority: float, monitor_model: bool) -> None:
    """From the policy's output to the adjustment that the gate sees. To withdraw it is to propose zero."""
    for episode in range(len(status)):
        now, proposal_n = status[episode], np.float64(proposals[episode])
        if monitor_model and now[MODEL_ERROR] > 1:
            now[MODEL_FAILED] = True
        now[AUTHORITY] = 0.0 if now[MODEL_FAILED] else authority
        for index in range(4):
            proposal_n += undo_lqr[index] * now[index]
        now[POLICY_FAULTS] += not np.isfinite(proposals[episode])
        now[PROPOSED] = now[AUTHORITY] * proposal_n if np.isfinite(proposal_n) else 0.0


def load(
    config: str | Path | Config = "bench",
    policy: PolicySource = FROM_CONFIG,
    *,
    policy_output: PolicyOutput = "adjustment",
    episodes: int = 1,
    gated: bool = True,
    progress: Progress | None = None,
    sets: SafetySets | None = None,
) -> Supervisor:
    """The supervisor for a preset's name or a YAML file.

    `policy` is an ONNX file, "file.py:Name", a callable from the state to newtons, None, "none" or "lqr" for
    gated LQR, or "passive". `policy_output` says whether it adds to LQR or gives the total force, unless
    the policy declares that itself or is named as "total:NAME".
    """
    config = load_config(config)
    if isinstance(policy, str) and policy == FROM_CONFIG:
        policy = config.policy
        if policy and shipped("models", policy).is_file():  # never a namesake in the working folder
            policy = shipped("models", policy)
    sets = sets or sets_for(config, progress)
    return Supervisor(config, sets, policy, policy_output=policy_output, episodes=episodes, gated=gated)


def load_policy(source: PolicySource, config: Config, episodes: int = 1) -> Policy | None:
    if isinstance(source, str) and source.lower().startswith(TOTAL):
        if policy := load_policy(source[len(TOTAL) :], config, episodes):
            policy.output = "total"
        return policy
    if source is None or str(source).lower() in NO_POLICY:
        return None
    if isinstance(source, Policy):
        return source
    if not isinstance(source, str | Path):
        return PythonPolicy(source, episodes)
    file, python, name = f"{source}:".rpartition(".py:")
    if python and not {"/", "\\"} & set(name):
        return load_python_policy(Path(f"{file}.py"), name.removesuffix(":"), episodes)
    for path in (Path(source), shipped("models", str(source))):
        if path.is_file():
            from controller.onnx_policy import OnnxPolicy  # onnxruntime loads only when it is needed

            return OnnxPolicy(path, config, episodes)
    hint = did_you_mean(Path(source), ".onnx")
    raise InputError(f"no policy {str(source)!r}: give an ONNX file, file.py:Name, lqr or passive{hint}")
