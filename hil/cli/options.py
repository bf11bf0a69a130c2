"""The options that commands share. A parameter's own name is free; its default is given where it is used."""

import inspect
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from hil.roads import RoadOptions

Command = Callable[..., Any]


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter("give a number above zero")
    return value


def _on_disk_first(name: str) -> str:
    """A run saved as `bump` is not the generator of that name; `./bump` says so."""
    on_disk = os.path.isfile(name) or os.path.isfile(f"{name}/run.json")  # noqa: PTH113 (never raises)
    return os.path.join(os.curdir, name) if on_disk else name  # noqa: PTH118 (Path drops the dot)


def option(flag: str, metavar: str | None, text: str, panel: str | None = None, **settings: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel, **settings)


Config = Annotated[str, option("--config", "NAME|FILE", "A preset, `bench` or `paper`, or a YAML file.")]
Policy = Annotated[
    str | None,
    option(
        "--policy",
        "FILE|lqr|passive",
        "An ONNX or MAT file, `file.py:Name`, `file.py:Name(gain=40)`, `lqr` (or `none`) for LQR alone, or "
        "`passive`. Default: the config's.",
    ),
]
TotalForce = Annotated[
    bool,
    option(
        "--total-force",
        None,
        "Your policy returns the whole force, not an adjustment to LQR. Among several, write `total:NAME`.",
    ),
]
Budget = Annotated[
    float | None,
    option("--budget", "NEWTONS", "The RMS force that the actuator may spend.", callback=positive),
]
Road = Annotated[
    str | None,
    option(
        "--road", "NAME|FILE", "Such as `iso-c`, `bump(height_m=0.008)`, or a file. Default: the config's."
    ),
]
RoadFile = Annotated[
    str,
    typer.Argument(
        metavar="FILE",
        help="A road file, a run's folder, or a name such as `iso-c`.",
        callback=_on_disk_first,
    ),
]
Duration = Annotated[float | None, option("--duration", "SECONDS", "How long to drive.", callback=positive)]
Seed = Annotated[int, option("--seed", "N", "For random roads and simulated noise.", min=0, max=2**32 - 1)]
Out = Annotated[Path | None, option("--out", "DIR", "The run folder. Default: a new one under `runs`.")]
Json = Annotated[bool, option("--json", None, "Print one JSON object and nothing else.")]
Realtime = Annotated[bool, option("--realtime", None, "Pace the simulation by the clock.")]

_RIG = "Rig"
Driver = Annotated[str, option("--driver", "NAME", "`quanser`, `serial`, `sim` or a plug-in.", _RIG)]
Rig = Annotated[
    str | None,
    option("--rig", "NAME", "Simulate a reference rig, such as `light`. The controller is not told.", _RIG),
]
Port = Annotated[str | None, option("--port", "PORT", "For `serial`: a device or a pyserial URL.", _RIG)]
Station = Annotated[
    Path | None, option("--station", "FILE", "This rig's wiring, stroke and ceilings, in YAML.", _RIG)
]
Yes = Annotated[bool, option("--yes", None, "Arm without the prompt.", _RIG)]
Lift = Annotated[
    bool,
    option(
        "--lift-uncertified-limits",
        None,
        "Give full force and the full road to a rig that is not identified.",
        _RIG,
    ),
]

_EXPERIMENT = "Watching and comparing"
Live = Annotated[bool, option("--live", None, "Serve a live page on this machine.", _EXPERIMENT)]
Repeat = Annotated[int, option("--repeat", "N", "Trials of each controller.", _EXPERIMENT, min=1, max=1000)]
Compare = Annotated[
    str | None,
    option("--compare", "A,B,...", "Policies to interleave, such as `passive,lqr,my.onnx`.", _EXPERIMENT),
]
Sweep = Annotated[
    list[str] | None,
    option(
        "--sweep",
        "KEY=A,B,...",
        "Try each value for an argument of the policy, as in `gain=10,20,40`. Repeat it for a grid.",
        _EXPERIMENT,
    ),
]

_FILES = "Road files"
Speed = Annotated[
    float | None,
    option("--speed", "M_PER_S", "How fast to drive a road given by distance.", _FILES, callback=positive),
]
Units = Annotated[str | None, option("--units", "X,Z", "Such as `ft,in` or `s,m`.", _FILES)]
Spacing = Annotated[
    float | None,
    option("--spacing", "STEP", "The step between samples, for heights alone.", _FILES, callback=positive),
]
Scale = Annotated[
    float | None,
    option("--scale", "FACTOR", "Scale heights by exactly this, or refuse.", _FILES, callback=positive),
]
Column = Annotated[
    str | None, option("--column", "N|NAME", "The column of heights, counting every column from 1.", _FILES)
]


def group(name: str, build: Callable[..., Any]) -> Callable[[Command], Command]:
    """A decorator: the command gains the options of `build`, whose result arrives as its parameter `name`."""
    shared = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        def with_group(**given: Any) -> Any:
            built = build(**{key: given.pop(key) for key in shared})
            return command(**given, **{name: built})

        own = (each for each in inspect.signature(command).parameters.values() if each.name != name)
        shown = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
        with_group.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        with_group.__annotations__ = {each.name: each.annotation for each in shown}
        with_group.__doc__ = command.__doc__
        return with_group

    return decorate


def _road_options(
    speed_mps: Speed = None,
    units: Units = None,
    spacing: Spacing = None,
    scale: Scale = None,
    column: Column = None,
) -> RoadOptions:
    return RoadOptions(speed_mps, units, spacing, scale, column)


with_road_options = group("road_options", _road_options)
