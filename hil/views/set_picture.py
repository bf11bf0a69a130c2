"""A picture of the safety sets: two slices through them, and the margins that shape them."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from controller.arrays import Floats
from controller.design import Design
from controller.gate.solvers import Planner
from controller.sets import SafetySets

SLICES = {
    ("travel (mm)", "body velocity (m/s)"): [0, 1],
    ("tyre deflection (mm)", "wheel velocity (m/s)"): [2, 3],
}
SHOWN_UNITS = np.array([1e3, 1, 1e3, 1])
OUTPUT_NAMES = ("travel", "body acceleration", "tyre deflection", "force")
SHOWN_LOOK_AHEAD_S = 1.0
RAYS = 240
HALVINGS = 24


def draw_sets(design: Design, sets: SafetySets, path: Path) -> None:
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    *slices, shares = figure.subplots(1, 3)
    for axes, (labels, states) in zip(slices, SLICES.items(), strict=True):
        alone, helped = (edge * SHOWN_UNITS[states] for edge in slice_edges(design, sets, states))
        axes.fill(*helped.T, color="#a6cee3", label=r"$P^\beta$: some moves keep the limits")
        axes.fill(*alone.T, color="#1f78b4", label=r"$O_\infty^\beta$: LQR alone keeps them")
        axes.set(xlabel=labels[0], ylabel=labels[1], title="Slice with the other states at zero")
    figure.legend(*slices[0].get_legend_handles_labels(), loc="outside lower left", ncols=2, frameon=False)

    config = design.config
    share = design.margins.total[: config.ticks(SHOWN_LOOK_AHEAD_S)] / design.limits.nearest
    shares.plot(np.arange(len(share)) * config.tick_s, 100 * share, label=OUTPUT_NAMES)
    shares.set(xlabel="look-ahead (s)", ylabel="% of the limit", ylim=(0, 100))
    shares.set_title("Set aside for the road and the unknown")
    figure.legend(*shares.get_legend_handles_labels(), loc="outside lower right", ncols=4, frameon=False)
    figure.savefig(path, format="png", dpi=110)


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
