"""What the isolated body should do: a soft skyhook, and a small network for when the limits are near."""

from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from controller.arrays import Floats
from controller.model import STATES
from controller.policies.cell import Cell

TAPS = 16  # heights of the road ahead, evenly spread over the preview
ROAD_MEMORIES_S = (0.05, 1.5)  # over which it remembers how far the road has risen
FOLLOW_RAD_PER_S, FOLLOW_WITH_PREVIEW_RAD_PER_S = 1.5, 2.5
URGE_MPS2 = 2.0
# The motions are the state, the road's velocity, its memories and the taps. These bring them near one.
PER_MOTION = 100 * np.array([1, 0.15, 2, 0.05, 0.05, 0.5, 0.5, *[0.25] * TAPS])
LINEAR_MPS2 = np.array([0, 0, 0.2, 0.2, 0.2, 0.05, 0.02, *[0.02] * TAPS])  # for each one of those


class Guidance(NamedTuple):
    """Departures from the hand-made guide, which has no network."""

    spring_and_damper: Any = np.zeros(2)  # logarithms
    linear: Any = np.zeros(len(PER_MOTION))
    net_in: Any = np.zeros((0, len(PER_MOTION)))  # a unit is silent until its sum passes ±1
    net_out: Any = np.zeros(0)
    urge: Any = np.zeros(())  # the logarithm of the most that the network may ask for, over URGE_MPS2


class Guide:
    """The body follows the road up to about `follow_rad_per_s`."""

    def __init__(self, rate_hz: float, preview_s: float, follow_rad_per_s: float | None = None) -> None:
        furthest = np.floor(preview_s * rate_hz + 1e-6)
        taps = np.arange(1, TAPS + 1) if furthest else np.zeros(0)
        self.ahead_s = np.ceil(taps * furthest / TAPS) / rate_hz
        usual_rad_per_s = FOLLOW_WITH_PREVIEW_RAD_PER_S if furthest else FOLLOW_RAD_PER_S
        self._follow_rad_per_s = follow_rad_per_s or usual_rad_per_s

    def cell(self, guidance: Guidance, step_s: float, xp: ModuleType = np) -> Cell:
        """To the wanted acceleration, from the state, the road's velocity, and its rise to each tap."""
        sizes = len(STATES), 1, len(self.ahead_s), len(ROAD_MEMORIES_S), len(guidance.net_out), 1
        ends = np.cumsum(sizes)
        state, road_mps, rises_m, risen_m, net, (urge,) = np.split(np.eye(ends[-1]), ends[:-1])
        risen_m = np.exp(-step_s / np.array(ROAD_MEMORIES_S))[:, None] * risen_m + step_s * road_mps
        travel_m, body_mps, tyre_m, _ = state
        follow = self._follow_rad_per_s
        spring, damper = xp.exp(guidance.spring_and_damper) * np.array([follow**2, 2**0.5 * follow])
        skyhook_mps2 = spring * (self._smoothing() @ rises_m - travel_m - tyre_m) - damper * body_mps

        unseen = np.zeros((TAPS - len(rises_m), ends[-1]))
        motions = PER_MOTION[:, None] * np.vstack([state, road_mps, risen_m, rises_m, unseen])
        sums = guidance.net_in @ motions
        urge_sum = guidance.net_out @ (sums - net)
        urge_mps2 = URGE_MPS2 * xp.exp(guidance.urge) * urge
        wanted_mps2 = skyhook_mps2 + (LINEAR_MPS2 * guidance.linear) @ motions + urge_mps2
        return Cell((sums.T[: ends[-3]], urge_sum[: ends[-2], None]), xp.vstack([wanted_mps2, risen_m]).T)

    def _smoothing(self) -> Floats:
        """Each tap's share in the height to make for, which minimises accel² + follow⁴ (body - road)²."""
        phase = self._follow_rad_per_s / 2**0.5 * self.ahead_s
        beyond = np.exp(-phase) * (np.cos(phase) + np.sin(phase))  # the share of the road past each tap
        return -np.diff([1, *beyond[:-1], 0])[: len(beyond)]
