"""All that the control law derives from a config. Nothing under it reads one."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np

from controller.arrays import Floats, Stream, read_only
from controller.config import PUSH_NOISE_N, Config
from controller.errors import InputError
from controller.estimator import Estimator, GivenState, Kalman, ResidualBounds
from controller.gate import construction, margins, store
from controller.gate.envelope import envelope_ratio
from controller.gate.gate import Gate
from controller.gate.known import construction as known_construction
from controller.gate.known.assumptions import Assumptions
from controller.gate.known.backup import Backup, backup_law
from controller.gate.known.errors import residual_per_step
from controller.gate.known.gate import KnownRoadGate
from controller.gate.known.reference import road_shares
from controller.gate.long_gaps import longest_gap_ticks
from controller.gate.margins import ClosedLoop, Margins
from controller.kalman import Filter, encoder_filter, exact_filter
from controller.lqr import is_stable, lqr_gain
from controller.model import BETWEEN_PLATES, DiscreteModel, OutputBounds, output_bounds, quarter_car
from controller.sets import Progress, SafetySets
from controller.settings import changed

METHOD = 2  # raise it with any change to the sets that a config gives, so that stored ones are not reused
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
        return OutputBounds(*map(read_only, output_bounds(self.config.limits_as_read)))

    @property
    def knows_road(self) -> bool:
        return self.config.gate.road == "known"

    @cached_property
    def lqr_gain(self) -> Floats:
        """What a policy's adjustment is added to. Under the envelope it is also the backup law."""
        return read_only(lqr_gain(self.model.prompt, self.config.lqr))

    @property
    def lqr_is_stable(self) -> bool:
        return is_stable(self.model.prompt, self.lqr_gain)

    @cached_property
    def filter(self) -> Filter:
        sensing = self.config.sensing
        if sensing.kind == "exact":
            return exact_filter(self.model)
        push_noise_n = self.config.gate.push_noise_n if self.knows_road else PUSH_NOISE_N
        return encoder_filter(self.model, sensing, push_noise_n)

    @cached_property
    def assumptions(self) -> Assumptions:
        """Those of the guarantee on a known road."""
        gate, bounds = self.config.gate, self.config.uncertainty_in_runs
        return Assumptions(
            self.filter,
            self.limits,
            pushes_n=np.column_stack(
                [BETWEEN_PLATES * bounds.friction_n, np.diag([bounds.body_force_n, bounds.wheel_force_n])]
            ),
            off_balance_n=BETWEEN_PLATES * bounds.off_balance_n,
            tracking_m=gate.tracking_error_m,
            jitter_ticks=gate.jitter_ticks + self.config.sensing.delay_error_ticks,
            missed_ticks=gate.missed_ticks,
            slew_n=gate.slew_n_per_tick,
        )

    @cached_property
    def backup(self) -> Backup:
        """The gate's own law on a known road."""
        return backup_law(self.model, self.limits)

    @cached_property
    def closed_loop(self) -> ClosedLoop:
        """This, `margins` and `largest_jump_mps` are the envelope's."""
        config = self.config
        if not self.lqr_is_stable:
            raise InputError(
                "LQR is unstable with this `lqr`, and where the gate is not told of the road, LQR is its "
                "backup law. A `gain` K gives the force -K x; check its signs"
            )
        mistimed_n = config.sensing.delay_error_ticks * max(map(abs, config.limits.force_n))
        return margins.closed_loop(self.filter, self.lqr_gain, config.uncertainty, mistimed_n)

    @cached_property
    def margins(self) -> Margins:
        offset = margins.zero_offset(self.model.continuous, self.config.uncertainty.off_balance_n)
        return margins.find_margins(self.closed_loop, self.config.envelope, self.model.tick_s, offset)

    @cached_property
    def key(self) -> str:
        """A hash of all that the sets depend on."""
        config = self.config
        shared = config.model_dump(include={"rate_hz", "plant", "sensing"})
        shared["limits"] = config.limits_as_read.model_dump()
        shared["uncertainty"] = config.uncertainty_in_runs.model_dump()
        if self.knows_road:
            own = config.gate.model_dump(
                include={"missed_ticks", "jitter_ticks", "tracking_error_m", "slew_n_per_tick"}
            )
            own |= config.gate.model_dump(include={"push_noise_n"}, exclude_defaults=True)
        else:
            own = config.model_dump(include={"lqr", "envelope"}) | {"move_ticks": config.move_ticks}
        return hashlib.sha256(json.dumps([METHOD, shared, own], sort_keys=True).encode()).hexdigest()[:16]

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
        if self.knows_road:
            return known_construction.build_sets(self.key, self.assumptions, self.backup, report)
        report("Bounding the disturbances", 0, 3)
        margins.require_slack(self.margins, self.limits)
        margin, move_ticks = self.margins.total[self.model.queue_length :], self.config.move_ticks
        return construction.build_sets(
            self.key, self.model.prompt, self.lqr_gain, self.limits, margin, move_ticks, report, needed
        )

    def road_share(self, plate_m: Stream) -> float:
        """How much of the gate's room this motion of the plate takes. Up to 1, the guarantee covers it."""
        if self.knows_road and (road := self.sets.road):
            return float(road_shares(road, plate_m).max())
        return self.envelope_ratio(plate_m)

    def longest_gap_ticks(self, end_stop_m: float) -> int:
        """The most ticks in a row that can be missed before the suspension may reach its end stops."""
        return longest_gap_ticks(self.sets, self.assumptions, end_stop_m)

    def envelope_ratio(self, road_m: Stream) -> float:
        """The largest share of the road margin that this motion of the plate uses."""
        return envelope_ratio(self.closed_loop, self.margins.road, self.model.tick_s, road_m)

    @property
    def largest_jump_mps(self) -> Floats:
        """The envelope that each output's limit leaves slack for."""
        return margins.largest_jump_mps(self.margins, self.limits)

    def gate(self, episodes: int = 1) -> Gate:
        return Gate(self.sets, self.config.limits.force_n, self.config.gate, episodes)

    def known_road_gate(self, episodes: int = 1) -> KnownRoadGate:
        return KnownRoadGate(self.sets, self.assumptions, self.config.gate, episodes)

    def estimator(self, episodes: int = 1, given_state: bool = False) -> Estimator:
        """For what this design's sensors measure, or else for a state that the caller gives."""
        jump_mps = self.config.envelope.jump_mps / 2
        if given_state or self.config.sensing.kind == "exact":
            return GivenState(self.model, jump_mps, episodes)
        return Kalman(self.filter, self._residual_bounds, jump_mps, episodes, fill_gaps=self.knows_road)

    @cached_property
    def _residual_bounds(self) -> ResidualBounds:
        smoothing = min(1.0, self.model.tick_s / RESIDUAL_SMOOTHING_S)
        if not self.knows_road:
            steady = margins.residual_bounds(self.closed_loop, smoothing)
            return ResidualBounds(smoothing, steady, 0 * steady, 0.0)
        loop = margins.closed_loop(self.filter, self.backup.gain, self.config.uncertainty_in_runs, 0.0)
        steady = margins.residual_bounds(loop, smoothing)
        return ResidualBounds(smoothing, steady, *residual_per_step(self.assumptions, smoothing))


@lru_cache(maxsize=8)
def design_of(config: Config) -> Design:
    """Shared, so that what one caller has derived serves the next."""
    return Design(config)


def lqr_warnings(config: Config) -> list[str]:
    """What to tell whoever is about to drive this config, or to compare with its LQR."""
    if design_of(config).lqr_is_stable:
        return []
    return [
        "Warning: LQR is unstable with this `lqr`, so by itself it would not keep the car within its limits, "
        "and a comparison with it says little. A `gain` K gives the force -K x; check its signs."
    ]


def under_envelope(config: Config) -> Config:
    """`config` for a gate that is not told of the road."""
    return changed(config, gate={"road": "envelope"})


def largest_envelope(config: Config) -> Config:
    """`config`, with its jump cut if need be to the largest that the limits leave slack for."""
    jump_mps = min(config.envelope.jump_mps, float(design_of(config).largest_jump_mps.min()))
    return changed(config, envelope={"jump_mps": jump_mps})
