"""A Quanser board through the vendor's SDK. The board keeps the clock and the watchdog."""

import time
from array import array
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from hil.drivers.base import Driver, DriverError, Sample, Setup, WatchdogExpired, capped
from hil.drivers.clock import QueueClock
from hil.station.settings import FULL_SCALE_V

BUFFER_S = 1.0
BUFFER_OVERFLOW = -111

# By its file and with no index: anyone could publish a package under the vendor's names.
HOW_TO_INSTALL = (
    "It is not on PyPI. On Windows install the Quanser SDK (github.com/quanser/quanser_sdk_win64) or QUARC, "
    "then run in a Command Prompt: python -m pip install cffi && "
    r'for %f in ("%QSDK_DIR%python\quanser_api*.whl") do '
    'python -m pip install --no-index --find-links "%QSDK_DIR%python" "%f"'
)
ADVICE = {
    (-108,): "no board was found; check its cable and power, and board.identifier in the station file",
    (-109,): "another program is using the board; close it",
    (BUFFER_OVERFLOW,): "the board's buffer overflowed, because this computer stalled",
    (-144, -145, -150): (
        "the board's clock cannot run at rate_hz; over 1 kHz, board.options needs update_rate=fast"
    ),
    (-179,): "change board.type in the station file",
    (-462, -573, -574, -575): "change board.options in the station file",
    (*range(-599, -590), -601, -602, -797): "this board's watchdog cannot make the station safe",
    (-604,): "list all the board's other analog outputs in board.spare_outputs in the station file",
    (-605,): "list all the board's digital outputs in wiring.enables in the station file",
    (-843, -1029): "the board was unplugged, or has stopped answering",
}


class QuanserDriver(Driver):
    """The SDK reads every buffer as raw memory, so each is an `array` of exactly the C type."""

    now_s, sleep = staticmethod(time.perf_counter), staticmethod(time.sleep)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        wiring, board = setup.station.wiring, setup.station.board
        self.device = f"{board.type} {board.identifier}"
        motors = wiring.suspension_motor.channel, wiring.road_motor.channel
        self._outputs = _channels(*dict.fromkeys(motors + board.spare_outputs))
        self._enables = _channels(*wiring.enables.channels)
        self._ceilings_v = setup.station.ceilings_v
        self._allowed_s = setup.config.tick_s  # whatever the delay, the rest of which comes after the write
        self._buffer_ticks = setup.config.ticks(BUFFER_S)
        self._accel_v, self._counts = array("d", [0]), array("i", [0, 0, 0])
        self._volts = array("d", [0] * self._outputs[1])
        self._sdk: Any = None
        self._card: Any = None
        self._task: Any = None
        self._enabled = self._maybe_live = False

    @property
    def address(self) -> str:
        return self.device

    def open(self) -> None:
        try:
            sdk = self._sdk = import_module("quanser.hardware")
        except (ImportError, OSError) as error:  # the import loads the vendor's libraries
            raise DriverError(f"cannot load Quanser's SDK ({error}). {HOW_TO_INSTALL}") from None
        config, wiring, board = self.setup.config, self.setup.station.wiring, self.setup.station.board
        encoders = _channels(wiring.travel.channel, wiring.road.channel, wiring.body.channel)
        accelerometer = _channels(wiring.accelerometer.channel)
        levels = sdk.DigitalState.LOW, sdk.DigitalState.HIGH
        call = self._call

        card = self._card = call(sdk.HIL, board.type, str(board.identifier))
        if board.options:
            call(card.set_card_specific_options, board.options, sdk.MAX_STRING_LENGTH)
        self._unlatch(partial(call, card.set_digital_directions, None, 0, *self._enables))
        self._stop_watchdog()  # a killed run leaves it going
        call(card.set_analog_input_ranges, *accelerometer, *_full_range(1))
        call(card.set_analog_output_ranges, *self._outputs, *_full_range(self._outputs[1]))
        call(card.set_encoder_quadrature_mode, *encoders, array("i", [sdk.EncoderQuadratureMode.X4] * 3))
        call(card.set_encoder_counts, *encoders, array("i", [0, 0, 0]))
        call(card.watchdog_set_analog_expiration_state, *self._outputs, array("d", [0] * self._outputs[1]))
        stopped = array("i", [levels[level] for level in wiring.enables.stopped])
        call(card.watchdog_set_digital_expiration_state, *self._enables, stopped)
        self._task = call(
            card.task_create_reader, self._buffer_ticks, *accelerometer, *encoders, None, 0, None, 0
        )
        self._clock = QueueClock(config.tick_s)
        self._enabled = self._maybe_live = False
        call(card.task_start, self._task, sdk.Clock.HARDWARE_CLOCK_0, config.rate_hz, sdk.HIL.INFINITE)
        self.read()  # however long the task takes to start, its first sample sets our clock

    def enable(self) -> None:
        if not self._enabled:
            self._unlatch()
            self._call(self._card.watchdog_start, self.setup.watchdog_s)
            self._enabled = self._maybe_live = True
            self._set_enables(self.setup.station.wiring.enables.running)

    def read(self) -> Sample:
        clock = self._clock
        for _ in range(2 * self._buffer_ticks):
            asked_s = self.now_s()
            self._read_oldest()
            got_s = self.now_s()
            if clock.is_newest(asked_s, got_s):
                self._sampled_s = got_s - clock.age_s
                travel, road, body = self._counts
                return Sample(clock.tick, travel, road, body, self._accel_v[0], clock.age_s * 1e6)
        raise DriverError("the board delivers far fewer samples than rate_hz; check its cable, or lower that")

    def _read_oldest(self) -> None:
        try:
            if not self._call(self._card.task_read, self._task, 1, self._accel_v, self._counts, None, None):
                raise DriverError("the board's task has ended")
        except WatchdogExpired:
            self.sleep(self.setup.config.tick_s)  # callers keep time by their reads
            raise

    def write(self, suspension_v: float, road_v: float) -> None:
        if not self._enabled:
            return
        if not self._call(self._card.watchdog_reload):  # the SDK raises nothing for an expiry
            raise self._expiry()
        self._set_motors(capped(suspension_v, self._ceilings_v[0]), capped(road_v, self._ceilings_v[1]))
        self.late_ticks += self._clock.in_doubt or self.now_s() - self._sampled_s > self._allowed_s

    def disable(self) -> None:
        self._enabled = False
        if not self._maybe_live:
            return
        self._unlatch()  # if that fails, the watchdog is left running, to do it for us
        self._maybe_live = False
        self._stop_watchdog()

    def close(self) -> None:
        if self._card is None:
            return
        card, task = self._card, self._task
        stop_task = [partial(self._call, each, task) for each in (card.task_stop, card.task_delete)]
        try:
            _attempt_all(
                self.disable, *(stop_task if task is not None else ()), partial(self._call, card.close)
            )
        finally:
            self._card = self._task = None
            self._maybe_live = False

    def _expiry(self) -> WatchdogExpired:
        after_ms = self.setup.watchdog_s * 1000
        return WatchdogExpired(f"the board's watchdog expired after {after_ms:g} ms: this computer stalled")

    def _is_latched(self) -> bool:
        with suppress(self._sdk.HILError):
            return bool(self._card.watchdog_is_expired())
        return False

    def _unlatch(self, prepare: Callable[[], object] = lambda: None) -> None:
        """Clearing an expiry may bring the old outputs back, so they are made safe on both sides of it."""
        with suppress(DriverError):  # a latched board may refuse
            prepare()
            self._make_safe()
        _attempt_all(partial(self._call, self._card.watchdog_clear), prepare, self._make_safe)

    def _stop_watchdog(self) -> None:
        """An idle one may refuse. One that goes on can only switch off what is off already."""
        with suppress(DriverError):
            self._call(self._card.watchdog_stop)

    def _make_safe(self) -> None:
        stopped = self.setup.station.wiring.enables.stopped
        _attempt_all(partial(self._set_motors, 0.0, 0.0), partial(self._set_enables, stopped))

    def _set_motors(self, suspension_v: float, road_v: float) -> None:
        self._volts[0], self._volts[1] = suspension_v, road_v
        self._call(self._card.write_analog, *self._outputs, self._volts)

    def _set_enables(self, levels: tuple[int, ...]) -> None:
        self._call(self._card.write_digital, *self._enables, array("b", levels))

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except self._sdk.HILError as error:
            code = error.error_code
            if self._enabled and code != BUFFER_OVERFLOW and self._is_latched():  # no code means that
                raise self._expiry() from None
            advice = next((text for codes, text in ADVICE.items() if code in codes), "the board failed")
            raise DriverError(f"{advice} (Quanser error {code}: {error.get_error_message()})") from None


def _channels(*numbers: int) -> tuple["array[int]", int]:
    return array("I", numbers), len(numbers)


def _full_range(channels: int) -> tuple["array[float]", "array[float]"]:
    return array("d", [-FULL_SCALE_V] * channels), array("d", [FULL_SCALE_V] * channels)


def _attempt_all(*steps: Callable[[], object]) -> None:
    """Take every step, whatever fails, and then raise the first failure."""
    failures = []
    for step in steps:
        try:
            step()
        except DriverError as error:
            failures.append(error)
    if failures:
        raise failures[0]
