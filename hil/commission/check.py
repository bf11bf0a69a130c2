"""`jounce check` from end to end: the host, the operator's word, the rig, and the record of the result."""

import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext

from controller.config import Config
from controller.errors import InputError
from hil.commission import host_check
from hil.commission.finding import Finding, passed
from hil.commission.probe import POWER_SHARE, Probe
from hil.commission.rig_check import RULER_HOLD_S, RULER_STEPS, check_by_ruler, check_rig
from hil.commission.support_file import SupportFile
from hil.drivers import DriverError, Setup, create_driver
from hil.drivers.base import opened
from hil.station.kinds import station_kind
from hil.station.records import claim_rig, record_check
from hil.station.settings import Station
from hil.station.watchdog import LONGEST_WATCHDOG_S, watchdog_s

Ask = Callable[[str], str]


def check(
    driver_name: str,
    config: Config,
    station: Station,
    port: str | None,
    *,
    ask: Ask,
    yes: bool = False,
    timing_s: float = 2.0,
    support: SupportFile | None = None,
) -> Iterator[Finding]:
    """Findings as they are made. `ask` puts a question to the operator, and returns the answer.

    `support` is given what the findings were made from.
    """
    support = support or SupportFile(driver_name, config, station, port)
    station_kind(config, station).require_a_rig()
    # The probe's moves are slow and near home, so the plate has room for the longest watchdog.
    driver = create_driver(driver_name, Setup(config, station, LONGEST_WATCHDOG_S, port))
    if port and not driver.hardware:
        raise InputError(f"--port is for a rig, but the driver is {driver_name}; give --driver serial")
    with claim_rig(driver.address) if driver.hardware else nullcontext() as rig:
        try:
            with opened(driver):
                pass
        except DriverError as error:
            yield Finding("connection", "failed", str(error))
            return
        support.device = driver.device
        yield Finding("connection", "ok", f"{driver.device or 'the simulated station'} answers")
        yield host_check.check_priority()
        lateness_s = host_check.measure_lateness_s(config.tick_s, timing_s)
        support.lateness_s = lateness_s.tolist()
        findings = [host_check.judge_timing(lateness_s, config.tick_s, watchdog_s(station))]
        yield findings[0]
        if not passed(findings):
            return

        probe = Probe(driver)
        support.logs = probe.logs
        if rig:
            rig.confirm_home(lambda question: _agrees(ask, question))
            _get_consent(station, ask, yes)
            rig.mark_away()
            record_check(driver_name, station, driver.device, passed=False)
        try:
            for finding in check_rig(probe):
                findings.append(finding)
                yield finding
            if rig and passed(findings):
                findings.append(_ruler(probe, ask, yes))
                yield findings[-1]
                record_check(driver_name, station, driver.device, passed=passed(findings))
        except DriverError as error:
            yield Finding("rig", "failed", str(error))
        finally:
            if rig and probe.plate_is_home:
                rig.mark_home()


def _get_consent(station: Station, ask: Ask, yes: bool) -> None:
    force_n, current_a = POWER_SHARE * station.ceilings.force_n, POWER_SHARE * station.ceilings.road_current_a
    question = (
        f"Each plate will move a few millimetres, under at most {force_n:.1f} N and {current_a:g} A. "
        "Road plate at its home mark, hands clear, and the emergency stop in reach. Start?"
    )
    if not (yes or _agrees(ask, question)):
        raise InputError("not armed: answer yes at the prompt, or give --yes")


def _ruler(probe: Probe, ask: Ask, yes: bool) -> Finding:
    rises = " and then ".join(f"{height_m * 1e3:g} mm" for height_m, _ in RULER_STEPS)
    question = (
        f"Next the road plate should rise {rises}, and stay for {RULER_HOLD_S:g} s each time. "
        "Stand a ruler beside it, clear of the plates, and read it to half a millimetre. Measure it?"
    )
    if yes or not _agrees(ask, question):
        detail = "not measured: on a new rig, check once without --yes to see that up is up and a mm is a mm"
        return Finding("ruler", "warning", detail)
    return check_by_ruler(probe, lambda: _ask_rise_m(ask))


def _ask_rise_m(ask: Ask) -> float:
    while answer := ask("How many millimetres did it rise (negative if it sank)?"):
        try:
            rise_mm = float(answer.removesuffix("mm").replace(",", "."))
        except ValueError:
            continue
        if math.isfinite(rise_mm):
            return rise_mm / 1e3
    raise InputError("no measurement was given, so the check has not passed")


def _agrees(ask: Ask, question: str) -> bool:
    return ask(f"{question} [y/N]") in ("y", "yes")
