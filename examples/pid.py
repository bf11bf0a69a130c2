"""PID on the accelerometer. Its integral is a skyhook, and its proportional part adds mass."""

import math

SMOOTHING_S = 0.005
LEAK_S = 1.0  # the integral forgets, or the accelerometer's drift would wind it up


class Pid:
    inputs = ("time_s", "body_accel_mps2")
    output = "total"
    signals = ("accel_mps2", "integral_mps")
    parameters = {"kp": (0, 4), "ki": (0, 200), "kd": (0, 0.005)}

    def __init__(self, kp=2.0, ki=60.0, kd=0.002):
        self.kp, self.ki, self.kd = kp, ki, kd

    def reset(self):
        self.time_s = self.accel_mps2 = self.integral_mps = 0.0

    def __call__(self, inputs):
        time_s, read_mps2 = inputs
        step_s, self.time_s = time_s - self.time_s, time_s  # longer than a tick if one was missed
        self.accel_mps2 += (read_mps2 - self.accel_mps2) * -math.expm1(-step_s / SMOOTHING_S)
        self.integral_mps += step_s * (self.accel_mps2 - self.integral_mps / LEAK_S)
        jerk_mps3 = (read_mps2 - self.accel_mps2) / SMOOTHING_S
        return -(self.kp * self.accel_mps2 + self.ki * self.integral_mps + self.kd * jerk_mps3)
