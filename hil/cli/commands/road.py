"""`jounce road`."""

from pathlib import Path
from typing import Annotated

import typer

from hil.cli import options, terminal
from hil.roads import RoadOptions


@options.with_road_options
def command(
    source: options.RoadFile,
    config: options.Config = "bench",
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE|DIR", help="Also draw it into a new PNG, SVG or PDF file, or a folder."),
    ] = None,
    duration: options.Duration = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    station: options.Station = None,
    *,
    road_options: RoadOptions,
) -> None:
    """Grade a road, draw it before and after conditioning, and say whether the certificate covers it."""
    from controller.config import load_config
    from hil.station.settings import load_station
    from hil.views.road_picture import save_figure, text_plot
    from hil.views.survey import survey

    result = survey(source, load_config(config), load_station(station), road_options, duration, seed)
    if out:
        out = out if out.suffix and not out.is_dir() else out / "road.png"
        save_figure(result, out)
    if as_json:
        terminal.print_json(result.facts())
        return

    before, after = result.before, result.after
    terminal.say(
        f"{before.name}: {len(before.height_m):,} samples over {before.span:.6g} {before.axis}", "bold"
    )
    if result.spectrum:
        terminal.say(
            f"ISO 8608 class {result.spectrum.road_class}, Gd(n0) = {result.spectrum.gd_n0_m3:.3g} m³"
        )
    if result.iri_m_per_km is not None:
        terminal.say(f"IRI {result.iri_m_per_km:.2f} m/km")
    elif result.length_m is None:
        terminal.say("To grade a road that is given against time, say how fast it was driven with --speed.")
    else:
        terminal.say("Too short for an IRI.")
    on_rig = "On the rig" if after.name == before.name else f"On the rig, {after.name}"
    for title, height_m in {"As given": before.height_m, on_rig: after.height_m}.items():
        low_m, high_m, std_mm = height_m.min(), height_m.max(), 1000 * height_m.std()
        terminal.say(f"\n{title}: {low_m:z.4f} to {high_m:z.4f} m, {std_mm:.2f} mm RMS", "bold")
        plot = text_plot(height_m, min(terminal.out.width, 100), terminal.out.options.ascii_only)
        terminal.say("\n".join(plot), "cyan")
    terminal.say("\n".join(["", *after.notes]))
    covered = result.coverage.inside
    verdict = "The certificate covers it" if covered else "The certificate does not cover it"
    terminal.say(f"{verdict}: {result.coverage.reason}.", "green" if covered else "yellow")
    if out:
        terminal.say(f"Picture: {out}")
