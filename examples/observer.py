"""A disturbance observer. What the motor does not explain of the body's acceleration, it cancels."""

BODY_KG = 2.45
SMOOTHING = 0.15  # a tick's share of the estimate


class Observer:
    # The accelerometer shows the force that was written a tick before the last.
    inputs = ("body_velocity_mps", "body_accel_mps2", "applied_force_n@-0.001")
    output = "total"
    signals = ("disturbance_n",)
    parameters = {"share": (0, 0.9), "skyhook": (0, 200)}
    share, skyhook = 0.7, 30.0

    def reset(self):
        self.disturbance_n = 0.0  # spring, damper and friction together

    def __call__(self, inputs):
        body_mps, accel_mps2, force_n = inputs
        self.disturbance_n += SMOOTHING * (BODY_KG * accel_mps2 - force_n - self.disturbance_n)
        return -self.share * self.disturbance_n - self.skyhook * body_mps
