"""An experiment's results: means and paired intervals, as JSON, CSV and LaTeX."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from controller.errors import InputError
from hil.host.saving import saving
from hil.loop.trial import Facts
from hil.runs.metrics import METRICS
from hil.runs.outcome import PolicyTime
from hil.runs.run import Run
from hil.views.caveats import interferences, overridden_ticks
from hil.views.charts import policy_title
from hil.views.intervals import CONFIDENCE, Interval, mean_interval, ratio_interval
from hil.views.spreadsheet import write_csv

FORMAT = 1
RESULTS = "experiment.json"

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " ", "\r": " "}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "²": "$^2$", "–": "--"}
)


class Score(Facts):
    """What a comparison keeps of one trial."""

    folder: str
    policy: str
    round: int
    source: str
    completed: bool
    ok: bool
    cautions: list[str]
    metrics: Mapping[str, float]
    policy_time: PolicyTime | None
    counted: bool  # false where LQR drove part of the road in the policy's place
    plain_lqr: Mapping[str, float] | None  # for a simulated trial of LQR that the gate overrode

    @classmethod
    def of(cls, run: Run, policy: str, round_number: int) -> Self:
        outcome, overridden = run.outcome, policy == "none" and overridden_ticks(run)
        left_out = ", and so left out of the means,"
        cautions = {
            "a limit was broken": outcome.broke_limit,
            **{f"the policy was {cause}{left_out}": True for cause in interferences(run)},
            f"the policy failed ({outcome.policy_error})": outcome.policy_faults,
            "the gate overrode it, so ratios are to plain LQR on the same road,": overridden
            and run.simulated,
            "the gate overrode it, which flatters the others,": overridden and not run.simulated,
            "the guarantee did not apply": not (outcome.certificate.held or policy == "passive"),
        }
        return cls(
            folder=run.folder.name,
            policy=policy,
            round=round_number,
            source=outcome.source,
            completed=outcome.ended == "completed",
            ok=run.ok,
            cautions=[text for text, applies in cautions.items() if applies],
            metrics=outcome.ride.get("this", {}),
            policy_time=outcome.policy_time,
            counted=not interferences(run),
            plain_lqr=outcome.ride.get("lqr") if overridden and run.simulated else None,
        )


@dataclass
class Comparison:
    folder: Path
    policies: list[str]
    rig: str | None = None
    gated: bool = True
    trials: list[Score] = field(default_factory=list)
    cut_short: str | None = None  # why, if it was
    stopped: bool = False  # by the operator, between two trials

    @classmethod
    def of(cls, runs: Sequence[Run]) -> Self | None:
        """The experiment whose trials these are, if they are all of one."""
        folder, by_name = runs[0].folder.parent, {run.folder.name: run for run in runs}
        if len(runs) < 2 or not (folder / RESULTS).is_file():
            return None
        try:
            facts = json.loads((folder / RESULTS).read_bytes())
            stored = [
                (trial["folder"], str(trial["policy"]), int(trial["round"])) for trial in facts["trials"]
            ]
            if sorted(run.folder for run in runs) != sorted(folder / name for name, _, _ in stored):
                return None
            policies = facts.get("policies") or dict.fromkeys(policy for _, policy, _ in stored)
            result = cls(folder, [*map(str, policies)], runs[0].trial.rig, runs[0].trial.gated)
            result.cut_short = facts["cut_short"]
        except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
            raise InputError(f"{folder / RESULTS} is damaged: {error!r}") from None
        result.trials = [Score.of(by_name[name], policy, turn) for name, policy, turn in stored]
        return result

    @property
    def ok(self) -> bool:
        """No trial faulted, broke a limit or failed to start."""
        failed_to_start = self.cut_short and self.trials[-1].completed and not self.stopped
        return not failed_to_start and all(trial.ok for trial in self.trials)

    @property
    def reference(self) -> str:
        return "none" if "none" in self.policies else self.policies[0]

    @property
    def to_plain_lqr(self) -> bool:
        """Whether ratios are to LQR's simulated twin, as the gate overrode LQR itself."""
        return any(trial.plain_lqr for trial in self.trials)

    @property
    def reference_title(self) -> str:
        return "plain LQR" if self.to_plain_lqr else self.title(self.reference)

    @property
    def compared(self) -> list[str]:
        """The policies that have a ratio."""
        return [policy for policy in self.policies if policy != self.reference or self.to_plain_lqr]

    @property
    def rounds(self) -> int:
        """Only whole rounds count, since only they are paired."""
        return sum(trial.completed for trial in self.trials) // len(self.policies)

    def title(self, policy: str) -> str:
        return policy_title(policy, self.gated)

    def counted(self, policy: str) -> dict[int, Score]:
        """By round: its trials in whole rounds that nothing interfered with."""
        trials = [trial for trial in self.trials if trial.policy == policy][: self.rounds]
        return {trial.round: trial for trial in trials if trial.counted}

    def values(self, policy: str, metric: str) -> np.ndarray:
        """One for each trial that counts."""
        return np.array([trial.metrics[metric] for trial in self.counted(policy).values()])

    def intervals(self, policy: str, metric: str) -> dict[str, Interval]:
        """The `mean`, and against the reference the `difference` and `ratio`, in rounds where both count."""
        ours, theirs = self.counted(policy), self.counted(self.reference)
        paired = [turn for turn in ours if turn in theirs]
        values = np.array([ours[turn].metrics[metric] for turn in paired])
        reference = np.array([(theirs[turn].plain_lqr or theirs[turn].metrics)[metric] for turn in paired])
        return {
            "mean": mean_interval(self.values(policy, metric)),
            "difference": mean_interval(values - reference),
            "ratio": ratio_interval(values, reference),
        }

    def results(self) -> list[dict[str, Any]]:
        """A row for each policy and metric, in SI units. What the data cannot give is None."""
        rows = []
        for policy in self.policies if self.rounds else ():
            for metric in METRICS:
                row: dict[str, Any] = {"policy": policy, "metric": metric, "source": self.trials[0].source}
                row |= {"rounds": len(self.counted(policy)), "reference": self.reference}
                for name, interval in self.intervals(policy, metric).items():
                    numbers = (None if math.isnan(number) else number for number in interval)
                    row |= dict(zip((name, f"{name}_low", f"{name}_high"), numbers, strict=True))
                rows.append(row)
        return rows

    def tables(self) -> list[list[list[str]]]:
        """For people: the means, then the ratios to the reference. Each starts with its headings."""
        others = self.compared
        means = [["Mean", *map(self.title, self.policies)]]
        ratios = [[f"Ratio to {self.reference_title}", *map(self.title, others)]]
        if not all(trial.counted for trial in self.trials):
            means.append(["Trials counted", *(str(len(self.counted(policy))) for policy in self.policies)])
        for key, (title, unit, factor) in METRICS.items():
            found = {policy: self.intervals(policy, key) for policy in self.policies}
            means.append([f"{title}, {unit}", *(found[policy]["mean"].text(factor) for policy in found)])
            ratios.append([title, *(found[policy]["ratio"].text() for policy in others)])
        return [means, ratios] if others else [means]

    def caption(self) -> str:
        spread = (
            f"± gives the {100 * CONFIDENCE:g} % interval" if self.rounds > 1 else "an interval needs two"
        )
        rounds = f"{self.rounds} whole round{'s' * (self.rounds != 1)}"
        rig = f" on the {self.rig} rig" if self.rig else ""
        return f"{self.trials[0].source.capitalize()}{rig}, without the fades. {rounds}; {spread}."

    def cautions(self) -> list[str]:
        found = [f"The experiment ended early, at {self.cut_short}."] if self.cut_short else []
        for policy in self.policies:
            trials = [trial for trial in self.trials if trial.policy == policy]
            texts = [text for trial in trials for text in trial.cautions]
            for text in dict.fromkeys(texts):
                found.append(f"{self.title(policy)}: {text} in {texts.count(text)} of {len(trials)} trials.")
            if times_s := [trial.policy_time for trial in trials if trial.policy_time and not trial.counted]:
                acted_s, road_s = np.sum([(each.acted_s, each.road_s) for each in times_s], axis=0)
                found.append(f"{self.title(policy)} acted for {acted_s:g} of {road_s:g} s in those trials.")
        return found

    def facts(self) -> dict[str, Any]:
        """What RESULTS holds."""
        return {
            "format": FORMAT,
            "ok": self.ok,
            "policies": self.policies,
            "rig": self.rig,
            "gated": self.gated,
            "cut_short": self.cut_short,
            "cautions": self.cautions(),
            "rounds": self.rounds,
            "reference": self.reference,
            "confidence": CONFIDENCE,
            "results": self.results(),
            "trials": [trial.model_dump() for trial in self.trials],
        }

    def save(self) -> None:
        with saving(self.folder / RESULTS) as path:
            path.write_text(json.dumps(self.facts(), indent=2) + "\n", encoding="utf-8")
        if self.rounds:
            write_csv(self.folder / "results.csv", self.results())
            with saving(self.folder / "results.tex") as path:
                path.write_text(self._latex(), encoding="utf-8", errors="replace")

    def _latex(self) -> str:
        lines = [r"% Needs \usepackage{booktabs}.", r"\begin{table}", r"\centering"]
        lines.append(rf"\caption{{{_escaped(' '.join([self.caption(), *self.cautions()]))}}}")
        for table in self.tables():
            heading, *rows = (" & ".join(map(_escaped, row)) + r" \\" for row in table)
            lines += [
                rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}",
                r"\toprule",
                heading,
                r"\midrule",
            ]
            lines += [*rows, r"\bottomrule", r"\end{tabular}\par\medskip"]
        return "\n".join([*lines, r"\end{table}", ""])


def _escaped(text: str) -> str:
    return text.translate(_LATEX).replace(r"m/s\textasciicircum{}1.75", "m/s$^{1.75}$")
