"""What the tests of the gate on a known road share."""

import numpy as np

from controller.config import load_config

BENCH = load_config("bench")
STIFF = load_config(
    BENCH,
    plant={"body_mass_kg": 1.45, "spring_n_per_m": 1930, "damper_ns_per_m": 25, "tyre_damper_ns_per_m": 18},
    sensing={"delay_ticks": 2.1},
    uncertainty={"friction_n": 0.9, "off_balance_n": 0.9, "body_force_n": 0.1, "wheel_force_n": 0.1},
)
SLICES = 20  # of a tick; delays and jitter here are whole slices


def edge_m(ticks=1500):
    return 0.01 * (1 - np.cos(np.pi * np.clip((np.arange(ticks) - 150) / 150, 0, 1)))
