"""One run, from the parent's side: start the helpers, pass pre-flight, arm, watch, and finish the folder."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from controller.config import Config, load_config
from controller.errors import InputError
from hil.drivers.base import Driver, DriverError
from hil.host import system
from hil.host.processes import Child
from hil.loop.channel import Channel
from hil.loop.lifecycle import Phase
from hil.roads import RoadOptions
from hil.runs import folder as files
from hil.session.operator import Operator
from hil.session.watch import Watch
from hil.station.settings import Station, load_station
from hil.views.live import Address, serve

if TYPE_CHECKING:
    from hil.roads import Road
    from hil.runs import Run
    from hil.runs.baselines import Baselines
    from hil.session.preflight import Plan

REFRESH_S = 0.1


def run(
    config: str | Path | Config = "bench",
    *,
    driver: str | type[Driver] = "sim",
    policy: Any = ...,
    policy_output: str = "adjustment",
    road: "str | Path | Road | None" = None,
    road_options: RoadOptions | None = None,
    duration_s: float | None = None,
    seed: int = 0,
    budget_n: float | None = None,
    out: str | Path | None = None,
    realtime: bool = False,
    port: str | None = None,
    station: str | Path | Station | None = None,
    yes: bool = False,
    lift_uncertified_limits: bool = False,
    live: bool | Address = False,
    report: bool = True,
    operator: Operator | None = None,
) -> "Run":
    """Drive a road with the supervised controller, and return the recorded run.

    `policy` is as for `controller.load`; left out, it is the config's. A callable runs in the loop's own
    process, so read what it did from the run. `road` is a name, a file, a run folder or a Road. `out` is
    the run folder, new or empty. `yes` arms a rig without asking. `live` serves the page, and paces the run.
    A rig that is not certified gets half its force and a lowered road, unless `lift_uncertified_limits`.

    Bad input raises InputError, and a rig that cannot be started DriverError. A fault after the first tick
    raises nothing: see `run.ok` and `run.summary["fault"]`.
    """
    operator = operator or Operator()
    config_name = "custom" if isinstance(config, Config) else str(config)
    config = (
        load_config(config) if budget_n is None else load_config(config, budget={"force_rms_n": budget_n})
    )
    station = load_station(station)
    files.require_unused(out)

    with ExitStack() as stack:
        channel = stack.enter_context(Channel.create())
        loop = stack.enter_context(Child("hil.loop", [channel.memory]))
        recorder = stack.enter_context(Child("hil.loop.recorder", [channel.memory]))
        # Only now, so that the children's slow imports overlap these.
        from hil.runs.baselines import Baselines
        from hil.runs.start import describe, own_folder
        from hil.session.preflight import Request, consent, preflight
        from hil.station.records import claim_rig

        request = Request(
            config=config,
            station=station,
            driver=driver,
            port=port,
            realtime=realtime or bool(live),
            seed=seed,
            policy=policy,
            policy_output=policy_output,
            road=config.road if road is None else road,
            road_options=road_options or RoadOptions(),
            duration_s=duration_s,
            lift_uncertified_limits=lift_uncertified_limits,
        )
        plan = preflight(request, operator)
        rig = stack.enter_context(claim_rig(plan.driver.address)) if plan.driver.hardware else None
        folder = stack.enter_context(own_folder(out, plan.driver_name))
        for child in (recorder, loop):  # they let go before the folder and the rig are given up
            stack.callback(child.close)
        loop.send(plan.job(channel))
        info = describe(folder, plan, config_name)
        recorder.send((folder, channel, config.tick_s))
        for note in plan.notes:
            operator.note(note)
        for child in (loop, recorder):
            _await_ready(child)
        spool = stack.enter_context(TemporaryFile(buffering=0, dir=folder))
        baselines = Baselines(plan.supervisor.design, station, spool)

        def spare_time() -> bool:  # a paced run must have the machine to itself
            return not info["realtime"] and baselines.follow(folder / files.JOURNAL)

        if rig:
            rig.confirm_home(operator.confirm)
            consent(plan, operator, ask=not (yes or live))
        with ExitStack() as page:
            if live:
                address = live if isinstance(live, Address) else Address()
                operator.tell(f"Live page: {page.enter_context(serve(channel, folder, address))}")
                if not yes:
                    operator.tell("Open it and press Arm to start.")
            if rig:
                rig.mark_away()
            watch = Watch(channel, loop, recorder, plan.driver.hardware, arm=yes or not live)
            signals = stack.enter_context(_deferring_signals(channel))
            _supervise(watch, channel, plan, operator, spare_time)
            if rig and (channel.phase is Phase.DONE or not channel.block.powered):
                rig.mark_home()
        refusal, late_ticks = loop.reply() or (None, 0)
        recorder.close()
        if not channel.block.written:
            failure = DriverError(channel.fault) if channel.fault else InputError("stopped before it began")
            raise KeyboardInterrupt if signals else refusal or failure
        if late_ticks and not channel.fault:  # only the driver knows, and a fault voids the certificate too
            files.write_info(folder, info | {"late_ticks": late_ticks})
        finished = _finish(folder, channel, config, report, baselines)

    if signals and finished.summary["fault"]:
        operator.interrupted(signals[0])
    elif signals:  # too late for this run, but whatever was to follow it must not start
        operator.tell(f"The run had already ended, and is saved in {folder}")
        signal.raise_signal(signals[0])
    return finished


def _await_ready(child: Child) -> None:
    answer = child.reply()
    if isinstance(answer, InputError):
        raise answer
    if answer != "ready":
        raise DriverError(answer or "a helper process died while it was starting")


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
    watch: Watch, channel: Channel, plan: "Plan", operator: Operator, spare_time: Callable[[], bool]
) -> None:
    """Stay with the loop until it has ended."""
    with system.undisturbed():
        watch.start()
        try:
            with operator.watching(channel, plan.road, plan.driver.hardware) as refresh:
                while watch.is_alive():
                    refresh()
                    watch.wait(0 if spare_time() else REFRESH_S)
        except Exception as error:  # such as a terminal that has gone
            channel.abort(f"the main process failed: {error!r}")
            watch.join()


def _finish(folder: Path, channel: Channel, config: Config, report: bool, baselines: "Baselines") -> "Run":
    from hil.runs.run import finish

    try:
        ended = any(event.get("event") == "ended" for event in files.read_events(folder))
        if not ended or channel.block.saved < channel.block.written:
            from hil.loop.recorder import Recorder

            with Recorder(folder, channel, config.tick_s) as stand_in:  # the ring still holds what it missed
                stand_in.end()
        return finish(folder, report, baselines)
    except OSError as error:
        unfinished = f"cannot finish {folder}: {error.strerror}. Make room, and `jounce report` recovers it"
        raise DriverError("; after that, ".join(filter(None, (channel.fault, unfinished)))) from None
