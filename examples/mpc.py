"""MPC at 100 Hz with a bounded force. It runs beside the loop, and plans for its own latency."""

import numpy as np
from scipy.optimize import lsq_linear
from scipy.signal import cont2discrete

mb, mw, ks, kt, bs, bt = 2.45, 1.0, 900, 2500, 7.5, 5
A = np.array(
    [
        [0, 1, 0, -1],
        [-ks / mb, -bs / mb, 0, bs / mb],
        [0, 0, 0, 1],
        [ks / mw, bs / mw, -kt / mw, -(bs + bt) / mw],
    ]
)
B = np.array([[0], [1 / mb], [0], [-1 / mw]])
STATE_WEIGHTS, FORCE_WEIGHT = np.array([450, 60, 5, 0.01]), 0.01
MOVES = 30


class Mpc:
    output = "total"
    rate_hz = 100
    latency_s = 0.01  # one period, so the last answer acts while the next is found
    signals = ("cost",)
    parameters = {"most_n": (1, 38)}
    most_n = 15.0

    def __init__(self):
        a, b, *_ = cont2discrete((A, B, np.eye(4), 0 * B), 1 / self.rate_hz)
        # Each state to come, as a matrix on (the state now, the force that is acting, the moves).
        state, forces = np.split(np.eye(5 + MOVES), [4])
        rows = [np.sqrt(FORCE_WEIGHT) * forces]
        for force in forces:
            state = a @ state + b * force
            rows.append(np.sqrt(STATE_WEIGHTS)[:, None] * state)
        self.from_known, self.from_moves = np.hsplit(np.vstack(rows), [5])

    def reset(self):
        self.force_n = 0.0

    def __call__(self, state):
        known = self.from_known @ [*state, self.force_n]
        plan = lsq_linear(self.from_moves, -known, (-self.most_n, self.most_n), method="bvls")
        self.force_n, self.cost = plan.x[0], plan.cost
        return self.force_n
