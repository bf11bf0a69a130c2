"""The simulator as a board sees it: volts in, counts out. It backs every stand-in for a rig."""

import math
from collections.abc import Iterator

import numpy as np

from controller.config import Config
from hil.simulation.plant import Plants
from hil.simulation.timing import PUNCTUAL, Timing
from hil.station.servo import clip
from hil.station.settings import FULL_SCALE_V, Station

NOWHERE = 64  # the channel of a cable that is unplugged; no host can name it
CHANNELS = NOWHERE + 1


class SimulatedStation:
    """A rig that is wired as `station` says, whatever its host believes, and built as `config` says.

    On each tick the host reads `encoders` and `analog_in_v`, sets `analog_out_v` (all by channel) and
    feeds the watchdog by setting `fed_tick`; then `advance` moves time on. It has no clock of its own.
    """

    def __init__(self, config: Config, station: Station, seed: int = 0, timing: Timing = PUNCTUAL) -> None:
        self.plants = plants = Plants([config], station, timing=timing)
        self.tick = 0
        self.encoders = [0] * CHANNELS
        self.analog_in_v = [0.0] * CHANNELS
        self.analog_out_v = [0.0] * CHANNELS
        self.enabled = False
        self.expired = False  # latched until the amplifiers are next enabled
        self.fed_tick = 0
        self.zero_m = plants.zero_m[0]  # where each encoder reads zero
        self.rewire(station)
        self._tick_s, self._watchdog_ticks = config.tick_s, math.inf
        self._force_n, self._current_a, self._placed_m = np.zeros((3, 1))
        self._road_is_placed = False
        self._counts, self._accel_mps2 = plants.counts[0], plants.outputs["body_accel_mps2"]
        self._accel_errors_mps2 = _accel_errors(config, seed)
        self._sense()

    def rewire(self, station: Station) -> None:
        """From now on, be wired as `station` says."""
        self.station = station
        self.plants.fit_encoders(station)
        wiring = station.wiring
        self._encoder_channels = wiring.travel.channel, wiring.road.channel, wiring.body.channel
        self._accelerometer = wiring.accelerometer.channel, wiring.accelerometer.mps2_per_v
        self._suspension_motor = wiring.suspension_motor.channel, wiring.suspension_motor.n_per_v
        self._road_motor = wiring.road_motor.channel, wiring.road_motor.a_per_v

    @property
    def positions_m(self) -> list[float]:
        """What the travel, road and body encoders are attached to."""
        return list(self.plants.positions_m[0].tolist())

    @property
    def road_m(self) -> float:
        return float(self.plants.road_m[0])

    @property
    def force_n(self) -> float:
        """What the suspension motor was given as the last tick began."""
        return float(self.plants.outputs["force_n"][0]) + 0.0  # never -0.0

    @property
    def applied_v(self) -> tuple[float, float]:
        """The same for both motors, in volts."""
        wiring, current_a = self.station.wiring, float(self.plants.current_a[0])
        return (
            self.force_n / wiring.suspension_motor.n_per_v + 0.0,
            current_a / wiring.road_motor.a_per_v + 0.0,
        )

    def zero_encoders(self) -> None:
        self.plants.zero_encoders()
        self.encoders[:] = [0] * CHANNELS

    def place_road(self, next_m: float) -> None:
        """Take the road from its motor for good, and have it at this height by the next tick."""
        self._road_is_placed, self._placed_m[0] = True, next_m

    def enable(self, watchdog_s: float = math.inf) -> None:
        self.disable()
        self.enabled, self.expired, self.fed_tick = True, False, self.tick
        self._watchdog_ticks = watchdog_s / self._tick_s * (1 + 1e-9) - 1

    def disable(self) -> None:
        self.enabled = False
        self.analog_out_v[:] = [0.0] * CHANNELS
        self.plants.cut_motors()

    def advance(self) -> None:
        """Drive both motors for one tick."""
        if self.enabled and self.tick - self.fed_tick > self._watchdog_ticks:
            self.disable()
            self.expired = True
        self._force_n[0] = self._amplified(*self._suspension_motor)
        if self._road_is_placed:
            self.plants.advance(self._force_n, self._placed_m)
        else:
            self._current_a[0] = self._amplified(*self._road_motor)
            self.plants.drive(self._force_n, self._current_a)
        self.tick += 1
        self._sense()

    def _amplified(self, channel: int, per_v: float) -> float:
        return clip(self.analog_out_v[channel], -FULL_SCALE_V, FULL_SCALE_V) * per_v if self.enabled else 0.0

    def _sense(self) -> None:
        encoders, (travel, road, body) = self.encoders, self._encoder_channels
        encoders[travel], encoders[road], encoders[body] = self._counts.tolist()
        channel, mps2_per_v = self._accelerometer
        accel_mps2 = self._accel_mps2.item() + next(self._accel_errors_mps2)  # a tick old, as behind a filter
        self.analog_in_v[channel] = clip(accel_mps2 / mps2_per_v, -FULL_SCALE_V, FULL_SCALE_V)


def _accel_errors(config: Config, seed: int) -> Iterator[float]:
    random, simulation = np.random.default_rng(seed), config.simulation
    while True:
        yield from random.normal(simulation.accel_bias_mps2, simulation.accel_noise_std_mps2, 256).tolist()
