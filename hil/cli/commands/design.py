from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from controller.errors import InputError
from hil.cli import options, terminal

if TYPE_CHECKING:
    from controller.arrays import Floats
    from controller.design import Design
    from controller.sets import SafetySets

GAINS = ("N/m on travel", "N s/m on body velocity", "N/m on tyre deflection", "N s/m on wheel velocity")


def command(
    config: options.Config = "bench",
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the picture and a copy of the sets go.")
    ] = Path("design"),
    as_json: options.Json = False,
) -> None:
    """Compute the LQR gain and the safety sets, and draw them."""
    from controller.config import load_config
    from controller.design import design_of
    from controller.gate.store import remember
    from controller.model import OUTPUTS
    from hil.host.saving import saving
    from hil.views.set_aside import set_aside
    from hil.views.set_picture import draw_sets

    design = design_of(load_config(config))
    with terminal.progress() as report:
        sets = design.build_sets(report)
    remember(sets)
    kept = set_aside(design, sets)
    picture, copy = (out / f"{Path(config).stem}{suffix}" for suffix in ("-sets.png", ".npz"))
    with saving(copy) as draft:
        sets.save(draft)
    with saving(picture) as draft:
        draw_sets(design, sets, kept, draft)

    if as_json:
        by_output = {cause: dict(zip(OUTPUTS, amounts, strict=True)) for cause, amounts in kept.items()}
        others = [each for cause, each in by_output.items() if cause != "road"]
        terminal.print_json(
            {
                "key": sets.key,
                "road": design.config.gate.road,
                "gain": design.lqr_gain,
                "stable": design.lqr_is_stable,
                "backup_gain": sets.gain,
                "rows": len(sets.bounds),
                "missed_ticks": design.assumptions.missed_ticks if sets.road else 0,
                "set_aside": by_output,
                "road_margin": by_output.get("road", dict.fromkeys(OUTPUTS, 0.0)),
                "other_margin": {name: sum(each[name] for each in others) for name in OUTPUTS},
                "largest_jump_mps": _largest_jump_mps(design),
                "sets": copy,
                "picture": picture,
            }
        )
    else:
        _show_gain("LQR gain K, for force = -K x:", design.lqr_gain)
        (_show_known_road if sets.road else _show_envelope)(design, sets, kept)
        terminal.say(f"Picture: {picture}")
    if not design.lqr_is_stable:
        terminal.note("This LQR gain is unstable, so the gate will have to override it.", "yellow")


def _show_known_road(design: "Design", sets: "SafetySets", kept: dict[str, "Floats"]) -> None:
    assert sets.road
    given, tick_ms, envelope = design.assumptions, 1000 * design.config.tick_s, design.config.envelope
    preview_ms, horizon_ms = len(sets.road.preview) * tick_ms, sets.road.horizon_ticks * tick_ms
    _show_gain(
        f"The gate's backup law, whatever Q and R are, sees {preview_ms:g} ms of road. Its gain:", sets.gain
    )
    terminal.say(f"Safety set {sets.key}, for a known road: {len(sets.bounds)} rows over {horizon_ms:g} ms")
    _show_kept(design, kept)
    terminal.say("Less is kept in the near future, and more just after a large step in force.")
    gaps = f"up to {given.missed_ticks} in a row, once in {given.gap_spacing_ticks * tick_ms:g} ms"
    covered = [
        f"missed ticks: {gaps if given.missed_ticks else 'none'}",
        f"a force that comes up to {given.jitter_ticks:g} ticks early or late",
        f"a road plate within {1000 * given.tracking_m:g} mm of its forecast",
    ]
    terminal.say("\n  ".join(["The guarantee covers:", *covered]))
    if (largest_mps := _largest_jump_mps(design) or 0) < envelope.jump_mps:
        fits = f"only jumps of {largest_mps:g} m/s fit" if largest_mps else "none fits"
        terminal.say(f"Runs need no envelope. `Supervisor.step` does, and with this LQR {fits}.")


def _show_envelope(design: "Design", sets: "SafetySets", kept: dict[str, "Floats"]) -> None:
    terminal.say(f"Safety set {sets.key}: {len(sets.bounds)} rows, {sets.move_ticks.sum()} ticks of moves")
    _show_kept(design, kept)
    jump_mps, largest_mps = design.config.envelope.jump_mps, _largest_jump_mps(design)
    terminal.say(f"Envelope: jumps of {jump_mps:g} m/s; up to {largest_mps:g} m/s would fit")


def _show_gain(title: str, gain: "Floats") -> None:
    entries = (f"{entry:.4g} {meaning}" for entry, meaning in zip(gain, GAINS, strict=True))
    terminal.say("\n  ".join([title, *entries]))


def _show_kept(design: "Design", kept: dict[str, "Floats"]) -> None:
    from controller.model import OUTPUTS
    from hil.cli.closing import LIMITS
    from hil.views.charts import SIGNALS, digits
    from hil.views.set_aside import CAUSES

    shown = [SIGNALS[name] for name in OUTPUTS]
    rows = {"Nearer limit": design.limits.nearest}
    rows |= {f"Kept for {CAUSES[cause]}": amounts for cause, amounts in kept.items()}
    if design.knows_road:  # an envelope's margins peak at different look-aheads, and so do not add up
        rows["Left"] = design.limits.nearest - sum(kept.values())
    table = terminal.table("", *(f"{LIMITS[name].capitalize()}, {SIGNALS[name].unit}" for name in OUTPUTS))
    for title, amounts in rows.items():
        table.add_row(
            title, *(digits(each.factor * amount) for each, amount in zip(shown, amounts, strict=True))
        )
    terminal.out.print(table)


def _largest_jump_mps(design: "Design") -> float | None:
    """Of an envelope around this LQR, if any fits."""
    try:
        return float(design.largest_jump_mps.min())
    except InputError:
        return None
