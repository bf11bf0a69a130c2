"""Sliding mode. On the surface, body velocity = -slope × travel, so the body follows the wheel slowly."""

import math

BODY_KG, SPRING_N_PER_M, DAMPER_NS_PER_M = 2.45, 900, 7.5
TRUST = 0.8  # in the model: to cancel more spring than there is would push the body away
LAYER_MPS = 0.05  # the switch is smooth within this of the surface, so that it does not chatter


class SlidingMode:
    output = "total"
    signals = ("surface_mps",)
    parameters = {"slope": (0, 20), "switch_n": (0, 10)}

    def __init__(self, slope=3.0, switch_n=3.0):
        self.slope, self.switch_n = slope, switch_n

    def __call__(self, state):
        travel_m, body_mps, _, wheel_mps = state
        self.surface_mps = body_mps + self.slope * travel_m
        travel_mps = body_mps - wheel_mps
        equivalent_n = SPRING_N_PER_M * travel_m + (DAMPER_NS_PER_M - BODY_KG * self.slope) * travel_mps
        return TRUST * equivalent_n - self.switch_n * math.tanh(self.surface_mps / LAYER_MPS)
