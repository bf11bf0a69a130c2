"""From what the user asked for to a Trial: the rig's standing, the road's rehearsal, and the controller."""

import hashlib
import math
from contextlib import closing
from datetime import datetime
from numbers import Integral
from pathlib import Path
from typing import Any

import controller
from controller.config import Config, load_config
from controller.design import lqr_warnings
from controller.errors import InputError
from controller.policies.base import PolicyOutput, checked_output
from controller.policies.loading import FROM_CONFIG
from controller.supervisor import Supervisor
from hil.drivers import Driver, Setup, create_driver
from hil.drivers.sim import SimDriver
from hil.host.processes import copy_as_sent
from hil.loop.columns import ROW, TRUE, row_schema
from hil.loop.trial import JournalLayout, Parameter, PolicyFacts, ReadyTrial, RoadFacts, SetsFacts
from hil.roads import Road, RoadOptions
from hil.runs import folder as files
from hil.runs.versions import versions
from hil.session.arguments import TrialArguments, with_budget
from hil.session.operator import Operator
from hil.session.standing import LIFT, derated, lowered, why_uncertified
from hil.simulation.reference_rigs import on_rig, require_simulated
from hil.station.fit import Coverage, coverage
from hil.station.kinds import station_kind
from hil.station.prepare import prepare_road
from hil.station.records import require_checked
from hil.station.settings import Station, load_station, wiring_hash
from hil.station.watchdog import LONGEST_WATCHDOG_S, max_missed_ticks, watchdog_s
from hil.views.replay import recalled


def preflight(
    config: str | Path | Config,
    operator: Operator,
    *,
    driver: str | type[Driver] = "sim",
    port: str | None = None,
    rig: str | None = None,
    gated: bool = True,
    station: str | Path | Station | None = None,
    realtime: bool = False,
    lift_uncertified_limits: bool = False,
    policy: Any = ...,
    policy_output: str = "adjustment",
    budget_n: float | None = None,
    road: str | Path | Road | None = None,
    road_options: RoadOptions | None = None,
    duration_s: float | None = None,
    seed: int = 0,
) -> ReadyTrial:
    """The trial for these arguments of `hil.run`, or InputError with the reason that it may not run."""
    if duration_s is not None and not 0 < duration_s < math.inf:
        raise InputError(f"the duration must be a number of seconds above zero, not {duration_s}")
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise InputError(f"the seed must be a whole number from zero up, not {seed!r}")
    config_name = "custom" if isinstance(config, Config) else str(config)
    config, station = on_rig(with_budget(config, budget_n), rig), load_station(station)
    options = road_options or RoadOptions()
    setup = Setup(config, station, LONGEST_WATCHDOG_S, port, realtime, int(seed))
    driver_name, device = _choose_driver(driver, setup, rig, gated)
    source = recalled(config.road if road is None else road, config)
    road = prepare_road(source, config, station, duration_s=duration_s, seed=seed, options=options)
    notes = lqr_warnings(config)
    if not gated:
        notes.append("The gate is off, so nothing keeps this simulation within its limits.")

    if uncertified := why_uncertified(config, station) if device.hardware else None:
        notes.append(f"Uncertified: {uncertified}. `jounce identify` measures it.")
        if policy is ...:
            policy = None
            notes.append("Until then the default is LQR alone; --policy chooses another.")
        if not lift_uncertified_limits:
            config = derated(config, station)
            road = lowered(road, config, station, pinned=options.scale is not None)
            notes.append(f"Force and road are held to half of what the rig can take; {LIFT} lifts that.")
    covered = coverage(road, config, station)
    notes += [*road.notes, *_rehearse(road, covered, config, station, device.hardware)]

    policy = FROM_CONFIG if policy is ... else policy
    supervisor = try_policy(config, policy, operator, checked_output(policy_output))
    notes += supervisor.policy.notes if supervisor.policy else ()
    policy_facts, policy_copy = _describe_policy(supervisor)
    sets_copy, paced = supervisor.design.sets.to_bytes(), device.hardware or realtime
    return ReadyTrial(
        started=now(),
        driver=driver_name,
        port=port,
        rig=rig and rig.lower(),
        gated=gated,
        hardware=device.hardware,
        realtime=paced,
        seed=int(seed),
        config_name=config_name,
        policy=policy_facts,
        road=RoadFacts.of(road),
        sets=SetsFacts(key=supervisor.design.sets.key, sha256=hashlib.sha256(sets_copy).hexdigest()),
        uncertified=uncertified,
        force_limit_n=max(map(abs, config.limits.force_n)),
        watchdog_s=watchdog_s(station, road, config if device.hardware else None) if paced else None,
        max_missed_ticks=max_missed_ticks(station, config, road) if device.hardware else None,
        notes=tuple(notes),
        versions=versions(),
        config=config,
        station=station,
        wiring=wiring_hash(station),
        journal=_journal_layout(device, policy_facts),
        address=device.address,
        coverage=covered,
        driver_type=type(device),
        policy_source=policy,
        road_m=road.height_m,
        copies={files.SETS: sets_copy, **policy_copy},
    )


def now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def is_simulated(config: str | Path | Config, asked: TrialArguments) -> bool:
    """Whether nothing real can move. It refuses a driver that could run no trial at all."""
    rig = asked.get("rig")
    config, station = on_rig(load_config(config), rig), load_station(asked.get("station"))
    setup = Setup(config, station, LONGEST_WATCHDOG_S, asked.get("port"), True, 0)
    return not _choose_driver(asked.get("driver", "sim"), setup, rig, gated=True)[1].hardware


def try_policy(
    config: Config, policy: Any, operator: Operator, output: PolicyOutput = "adjustment"
) -> Supervisor:
    """Load a copy, such as the loop's process will get, and call it once."""
    # With no gate, whose compiled code only the loop needs.
    supervisor = controller.load(
        config, copy_as_sent(policy), policy_output=output, gated=False, known_road=True
    )
    with operator.progress() as progress:
        supervisor.design.find_sets(progress)
    with closing(supervisor):
        supervisor.require_working_policy()
    return supervisor


def _choose_driver(
    choice: str | type[Driver], setup: Setup, rig: str | None, gated: bool
) -> tuple[str, Driver]:
    """Its name, and one of its kind. That is never opened: the loop makes its own."""
    config, station = setup.config, setup.station
    if isinstance(choice, str):
        name, driver = choice.lower(), create_driver(choice, setup)
    else:
        name, driver = choice.__name__, choice(setup)
    simulated = isinstance(driver, SimDriver) and not driver.hardware
    require_simulated(rig, name, simulated)
    if not (gated or simulated):
        raise InputError(f"the gate can be off only in simulation, and the driver is {name}")
    kind = station_kind(config, station)
    kind.require_within_ceilings()
    if driver.hardware or driver.plants is None:
        kind.require_a_rig()
    if driver.hardware:
        require_checked(name, station)
    elif setup.port:
        raise InputError(f"--port is for a rig, but the driver is {name}; add --driver serial")
    return name, driver


def _rehearse(road: Road, covered: Coverage, config: Config, station: Station, hardware: bool) -> list[str]:
    """Drive the simulated plate over the road. A real rig is refused what a simulation is warned of."""
    problems = []
    if not covered.inside:
        problems.append(f"the certificate does not cover {road.name}: {covered.reason}")
    kind = station_kind(config, station)
    plate_m, (lowest_m, highest_m) = kind.follow(road.height_m), kind.stroke_limits_m
    if plate_m.min() < lowest_m or plate_m.max() > highest_m:
        problems.append(f"in rehearsal, {road.name} takes the road plate beyond its usable stroke")
    if problems and hardware:
        raise InputError(f"{'; '.join(problems)}; lower it with --scale")
    return [f"Warning: {problem}" for problem in problems]


def _describe_policy(supervisor: Supervisor) -> tuple[PolicyFacts, dict[str, bytes]]:
    """Its facts, and the copy of its file if it has one."""
    policy = supervisor.policy
    if policy is None:
        if supervisor.passive:
            return PolicyFacts(name="passive", kind="passive"), {}
        return PolicyFacts(name="none", kind="none"), {}
    values, content = policy.values(), policy.stored()
    name = files.POLICY[policy.kind] if content else None
    facts = PolicyFacts(
        name=policy.titled(policy.name),
        kind=policy.kind,
        file=name,
        sha256=hashlib.sha256(content).hexdigest() if content else None,
        output=supervisor.policy_output,
        metadata=dict(policy.metadata),
        inputs=policy.inputs,
        rate_hz=policy.rate_hz,
        latency_s=policy.latency_s,
        signals=policy.signals,
        parameters={
            key: Parameter(value=values[key], lowest=lowest, highest=highest)
            for key, (lowest, highest) in policy.parameters.items()
        },
    )
    return facts, {name: content} if name and content else {}


def _journal_layout(driver: Driver, policy: PolicyFacts) -> JournalLayout:
    return JournalLayout(
        columns=row_schema(policy.signals).names,
        whole=ROW.whole,
        labels=ROW.labels,
        unknown=TRUE.names if driver.plants is None else (),
    )
