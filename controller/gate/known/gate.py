"""The gate on a known road: the same check and planner, with a right-hand side that moves on every tick.

    bound = fixed part - (what recent steps of force and the road's bends add to the margin) ∓ Y[t + k]

The rest only narrows what is asked for, to keep corrections gentle. It cannot make a plan unsafe.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from controller.arrays import Fields, Floats, Indices, Selection, Stream
from controller.config import GateSettings
from controller.gate.check import SAME_ACTION_N
from controller.gate.gate import Gate, decide_quickly
from controller.gate.known.assumptions import Assumptions
from controller.gate.known.reference import COLUMNS, Reference
from controller.kernels import dot, inlined, kernel
from controller.model import OUTPUTS
from controller.sets import KnownRoad, SafetySets
from controller.signals import TRACKING, Records, Signal, Verdict, schema

BLOCKS_A_TICK = 3  # of a new road's reference, which take about 0.15 ms
RETREAT_SLEWS = 4  # how far a correction may step from the last force, where the proposal does not
# Plans keep to a gentle share of the limit on acceleration. That is the largest of a floor, the reference's
# peak, and the controller's own peak with headroom while it is mild, as it may still be rising. To this comes
# more where wide margins make plans work harder than the car will. The figures were tuned with
# scripts/check_known_road.py: lower ones override harmless controllers, and higher ones brake harder.
LEAST_GENTLE, GENTLE_PER_MARGIN_SQUARED = 0.16, 0.7
OWN_HEADROOM, MILD_HEADROOM, MILD = 1.05, 1.3, 0.6

_ACCEL, _FORCE = map(OUTPUTS.index, ("body_accel_mps2", "force_n"))
_FORCE_N, _HEIGHT_M, _STATE = map(COLUMNS.index, ("force_n", "height_m", "state"))
_CORRECTED = Verdict.CORRECTED.code
_MEMORY = schema(
    Signal("tick"),
    Signal("due_tick"),  # when the reference must be extended
    Signal("step_n", "N"),  # the largest recent step of force, fading
    Signal("gentle"),  # the share of the limit on acceleration that plans keep to
    Signal("overridden"),
    Signal("quiet_until_tick"),
    Signal("proposal_n", "N"),
    Signal("target_n", "N"),
    Signal("force_n", "N"),
    Signal("reference_n", "N"),
)


class _Rules(NamedTuple):
    places: Indices  # [rows]: of a row's Y in a flat table, from this tick's row
    by_row: Floats  # sign, per step, and 0 or infinity where `gentle` does or does not apply
    by_state: Floats  # the backup gain, the tracking error's effect, and the acceleration's share
    accel_per_n: float
    gentle_for_margins: float
    force_unit_n: float
    lowest_n: float
    highest_n: float
    steady_low_n: float
    steady_high_n: float
    slew_n: float
    largest_step_n: float
    step_memory: float
    tracking_m: float
    missed_ticks: int
    gap_spacing_ticks: int
    withdraws: bool


class KnownRoadGate:
    """For a batch of episodes. Each starts at rest on a flat road, until `ride` gives it another."""

    def __init__(self, sets: SafetySets, given: Assumptions, settings: GateSettings, episodes: int) -> None:
        assert sets.road
        self._sets, self._road, self._rest = sets, sets.road, np.zeros((episodes, len(sets.gain)))
        self.gate = Gate(sets, (-np.inf, np.inf), settings, episodes)  # it sees forces less the reference's
        self.decisions, self.tracking = self.gate.decisions, TRACKING.zeros(episodes)
        self._references = [Reference(self._road, np.zeros(1), self._rest[0])] * episodes
        self._tables = np.zeros((episodes, *self._references[0].table.shape))
        self._fixed, self._bounds = np.zeros((2, episodes, len(sets.bounds)))
        self._memory, self._rules = _MEMORY.zeros(episodes), _rules(sets, self._road, given, settings)
        self._deviations, self._asked_n = self._rest.copy(), np.zeros(episodes)
        kept = self._memory, self.tracking, self._tables, self._fixed
        self._posed = self._deviations, self._asked_n, self._bounds  # what `self.gate` is to decide
        self._fields = tuple(self._rules), kept, self._posed, self.decisions, self.gate.fields
        self.reset(slice(None))
        self.decide(self._rest, np.zeros(episodes), np.zeros(episodes), 1)  # loads compiled code
        _conclude(self._rules, self._memory, self.decisions, self._asked_n)  # loads compiled code
        self.reset(slice(None))

    def reset(self, episodes: Selection) -> None:
        for episode in np.atleast_1d(np.arange(len(self._memory))[episodes]):
            self.ride(np.zeros(1), episode)

    def ride(self, plate_m: Stream, episode: int = 0) -> None:
        """Start from rest. `plate_m` is the plate's forecast height on each tick, from the first on."""
        self.gate.reset(episode)
        self._memory[episode] = self.tracking[episode] = 0
        self._memory[episode]["tick"] = -1
        # A plan made on the tick before is there to fall back on, whatever the first proposal is.
        reference = Reference(self._road, plate_m, self._rest[0], first_tick=-1)
        self._plan_for(reference, self._rest, self._rest[:, 0], episode)
        self._use(reference, episode)

    def change_road(self, plate_m: Floats, episode: int = 0) -> Iterator[bool]:
        """Try to take another road, whose forecast begins on the tick just decided.

        Step this after each decision, for as long as the two roads agree: it does a little work each time,
        and yields whether the new road is in use. If it ends without that, the road is too rough. Where
        nothing is certified any longer, it is taken whether or not there is a plan for it.
        """
        tick, table = int(self._memory[episode]["tick"]), self._tables[episode]
        start, too_rough = table[tick % len(table), _STATE:], self._references[episode].shares.max() > 1
        insist = too_rough or self.tracking[episode]["tracking_failed"] or not self.gate.has_plan(episode)
        scout, reference = (Reference(self._road, plate_m, start, tick) for _ in range(2))
        blocks = 0
        while not scout.settled or reference.next_tick <= tick + self._road.horizon_ticks:
            if blocks and not blocks % BLOCKS_A_TICK:
                yield False
            (reference if scout.settled else scout).extend()
            blocks += 1
        if scout.shares.max() > 1 and not insist:
            return
        while not self._plan_for(reference, *self._seen, episode):
            if insist:
                self.gate.reset(episode)
                break
            yield False
        self._use(reference, episode)
        yield True

    def decide(self, state: Floats, road_m: Floats, proposal_n: Floats, elapsed_ticks: int) -> Records:
        """As Gate.decide. `road_m` is the plate's measured height, or NaN for an ideal road."""
        self._seen = state, road_m
        facts = self._fields, state, road_m, proposal_n, elapsed_ticks, self.gate.pivots
        while (episode := _decide(*facts)) < 0:
            self._extend(~episode)
        if episode < len(state):
            self.gate.finish(*self._posed, elapsed_ticks, episode)
            _conclude(self._rules, self._memory, self.decisions, proposal_n)
        return self.decisions

    def look_ahead(self, episode: int = 0) -> None:
        """Extend the reference now if the next decision would have to. It changes no decision."""
        if self._memory["tick"][episode] + 1 >= self._memory["due_tick"][episode]:
            self._extend(episode)

    def _extend(self, episode: int) -> None:
        self._references[episode].extend()
        self._take_stock(episode)

    def _plan_for(self, reference: Reference, state: Floats, road_m: Floats, episode: int) -> bool:
        """Replace the stored plan by one for `reference` that starts with the last force, if there is one."""
        memory, table = self._memory[episode], reference.table
        tick, force_n = int(memory["tick"]), memory["force_n"]
        while reference.next_tick <= tick + self._road.horizon_ticks:
            reference.extend()
        now, fixed = table[tick % len(table)], self._sets.bounds - reference.set_aside
        _locate(self._rules, now, state[episode], road_m[episode], self._deviations[episode])
        self._asked_n[episode] = force_n - now[_FORCE_N]
        # Here a harsh plan is better than none.
        _bound(
            self._rules, table, tick, fixed, memory["step_n"], np.inf, force_n, force_n, self._bounds[episode]
        )
        return self.gate.replan(self._deviations, self._asked_n, self._bounds, episode)

    def _use(self, reference: Reference, episode: int) -> None:
        self._tables[episode] = reference.table
        self._references[episode], reference.table = reference, self._tables[episode]
        self._take_stock(episode)

    def _take_stock(self, episode: int) -> None:
        reference, memory, road = self._references[episode], self._memory[episode], self._road
        self._fixed[episode] = self._sets.bounds - reference.set_aside
        memory["due_tick"] = reference.next_tick - road.horizon_ticks
        needed = max(reference.peaks[_ACCEL], LEAST_GENTLE) + self._rules.gentle_for_margins
        memory["gentle"] = max(memory["gentle"], needed)


def _rules(sets: SafetySets, road: KnownRoad, given: Assumptions, settings: GateSettings) -> _Rules:
    plant, accel_unit = given.plant, road.unit[_ACCEL]
    return _Rules(
        places=road.look_ahead * (_STATE + len(sets.gain)) + road.channel,
        by_row=np.array([road.sign, road.per_step, np.where(road.gentle, 0, np.inf)]),
        by_state=np.array([sets.gain, road.b_tracking, plant.c[_ACCEL] / accel_unit]),
        accel_per_n=plant.d[_ACCEL] / accel_unit,
        gentle_for_margins=GENTLE_PER_MARGIN_SQUARED * (1 - road.room[:, _ACCEL].min()) ** 2,
        force_unit_n=road.unit[_FORCE],
        lowest_n=given.limits.low[_FORCE],
        highest_n=given.limits.high[_FORCE],
        steady_low_n=road.steady_n[0],
        steady_high_n=road.steady_n[1],
        slew_n=given.slew_n,
        largest_step_n=given.largest_step_n,
        step_memory=float(road.step_memory),
        tracking_m=given.tracking_m,
        missed_ticks=given.missed_ticks,
        gap_spacing_ticks=given.gap_spacing_ticks,
        withdraws=settings.withdraw_on_model_error,
    )


@inlined
def _clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@kernel
def _locate(rules: _Rules, now: Floats, state: Floats, road_m: float, deviation: Floats) -> float:
    """Fill in the state's deviation from the reference. Returns the tracking error's share of its bound."""
    error_m = 0.0 if np.isnan(road_m) else road_m - now[_HEIGHT_M]
    # Past its bound the forecast is no guide to where the plate is, so do not pull the car towards it.
    counted_m = _clip(error_m, -rules.tracking_m, rules.tracking_m)
    for index in range(len(state)):
        deviation[index] = state[index] - now[_STATE + index] - rules.by_state[1, index] * counted_m
    return abs(error_m) / rules.tracking_m


@kernel
def _bound(
    rules: _Rules,
    table: Floats,
    tick: int,
    fixed: Floats,
    step_n: float,
    gentle: float,
    lowest_n: float,
    highest_n: float,
    bounds: Floats,
) -> None:
    """The right-hand side, with this tick's force between `lowest_n` and `highest_n`."""
    flat, start = table.reshape(table.size), tick % len(table) * table.shape[1]
    signs, per_step, unless_gentle = rules.by_row[0], rules.by_row[1], rules.by_row[2]
    for row in range(len(bounds)):
        place = start + rules.places[row]
        # Unsigned, or each index is first tested for counting from the end.
        reference = flat[np.uintp(place if place < len(flat) else place - len(flat))]
        limit = min(fixed[row] - per_step[row] * step_n, gentle + unless_gentle[row])
        bounds[row] = limit - signs[row] * reference
    if step_n > rules.largest_step_n + SAME_ACTION_N:  # past what the margins were found for: admit nothing
        lowest_n = highest_n + 1
    reference_n = flat[start + _FORCE_N]
    bounds[0] = min(bounds[0], (highest_n - reference_n) / rules.force_unit_n)
    bounds[1] = min(bounds[1], (reference_n - lowest_n) / rules.force_unit_n)


@inlined
def _aim(rules: _Rules, memory: np.void, state: Floats, proposal_n: float, elapsed_ticks: int) -> float:
    """The force to ask for: the proposal, except on the way back to it from an override."""
    last_n, target_n = memory["force_n"], _clip(proposal_n, rules.lowest_n, rules.highest_n)
    change_n, memory["proposal_n"] = target_n - memory["proposal_n"], target_n
    if memory["overridden"]:
        # Under a steady push this settles short of the boundary, where each count would move the force.
        backup_n = -dot(rules.by_state[0], state)
        target_n = _clip(target_n, backup_n + rules.steady_low_n, backup_n + rules.steady_high_n)
        release_n = rules.slew_n * elapsed_ticks
        target_n = _clip(
            target_n, last_n + min(change_n, 0) - release_n, last_n + max(change_n, 0) + release_n
        )
    else:  # a plan may be as harsh as the controller is by itself
        own = abs(dot(rules.by_state[2], state) + rules.accel_per_n * target_n)
        while_mild = min(MILD_HEADROOM * own, MILD) + rules.gentle_for_margins
        memory["gentle"] = max(memory["gentle"], OWN_HEADROOM * own, while_mild)
    return _clip(target_n, last_n - rules.largest_step_n, last_n + rules.largest_step_n)


@kernel
def _decide(
    fields: Fields, states: Floats, road_m: Floats, proposals_n: Floats, elapsed_ticks: int, pivots: int
) -> int:
    """As `decide_quickly`. If an episode's reference is too short, it does nothing and returns ~episode."""
    rule_fields, kept, posed, decisions, gate_fields = fields
    rules, memories, (deviations, asked_n, bounds) = _Rules(*rule_fields), kept[0], posed
    for episode, memory in enumerate(memories):
        if memory["tick"] + elapsed_ticks >= memory["due_tick"]:
            return ~episode
    _pose(rules, kept, posed, states, road_m, proposals_n, elapsed_ticks)
    left = decide_quickly(gate_fields, bounds, deviations, asked_n, pivots, 0)
    if left == len(states):
        _conclude(rules, memories, decisions, proposals_n)
    return left


@kernel
def _pose(
    rules: _Rules,
    kept: Fields,
    posed: Fields,
    states: Floats,
    road_m: Floats,
    proposals_n: Floats,
    elapsed_ticks: int,
) -> None:
    """Fill in `posed`: the states and the proposals less the reference's, and the bounds."""
    (memories, tracking, tables, fixed), (deviations, asked_n, bounds) = kept, posed
    for episode, memory in enumerate(memories):
        memory["tick"] += elapsed_ticks
        tick, table, last_n = int(memory["tick"]), tables[episode], memory["force_n"]
        now = table[tick % len(table)]
        if elapsed_ticks > rules.missed_ticks + 1:  # the certificate has ended, and the servo must catch up
            memory["quiet_until_tick"] = tick + rules.gap_spacing_ticks
        error = _locate(rules, now, states[episode], road_m[episode], deviations[episode])
        tracking[episode]["tracking_error"] = error = error if tick >= memory["quiet_until_tick"] else 0.0
        if error > 1 and rules.withdraws:
            tracking[episode]["tracking_failed"] = 1

        target_n = _aim(rules, memory, states[episode], proposals_n[episode], elapsed_ticks)
        memory["target_n"], memory["reference_n"] = target_n, now[_FORCE_N]
        asked_n[episode] = target_n - now[_FORCE_N]
        retreat_n = RETREAT_SLEWS * rules.slew_n
        lowest_n, highest_n = min(target_n, last_n - retreat_n), max(target_n, last_n + retreat_n)
        memory["step_n"] *= rules.step_memory**elapsed_ticks
        step_n = max(memory["step_n"], highest_n - last_n, last_n - lowest_n)
        _bound(
            rules, table, tick, fixed[episode], step_n, memory["gentle"], lowest_n, highest_n, bounds[episode]
        )


@kernel
def _conclude(rules: _Rules, memories: Records, decisions: Records, proposals_n: Floats) -> None:
    """From the deviation's force and verdict to the whole's."""
    for episode, memory in enumerate(memories):
        decision = decisions[episode]
        if decision["verdict"] < _CORRECTED:
            force_n = memory["target_n"]
            if force_n != proposals_n[episode]:
                decision["verdict"] = _CORRECTED
        else:
            force_n = _clip(memory["reference_n"] + decision["force_n"], rules.lowest_n, rules.highest_n)
        memory["step_n"] = max(memory["step_n"], abs(force_n - memory["force_n"]))
        memory["overridden"] = decision["verdict"] >= _CORRECTED
        memory["force_n"] = decision["force_n"] = force_n
