"""A damper between the body and the sky."""


class Skyhook:
    inputs = ("body_velocity_mps",)
    output = "total"
    parameters = {"gain": (0, 200)}

    def __init__(self, gain=80):  # N s/m
        self.gain = gain

    def __call__(self, inputs):
        (body_mps,) = inputs
        return -self.gain * body_mps
