"""Preview. The body follows a smoothed road, and so starts to rise before a bump arrives."""

import numpy as np

BODY_KG, SPRING_N_PER_M, DAMPER_NS_PER_M = 2.45, 900, 7.5
STEP_S = 0.01
TIMES_S = STEP_S * np.arange(-50, 51)
WEIGHTS = np.hanning(len(TIMES_S)) ** 2 / (np.hanning(len(TIMES_S)) ** 2).sum()
SLOPES = -np.gradient(WEIGHTS, STEP_S)
SMOOTHER = np.array([WEIGHTS, SLOPES, -np.gradient(SLOPES, STEP_S)])  # height, velocity and acceleration


class Preview:
    inputs = (
        *("measured_body_m", "travel_m", "body_velocity_mps", "wheel_velocity_mps"),
        *(f"road_m@{time_s:.2f}" for time_s in TIMES_S),
    )
    output = "total"
    signals = ("wanted_m",)
    parameters = {"stiffness": (0, 5000), "damping": (0, 200)}
    stiffness, damping = 1500.0, 100.0

    def __call__(self, inputs):
        body_m, travel_m, body_mps, wheel_mps = inputs[:4]
        self.wanted_m, wanted_mps, wanted_mps2 = SMOOTHER @ inputs[4:]
        cancel_n = SPRING_N_PER_M * travel_m + DAMPER_NS_PER_M * (body_mps - wheel_mps)
        follow_n = self.stiffness * (self.wanted_m - body_m) + self.damping * (wanted_mps - body_mps)
        return cancel_n + follow_n + BODY_KG * wanted_mps2
