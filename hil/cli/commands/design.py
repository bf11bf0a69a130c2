from pathlib import Path
from typing import Annotated

import typer

from hil.cli import options, terminal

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
    from hil.views.set_picture import draw_sets

    settings = load_config(config)
    design = design_of(settings)
    with terminal.progress() as report:
        sets = design.build_sets(report)
    remember(sets)
    picture, copy = (out / f"{Path(config).stem}{suffix}" for suffix in ("-sets.png", ".npz"))
    with saving(copy) as draft:
        sets.save(draft)
    with saving(picture) as draft:
        draw_sets(design, sets, draft)

    margin = design.margins
    road, other = margin.road.max(axis=0), margin.other.max(axis=0)
    largest_mps = design.largest_jump_mps.min()
    if as_json:
        terminal.print_json(
            {
                "key": sets.key,
                "gain": design.lqr_gain,
                "rows": len(sets.bounds),
                "road_margin": dict(zip(OUTPUTS, road, strict=True)),
                "other_margin": dict(zip(OUTPUTS, other, strict=True)),
                "largest_jump_mps": largest_mps,
                "sets": copy,
                "picture": picture,
            }
        )
        return
    gains = (f"{entry:.4g} {meaning}" for entry, meaning in zip(design.lqr_gain, GAINS, strict=True))
    terminal.say("\n  ".join(["LQR gain K, for force = -K x:", *gains]))
    terminal.say(f"Safety set {sets.key}: {len(sets.bounds)} rows, {sets.move_ticks.sum()} ticks of moves")
    table = terminal.table("Output", "Limits", "Kept for the road", "Kept for the unknown")
    for name, for_road, for_other in zip(OUTPUTS, road, other, strict=True):
        limits = " to ".join(
            "open" if side is None else f"{side:g}" for side in getattr(settings.limits, name)
        )
        table.add_row(name, limits, f"{for_road:.3g}", f"{for_other:.3g}")
    terminal.out.print(table)
    terminal.say(
        f"Envelope: jumps of {settings.envelope.jump_mps:g} m/s; up to {largest_mps:g} m/s would fit"
    )
    terminal.say(f"Picture: {picture}")
