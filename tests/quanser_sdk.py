"""A strict stand-in for the vendor's `quanser.hardware`, backed by the simulated station.

Where the real SDK would misread a buffer or fail silently, this raises AssertionError; where the real one
has an error code, this raises that. Where the vendor's docs leave room, it takes the worst reading: it
refuses calls while expired, brings the old outputs back when cleared, will not stop an idle watchdog, and
runs 1 % slow. Time is the board's own: it passes when the host waits or is stalled.

    hil.run(driver=stand_in_driver(stalls={500: 2000}, log=path), ...)      # works in a spawned loop too
"""

import functools
import json
import sys
from collections import deque
from types import ModuleType, SimpleNamespace

from controller.config import load_config
from hil.drivers.quanser import QuanserDriver
from hil.simulation.station import SimulatedStation
from hil.station.settings import load_station

MAX_STRING_LENGTH = 2**31 - 1
CHANNELS = 8
REFUSED = -1  # the vendor has no code for it
# What QUARC's generated code calls before it clears an expiry, and what must work for one to be noticed.
ALLOWED_WHILE_EXPIRED = {
    "set_card_specific_options",
    "watchdog_clear",
    "watchdog_is_expired",
    "watchdog_reload",
}


class HILError(Exception):
    def __init__(self, error_code):
        self.error_code = error_code

    def get_error_message(self):
        return "the vendor's words"


def _items(buffer, code, count):
    if count == 0:
        assert buffer is None
        return []
    view = memoryview(buffer)  # a list raises TypeError
    assert view.format in code, f"the SDK would read this {view.format!r} buffer as {code[0]!r}"
    assert len(view) >= count, "the SDK would run past the end of this buffer"
    return view[:count]


def _channels(buffer, count):
    channels = list(_items(buffer, "Ii", count))
    assert all(channel < CHANNELS for channel in channels)
    return channels


def _sdk_call(method):
    @functools.wraps(method)
    def call(board, *arguments):
        board.calls.append(method.__name__)
        if not board.is_open:
            raise HILError(-88)
        for name in (method.__name__, "any"):
            from_tick, code = board.errors.get(name, (None, None))
            if code and board.rig.tick >= from_tick:
                raise HILError(code)
        if method.__name__ not in ALLOWED_WHILE_EXPIRED:
            board.require_access()
        return method(board, *arguments)

    return call


class Board:
    """A Q8-USB. `stalls` is {tick: how many ticks the host loses in the read after it}.

    `errors` is {a method's name or "any": (from which tick, error code)}. `rows` holds, for each tick,
    (tick, suspension volts, road volts, whether the amplifiers were on, the tick of the last reload).
    A task takes its first sample `start_ticks` after it is started, and none on the ticks in `drops`.
    A tick lasts `slowness` times what it should. Unless it `refuses`, an expired board only ignores writes.
    """

    def __init__(
        self,
        config="bench",
        station=None,
        stalls=(),
        errors=(),
        log=None,
        start_ticks=0,
        drops=(),
        slowness=1.01,
        refuses=True,
    ):
        self.drops, self._slowness, self._refuses = drops, slowness, refuses
        self._config, self._start_ticks = load_config(config), start_ticks
        self.rig = SimulatedStation(self._config, load_station(station))
        self.stalls, self.errors, self._log = dict(stalls), dict(errors), log
        self.calls, self.rows = [], []
        self.is_open = self.expired = False
        self._analog, self._digital = [0.0] * CHANNELS, {}
        self._expiry_analog, self._expiry_digital = {}, {}
        self._digital_outputs, self._timeout_ticks, self._reloaded_tick = [], None, 0
        self._task = self._before_expiry = None

    def module(self):
        """What `import quanser.hardware` gives."""
        hardware = ModuleType("quanser.hardware")
        hardware.HIL = functools.partial(self._open)
        hardware.HIL.INFINITE = 0x7FFFFFFF
        hardware.HILError, hardware.MAX_STRING_LENGTH = HILError, MAX_STRING_LENGTH
        hardware.Clock = SimpleNamespace(HARDWARE_CLOCK_0=0, SYSTEM_CLOCK_1=-1)
        hardware.DigitalState = SimpleNamespace(LOW=0, HIGH=1, TRISTATE=2, NO_CHANGE=3)
        hardware.EncoderQuadratureMode = SimpleNamespace(X4=4)
        return hardware

    def now_s(self):
        """By the host's clock."""
        return self.rig.tick * self._config.tick_s * self._slowness

    def sleep(self, duration_s):
        self.let_pass(self._config.ticks(duration_s))

    def require_access(self):
        if self.expired and self._refuses:
            raise HILError(REFUSED)

    def let_pass(self, ticks):
        rig = self.rig
        for _ in range(ticks):
            if self._timeout_ticks and rig.tick - self._reloaded_tick >= self._timeout_ticks:
                self._expire()
            enables = rig.station.wiring.enables
            running = tuple(map(self._digital.get, enables.channels)) == enables.running
            if running != rig.enabled:
                rig.enable() if running else rig.disable()
            rig.analog_out_v[:CHANNELS] = self._analog
            rig.advance()
            self.rows.append((rig.tick - 1, *rig.applied_v, rig.enabled, self._reloaded_tick))
            if self._task and self._task.running:
                self._take_sample()

    def _expire(self):
        if not self.expired:
            self.expired, self._before_expiry = True, (list(self._analog), dict(self._digital))
            self._digital |= self._expiry_digital
            for channel, volts in self._expiry_analog.items():
                self._analog[channel] = volts

    def _take_sample(self):
        task, rig = self._task, self.rig
        if rig.tick < task.first_tick or rig.tick in self.drops:
            return
        task.overflowed |= len(task.queue) == task.queue.maxlen
        task.queue.append(
            ([rig.analog_in_v[n] for n in task.analog], [rig.encoders[n] for n in task.encoders])
        )

    def _open(self, card_type, card_identifier):
        assert isinstance(card_identifier, str)
        refusals = {-179: card_type != "q8_usb", -108: card_identifier != "0", -109: self.is_open}
        for code in filter(refusals.get, refusals):
            raise HILError(code)
        self.is_open, self._fast = True, False
        return self

    def close(self):
        """Writes nothing, as the real one."""
        self.is_open, self._task = False, None
        if self._log:
            self.let_pass(100)
            self._log.write_text(json.dumps(self.rows))

    @_sdk_call
    def set_card_specific_options(self, options, size):
        assert size == MAX_STRING_LENGTH
        if not {option.split("=")[0] for option in options.split(";")} <= {"update_rate", "decimation"}:
            raise HILError(-573)
        self._fast = "update_rate=fast" in options

    def _set_ranges(self, channels, count, minima, maxima):
        _channels(channels, count)
        assert {*_items(minima, "d", count), *_items(maxima, "d", count)} == {-10, 10}

    set_analog_input_ranges = set_analog_output_ranges = _sdk_call(_set_ranges)

    @_sdk_call
    def set_digital_directions(self, inputs, input_count, outputs, output_count):
        _channels(inputs, input_count)
        self._digital_outputs = _channels(outputs, output_count)

    @_sdk_call
    def set_encoder_quadrature_mode(self, channels, count, modes):
        _channels(channels, count)
        assert set(_items(modes, "i", count)) == {4}

    @_sdk_call
    def set_encoder_counts(self, channels, count, counts):
        _channels(channels, count)
        assert not any(_items(counts, "i", count))
        self.rig.zero_encoders()

    @_sdk_call
    def write_analog(self, channels, count, buffer):
        for channel, volts in zip(_channels(channels, count), _items(buffer, "d", count), strict=True):
            assert abs(volts) <= 10
            if not self.expired:
                self._analog[channel] = volts

    @_sdk_call
    def write_digital(self, channels, count, buffer):
        levels = dict(zip(_channels(channels, count), _items(buffer, "b", count), strict=True))
        assert set(levels) <= set(self._digital_outputs), "set the directions first"
        if tuple(levels.values()) == self.rig.station.wiring.enables.running:
            assert self._timeout_ticks, "the amplifiers went on with no watchdog"
        if not self.expired:
            self._digital |= levels

    @_sdk_call
    def task_create_reader(self, samples_in_buffer, *groups):
        analog, encoders, _, _ = map(_channels, groups[::2], groups[1::2])
        queue = deque(maxlen=samples_in_buffer)
        self._task = SimpleNamespace(
            analog=analog, encoders=encoders, queue=queue, running=False, overflowed=False
        )
        return self._task

    def _require(self, task):
        if task is None or task is not self._task:
            raise HILError(-105)

    @_sdk_call
    def task_start(self, task, clock, frequency, samples):
        self._require(task)
        if clock != 0 or frequency > (8000 if self._fast else 1000):
            raise HILError(-144 if clock else -150)
        assert (frequency, samples) == (self._config.rate_hz, 0x7FFFFFFF)
        task.running, task.first_tick = True, self.rig.tick + self._start_ticks
        self._take_sample()

    @_sdk_call
    def task_read(self, task, samples, analog, encoders, digital, other):
        self._require(task)
        assert (samples, digital, other) == (1, None, None)
        if not task.running:
            return 0
        self.let_pass(self.stalls.pop(self.rig.tick, 0))
        if task.overflowed:
            raise HILError(-111)
        while not task.queue:
            self.let_pass(1)
        self.require_access()
        for buffer, code, values in zip((analog, encoders), "di", task.queue.popleft(), strict=True):
            view = _items(buffer, code, len(values))
            for index, value in enumerate(values):
                view[index] = value
        return 1

    @_sdk_call
    def task_stop(self, task):
        self._require(task)
        task.running = False

    @_sdk_call
    def task_delete(self, task):
        self._require(task)
        self._task = None

    @_sdk_call
    def watchdog_set_analog_expiration_state(self, channels, count, volts):
        assert not self._timeout_ticks, "set expiry states before the watchdog starts"
        self._expiry_analog = dict(zip(_channels(channels, count), _items(volts, "d", count), strict=True))

    @_sdk_call
    def watchdog_set_digital_expiration_state(self, channels, count, states):
        assert not self._timeout_ticks, "set expiry states before the watchdog starts"
        self._expiry_digital = dict(zip(_channels(channels, count), _items(states, "i", count), strict=True))
        assert set(self._expiry_digital) <= set(self._digital_outputs), "these lines must already be outputs"

    @_sdk_call
    def watchdog_start(self, timeout_s):
        self._timeout_ticks, self._reloaded_tick = self._config.ticks(timeout_s), self.rig.tick

    @_sdk_call
    def watchdog_stop(self):
        if not self._timeout_ticks:
            raise HILError(REFUSED)
        self._timeout_ticks = None

    @_sdk_call
    def watchdog_reload(self):
        assert self._timeout_ticks, "the watchdog is not running"
        if not self.expired:
            self._reloaded_tick = self.rig.tick
        return not self.expired

    @_sdk_call
    def watchdog_is_expired(self):
        return self.expired

    @_sdk_call
    def watchdog_clear(self):
        if self.expired:
            self.expired, (self._analog, self._digital) = False, self._before_expiry
            self._reloaded_tick = self.rig.tick


def stand_in_driver(**board_options):
    """The Quanser driver's class, on a `Board` of its own (`.board`) and by that board's clock."""

    class OnStandIn(QuanserDriver):
        board = None

        def open(self):
            self.board = self.board or Board(**{"config": self.setup.config} | board_options)
            self.now_s, self.sleep = self.board.now_s, self.board.sleep
            sys.modules["quanser.hardware"] = self.board.module()
            try:
                super().open()
            finally:
                del sys.modules["quanser.hardware"]

    return OnStandIn
