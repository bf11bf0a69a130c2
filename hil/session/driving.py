"""One trial in a session's helpers: consent, arming, the watch, and finishing the folder."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from controller.design import design_of
from controller.errors import InputError
from hil.drivers.base import DriverError
from hil.host import system
from hil.loop.channel import Channel
from hil.loop.lifecycle import Phase
from hil.loop.trial import ReadyTrial
from hil.runs import folder as files
from hil.runs.baselines import Baselines
from hil.runs.opening import finish
from hil.runs.record import Record
from hil.runs.run import Run
from hil.session.helpers import Helpers
from hil.session.operator import Operator, Stopped
from hil.session.preflight import now
from hil.session.start import new_run_folder
from hil.session.tuner import Tuner
from hil.session.watch import Watch
from hil.station.records import OwnedRig
from hil.views.live import Page
from hil.views.live.messages import Shown
from hil.views.loading import add_report

REFRESH_S = 0.1
FLAT_OUT_REFRESH_S = 0.02  # so that the baselines keep up even with a short trial
READY_TO_ARM = "Hands clear, and the emergency stop in reach. Arm?"


def drive(
    trial: ReadyTrial,
    helpers: Helpers,
    operator: Operator,
    *,
    tuner: Tuner,
    rig: OwnedRig | None,
    page: Page | None,
    out: str | Path | None,
    yes: bool,
    report: bool,
) -> Run:
    """`rig` is None where nothing real can move. With a `page`, that arms the trial, unless `yes`."""
    channel = helpers.channel
    with ExitStack() as stack:
        folder = stack.enter_context(new_run_folder(trial, out))
        spool = stack.enter_context(TemporaryFile(buffering=0, dir=folder))
        baselines = Baselines(design_of(trial.config), trial.station, spool)

        def spare_time() -> bool:  # a paced run must have the machine to itself
            return not trial.realtime and baselines.follow(folder / files.JOURNAL, channel.schema)

        def arm() -> None:
            nonlocal trial
            if page and not yes:  # it may have waited for hours
                trial = trial.model_copy(update={"started": now()})
                Record(trial).save(folder)
            if rig:
                rig.mark_away()
            channel.block.arm = 1

        if rig:
            rig.confirm_home(operator.confirm)
        try:
            helpers.load(trial, folder)
            retune = stack.enter_context(tuner.serving(trial, folder))
            briefing = _briefing(trial) if rig else None
            if briefing:
                operator.tell(briefing)
                if not (yes or page or operator.confirm(READY_TO_ARM)):
                    raise InputError("not armed: answer yes at the prompt, or give --yes")
            if page:
                page.show(Shown(trial.stored(), folder, trial.coverage, briefing, yes), retune)
                operator.tell(f"Live page: {page.url}")
                if not yes:
                    operator.tell("Open it and press Arm to start.")
            if yes or not page:
                channel.block.consent = 1
            watch = Watch(channel, helpers.loop, helpers.recorder, trial.hardware)
            signals = stack.enter_context(_deferring_signals(channel))
            _supervise(watch, channel, trial, operator, arm, spare_time)
            if rig and (channel.phase is Phase.DONE or not channel.block.powered):
                rig.mark_home()
            ended = helpers.release()
        except BaseException:
            helpers.dismiss()  # they let go before the folder is given up
            raise
        if not channel.block.written:
            failure = DriverError(channel.fault) if channel.fault else Stopped()
            raise KeyboardInterrupt if signals else ended.refusal or failure
        if ended.late_ticks and not channel.fault:  # a fault voids the certificate too
            Record(trial, late_ticks=ended.late_ticks).save(folder)
        run = _finish(folder, channel, trial, report, baselines)
        if page:
            page.add_result(run)

    if signals and run.outcome.fault:
        operator.interrupted(signals[0])
    elif signals:  # too late for this run, but whatever was to follow it must not start
        operator.tell(f"The run had already ended, and is saved in {folder}")
        signal.raise_signal(signals[0])
    return run


def _briefing(trial: ReadyTrial) -> str:
    """What a real rig is about to do."""
    road = trial.whole_road
    return (
        f"{trial.address}: {road.duration_s:g} s of {road.name}, "
        f"from {road.height_m.min() * 1e3:.1f} to {road.height_m.max() * 1e3:.1f} mm, "
        f"with up to {trial.force_limit_n:.1f} N{', uncertified' if trial.uncertified else ''}.\n"
        f"The config assumes a body of {trial.config.plant.body_mass_kg:g} kg, payload included.\n"
        f"The watchdog cuts the motors after {trial.setup.watchdog_s * 1e3:g} ms; "
        f"{trial.max_missed_ticks} ticks in a row may be missed."
    )


@contextmanager
def _deferring_signals(channel: Channel) -> Iterator[list[signal.Signals]]:
    """Yields the stop signals as they arrive. They cut the motors, but never the saving of the run."""
    signals = []

    def on_signal(number: signal.Signals) -> None:
        signals.append(number)
        channel.abort(f"interrupted by {'Ctrl-C' if number == signal.SIGINT else number.name}")

    with system.on_stop_signals(on_signal):
        yield signals


def _supervise(
    watch: Watch,
    channel: Channel,
    trial: ReadyTrial,
    operator: Operator,
    arm: Callable[[], None],
    spare_time: Callable[[], bool],
) -> None:
    """Arm the loop on the operator's word, and stay with it until it has ended."""
    road, block = trial.whole_road, channel.block
    refresh_s = REFRESH_S if trial.realtime else FLAT_OUT_REFRESH_S

    def may_arm() -> bool:
        return bool(block.consent and not (block.arm or block.stop))

    with system.undisturbed():
        watch.start()  # first, for the heartbeat
        try:
            with operator.watching(channel, road, trial.hardware) as refresh:
                while watch.is_alive():
                    if may_arm():
                        arm()
                    refresh()
                    watch.wait(0 if spare_time() else refresh_s, until=may_arm)
        except BaseException as error:  # such as a terminal that has gone
            channel.abort(f"the main process failed: {error!r}")
            watch.join()  # or it would go on to watch the next trial
            if not isinstance(error, Exception):
                raise


def _finish(folder: Path, channel: Channel, trial: ReadyTrial, report: bool, baselines: Baselines) -> Run:
    try:
        ended = any(event.get("event") == "ended" for event in files.read_events(folder))
        if not ended or channel.block.saved < channel.block.written:
            from hil.loop.recorder import Recorder

            with Recorder(
                folder / files.JOURNAL, folder / files.EVENTS, channel, trial.config.tick_s
            ) as stand_in:
                stand_in.end()  # the ring still holds what the recorder missed
        run = finish(folder, baselines)
        if report:
            add_report(run)
        return run
    except OSError as error:
        unfinished = f"cannot finish {folder}: {error.strerror}. Make room, and `jounce report` recovers it"
        raise DriverError("; after that, ".join(filter(None, (channel.fault, unfinished)))) from None
