"""A picture of the safety sets: two slices through them, and the margins that shape them."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from controller.arrays import Floats
from controller.design import Design
from controller.gate.solvers import Planner
from controller.sets import SafetySets
from hil.views.charts import COLOURS
from hil.views.set_aside import CAUSES

SLICES = {
    ("travel (mm)", "body velocity (m/s)"): [0, 1],
    ("tyre deflection (mm)", "wheel velocity (m/s)"): [2, 3],
}
SHOWN_UNITS = np.array([1e3, 1, 1e3, 1])
OUTPUT_NAMES = ("travel", "body acceleration", "tyre deflection", "force")
SHOWN_LOOK_AHEAD_S = 1.0
RAYS = 240
HALVINGS = 24


def draw_sets(design: Design, sets: SafetySets, kept: dict[str, Floats], path: Path) -> None:
    """`kept` is what `set_aside` gives."""
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    *slices, shares = figure.subplots(1, 3)
    backup = "the backup law" if sets.road else "LQR"
    title = "On a flat road, the other states at zero" if sets.road else "Slice with the other states at zero"
    for axes, (labels, states) in zip(slices, SLICES.items(), strict=True):
        alone, helped = (edge * SHOWN_UNITS[states] for edge in slice_edges(design, sets, states))
        axes.fill(*helped.T, color="#a6cee3", label=r"$P^\beta$: some moves keep the limits")
        axes.fill(*alone.T, color="#1f78b4", label=rf"$O_\infty^\beta$: {backup} alone keeps them")
        axes.set(xlabel=labels[0], ylabel=labels[1], title=title)
    figure.legend(*slices[0].get_legend_handles_labels(), loc="outside lower left", ncols=2, frameon=False)

    if sets.road:
        _draw_causes(shares, design, kept)
    else:
        _draw_look_aheads(shares, design)
    figure.savefig(path, format="png", dpi=110)


def _draw_causes(axes: Axes, design: Design, kept: dict[str, Floats]) -> None:
    taken = np.zeros(len(OUTPUT_NAMES))
    for (cause, amounts), colour in zip(kept.items(), COLOURS[1:], strict=False):
        percent = 100 * amounts / design.limits.nearest
        axes.barh(OUTPUT_NAMES, percent, 0.6, taken, color=colour, label=CAUSES[cause])
        taken = taken + percent
    axes.set(xlabel="% of the limit", xlim=(0, 100), title="The most that is set aside")
    axes.invert_yaxis()
    axes.legend(loc="upper right", frameon=False)


def _draw_look_aheads(axes: Axes, design: Design) -> None:
    config = design.config
    share = design.margins.total[: config.ticks(SHOWN_LOOK_AHEAD_S)] / design.limits.nearest
    axes.plot(np.arange(len(share)) * config.tick_s, 100 * share, label=OUTPUT_NAMES)
    axes.set(xlabel="look-ahead (s)", ylabel="% of the limit", ylim=(0, 100))
    axes.set_title("Set aside for the road and the unknown")
    axes.legend(fontsize="small")


def slice_edges(design: Design, sets: SafetySets, states: list[int]) -> tuple[Floats, Floats]:
    """The edges [rays, 2] of O∞^β, and of the states in P^β, in the plane of two states."""
    rows = sets.rows[:, states]
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)
    rays = np.column_stack([np.cos(angles), np.sin(angles)]) / np.abs(rows / sets.bounds[:, None]).max(axis=0)
    alone = rays / (rays @ rows.T / sets.bounds).max(axis=1, keepdims=True)
    moves = Planner(
        sets.rows[:, len(sets.gain) :], sets.move_ticks.astype(float), design.config.gate, episodes=1
    )
    helped = alone.copy()
    for point in helped:
        stretch = 16.0
        for _ in range(HALVINGS):
            if moves.solve(sets.bounds - rows @ point * stretch, 0) is not None:
                point *= stretch
            stretch **= 0.5
    return alone, helped
