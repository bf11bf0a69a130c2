import csv
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from controller.errors import InputError
from hil.cli import options, terminal
from hil.host import system

Link = Annotated[Path | None, typer.Option("--link", metavar="PATH", help="Give the port this name.")]
Log = Annotated[
    Path | None,
    typer.Option("--log", metavar="FILE", help="Keep every tick, as the device saw it, in a CSV."),
]
Faults = Annotated[
    list[str] | None,
    typer.Option(
        "--fault",
        metavar="FAULT",
        help="Such as `flip:travel`, or `lost@2+0.05`: lose frames for 0.05 s, 2 s after arming. Kinds: "
        "unplug, corrupt, lost, repeated, late, jump, dead, flip, scale, swap, no-watchdog. May be repeated.",
    ),
]
LockStep = Annotated[
    bool, typer.Option("--lock-step", help="Let each tick wait for the host, for up to a second.")
]


def command(
    config: options.Config = "bench",
    rig: options.Rig = None,
    station: options.Station = None,
    link: Link = None,
    log: Log = None,
    faults: Faults = None,
    lock_step: LockStep = False,
    seed: options.Seed = 0,
) -> None:
    """Stand in for a rig: a simulated station behind a serial port, with its own clock and watchdog."""
    from controller.config import load_config
    from hil.emulator.device import Emulator, Tick
    from hil.emulator.faults import parse_fault
    from hil.simulation.reference_rigs import on_rig
    from hil.station.settings import load_station

    settings, wiring = on_rig(load_config(config), rig), load_station(station)
    parsed = [parse_fault(text) for text in faults or ()]
    if log and log.is_file() and log.stat().st_size:
        raise InputError(f"{log} exists; give --log a new name")
    stop_signals: list[object] = []
    with ExitStack() as stack:
        stack.enter_context(system.on_stop_signals(stop_signals.append))
        emulator = Emulator(
            settings, wiring, faults=parsed, lock_step_s=1.0 if lock_step else None, seed=seed
        )
        try:
            port = stack.enter_context(closing(system.VirtualPort(link)))
            rows = csv.writer(stack.enter_context(log.open("w", 1, newline=""))) if log else None
        except OSError as error:
            raise InputError(f"cannot make {error.filename2 or error.filename}: {error.strerror}") from None
        if rows:
            rows.writerow(Tick._fields)
        terminal.say(port.url)
        what = f"the {rig.lower()} rig" if rig else "a station"
        terminal.note(
            f"Emulating {what}. Try `jounce check --driver serial --port {port.url}`. Ctrl-C ends it."
        )
        if (body_kg := settings.simulated_plant.body_mass_kg) != settings.plant.body_mass_kg:
            terminal.note(
                f"Its body weighs {body_kg:g} kg, so give `jounce identify` --body-mass {body_kg:g}."
            )
        system.request_realtime()
        with system.no_garbage_collection():
            for tick in emulator.serve(port):
                if rows:
                    rows.writerow(tick)
                if stop_signals:
                    break
