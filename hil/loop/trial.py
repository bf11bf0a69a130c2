"""A trial: all that is settled before anything moves. The loop drives it, and run.json stores it."""

import hashlib
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, SkipValidation, model_validator

from controller.arrays import Floats
from controller.config import Config
from controller.policies.base import PolicyOutput
from hil.drivers.base import Driver, Setup
from hil.roads.road import Dwell, Road
from hil.station.fit import Coverage
from hil.station.settings import Station
from hil.station.watchdog import LONGEST_WATCHDOG_S


class Facts(BaseModel):
    """A part of run.json: immutable, and checked when it is made or read."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Parameter(Facts):
    value: float  # at the start
    lowest: float
    highest: float


class PolicyFacts(Facts):
    name: str
    kind: Literal["onnx", "python", "linear", "none", "passive"]
    file: str | None = None  # its copy in the run's folder; a callable has none
    sha256: str | None = None
    output: PolicyOutput | None = None  # None for LQR alone and for the passive car
    metadata: Mapping[str, str] = {}
    inputs: tuple[str, ...] = ()
    rate_hz: float | None = None
    latency_s: float = 0.0
    signals: tuple[str, ...] = ()
    parameters: Mapping[str, Parameter] = {}

    @property
    def adds_to_lqr(self) -> bool:
        """Or is LQR alone: either way, its weights shape the ride."""
        return self.kind != "passive" and self.output != "total"

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return {name: (each.lowest, each.highest) for name, each in self.parameters.items()}


class RoadFacts(Facts):
    """A Road without its heights."""

    name: str
    ticks: int
    notes: tuple[str, ...]
    fade_s: float
    jump_starts_s: tuple[float, ...] | None
    dwells: tuple[Dwell, ...] = ()
    sha256: str

    @classmethod
    def of(cls, road: Road) -> Self:
        return cls(
            name=str(road.name),
            ticks=len(road.height_m),
            notes=road.notes,
            fade_s=road.fade_s,
            jump_starts_s=road.jump_starts_s,
            dwells=road.dwells,
            sha256=_sha256(road.height_m),
        )

    def with_heights(self, height_m: Floats, rate_hz: float) -> Road:
        if _sha256(height_m) != self.sha256:
            raise ValueError("it is not the road that the run used")
        kept = "name", "notes", "fade_s", "jump_starts_s", "dwells"
        return Road(
            height_m=height_m, rate_hz=rate_hz, prepared=True, **{key: getattr(self, key) for key in kept}
        )


class SetsFacts(Facts):
    key: str
    sha256: str


class JournalLayout(Facts):
    """How to read the recorder's bare rows, whichever release wrote them."""

    columns: tuple[str, ...]
    whole: tuple[str, ...]
    labels: Mapping[str, tuple[str, ...]]
    unknown: tuple[str, ...]  # to this driver, so the table leaves them out


class Trial(Facts):
    started: str  # ISO 8601
    driver: str
    port: str | None
    hardware: bool  # something real can move
    rig: str | None = None  # the reference rig that is simulated, if one was named
    gated: bool = True
    realtime: bool  # paced by a clock, as a rig always is
    seed: int
    config_name: str
    policy: PolicyFacts
    road: RoadFacts
    sets: SetsFacts
    uncertified: str | None  # why, if it is
    force_limit_n: float  # the most that the motor may be given
    watchdog_s: float | None  # None unless it is paced
    max_missed_ticks: int | None  # None where nothing real can move
    notes: tuple[str, ...]
    versions: Mapping[str, str]
    config: Config  # as it is driven: an uncertified rig's is derated
    station: Station
    wiring: str  # its hash
    journal: JournalLayout

    @model_validator(mode="after")
    def _hardware_is_gated(self) -> Self:
        if self.hardware and not self.gated:
            raise ValueError("the gate can be off only in simulation")
        return self

    @property
    def setup(self) -> Setup:
        """What its driver is told."""
        watchdog_s = self.watchdog_s or LONGEST_WATCHDOG_S
        return Setup(self.config, self.station, watchdog_s, self.port, self.realtime, self.seed)

    def stored(self) -> "Trial":
        """Just what run.json stores, which holds none of the user's code."""
        return Trial(**{name: getattr(self, name) for name in Trial.model_fields})


class ReadyTrial(Trial):
    """A trial that has passed pre-flight, with the things in hand that run.json can only name."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    address: str  # of the rig
    coverage: Coverage  # of its road, in rehearsal
    driver_type: type[Driver]
    policy_source: Any  # as `controller.load` takes it
    road_m: SkipValidation[Floats]
    copies: Mapping[str, bytes]  # of what makes the decisions, by their names in the run's folder

    @property
    def whole_road(self) -> Road:
        return self.road.with_heights(self.road_m, self.config.rate_hz)


def _sha256(height_m: Floats) -> str:
    return hashlib.sha256(np.ascontiguousarray(height_m).data).hexdigest()
