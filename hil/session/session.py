"""A session: trial after trial with the same helper processes, ring, claim on the rig, and live page."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from controller.config import Config, load_config
from controller.errors import InputError
from hil.drivers.base import Driver
from hil.host import system
from hil.roads import Road, RoadOptions
from hil.runs import folder as files
from hil.session.arguments import Arguments, TrialArguments, require_known
from hil.session.helpers import Helpers
from hil.session.operator import Operator
from hil.session.tuner import Tuner
from hil.station.records import OwnedRig, claim_rig
from hil.station.settings import Station
from hil.views.live import Address, Page

if TYPE_CHECKING:
    from hil.runs.run import Run


class Session:
    """Runs trials one after another, and pays for starting up only once.

    It takes the arguments of `hil.run`, which hold for every trial that does not give its own. A session's
    `out` is the folder in which its trials get theirs. Each trial is armed, driven and saved as by `hil.run`.
    """

    def __init__(self, config: str | Path | Config = "bench", **arguments: Unpack[Arguments]) -> None:
        require_known(arguments)
        load_config(config)  # refuse a bad one before any process starts
        self._out = arguments.pop("out", None)
        files.require_unused(self._out)
        self._config, self._arguments = config, arguments
        self._held = ExitStack()
        self._helpers = self._held.enter_context(Helpers())
        self._tuner = Tuner(self._helpers.channel)
        self._rigs: dict[str, OwnedRig] = {}
        self._page: Page | None = None
        self._trials = 0
        self._busy, self._closed = threading.Lock(), False
        if arguments.get("live"):
            self.page()  # its imports too overlap ours

    def run(self, config: str | Path | Config | None = None, **arguments: Unpack[Arguments]) -> "Run":
        """Drive one trial, as `hil.run` does. After a fault or a refusal, the session can go on."""
        require_known(arguments)
        if self._closed:
            raise InputError("this session is closed; start a new one")
        if not self._busy.acquire(blocking=False):
            raise InputError("this session is already running a trial")
        try:
            with self._tuner.preparing():
                return self._run(self._config if config is None else config, **self._arguments | arguments)
        finally:
            self._busy.release()

    def set(self, /, lqr: Mapping[str, Any] | None = None, **values: float) -> None:
        """From another thread, change the running policy's parameters, or keys of the config's `lqr`.

        They take effect together, between two ticks, and last until the trial ends. The run records them.
        """
        self._tuner.set(values, lqr)

    def page(self, live: bool | Address = False) -> Page:
        """The live page, which starts on first use."""
        if not self._page:
            given = (each for each in (live, self._arguments.get("live")) if isinstance(each, Address))
            self._page = self._held.enter_context(Page(self._helpers.channel, next(given, Address())))
        return self._page

    def close(self) -> None:
        """End the helpers and the page, and then give up the rig."""
        self._closed = True
        with self._held:
            self._helpers.dismiss()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(
        self,
        config: str | Path | Config,
        *,
        out: str | Path | None = None,
        yes: bool = False,
        live: bool | Address = False,
        report: bool = True,
        operator: Operator | None = None,
        **asked: Unpack[TrialArguments],
    ) -> "Run":
        operator = operator or Operator()
        files.require_unused(out)
        if self._page:
            self._page.clear()  # it must not arm a trial that it does not show
        page = self.page(live) if live else None
        self._helpers.revive()
        # Only now, so that the helpers' slow imports overlap these.
        with system.no_garbage_collection():  # which would be a fifth of their time
            from hil.session.driving import drive
            from hil.session.preflight import preflight

        if live:
            asked["realtime"] = True
        trial = preflight(config, operator, **asked)
        rig = self._claim(trial.address) if trial.hardware else None
        for note in trial.notes:
            operator.note(note)
        self._trials += 1
        if out is None and self._out is not None:
            out = Path(self._out, f"trial-{self._trials:03}")
        return drive(
            trial,
            self._helpers,
            operator,
            tuner=self._tuner,
            rig=rig,
            page=page,
            out=out,
            yes=yes,
            report=report,
        )

    def _claim(self, address: str) -> OwnedRig:
        if address not in self._rigs:
            self._rigs[address] = self._held.enter_context(claim_rig(address))
        return self._rigs[address]


def run(
    config: str | Path | Config = "bench",
    *,
    driver: str | type[Driver] = "sim",
    rig: str | None = None,
    gated: bool = True,
    policy: Any = ...,
    policy_output: str = "adjustment",
    road: str | Path | Road | None = None,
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
    Only in simulation, `rig` names the reference rig to simulate, and `gated=False` leaves the gate out.

    Bad input raises InputError, and a rig that cannot be started DriverError. A fault after the first tick
    raises nothing: see `run.ok` and `run.summary["fault"]`.
    """
    with Session(config, driver=driver, port=port, station=station, operator=operator) as session:
        return session.run(
            rig=rig,
            gated=gated,
            policy=policy,
            policy_output=policy_output,
            road=road,
            road_options=road_options,
            duration_s=duration_s,
            seed=seed,
            budget_n=budget_n,
            out=out,
            realtime=realtime,
            yes=yes,
            lift_uncertified_limits=lift_uncertified_limits,
            live=live,
            report=report,
        )
