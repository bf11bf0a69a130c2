import time


class Pushy:
    inputs = ("time_s", "travel_m")
    output = "total"
    signals = ("push_n",)
    parameters = {"gain": (0, 40)}
    gain, push_n = 5, 0.0

    def __call__(self, inputs):
        time.sleep(0.002)  # so that the change and Stop arrive while it runs
        self.push_n = self.gain if inputs[1] >= 0 else -self.gain
        return self.push_n
