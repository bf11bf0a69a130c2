from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from hil.cli import options, terminal

if TYPE_CHECKING:
    from controller.settings import Places

STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red"}


def command(
    driver: options.Driver = "sim",
    config: options.Config = "bench",
    port: options.Port = None,
    rig: options.Rig = None,
    station: options.Station = None,
    yes: options.Yes = False,
    duration_s: options.Duration = 2.0,
    as_json: options.Json = False,
) -> None:
    """Test this computer, then a rig's wiring at low power. A rig cannot be armed until this has passed.

    `--duration` is how long the computer's timing is watched under load.
    """
    from controller.config import load_config
    from hil.commission.check import check
    from hil.simulation.reference_rigs import on_rig, require_simulated
    from hil.station.settings import read_station, wiring_hash

    require_simulated(rig, driver, driver.lower() == "sim")
    settings, (wiring, places) = on_rig(load_config(config), rig), read_station(station)
    show = terminal.note if as_json else terminal.say
    results = []
    for finding in check(driver, settings, wiring, port, ask=terminal.ask, yes=yes, timing_s=duration_s or 2):
        fixes = [_fix(key, value, places, station) for key, value in finding.changes.items()]
        results.append(asdict(finding) | {"fixes": fixes})
        show(f"{finding.status:8}{finding.name}: {finding.detail}", STYLES[finding.status])
        for fix in fixes:
            show(f"{'':8}{fix}", None)
    passed = all(result["status"] != "failed" for result in results)
    show("The check has passed." if passed else "The check has failed.", "bold")
    if driver.lower() == "sim":
        what = f"{rig.lower()} rig" if rig else "station"
        terminal.note(f"That was the simulated {what}. For a rig, give --driver quanser or --driver serial.")
    elif passed:
        show(
            f"Next: jounce identify --driver {driver}, with the same --port, --station and --config", "green"
        )
    if as_json:
        terminal.print_json({"passed": passed, "wiring": wiring_hash(wiring), "findings": results})
    if not passed:
        raise typer.Exit(terminal.FAULT)


def _fix(key: str, value: float | None, places: "Places", own_file: Path | None) -> str:
    """The line to change, or the line to add where the value is still the vendor's."""
    place = places[tuple(key.split("."))]
    if not (own_file and place.startswith(f"{own_file},")):
        place = f"in {own_file or 'a station file, given with --station'}"
    return f"{place}: check {key}" if value is None else f"{place}: set {key} to {value}"
