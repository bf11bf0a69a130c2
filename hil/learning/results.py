"""What an evaluation found, and what a reader must know before trusting its means."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from scipy.special import betaincinv

from controller.arrays import Floats
from hil.learning.episodes import EVENTS, SHARES, Course, Measures
from hil.views.intervals import CONFIDENCE, Interval, mean_interval, ratio_interval
from hil.views.tradeoff import KEPT, Point, Tradeoff

FORMAT = 1
NO_POLICIES = ("passive", "lqr")


@dataclass(frozen=True)
class Result:
    """One controller's measures, and those of the config's LQR with no gate, which could only spoil it."""

    name: str
    gated: bool
    measures: Measures
    lqr: Measures

    def mean(self, measure: str) -> Interval:
        return (share_interval if measure in EVENTS else mean_interval)(self.measures[measure])

    def ratio(self, measure: str) -> Interval:
        return ratio_interval(self.measures[measure], self.lqr[measure])

    @property
    def interfered(self) -> int:
        """In how many episodes the gate or LQR drove in its place, for any time at all."""
        ridden = self.measures["overridden" if self.name in NO_POLICIES else "interfered"]
        return int(np.count_nonzero(ridden))

    def ratio_left_alone(self, measure: str) -> Interval:
        """Over the other episodes. They are likely the easier ones."""
        if not (alone := ~self.measures["interfered"]).any():
            return Interval(math.nan, math.nan, math.nan)
        return ratio_interval(self.measures[measure][alone], self.lqr[measure][alone])

    def point(self, label: str, arguments: Mapping[str, Any]) -> Point:
        return Point(
            label,
            "simulated",
            {name: self.mean(name) for name in KEPT},
            arguments,
            self.gated,
            overridden=float(self.measures["overridden"].mean()),
            acted=1.0 if self.name in NO_POLICIES else float(self.measures["acted"].mean()),
            broke_limit=bool(self.measures["broke_limit"].any()),
        )

    def facts(self) -> dict[str, Any]:
        sizes = [name for name in self.measures if name not in (*EVENTS, *SHARES)]
        return {
            "name": self.name,
            "gate": self.gated,
            "mean": {name: self.mean(name)._asdict() for name in self.measures},
            "ratio_to_lqr": {name: self.ratio(name)._asdict() for name in sizes},
            "ratio_left_alone": {name: self.ratio_left_alone(name)._asdict() for name in sizes},
            "worst": {name: self.measures[name].max() for name in sizes},
        }


@dataclass(frozen=True)
class Evaluation:
    course: Course
    road: str  # its name, with the scales that the episodes had
    seeds: range
    results: list[Result]
    notes: list[str]
    rig: str | None = None
    tradeoff: Tradeoff | None = None  # of a sweep
    least_rms_mps2: Floats | None = None  # what full knowledge of the road and the car allows, by episode

    def bound(self) -> dict[str, Interval] | None:
        if self.least_rms_mps2 is None:
            return None
        lqr_mps2 = self.results[0].lqr["rms_body_accel_mps2"]
        return {
            "mean": mean_interval(self.least_rms_mps2),
            "ratio_to_lqr": ratio_interval(self.least_rms_mps2, lqr_mps2),
        }

    @property
    def caption(self) -> str:
        span = f"{len(self.seeds):,} episodes from seed {self.seeds.start}, with 95 % confidence intervals"
        cars = ", with scattered cars" if self.course.scatter else ""
        rig = f" with the {self.rig} rig" if self.rig else ""
        return f"Simulated{rig} on {self.road}{cars}: {span if len(self.seeds) > 1 else 'one episode'}."

    def facts(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "source": "simulated",
            "rig": self.rig,
            "road": self.road,
            "seed": self.seeds.start,
            "episodes": len(self.seeds),
            "scatter": self.course.scatter,
            "confidence": CONFIDENCE,
            "controllers": [result.facts() for result in self.results],
            "bound": (bound := self.bound()) and {name: each._asdict() for name, each in bound.items()},
            "notes": self.notes,
        }


def share_interval(happened: Any) -> Interval:
    """The share of episodes in which something happened, by Clopper and Pearson: it holds for rare events."""
    count, total, tail = float(np.sum(happened)), len(happened), (1 - CONFIDENCE) / 2
    if total < 2:
        return Interval(count, math.nan, math.nan)
    low = betaincinv(count, total - count + 1, tail) if count else 0.0
    high = betaincinv(count + 1, total - count, 1 - tail) if count < total else 1.0
    return Interval(count / total, float(low), float(high))


def cautions(results: list[Result], discomfort: str) -> list[str]:
    """Of each controller whose means hold rides that were not all its own."""
    what = {
        "overridden": "was overridden by the gate",
        "policy_failed": "raised an error or gave no finite number",
        "withdrawn": "was withdrawn by the model monitor, which --no-monitor turns off",
        "held_back": "was held back by its budget",
    }
    said = []
    for result in filter(attrgetter("interfered"), results):
        measures, episodes = result.measures, len(result.measures["acted"])
        counts = {text: np.count_nonzero(measures[event]) for event, text in what.items()}
        sentences = [
            f"In {count} of {episodes} episodes{'' if result.gated else ' with the gate off'}, "
            f"{result.name} {text}."
            for text, count in counts.items()
            if count
        ]
        if (acted := measures["acted"].mean()) < 1:
            sentences.append(f"It acted on {100 * acted:.1f} % of all ticks, and the rest are LQR's.")
        if rest := episodes - result.interfered:
            alone = result.ratio_left_alone(discomfort).text()
            sentences.append(f"Its means include those rides; the other {rest} give {alone} of LQR.")
        else:
            sentences.append("So no ride in its means was all its own.")
        said.append(" ".join(sentences))
    return said
