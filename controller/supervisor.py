"""Estimator → policy → fade and budget → gate, for one episode or a batch of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from controller.arrays import Floats, Selection, Stream
from controller.budget import Store
from controller.config import Config, load_config, shipped
from controller.design import Design, design_of, under_envelope
from controller.errors import InputError
from controller.estimator import Estimator
from controller.gate.gate import Gate
from controller.kernels import kernel
from controller.model import STATES
from controller.policies.base import PolicyOutput, checked_output
from controller.policies.inputs import Inputs
from controller.policies.loading import (
    FROM_CONFIG,
    ON_THE_STATE,
    WITH_MEMORY,
    PolicySource,
    is_passive,
    load_policy,
)
from controller.policies.naming import ACCELEROMETER, parse_inputs
from controller.policies.parameters import Change, Tuning
from controller.policies.schedule import Schedule
from controller.sets import Progress
from controller.signals import (
    DECISION,
    POLICY_INPUTS,
    PROPOSAL,
    SUPERVISOR,
    TRACKING,
    VERDICTS,
    Decision,
    Records,
    Verdict,
    as_matrix,
)

NOT_FINITE = "its output was not a finite number"

_OFF = Verdict.OFF.code


class Supervisor:
    """`step` and `tick` serve one episode; `observe`, `propose` and `act` are their stages, for a batch.

    Each stage keeps its own results. `supervisor["force_n"]` shows one of the SUPERVISOR signals for every
    episode, and `signals()` gathers them all.
    """

    enforce_budget = True

    def __init__(
        self,
        design: Design,
        policy: PolicySource = None,
        *,
        policy_output: PolicyOutput = "adjustment",
        episodes: int = 1,
        gated: bool = True,
    ) -> None:
        config = design.config
        self.design, self.episodes, self.passive = design, episodes, is_passive(policy)
        self.gated = gated and not self.passive
        self.policy = load_policy(policy, config, episodes)
        self.policy_output = (self.policy and self.policy.output) or checked_output(policy_output)
        self._road_gate = design.known_road_gate(episodes) if self.gated and design.knows_road else None
        self._gate = design.gate(episodes) if self.gated and not design.knows_road else None
        gate = self._road_gate or self._gate
        self._decisions = gate.decisions if gate else DECISION.zeros(episodes)
        self._tracking = self._road_gate.tracking if self._road_gate else TRACKING.zeros(episodes)
        self._sensors, self._given = design.estimator(episodes), design.estimator(episodes, given_state=True)
        self._store = Store(config.budget.force_rms_n, config.budget.window_s * config.rate_hz, episodes)
        self._proposals = PROPOSAL.zeros(episodes)
        self._use(self._sensors)
        self._decided = as_matrix(self._decisions)[0]
        self._adjustment_n, self._force_n = self["proposed_n"], self["force_n"]
        self._output_n, self._lqr_n, self._total_n, self._nothing = np.zeros((4, episodes))
        self.accel_mps2, self._last_written_n = np.zeros((2, episodes))
        self._measured, self._given_state = np.zeros((1, len(self.measures))), np.zeros((1, len(STATES)))
        self._gain = design.lqr_gain * (not self.passive)
        # What is proposed without a policy must calm the car, so an unstable LQR gives way to the gate's law.
        gives_way = self._road_gate and not design.lqr_is_stable
        self._calm_gain = np.array(design.sets.gain if gives_way else self._gain)
        self._gives_total = self.policy is not None and self.policy_output == "total"
        self.withdraw_on_model_error = config.gate.withdraw_on_model_error
        name, ranges = (self.policy.name, self.policy.parameters) if self.policy else ("LQR alone", {})
        self._tuning = Tuning(design, name, ranges, self.passive)
        self.show(self.policy.inputs if self.policy else STATES, name)
        schedule = Schedule(self.policy, config.rate_hz, episodes) if self.policy else None
        self._schedule = schedule if schedule and schedule.is_slow else None
        answered = self._schedule or self.policy
        self.own = answered.own if answered else np.zeros((episodes, 0))  # the policy's own signals
        if self.policy and "budget_n" in self._shown and config.budget.force_rms_n is None:
            raise InputError(
                f"{self.policy.name} rides to a budget; give one with --budget or budget.force_rms_n"
            )
        self.reset()

    @property
    def config(self) -> Config:
        return self.design.config

    @property
    def gate(self) -> Gate:
        """The check and its planner."""
        gate = self._road_gate.gate if self._road_gate else self._gate
        assert gate, "this supervisor has no gate"
        return gate

    @property
    def measures(self) -> tuple[str, ...]:
        """What `tick` and `observe` are to be given."""
        return self._sensors.measures

    @property
    def state(self) -> Floats:
        """[episodes, states]: the estimate of what this tick's force will meet."""
        return self._estimator.state

    def __getitem__(self, signal: str) -> Floats:
        """[episodes]. It is a view, so it follows the ticks."""
        return self._views[signal]

    def signals(self) -> Floats:
        """A copy of them all, [episodes, SUPERVISOR]."""
        return np.concatenate(self._stages, axis=1)

    @property
    def last_policy_error(self) -> str | None:
        if self.policy and self["policy_faults"].any():
            return self.policy.last_error or NOT_FINITE
        return None

    def reset(self, episodes: Selection = slice(None)) -> None:
        """To rest, and on a known road to a flat one."""
        self._proposals[episodes] = self._decisions[episodes] = 0
        self.accel_mps2[episodes] = np.nan
        gates, slow = (self._road_gate, self._gate), (self._inputs, self._schedule)
        for stage in self._sensors, self._given, self._store, *gates, *slow, self.policy:
            if stage:
                stage.reset(episodes)

    def close(self) -> None:
        """After a trial."""
        if self.policy:
            self.policy.close()

    def show(self, inputs: Sequence[str], asker: str) -> None:
        """Choose what `inputs()` gives. Only what is not among the signals costs anything on each tick."""
        wanted = parse_inputs(inputs, asker)
        self._shown, self._sees_state = {each.name for each in wanted}, tuple(inputs) == STATES
        now = [POLICY_INPUTS[name] for name, ahead_s in wanted if name in POLICY_INPUTS and not ahead_s]
        self._columns = np.array([SUPERVISOR.names.index(name) for name in now], dtype=np.intp)
        self._inputs = Inputs(wanted, self.config.rate_hz, self.episodes) if len(now) < len(wanted) else None

    @property
    def reads_accelerometer(self) -> bool:
        """If so, fill in `accel_mps2` [episodes] before each `tick` or `observe`."""
        return ACCELEROMETER in self._shown

    def command(self, road_m: Floats) -> None:
        """Tell a policy that looks ahead of the commanded road, [ticks] or [episodes, ticks]."""
        if self._inputs:
            self._inputs.command(road_m)

    def inputs(self) -> Floats:
        """A copy of what the policy asked to see, [episodes, inputs]."""
        if self._sees_state:  # as most do, and it is the quickest to copy
            return self._estimator.state.copy()
        return self._inputs.values.copy() if self._inputs else self.signals().take(self._columns, axis=1)

    def set(self, /, lqr: Mapping[str, Any] | None = None, **values: float) -> None:
        """Change the policy's parameters, or keys of the config's `lqr`, from the next tick on."""
        self.apply(self._tuning.checked(values, lqr))

    def apply(self, change: Change) -> None:
        if self.policy:
            self.policy.change(change.values)
        if change.lqr_gain:
            self._gain[:] = self._calm_gain[:] = change.lqr_gain

    def wind_down(self) -> None:
        """From Stop on. The gate ends with the run, so the car must be at rest by then."""
        self._gain[:] = self._calm_gain

    def ride(self, plate_m: Stream, episode: int = 0) -> None:
        """After `reset`, tell a gate that knows the road of the plate's forecast height on each tick."""
        if self._road_gate:
            self._road_gate.ride(plate_m, episode)

    def look_ahead(self) -> None:
        """Call after a write. Tracing the next stretch of road takes long enough to make a force late."""
        if self._road_gate:
            self._road_gate.look_ahead()

    def change_road(self, plate_m: Floats, episode: int = 0) -> Iterator[bool]:
        """As KnownRoadGate.change_road. Any other gate takes the new road at once."""
        return self._road_gate.change_road(plate_m, episode) if self._road_gate else iter([True])

    def step(self, state: Iterable[float]) -> Decision:
        """Decide for [travel m, body velocity m/s, tyre deflection m, wheel velocity m/s].

        Where the config has a delay, give the state that the force will meet; `tick` predicts it.
        """
        if self._road_gate:
            raise InputError("`step` is not told of the road; load the supervisor without `known_road`")
        if self._inputs and self.reads_accelerometer and np.isnan(self.accel_mps2).any():
            raise InputError("the policy reads the accelerometer; set `accel_mps2[:]` before each `step`")
        try:
            values = state if isinstance(state, np.ndarray) else [*state]
            if (1, len(values)) != self.state.shape or isinstance(state, str):
                raise ValueError
            self._given_state[0] = values
        except (TypeError, ValueError):
            raise InputError(f"the state must be four finite numbers, not {state!r}") from None
        self._observe(self._given, self._given_state, self._force_n, 1)
        return self._decide(1.0, 1)

    def tick(
        self,
        measured: Sequence[float] | Floats,
        written_n: float,
        elapsed_ticks: int = 1,
        authority: float = 1.0,
    ) -> Decision:
        """Decide from the `measures` and the force last written. `authority`, 0 to 1, fades the policy."""
        self._measured[0], self._last_written_n[0] = measured, written_n
        self._observe(self._sensors, self._measured, self._last_written_n, elapsed_ticks)
        return self._decide(authority, elapsed_ticks)

    def observe(self, measured: Floats, elapsed_ticks: int = 1) -> None:
        """`measured` is [episodes, measures]. The motors were last given the gate's last forces."""
        self._observe(self._sensors, measured, self._force_n, elapsed_ticks)

    def propose(self) -> Floats:
        """The policy's output for each episode: NaN where it failed, and zero without a policy."""
        if self.policy is None:
            return self._nothing
        if self._schedule:
            return self._schedule.propose(self.inputs)
        return self.policy.propose_into(self._output_n, self.inputs())

    def require_working_policy(self) -> None:
        """Refuse a policy that fails on its first call, at rest. That uses it up, so try a copy."""
        if self.policy and not np.isfinite(self.policy.propose_into(self._output_n, self.inputs())).all():
            cause = self.policy.last_error or NOT_FINITE
            raise InputError(f"the policy {self.policy.name} fails on its first call: {cause}")

    def act(self, output_n: Floats, authority: float = 1.0, elapsed_ticks: int = 1) -> Records:
        """From the policy's output to each episode's force, verdict and effort, as DECISION lays them out."""
        estimator, state, total_n = self._estimator, self._estimator.state, self._total_n
        gains = self._gain, self._calm_gain
        rules = *gains, self._gives_total, self.withdraw_on_model_error, float(authority)
        _fade(
            self._proposals, self._lqr_n, total_n, state, estimator.observed, self._tracking, output_n, *rules
        )
        if self.enforce_budget:
            self._store.hold_back(self._lqr_n, self._adjustment_n, total_n)
        if self._gate:
            return self._gate.decide(state, total_n, self._gate.bounds, elapsed_ticks)
        if self._road_gate:
            return self._road_gate.decide(state, estimator.road_m, total_n, elapsed_ticks)
        _clip(self._decisions, total_n, *self.config.limits.force_n)
        return self._decisions

    def _observe(self, estimator: Estimator, measured: Floats, written_n: Floats, elapsed_ticks: int) -> None:
        estimator.update(measured, written_n, elapsed_ticks)
        if estimator is not self._estimator:
            self._use(estimator)
        self._store.charge(self._force_n, elapsed_ticks)
        if self._inputs:
            estimated = estimator.state, estimator.observed, self._store.records
            self._inputs.update(*estimated, measured, self.accel_mps2, written_n, elapsed_ticks)
        if self._schedule:
            self._schedule.tick += elapsed_ticks

    def _decide(self, authority: float, elapsed_ticks: int) -> Decision:
        self.act(self.propose() if authority else self._nothing, authority, elapsed_ticks)
        force_n, verdict, effort = self._decided.tolist()
        return Decision(force_n, VERDICTS[int(verdict)], self._adjustment_n.item(0), effort)

    def _use(self, estimator: Estimator) -> None:
        self._estimator = estimator
        records = estimator.observed, self._store.records, self._proposals, self._decisions, self._tracking
        self._stages = estimator.state, *map(as_matrix, records)
        columns = (column for stage in self._stages for column in stage.T)
        self._views = dict(zip(SUPERVISOR.names, columns, strict=True))


@kernel
def _fade(
    proposals: Records,
    lqr_n: Floats,
    total_n: Floats,
    states: Floats,
    observed: Records,
    tracking: Records,
    output_n: Floats,
    gain: Floats,
    calm_gain: Floats,
    gives_total: bool,
    withdraw_on_model_error: bool,
    authority: float,
) -> None:
    """From the policy's output to its adjustment to LQR. To withdraw a policy is to adjust by zero."""
    for episode, now in enumerate(proposals):
        if withdraw_on_model_error and observed[episode]["model_error"] > 1:
            now["model_failed"] = 1
        failed = now["model_failed"] or tracking[episode]["tracking_failed"]
        now["authority"] = 0.0 if failed else authority
        now["policy_faults"] += not np.isfinite(output_n[episode])
        lqr_n[episode] = 0.0
        for index in range(len(gain)):
            lqr_n[episode] -= (calm_gain[index] if failed else gain[index]) * states[episode, index]
        adjustment_n = output_n[episode] - (lqr_n[episode] if gives_total else 0.0)
        now["proposed_n"] = now["authority"] * adjustment_n if np.isfinite(adjustment_n) else 0.0
        total_n[episode] = lqr_n[episode] + now["proposed_n"]


@kernel
def _clip(decisions: Records, total_n: Floats, lowest_n: float, highest_n: float) -> None:
    for episode, decision in enumerate(decisions):
        decision["force_n"], decision["verdict"] = min(max(total_n[episode], lowest_n), highest_n), _OFF


def load(
    config: str | Path | Config = "bench",
    policy: PolicySource = FROM_CONFIG,
    *,
    policy_output: PolicyOutput = "adjustment",
    episodes: int = 1,
    gated: bool = True,
    known_road: bool = False,
    progress: Progress | None = None,
) -> Supervisor:
    """The supervisor for a preset's name or a YAML file.

    `policy` is an ONNX file, "file.py:Name", a callable from the state to newtons, None, "none" or "lqr" for
    gated LQR, or "passive". `policy_output` says whether it adds to LQR or gives the total force, unless
    the policy declares that itself or is named as "total:NAME". The gate uses the envelope, unless the
    caller will tell it of the road through `ride` and says so with `known_road`; then `gate.road` decides.
    Without it, a config's `bench.onnx` gives way to `bench-state.onnx`, which needs nothing but the state.
    """
    config = load_config(config)
    if not known_road and policy is FROM_CONFIG and config.policy == WITH_MEMORY:
        policy = shipped("models", ON_THE_STATE)
    design = design_of(config if known_road else under_envelope(config))
    if progress and gated:
        design.find_sets(progress)
    return Supervisor(design, policy, policy_output=policy_output, episodes=episodes, gated=gated)
