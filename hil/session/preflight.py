"""All that is settled before anything moves: the controller, the road's rehearsal, and the rig's standing."""

import math
import os
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any

import controller
from controller.config import Config
from controller.errors import InputError
from controller.supervisor import Supervisor
from hil.drivers import Driver, Setup, create_driver
from hil.host.processes import copy_as_sent
from hil.loop.channel import Channel
from hil.loop.job import Job
from hil.roads import Road, RoadOptions
from hil.runs.replay import recalled
from hil.session.operator import Operator
from hil.session.standing import LIFT, derated, lowered, why_uncertified
from hil.station.fit import coverage
from hil.station.kinds import station_kind
from hil.station.prepare import prepare_road
from hil.station.records import require_checked
from hil.station.settings import Station
from hil.station.watchdog import LONGEST_WATCHDOG_S, max_missed_ticks, watchdog_s


@dataclass(frozen=True)
class Request:
    """What the user asked for, as `hil.run` takes it."""

    config: Config
    station: Station
    driver: str | type[Driver]
    port: str | None
    realtime: bool
    seed: int
    policy: Any
    policy_output: str
    road: str | Path | Road
    road_options: RoadOptions
    duration_s: float | None
    lift_uncertified_limits: bool = False

    def __post_init__(self) -> None:
        if self.duration_s is not None and not 0 < self.duration_s < math.inf:
            raise InputError(f"the duration must be a number of seconds above zero, not {self.duration_s}")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"the seed must be a whole number from zero up, not {self.seed!r}")


@dataclass(frozen=True)
class Plan:
    """A run that has passed pre-flight."""

    driver: Driver  # never opened here: the loop makes its own
    driver_name: str
    supervisor: Supervisor
    controller: dict[str, Any]
    road: Road
    force_limit_n: float
    max_missed_ticks: int | None
    uncertified: str | None
    notes: tuple[str, ...]

    def job(self, channel: Channel) -> Job:
        return Job(
            driver=type(self.driver),
            setup=self.driver.setup,
            controller=self.controller,
            road_m=self.road.height_m,
            force_limit_n=self.force_limit_n,
            max_missed_ticks=self.max_missed_ticks,
            checked_as=self.driver_name if self.driver.hardware else None,
            channel=channel,
            parent_pid=os.getpid(),
        )


def preflight(request: Request, operator: Operator) -> Plan:
    """The plan for a request, or InputError with the reason that it may not run."""
    config, station = request.config, request.station
    name, driver = _choose_driver(request)
    road = prepare_road(
        recalled(request.road, config),
        config,
        station,
        duration_s=request.duration_s,
        seed=request.seed,
        options=request.road_options,
    )
    arguments: dict[str, Any] = {"policy_output": request.policy_output}
    if request.policy is not ...:
        arguments["policy"] = request.policy
    notes = []

    if uncertified := why_uncertified(config, station) if driver.hardware else None:
        notes.append(f"Uncertified: {uncertified}. `jounce identify` measures it.")
        if "policy" not in arguments:
            arguments["policy"] = None
            notes.append("Until then the default is LQR alone; --policy chooses another.")
        if not request.lift_uncertified_limits:
            config = derated(config, station)
            driver = type(driver)(replace(driver.setup, config=config))
            road = lowered(road, config, station, pinned=request.road_options.scale is not None)
            notes.append(f"Force and road are held to half of what the rig can take; {LIFT} lifts that.")
    force_limit_n = max(map(abs, config.limits.force_n))
    notes += [*road.notes, *_rehearse(road, config, station, driver.hardware)]

    with operator.progress() as progress:
        supervisor = controller.load(config, progress=progress, **copy_as_sent(arguments))
    supervisor.require_working_policy()
    if supervisor.policy:
        notes += supervisor.policy.notes
    missed_ticks = None
    if driver.hardware or request.realtime:
        driver = type(driver)(replace(driver.setup, watchdog_s=watchdog_s(station, road)))
        missed_ticks = max_missed_ticks(station, config, road) if driver.hardware else None
    return Plan(
        driver, name, supervisor, arguments, road, force_limit_n, missed_ticks, uncertified, tuple(notes)
    )


def consent(plan: Plan, operator: Operator, ask: bool) -> None:
    """Tell the operator what a real rig is about to do, and get their word."""
    setup, road = plan.driver.setup, plan.road
    operator.tell(
        f"{plan.driver.address}: {road.duration_s:g} s of {road.name}, "
        f"from {road.height_m.min() * 1e3:.1f} to {road.height_m.max() * 1e3:.1f} mm, "
        f"with up to {plan.force_limit_n:.1f} N{', uncertified' if plan.uncertified else ''}.\n"
        f"The config assumes a body of {setup.config.plant.body_mass_kg:g} kg, payload included.\n"
        f"The watchdog cuts the motors after {setup.watchdog_s * 1e3:g} ms; "
        f"{plan.max_missed_ticks} ticks in a row may be missed."
    )
    if ask and not operator.confirm("Hands clear, and the emergency stop in reach. Arm?"):
        raise InputError("not armed: answer yes at the prompt, or give --yes")


def _choose_driver(request: Request) -> tuple[str, Driver]:
    config, station = request.config, request.station
    setup = Setup(config, station, LONGEST_WATCHDOG_S, request.port, request.realtime, int(request.seed))
    if isinstance(request.driver, str):
        name, driver = request.driver.lower(), create_driver(request.driver, setup)
    else:
        name, driver = request.driver.__name__, request.driver(setup)
    kind = station_kind(config, station)
    kind.require_within_ceilings()
    if driver.hardware or not hasattr(driver, "plants"):
        kind.require_a_rig()
    if driver.hardware:
        require_checked(name, station)
    elif request.port:
        raise InputError(f"--port is for a rig, but the driver is {name}; add --driver serial")
    return name, driver


def _rehearse(road: Road, config: Config, station: Station, hardware: bool) -> list[str]:
    """Drive the simulated plate over the road. A real rig is refused what a simulation is warned of."""
    problems = []
    covered = coverage(road, config, station)
    if not covered.inside:
        problems.append(f"the certificate does not cover {road.name}: {covered.reason}")
    kind = station_kind(config, station)
    plate_m, (lowest_m, highest_m) = kind.follow(road.height_m), kind.stroke_limits_m
    if plate_m.min() < lowest_m or plate_m.max() > highest_m:
        problems.append(f"in rehearsal, {road.name} takes the road plate beyond its usable stroke")
    if problems and hardware:
        raise InputError(f"{'; '.join(problems)}; lower it with --scale")
    return [f"Warning: {problem}" for problem in problems]
