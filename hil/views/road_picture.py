"""A road before and after conditioning, as lines of text or as a figure."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from controller.arrays import Floats
from controller.errors import InputError
from hil.host.saving import create, require_new
from hil.roads.generate import ISO_CLASS_A_M3, ISO_CLASSES, ISO_N0_PER_M
from hil.roads.grade import Spectrum
from hil.views.charts import extremes, thinned
from hil.views.survey import Survey

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FIGURE_KINDS = (".png", ".svg", ".pdf")
FIGURE_BINS = 2000


def text_plot(height_m: Floats, width: int, ascii_only: bool = False, rows: int = 5) -> list[str]:
    """From the highest point down to the lowest, in half blocks."""
    _, low_m, high_m = extremes(height_m - height_m.min(), width)
    per_m = (2 * rows - 1) / (high_m.max() or 1)
    levels = np.arange(2 * rows)[::-1, None]
    inked = (np.round(low_m * per_m) <= levels) & (levels <= np.round(high_m * per_m))
    marks = " .'|" if ascii_only else " ▄▀█"
    return ["".join(marks[code] for code in row) for row in 2 * inked[::2] + inked[1::2]]


def save_figure(survey: Survey, path: Path) -> None:
    """Both traces, and the spectrum among ISO 8608's classes. An existing file is left alone."""
    from matplotlib.figure import Figure

    if path.suffix.lower() not in FIGURE_KINDS:
        raise InputError(f"--out {path} must end in one of {', '.join(FIGURE_KINDS)}")
    require_new([path])
    figure = Figure(figsize=(9, 8 if survey.spectrum else 5.5), layout="constrained")
    figure.suptitle(survey.after.name.encode(errors="replace").decode(), parse_math=False)
    before, after, *rest = figure.subplots(3 if survey.spectrum else 2)
    along = "distance (m)" if survey.before.axis == "m" else "time (s)"
    before.plot(
        *thinned(survey.before.stations, survey.before.height_m, FIGURE_BINS), color="0.3", linewidth=0.8
    )
    before.set(title="As given", xlabel=along, ylabel="height (m)")
    time_s = np.arange(len(survey.after.height_m)) / survey.after.rate_hz
    after.plot(*thinned(time_s, 1000 * survey.after.height_m, FIGURE_BINS), linewidth=0.8)
    after.set(title=f"On the rig: {survey.coverage.reason}", xlabel="time (s)", ylabel="height (mm)")
    if survey.spectrum:
        _draw_spectrum(rest[0], survey.spectrum)
    create({path: lambda draft: figure.savefig(draft, format=path.suffix[1:].lower(), dpi=130)})


def _draw_spectrum(axes: Axes, spectrum: Spectrum) -> None:
    ends = spectrum.cycles_per_m[[0, -1]] * [0.7, 1.4]
    for rank, letter in enumerate(ISO_CLASSES):
        centre_m3 = ISO_CLASS_A_M3 * 4**rank * (ISO_N0_PER_M / ends) ** 2
        axes.fill_between(
            ends, centre_m3 / 2, centre_m3 * 2, color="0.88" if rank % 2 else "0.96", linewidth=0
        )
        axes.text(ends[1], centre_m3[1], f" {letter}", fontsize=7, verticalalignment="center")
    axes.loglog(spectrum.cycles_per_m, spectrum.density_m3, "o-")
    axes.set(title=f"ISO 8608 class {spectrum.road_class}", xlabel="cycles/m", ylabel="density (m³)")
