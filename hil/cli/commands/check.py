from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from controller.errors import InputError
from hil.cli import options, terminal
from hil.host.saving import require_new

if TYPE_CHECKING:
    from controller.settings import Places
    from hil.commission.support_file import SupportFile

STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red"}

Out = Annotated[
    Path | None, options.option("--out", "FILE", "The support file. Default: `check-TIME.json`, here.")
]


def command(
    driver: options.Driver = "sim",
    config: options.Config = "bench",
    port: options.Port = None,
    rig: options.Rig = None,
    station: options.Station = None,
    yes: options.Yes = False,
    duration_s: options.Duration = 2.0,
    out: Out = None,
    as_json: options.Json = False,
) -> None:
    """Test this computer, then a rig's wiring at low power. A rig cannot be armed until this has passed.

    `--duration` is how long the computer's timing is watched under load. The check ends by writing a support
    file, to send us if something fails.
    """
    from controller.config import load_config
    from hil.commission.check import check
    from hil.commission.support_file import SupportFile
    from hil.simulation.reference_rigs import on_rig, require_simulated
    from hil.station.settings import read_station, wiring_hash

    require_simulated(rig, driver, driver.lower() == "sim")
    settings, (wiring, places) = on_rig(load_config(config), rig), read_station(station)
    show = terminal.note if as_json else terminal.say
    require_new([out] if out else [])
    support, results = SupportFile(driver, settings, wiring, port), []
    try:
        for finding in check(
            driver,
            settings,
            wiring,
            port,
            ask=terminal.ask,
            yes=yes,
            timing_s=duration_s or 2,
            support=support,
        ):
            support.findings.append(finding)
            fixes = [_fix(key, value, places, station) for key, value in finding.changes.items()]
            results.append(asdict(finding) | {"fixes": fixes})
            show(f"{finding.status:8}{finding.name}: {finding.detail}", STYLES[finding.status])
            for fix in fixes:
                show(f"{'':8}{fix}", None)
    except BaseException as error:
        if support.findings or not isinstance(error, InputError):  # a mistyped option needs no file
            support.error = error
            _save(support, out)
        raise
    saved = _save(support, out)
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
        terminal.print_json(
            {"passed": passed, "wiring": wiring_hash(wiring), "findings": results, "support_file": saved}
        )
    if not passed:
        raise typer.Exit(terminal.FAULT)


def _save(support: "SupportFile", out: Path | None) -> Path | None:
    """A failure here must not hide how the check ended."""
    try:
        path = support.save(out)
    except (InputError, OSError) as error:
        terminal.note(f"No support file was written: {error}", "yellow")
        return None
    terminal.note(f"If you need help, send us {path}. It holds no user name or home path.")
    return path


def _fix(key: str, value: float | None, places: "Places", own_file: Path | None) -> str:
    """The line to change, or the line to add where the value is still the vendor's."""
    place = places[tuple(key.split("."))]
    if not (own_file and place.startswith(f"{own_file},")):
        place = f"in {own_file or 'a station file, given with --station'}"
    return f"{place}: check {key}" if value is None else f"{place}: set {key} to {value}"
