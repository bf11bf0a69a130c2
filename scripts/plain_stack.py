"""The gated policy as one would first write it: NumPy, onnxruntime's `run`, and a warm solver on all rows.

It is the yardstick of the benchmarks. It solves the gate's own LP, with the same solver settings.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime

from controller.gate.check import ROW_TOLERANCE
from controller.gate.gate import PRIORITY
from controller.gate.solvers import SOLVERS


class PlainStack:
    def __init__(self, sets, policy_path, solver="daqp"):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(policy_path, options, providers=["CPUExecutionProvider"])
        self.input_name = self.session.get_inputs()[0].name
        self.sets = sets
        self.state_rows = np.ascontiguousarray(sets.rows[:, :4])
        self.move_rows = np.ascontiguousarray(sets.rows[:, 4:])
        self.action_row = self.move_rows[:, 0].copy()
        self.solve = SOLVERS[solver](self.move_rows, np.array([PRIORITY, *sets.move_ticks[1:]]))
        self.plan, self.age = (), 0

    def step(self, state):
        proposal = float(self.session.run(None, {self.input_name: state.astype(np.float32)[None]})[0][0, 0])
        return self.gate(state, proposal if np.isfinite(proposal) else 0.0)

    def gate(self, state, action):
        room = self.sets.bounds - self.state_rows @ state - self.action_row * action
        if room.min() >= -ROW_TOLERANCE:
            self.plan = ()
        elif (moves := self.solve(room)) is not None and (
            room - self.move_rows @ moves
        ).min() >= -ROW_TOLERANCE:
            action += moves[0]
            self.plan, self.age = np.repeat(moves, self.sets.move_ticks), 0
        else:
            self.age += 1
            action = self.plan[self.age] if self.age < len(self.plan) else 0.0
        return action - self.sets.gain @ state
