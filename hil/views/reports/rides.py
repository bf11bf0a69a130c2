"""The rides that a report sets side by side: one run and its two baselines, or several runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

from controller.arrays import Floats
from controller.model import OUTPUTS
from hil.runs.rows import THIS, Piece
from hil.runs.run import Run
from hil.views.caveats import title_of
from hil.views.charts import COLOURS, GREY


@dataclass(frozen=True)
class Ride:
    title: str
    colour: str
    run: Run
    key: str = THIS  # in the summary's `ride`

    @property
    def is_baseline(self) -> bool:
        return self.key != THIS

    @property
    def source(self) -> str:
        return "simulated" if self.is_baseline else self.run.outcome.source

    def output(self, name: str, piece: Piece) -> Floats:
        return piece.outputs(self.key)[:, OUTPUTS.index(name)] if self.is_baseline else piece.output(name)

    @property
    def metrics(self) -> dict[str, float]:
        """Empty if the run never reached the road."""
        return dict(self.run.outcome.ride.get(self.key, {}))


def rides_of(runs: Sequence[Run]) -> list[Ride]:
    titles = [title_of(run) for run in runs]
    if len(runs) == 1:
        baselines = (
            Ride(runs[0].record.lqr_title, COLOURS[1], runs[0], "lqr"),
            Ride("Passive car", GREY, runs[0], "passive"),
        )
        return [Ride(titles[0], COLOURS[0], runs[0]), *baselines]
    titles = [
        f"{title} ({run.folder.name})" if titles.count(title) > 1 else title
        for run, title in zip(runs, titles, strict=True)
    ]
    return [
        Ride(f"{number}. {title}", colour, run)
        for number, (run, title, colour) in enumerate(zip(runs, titles, cycle(COLOURS)), start=1)
    ]
