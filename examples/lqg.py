"""LQG from python-control (pip install control). Like a car, it knows nothing of the road's height."""

import control
import numpy as np

from controller.policies.systems import Linear

# The state is travel, body velocity, tyre deflection and wheel velocity.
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
ROAD = np.array([[0], [0], [-1], [bt / mw]])  # its velocity
C, D = np.array([[1, 0, 0, 0], A[1]]), np.array([[0], B[1]])  # travel and body acceleration

K, _, _ = control.lqr(A, B, np.diag([450, 60, 5, 0.01]), 0.01)
L, _, _ = control.lqe(A, np.hstack([ROAD, B]), C, np.diag([0.05, 0.5]) ** 2, np.diag([1e-4, 0.3]) ** 2)

lqg = Linear(
    control.ss(A - L @ C, np.hstack([L, B - L @ D]), -K, 0),
    inputs=("measured_travel_m", "body_accel_mps2", "applied_force_n"),
    output="total",
)
