"""The simulated station, in the loop's own process."""

from hil.drivers.base import Driver, Sample, Setup
from hil.drivers.clock import Clock
from hil.simulation.plant import Plants
from hil.simulation.station import SimulatedStation
from hil.simulation.timing import PUNCTUAL


class SimDriver(Driver):
    """Runs flat out, or by the wall clock when `setup.realtime`. Nothing real moves, so it has no watchdog.

    `plants.state[0]` is the exact state after a read; `plants.outputs[0]` holds that tick's true values
    after the write. A subclass may set `timing`, whose ticks count from `open`.
    """

    hardware = False
    timing = PUNCTUAL
    plants: Plants

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.rig = SimulatedStation(setup.config, setup.station, setup.seed, self.timing)
        self.plants = self.rig.plants
        wiring = setup.station.wiring
        self._inputs = tuple(
            each.channel for each in (wiring.travel, wiring.road, wiring.body, wiring.accelerometer)
        )
        self._outputs = wiring.suspension_motor.channel, wiring.road_motor.channel
        self._clock: Clock | None = None
        self._read_tick = -1

    def open(self) -> None:
        self.rig.advance()  # the first call loads compiled code, which must not happen on the clock
        self.rig.tick, self._read_tick = 0, -1
        self.rig.zero_encoders()
        self._clock = Clock(self.setup.config.tick_s) if self.setup.realtime else None

    def enable(self) -> None:
        self.rig.enable()

    def read(self) -> Sample:
        rig = self.rig
        tick, late_us = self._read_tick + 1, 0.0
        if self._clock:
            tick, late_us = self._clock.wait_for(tick)
        while rig.tick < tick or rig.tick in self.timing.missed:  # with no write, the commands are held
            rig.advance()
        self._read_tick = rig.tick
        travel, road, body, accelerometer = self._inputs
        counts = rig.encoders
        return Sample(
            rig.tick, counts[travel], counts[road], counts[body], rig.analog_in_v[accelerometer], late_us
        )

    def write(self, suspension_v: float, road_v: float) -> None:
        suspension, road = self._outputs
        self.rig.analog_out_v[suspension], self.rig.analog_out_v[road] = suspension_v, road_v
        self.rig.advance()

    def disable(self) -> None:
        self.rig.disable()

    def close(self) -> None:
        self.disable()
