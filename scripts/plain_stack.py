"""The gated policy as one would first write it: NumPy, onnxruntime's `run`, and a warm solver on all rows.

It is the yardstick of the benchmarks. It solves the gate's own LP, with the same solver settings.
"""

import math
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

from controller.gate.check import ROW_TOLERANCE, SAME_ACTION_N
from controller.gate.gate import PRIORITY
from controller.gate.known import gate as known
from controller.gate.known.reference import BLOCK_TICKS, COLUMNS, Reference
from controller.gate.solvers import SOLVERS
from controller.model import OUTPUTS

FORCE, HEIGHT, STATE = map(COLUMNS.index, ("force_n", "height_m", "state"))
_ACCEL, _FORCE = map(OUTPUTS.index, ("body_accel_mps2", "force_n"))


class PlainStack:
    """Under the envelope."""

    def __init__(self, sets, policy_path, solver="daqp"):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(policy_path, options, providers=["CPUExecutionProvider"])
        self.input_name = self.session.get_inputs()[0].name
        self.sets, self.shapes = sets, sets.shapes
        self.state_rows = np.ascontiguousarray(sets.rows[:, :4])
        self.move_rows = np.ascontiguousarray(sets.rows[:, 4:])
        self.action_row = self.move_rows[:, 0].copy()
        self.solve = SOLVERS[solver](self.move_rows, np.array([PRIORITY, *sets.move_ticks[1:]]))
        self.moves, self.age = np.zeros(len(sets.move_ticks)), 0

    def step(self, state):
        return self.gate(state, self.propose(state))

    def propose(self, state):
        proposal = float(self.session.run(None, {self.input_name: state.astype(np.float32)[None]})[0][0, 0])
        return proposal if math.isfinite(proposal) else 0.0

    def gate(self, state, action):
        return self.safe_action(self.sets.bounds, state, action) - self.sets.gain @ state

    def safe_action(self, bounds, state, action):
        slack = bounds - self.state_rows @ state - self.action_row * action
        if slack.min() >= -ROW_TOLERANCE:
            self.moves[:] = 0
        elif (moves := self.solve(slack)) is not None and (
            slack - self.move_rows @ moves
        ).min() >= -ROW_TOLERANCE:
            self.moves = moves
        else:
            self.age += 1
            return self.shapes[self.age] @ self.moves if self.age < len(self.shapes) else 0.0
        self.moves[0] = action = action + self.moves[0]
        self.age = 0
        return action


class PlainKnownRoad(PlainStack):
    """Filter, policy and gate on a known road.

    It has less to do than the supervisor: it is given the whole reference before the clock starts, and has
    no monitor, budget or missed tick.
    """

    def __init__(self, design, policy_path, plate_m):
        super().__init__(design.sets, policy_path)
        road, self.design, self.given = design.sets.road, design, design.assumptions
        reference, blocks, self.by_block = Reference(road, plate_m, np.zeros(4), first_tick=-1), [], []
        self.for_margins = known.GENTLE_PER_MARGIN_SQUARED * float(1 - road.room[:, _ACCEL].min()) ** 2
        while not reference.settled:
            ticks = reference.next_tick + np.arange(BLOCK_TICKS)
            reference.extend()
            blocks.append(reference.table.take(ticks, axis=0, mode="wrap"))
            gentle = max(reference.peaks[_ACCEL], known.LEAST_GENTLE) + self.for_margins
            self.by_block.append((design.sets.bounds - reference.set_aside, float(gentle)))
        self.table = np.vstack(blocks)[1:]
        self.flat, self.places = self.table.ravel(), road.look_ahead * self.table.shape[1] + road.channel
        self.unless_gentle = np.where(road.gentle, 0, np.inf)
        self.accel_row = self.given.plant.c[_ACCEL] / road.unit[_ACCEL]
        self.accel_per_n = float(self.given.plant.d[_ACCEL] / road.unit[_ACCEL])
        self.force_unit_n, self.step_memory = float(road.unit[_FORCE]), float(road.step_memory)
        self.largest_step_n, self.steady_n = self.given.largest_step_n, road.steady_n.tolist()
        self.limits_n = design.config.limits.force_n

        self.inputs = np.zeros(design.filter.update.shape[1])
        self.ticks, self.overridden, self.gentle = 0, False, known.LEAST_GENTLE
        self.road_m = self.force_n = self.proposal_n = self.step_n = 0.0

    def tick(self, measured, written_n):
        travel_m, road_m, body_m = measured
        design = self.design
        self.inputs[-4:] = (
            written_n,
            (road_m - self.road_m) * design.config.rate_hz,
            travel_m,
            body_m - road_m,
        )
        self.inputs[:-4] = estimate = design.filter.update @ self.inputs
        self.road_m, state = road_m, design.model.predictor @ estimate
        return self.decide(state, self.propose(state) - float(design.lqr_gain @ state))

    def decide(self, state, proposal_n):
        road, tick, last_n, most_m = self.sets.road, self.ticks, self.force_n, self.given.tracking_m
        now = self.table[tick]
        reference_n, off_m = now.item(FORCE), _clip(self.road_m - now.item(HEIGHT), -most_m, most_m)
        deviation = state - now[STATE:] - road.b_tracking * off_m
        fixed, gentle = self.by_block[(tick + road.horizon_ticks + 1) // BLOCK_TICKS]
        self.gentle = max(self.gentle, gentle)
        target_n = self.aim(state, _clip(proposal_n, *self.limits_n))

        retreat_n = known.RETREAT_SLEWS * self.given.slew_n
        lowest_n, highest_n = min(target_n, last_n - retreat_n), max(target_n, last_n + retreat_n)
        self.step_n *= self.step_memory
        step_n = max(self.step_n, highest_n - last_n, last_n - lowest_n)
        bounds = np.minimum(fixed - road.per_step * step_n, self.unless_gentle + self.gentle)
        bounds -= road.sign * self.flat[tick * len(now) :].take(self.places)
        bounds[0] = min(bounds[0], (highest_n - reference_n) / self.force_unit_n)
        bounds[1] = min(bounds[1], (reference_n - lowest_n) / self.force_unit_n)

        backup_n = reference_n - float(self.sets.gain @ deviation)
        force_n = backup_n + float(self.safe_action(bounds, deviation, target_n - backup_n))
        self.overridden = abs(force_n - proposal_n) > SAME_ACTION_N
        self.ticks, self.force_n, self.step_n = tick + 1, force_n, max(self.step_n, abs(force_n - last_n))
        return force_n

    def aim(self, state, target_n):
        last_n, slew_n = self.force_n, self.given.slew_n
        change_n, self.proposal_n = target_n - self.proposal_n, target_n
        if self.overridden:
            backup_n = -float(self.sets.gain @ state)
            target_n = _clip(target_n, backup_n + self.steady_n[0], backup_n + self.steady_n[1])
            target_n = _clip(target_n, last_n + min(change_n, 0) - slew_n, last_n + max(change_n, 0) + slew_n)
        else:
            own = abs(float(self.accel_row @ state) + self.accel_per_n * target_n)
            while_mild = min(known.MILD_HEADROOM * own, known.MILD) + self.for_margins
            self.gentle = max(self.gentle, known.OWN_HEADROOM * own, while_mild)
        return _clip(target_n, last_n - self.largest_step_n, last_n + self.largest_step_n)


def _clip(value, low, high):
    return low if value < low else high if value > high else value
