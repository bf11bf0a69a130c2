"""A sweep's result: what each value gains in comfort, and pays in travel, tyre load and force."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from controller.specs import written
from hil.host.saving import saving
from hil.views.intervals import Interval
from hil.views.spreadsheet import write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT = 1
RESULTS, TABLE, PLOT = "sweep.json", "sweep.csv", "sweep.png"
COMFORT, COSTS = "rms_body_accel_mps2", ("rms_travel_m", "rms_tyre_load_n", "rms_force_n")
KEPT = (COMFORT, "peak_body_accel_mps2", *COSTS, "peak_travel_m", "peak_force_n")
HEADINGS = {
    COMFORT: ("Accel,\nm/s²", 1),
    "rms_travel_m": ("Travel,\nmm", 1000),
    "rms_tyre_load_n": ("Tyre load,\nN", 1),
    "rms_force_n": ("Force,\nN", 1),
}


@dataclass(frozen=True)
class Point:
    """One value of the sweep, or a controller that it is measured against."""

    label: str
    source: str  # measured or simulated
    metrics: Mapping[str, Interval]  # by KEPT; NaN where no ride counts
    arguments: Mapping[str, Any] = field(default_factory=dict)  # the swept ones; none for another controller
    gated: bool = False
    overridden: float = 0.0  # the share of ticks
    acted: float = 1.0  # the share of the time in which LQR did not drive in its place
    broke_limit: bool | None = None  # in any ride; None where that was not judged

    @property
    def remarks(self) -> str:
        acted = f"acted {math.floor(100 * self.acted)} % of the time"
        return ", ".join([*["broke a limit"] * bool(self.broke_limit), *[acted] * (self.acted < 1)])

    def row(self, keys: list[str]) -> dict[str, Any]:
        row: dict[str, Any] = {"label": self.label}
        row |= {f"swept_{key}": _cell(self.arguments.get(key)) for key in keys}
        row |= {"source": self.source, "gate": self.gated}
        row |= {"overridden": self.overridden, "acted": self.acted, "broke_limit": self.broke_limit}
        for metric, interval in self.metrics.items():
            numbers = (None if math.isnan(number) else number for number in interval)
            row |= dict(zip((metric, f"{metric}_low", f"{metric}_high"), numbers, strict=True))
        return row


@dataclass(frozen=True)
class Tradeoff:
    policy: str
    caption: str  # the road, and how it was ridden
    points: list[Point]
    notes: list[str]

    @property
    def swept(self) -> list[Point]:
        return [point for point in self.points if point.arguments]

    def rows(self) -> list[dict[str, Any]]:
        """One for each point, in SI units, as TABLE holds them."""
        return [point.row(list(self.swept[0].arguments)) for point in self.points]

    def table(self) -> list[list[str]]:
        """For people. It starts with its headings."""
        rows = [["RMS", *(heading for heading, _ in HEADINGS.values()), "Overridden,\n% of ticks"]]
        for point in self.points:
            name = f"{point.label} ({point.remarks})" if point.remarks else point.label
            # Four intervals would not fit a terminal's line; the files and the plot have them all.
            means = {key: point.metrics[key]._replace(high=math.nan) for key in COSTS}
            figures = (
                means.get(key, point.metrics[key]).text(factor) for key, (_, factor) in HEADINGS.items()
            )
            rows.append([name, *figures, f"{100 * point.overridden:.2f}" if point.gated else "–"])
        return rows

    def facts(self) -> dict[str, Any]:
        """What RESULTS holds."""
        about = {"format": FORMAT, "policy": self.policy, "caption": self.caption, "notes": self.notes}
        return about | {"points": self.rows()}

    def figure(self) -> "Figure":
        from hil.views.tradeoff_picture import draw  # matplotlib loads only when it is needed

        return draw(self)

    def save(self, folder: str | Path) -> None:
        with saving(Path(folder, RESULTS)) as path:
            path.write_text(json.dumps(self.facts(), indent=2) + "\n", encoding="utf-8")
        write_csv(Path(folder, TABLE), self.rows())
        with saving(Path(folder, PLOT)) as path:
            self.figure().savefig(path, format="png", dpi=200)


def _cell(value: Any) -> Any:
    return value if value is None or isinstance(value, int | float | str) else written(value)
