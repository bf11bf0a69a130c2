"""Learning curves, as a table and as a picture."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from hil.host.saving import saving

Row = dict[str, Any]  # its first value says how far the training was
Curves = dict[str, list[Row]]  # by learner

PLOTTED = {
    "return": "Test return",
    "violations": "Test episodes that break a limit, gate off",
    "relative_weight": "Mean weight, against the first",
    "rms_body_accel_mps2": "RMS on the accelerometer (m/s²)",
    "loss": "Training loss",
    "score": "Score with the gate (lower is better)",
    "discomfort": "Discomfort, against LQR's",
    "tyre_load": "RMS tyre load, against LQR's",
}
MARKS = ("score", "discomfort", "tyre_load", "overridden")  # of each of descent's checkpoints


def write_table(curves: Curves, path: Path) -> None:
    rows = [{"learner": name, **row} for name, curve in curves.items() for row in curve]
    with saving(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[-1])  # an older release began it with fewer
        writer.writeheader()
        writer.writerows(rows)


def draw(curves: Curves, path: Path) -> None:
    """A panel for each measure, shaded by its `_std` where the rows have one."""
    along, *measures = next(iter(curves.values()))[0]
    shown = [measure for measure in PLOTTED if measure in measures]
    figure = Figure(figsize=(4.2 * len(shown), 3.2), layout="constrained")
    for axes, measure in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        for name, curve in curves.items():
            done, value, spread = np.array(
                [(row[along], row[measure], row.get(f"{measure}_std")) for row in curve], dtype=float
            ).T
            axes.plot(done, value, label=name)
            axes.fill_between(done, value - spread, value + spread, alpha=0.2, linewidth=0)
        axes.set_title(PLOTTED[measure], loc="left", fontsize="medium")
        axes.set_xlabel(along)
        if measure == "violations":  # often none at all
            axes.set_ylim(-0.05, max(axes.get_ylim()[1], 1))
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].legend(frameon=False)
    with saving(path) as draft:
        figure.savefig(draft, format="png", dpi=110)
