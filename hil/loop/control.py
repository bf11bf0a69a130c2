"""The loop: read, check, decide, write, record."""

import json
import math
import time
import traceback
from time import perf_counter_ns

from controller.design import design_of
from controller.errors import InputError
from controller.policies.parameters import Change
from controller.signals import SUPERVISOR
from controller.supervisor import Supervisor
from hil.drivers.base import DriverError
from hil.host import system
from hil.loop.beside import Beside
from hil.loop.channel import Channel
from hil.loop.columns import ROW, Row
from hil.loop.lifecycle import FADE_S, FINAL, POWERED, Event, Phase, advance, next_authority
from hil.loop.links import LINKS, Truth
from hil.loop.overrun import ADVICE, TimedSupervisor
from hil.loop.trial import ReadyTrial
from hil.station.kinds import station_kind
from hil.station.monitors import Fault, ticks_since
from hil.station.records import require_checked

POLL_S = 0.002
LATE_HEARTBEAT_NS = 5_000_000
LOST_HEARTBEAT_NS = 2_000_000_000


class Loop:
    """One trial. Creating it loads and warms up everything, and touches no device."""

    def __init__(self, trial: ReadyTrial, channel: Channel, parent_pid: int) -> None:
        config = trial.config
        self._trial, self._channel, self._parent_pid = trial, channel, parent_pid
        self._driver = trial.driver_type(trial.setup)
        self._row = Row.of(channel.schema)
        self._link = LINKS[type(station_kind(config, trial.station))](self._driver, trial, self._row)
        self._supervisor = self._load_supervisor()
        self._supervisor.command(trial.road_m)
        self._supervisor.reset()
        self._supervisor.ride(self._link.course.forecast_m())
        if trial.realtime:
            self._channel.touch()
        self._phase = Phase.DISARMED
        self._opened = False
        self._compute_ns = 0
        self.refusal: InputError | None = None

    def run(self) -> None:
        """From disarmed to done. However that goes, the motors end up off and the first cause is told."""
        try:
            self._await_arming()
            if self._phase is Phase.ZEROING:
                with system.no_garbage_collection():
                    self._power_up()
                    self._drive()
        except BaseException as error:  # nothing may skip the clean-up
            self._fail(error)
        for step in (self._driver.disable, self._driver.close) if self._opened else ():
            try:
                step()
            except Exception as error:
                self._fail(Fault(f"switching the rig off failed: {error}"))
        if self._trial.realtime:
            system.give_back_realtime()
        self._channel.phase = self._phase
        self._supervisor.close()

    @property
    def late_ticks(self) -> int:
        return self._driver.late_ticks

    def _load_supervisor(self) -> Supervisor:
        def on_late() -> None:
            self._row.policy_late = 1

        trial, policy = self._trial, self._trial.policy
        timed = trial.realtime and policy.output and not policy.latency_s
        supervisor = (TimedSupervisor if timed else Supervisor)(
            design_of(trial.config),
            Beside(trial, self._driver, on_late) if policy.latency_s else trial.policy_source,
            policy_output=policy.output or "adjustment",
            gated=trial.gated or self._driver.hardware,
        )
        supervisor.accel_mps2[:] = 0
        supervisor.tick((0.0,) * len(supervisor.measures), 0.0, authority=0.0)
        if isinstance(supervisor, TimedSupervisor):
            supervisor.start_timing(on_late)
        return supervisor

    def _await_arming(self) -> None:
        while self._phase is Phase.DISARMED:
            time.sleep(POLL_S)
            self._obey()
            self._take_change()
            if self._channel.block.arm:
                self._on(Event.ARM)

    def _power_up(self) -> None:
        trial, driver, block = self._trial, self._driver, self._channel.block
        self._opened = True
        driver.open()
        if trial.hardware:
            require_checked(trial.driver, trial.station, driver.device)
        if self._trial.realtime:
            block.priority = system.request_realtime()
        self._link.zero()
        self._obey()
        self._on(Event.AT_REST)
        if self._phase is Phase.RUNNING:
            block.powered = 1
            driver.enable()
            self._link.shake_down(self._keep_shaking)

    def _keep_shaking(self) -> bool:
        self._channel.block.shaken += 1  # or the parent would take the loop for hung
        self._obey()
        return self._phase is Phase.RUNNING

    def _drive(self) -> None:
        trial, driver, link, supervisor = self._trial, self._driver, self._link, self._supervisor
        channel, block, row = self._channel, self._channel.block, self._row
        truth, decided = Truth(driver, row), row.part(SUPERVISOR)
        faults, road_ticks = supervisor["policy_faults"], len(trial.road_m)
        off_course = supervisor["tracking_failed"]
        own, own_columns = supervisor.own[0], row.numbers[len(ROW) :]
        accel_mps2 = supervisor.accel_mps2 if supervisor.reads_accelerometer else None
        timed = supervisor if isinstance(supervisor, TimedSupervisor) else None
        fade_step = trial.config.tick_s / FADE_S if link.fades else 1.0
        late_heartbeat_ns = LATE_HEARTBEAT_NS if driver.hardware else math.inf
        first_tick, tick, running = None, -1, Phase.RUNNING
        authority = force_n = policy_faults = 0.0

        while self._phase not in FINAL:
            if block.written - block.saved >= channel.capacity:
                self._await_recorder()
            sample = driver.read()
            read_ns = perf_counter_ns()
            first_tick = sample.tick if first_tick is None else first_tick
            elapsed = ticks_since(tick, sample.tick - first_tick)
            tick += elapsed
            measured = link.measure(sample, elapsed)

            if off_course[0]:
                block.stop = 1
            if block.abort or block.stop or read_ns - block.heartbeat_ns > late_heartbeat_ns:
                self._obey()
            if tick >= road_ticks:
                self._on(Event.STOP)
            on_road = self._phase is running
            if authority != (on_road and block.policy_on):
                authority = next_authority(authority, self._phase, block.policy_on, fade_step * elapsed)
            if not on_road and not authority and link.settled_at_home(tick):
                self._on(Event.AT_HOME)
                break

            if accel_mps2 is not None:
                accel_mps2[0] = row.body_accel_mps2
            block.deciding = 1
            force_n = supervisor.tick(measured, force_n, elapsed, authority).force
            block.deciding = 0
            if math.isnan(force_n):
                raise Fault("the supervisor's force is not a number")
            volts = link.volts(force_n, tick, elapsed)
            truth.before_write()
            self._compute_ns = perf_counter_ns() - read_ns
            driver.write(*volts)

            truth.after_write()
            row.tick, row.elapsed_ticks, row.phase = tick, elapsed, block.phase
            row.offered_authority, row.applied_force_n = authority, force_n
            row.compute_us, decided[:] = self._compute_ns / 1000, supervisor.signals()
            if len(own):
                own_columns[:] = own
            channel.append(row)
            if not on_road:
                supervisor.wind_down()
                link.course.head_home(tick, supervisor.change_road)
            supervisor.look_ahead()
            if block.changes_sent != block.changes_taken:
                self._take_change()
            if timed:
                timed.mark()
            if faults[0] != policy_faults:
                policy_faults, authority, block.policy_on = faults[0], 0.0, 0
                channel.policy_error = channel.policy_error or supervisor.last_policy_error or ""

    def _obey(self) -> None:
        """Act on the command block. A rig must not run on with nobody at the terminal."""
        block = self._channel.block
        if block.abort:
            raise Fault(self._channel.abort_cause)
        silence_ns = perf_counter_ns() - block.heartbeat_ns
        if self._driver.hardware and self._phase in POWERED and silence_ns > LATE_HEARTBEAT_NS:
            if fate := system.fate(self._parent_pid):
                raise Fault(f"the main process was {fate}")
            if silence_ns > LOST_HEARTBEAT_NS:
                raise Fault(f"the main process gave no heartbeat for {silence_ns / 1e9:.1f} s")
        if block.stop:
            self._on(Event.STOP)

    def _take_change(self) -> None:
        """Between two ticks. The next row is the first that counts it."""
        block = self._channel.block
        if block.changes_sent != block.changes_taken:
            self._supervisor.apply(Change(**json.loads(block.change_text)))
            self._row.changes = block.changes_taken = block.changes_taken + 1

    def _await_recorder(self) -> None:
        """Only a simulation that runs flat out can afford to."""
        block, capacity = self._channel.block, self._channel.capacity
        if self._trial.realtime:
            raise Fault(f"the recorder fell {capacity} ticks behind, and its buffer overflowed")
        while block.written - block.saved >= capacity:
            time.sleep(POLL_S)
            self._obey()

    def _on(self, event: Event) -> None:
        self._phase = advance(self._phase, event)
        if self._phase not in FINAL:  # the end is announced only once the rig has been let go
            self._channel.phase = self._phase

    def _fail(self, error: BaseException) -> None:
        self._on(Event.FAULT)
        if self._driver.hardware and self._compute_ns > self._trial.setup.watchdog_s * 1e9:
            took = f"the controller took {self._compute_ns / 1e6:.0f} ms over one tick"
            self._channel.report_fault(f"{took} ({ADVICE})" if self._row.policy_late else took)
        if isinstance(error, InputError):
            self.refusal = error
        self._channel.report_fault(cause(error))


def cause(error: BaseException) -> str:
    """In words for the operator. It reads no source file, as the motors may still be on."""
    if isinstance(error, Fault | DriverError | InputError):
        return str(error)
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    return f"{error!r} in {frame.f_code.co_filename}, line {line}"
