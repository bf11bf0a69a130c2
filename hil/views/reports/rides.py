"""The rides that a report sets side by side: one run and its baselines, several runs, or an experiment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import NamedTuple

from controller.arrays import Floats
from controller.model import OUTPUTS
from hil.runs.rows import THIS, Piece
from hil.runs.run import Run
from hil.simulation.reference_rigs import OF_ANY_RIG
from hil.views.caveats import title_of
from hil.views.charts import COLOURS, GREY
from hil.views.comparison import Comparison
from hil.views.reports.moments import Landmark, landmarks

BASELINE_COLOURS = {"none": COLOURS[1], "passive": GREY}


class Conditions(NamedTuple):
    """What runs must share to be like for like."""

    road: str
    early_end: int | None  # in rows
    car: str
    simulated: bool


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

    @cached_property
    def landmarks(self) -> list[Landmark]:
        return [] if self.is_baseline or not len(self.run) else landmarks(self.run, self.colour)

    @cached_property
    def conditions(self) -> Conditions:
        run, config = self.run, self.run.config
        friction_and_wear = config.simulation.model_dump(exclude={"plant", "delay_ticks", *OF_ANY_RIG})
        car = repr((config.simulated_plant, friction_and_wear, config.limits, config.rate_hz))
        early_end = None if run.outcome.ended == "completed" else len(run)
        return Conditions(run.trial.road.sha256, early_end, car, run.simulated)


class Lineup(NamedTuple):
    driven: list[Ride]  # one for each run
    drawn: list[Ride]  # with one run's baselines; of an experiment, only one round
    experiment: Comparison | None = None
    drawn_round: int | None = None


def lineup_of(runs: Sequence[Run]) -> Lineup:
    if not (experiment := Comparison.of(runs)):
        rides = rides_of(runs)
        return Lineup(rides[: len(runs)], rides)
    colours, by_folder = policy_colours(experiment), {run.folder.name: run for run in runs}
    rides = [
        Ride(experiment.title(trial.policy), colours[trial.policy], by_folder[trial.folder])
        for trial in experiment.trials
    ]
    # The trials of a round share a road. The first in which something went wrong says most.
    shown = next((trial.round for trial in experiment.trials if not trial.ok), 1)
    drawn = {
        trial.policy: ride
        for trial, ride in zip(experiment.trials, rides, strict=True)
        if trial.round == shown
    }
    return Lineup(
        rides, [drawn[policy] for policy in experiment.policies if policy in drawn], experiment, shown
    )


def policy_colours(experiment: Comparison) -> dict[str, str]:
    free = cycle(colour for colour in COLOURS if colour not in BASELINE_COLOURS.values())
    return {policy: BASELINE_COLOURS.get(policy) or next(free) for policy in experiment.policies}


def rides_of(runs: Sequence[Run]) -> list[Ride]:
    titles = [title_of(run) for run in runs]
    if len(runs) == 1:
        baselines = (
            Ride(runs[0].record.lqr_title, BASELINE_COLOURS["none"], runs[0], "lqr"),
            Ride("Passive car", BASELINE_COLOURS["passive"], runs[0], "passive"),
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
