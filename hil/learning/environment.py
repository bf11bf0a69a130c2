"""A Gymnasium environment on the same supervisor, plant and roads that the loop runs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numba import njit
from numpy.typing import NDArray

import controller
from controller.arrays import Floats
from controller.config import Config, load_config
from controller.model import STATES, output_bounds
from controller.signals import OVERRIDES, SUPERVISOR, Records, as_matrix
from hil.learning.episodes import TRAINING_SEED
from hil.learning.hit_and_run import hit_and_run
from hil.roads import Road
from hil.roads.naming import is_generated
from hil.simulation.plant import OUTPUT
from hil.simulation.rollout import Rollout
from hil.simulation.timing import Timing
from hil.station.fit import coverage
from hil.station.kinds import station_kind
from hil.station.prepare import prepare_road
from hil.station.settings import Station, load_station
from hil.views.replay import recalled

Observation = NDArray[np.float32]

STEP_S = 0.01  # the paper's; over a tick of 1 ms, an action changes too little for a critic to see
ACTION_SHARE = 0.2  # of the force limit: the paper's ±2 N of ±10 N
UNBOUNDED = float(np.finfo(np.float32).max)

_OVERRIDES = tuple(verdict.code for verdict in OVERRIDES)


class SuspensionEnv(gymnasium.Env[Observation, Observation]):
    """Observations are the policy `inputs` in SI units; the action is the adjustment to LQR, in newtons.

    A step holds the action for `step_s`. Its reward is equation 9 of Li, Chu and Kalabić: -|body
    acceleration| - `effort_weight` E, or -`penalty` if the gate refused the action. With no penalty it is
    the first of these, for the action that was applied. `explore` replaces a refused action by a random
    admissible one, and not by the nearest. Episodes are only ever truncated.
    """

    def __init__(
        self,
        config: str | Path | Config = "bench",
        *,
        road: str | Path | Road | None = None,
        duration_s: float | None = None,
        inputs: Sequence[str] = STATES,
        action_n: float | None = None,
        effort_weight: float = 0.2,
        penalty: float | None = 100.0,
        gated: bool = True,
        explore: bool = False,
        step_s: float = STEP_S,
        station: str | Path | Station | None = None,
    ) -> None:
        self.config, self.station = load_config(config), load_station(station)
        self.inputs, self.step_ticks = tuple(inputs), self.config.ticks(step_s)
        self.action_n = action_n or ACTION_SHARE * force_limit_n(self.config)
        self.supervisor = controller.load(self.config, None, gated=gated, known_road=True)
        self.supervisor.enforce_budget = False
        self.supervisor.show(inputs, "the environment")

        flags = np.array([name == "jump" for name in inputs])
        low, high = np.where(flags, [[0], [1]], [[-UNBOUNDED], [UNBOUNDED]]).astype(np.float32)
        self.observation_space = gymnasium.spaces.Box(low, high)
        self.action_space = gymnasium.spaces.Box(-self.action_n, self.action_n, (1,))

        road = recalled(road or self.config.road, self.config)
        self._draw_road = partial(prepare_road, road, self.config, self.station, duration_s=duration_s)
        self._only_road = None if is_generated(road) else self._draw_road()  # a file is read once
        self._effort_weight, self._penalty, self._explore = effort_weight, penalty, explore
        self._limits = output_bounds(self.config.limits)
        self._proposal_n = np.zeros(1)
        self._decided = np.zeros((self.step_ticks, len(SUPERVISOR)))
        self._outputs = np.zeros((self.step_ticks, len(OUTPUT)))
        self._accel_mps2 = OUTPUT.records(self._outputs)["body_accel_mps2"]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start from rest on a new road. The info's `inside_envelope` says whether the gate covers it."""
        super().reset(seed=seed)
        road_seed = int(self.np_random.integers(TRAINING_SEED, 2**63))
        road = self._only_road or self._draw_road(seed=road_seed)
        if self._explore:
            self.supervisor.gate.explore = partial(hit_and_run, random=self.np_random)
        plate_m = station_kind(self.config, self.station).follow(road.height_m)
        self._rollout = Rollout(
            self.supervisor,
            plate_m,
            station=self.station,
            timing=Timing(seed=road_seed),
            command_m=road.height_m,
        )
        self._true_outputs = as_matrix(self._rollout.plants.outputs)
        self._rollout.observe()
        return self._observation(), {"inside_envelope": coverage(road, self.config, self.station).inside}

    def step(self, action: Observation) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """The info has `cost` (force squared), `accel_mps2`, `applied_n`, `refused` and `broke_limit`."""
        rollout, supervisor = self._rollout, self.supervisor
        self._proposal_n[0] = min(max(float(action[0]), -self.action_n), self.action_n)
        for tick in range(self.step_ticks):
            supervisor.act(self._proposal_n)
            self._decided[tick] = supervisor.signals()
            rollout.advance()
            self._outputs[tick] = self._true_outputs
            rollout.observe()

        accel_mps2, effort, cost, applied_n, refused = summarise(
            SUPERVISOR.records(self._decided), self._accel_mps2, supervisor.design.lqr_gain
        )
        reward = -self._penalty if refused and self._penalty else -accel_mps2 - self._effort_weight * effort
        info = {
            "cost": cost,
            "accel_mps2": accel_mps2,
            "applied_n": applied_n,
            "refused": refused,
            "broke_limit": _outside(self._outputs, *self._limits),
        }
        return self._observation(), reward, False, rollout.tick + self.step_ticks > rollout.ticks, info

    def step_means(self) -> Records:
        """The true OUTPUT over the last step, each with its sign."""
        return OUTPUT.records(self._outputs.mean(axis=0))

    def _observation(self) -> Observation:
        return self.supervisor.inputs()[0].astype(np.float32)


def force_limit_n(config: Config) -> float:
    return min(map(abs, config.limits.force_n))


@njit(cache=True)
def summarise(decided: Records, accel_mps2: Floats, gain: Floats) -> tuple[float, float, float, float, bool]:
    """One step, from each tick's record of the supervisor's signals.

    Gives the means of |acceleration|, effort, force squared and the adjustment that was applied, and whether
    the gate refused the proposal on any tick. Effort is counted in steps, as the paper's is.
    """
    ticks = len(decided)
    effort = squared = applied_n = 0.0
    refused = False
    for now in decided:
        effort += now["effort_n"] / ticks
        squared += now["force_n"] ** 2
        applied_n += now["force_n"] + gain[0] * now["est_travel_m"] + gain[1] * now["est_body_velocity_mps"]
        applied_n += gain[2] * now["est_tyre_m"] + gain[3] * now["est_wheel_velocity_mps"]
        refused |= int(now["verdict"]) in _OVERRIDES
    return np.abs(accel_mps2).mean(), effort / ticks, squared / ticks, applied_n / ticks, refused


@njit(cache=True)
def _outside(outputs: Floats, low: Floats, high: Floats) -> bool:
    return not ((outputs >= low) & (outputs <= high)).all()
