"""All that the control law derives from a config. Nothing under it reads one."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from controller.arrays import Floats, Stream, read_only
from controller.config import Config
from controller.estimator import Estimator, GivenState, Kalman
from controller.gate import construction, margins, store
from controller.gate.envelope import envelope_ratio
from controller.gate.gate import Gate
from controller.gate.margins import ClosedLoop, Margins
from controller.kalman import Filter, encoder_filter, exact_filter
from controller.lqr import lqr_gain
from controller.model import DiscreteModel, OutputBounds, output_bounds, quarter_car
from controller.sets import Progress, SafetySets
from controller.settings import changed

METHOD = 1  # raise it with any change to the sets that a config gives, so that stored ones are not reused
RESIDUAL_SMOOTHING_S = 0.03  # averages quantisation away, yet is short against the body's 0.4 s period


@dataclass(frozen=True, eq=False)
class Design:
    """The model with its delay, the filter, the backup law, the margins and the sets.

    Each part is derived on first use and never changes. `stored_sets` stands in for the config's own sets,
    as when a run is recomputed.
    """

    config: Config
    stored_sets: SafetySets | None = None

    @cached_property
    def model(self) -> DiscreteModel:
        config = self.config
        return DiscreteModel(quarter_car(config.plant), config.tick_s, config.sensing.delay_ticks)

    @cached_property
    def limits(self) -> OutputBounds:
        return OutputBounds(*map(read_only, output_bounds(self.config.limits)))

    @cached_property
    def lqr_gain(self) -> Floats:
        """What a policy's adjustment is added to. It is also the gate's backup law."""
        return read_only(lqr_gain(self.model.prompt, self.config.lqr))

    @cached_property
    def filter(self) -> Filter:
        sensing = self.config.sensing
        return exact_filter(self.model) if sensing.kind == "exact" else encoder_filter(self.model, sensing)

    @cached_property
    def closed_loop(self) -> ClosedLoop:
        config = self.config
        mistimed_n = config.sensing.delay_error_ticks * max(map(abs, config.limits.force_n))
        return margins.closed_loop(self.filter, self.lqr_gain, config.uncertainty, mistimed_n)

    @cached_property
    def margins(self) -> Margins:
        drift = margins.late_force_drift(self.model, self.limits) * np.sign(
            self.config.sensing.delay_error_ticks
        )
        return margins.find_margins(self.closed_loop, self.config.envelope, self.model.tick_s, drift)

    @cached_property
    def key(self) -> str:
        """A hash of all that the sets depend on."""
        sections = {"rate_hz", "plant", "sensing", "lqr", "limits", "envelope", "uncertainty"}
        values = [METHOD, self.config.move_ticks, self.config.model_dump(include=sections)]
        return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]

    @cached_property
    def sets(self) -> SafetySets:
        return self.find_sets()

    def find_sets(self, progress: Progress | None = None) -> SafetySets:
        """Stored, shipped or cached ones, or else new ones."""
        return self.stored_sets or store.find_sets(self.key, partial(self.build_sets, progress))

    def build_sets(
        self, progress: Progress | None = None, needed: construction.Pruner = construction.needed_rows
    ) -> SafetySets:
        report = progress or (lambda *_: None)
        report("Bounding the disturbances", 0, 3)
        margins.require_slack(self.margins, self.limits)
        margin, move_ticks = self.margins.total[self.model.queue_length :], self.config.move_ticks
        return construction.build_sets(
            self.key, self.model.prompt, self.lqr_gain, self.limits, margin, move_ticks, report, needed
        )

    def envelope_ratio(self, road_m: Stream) -> float:
        """The largest share of the road margin that this motion of the plate uses."""
        return envelope_ratio(self.closed_loop, self.margins.road, self.model.tick_s, road_m)

    @property
    def largest_jump_mps(self) -> Floats:
        """The envelope that each output's limit leaves slack for."""
        return margins.largest_jump_mps(self.margins, self.limits)

    def gate(self, episodes: int = 1) -> Gate:
        return Gate(self.sets, self.config.limits.force_n, self.config.gate, episodes)

    def estimator(self, episodes: int = 1, given_state: bool = False) -> Estimator:
        """For what this design's sensors measure, or else for a state that the caller gives."""
        jump_mps = self.config.envelope.jump_mps / 2
        if given_state or self.config.sensing.kind == "exact":
            return GivenState(self.model, jump_mps, episodes)
        return Kalman(self.filter, self._smoothing, self._residual_bounds, jump_mps, episodes)

    @property
    def _smoothing(self) -> float:
        return min(1.0, self.model.tick_s / RESIDUAL_SMOOTHING_S)

    @cached_property
    def _residual_bounds(self) -> Floats:
        return margins.residual_bounds(self.closed_loop, self._smoothing)


@lru_cache(maxsize=8)
def design_of(config: Config) -> Design:
    """Shared, so that what one caller has derived serves the next."""
    return Design(config)


def largest_envelope(config: Config) -> Config:
    """`config`, with its jump cut if need be to the largest that the limits leave slack for."""
    jump_mps = min(config.envelope.jump_mps, float(design_of(config).largest_jump_mps.min()))
    return changed(config, envelope={"jump_mps": jump_mps})
