"""One trial as the page follows it: every row is seen once, so nothing is lost on a page that looks away."""

import json
import secrets
from collections import deque
from typing import Any

import numpy as np

from controller.design import design_of
from controller.model import OUTPUTS, output_bounds
from controller.policies.parameters import Change
from controller.signals import OVERRIDES, VERDICTS, Records
from hil.loop.channel import Channel
from hil.loop.lifecycle import FINAL, Phase
from hil.runs.folder import CHANGES
from hil.runs.summary import missed_ticks
from hil.views.charts import ALARM, SIGNALS, WITHDRAWALS, Moment, policy_title
from hil.views.live.messages import Shown
from hil.views.live.scopes import Scopes
from hil.views.reports.answers import weights

ONE_DRAG_S = 0.7  # changes that follow each other more closely share a mark
MOST_MARKED_CHANGES = 40
WEIGHT_NAMES = ("Q₁", "Q₂", "Q₃", "Q₄", "R")
COLOURS = {"change": "#182230", "bad": ALARM, "doubtful": "#a86400"}

# Each command's field in the command block, and the value that it puts there.
COMMANDS = {
    "arm": ("consent", 1),
    "stop": ("stop", 1),
    "policy-on": ("policy_on", 1),
    "policy-off": ("policy_on", 0),
}


class Feed:
    """Once it is `over` it reads the channel no more, which is then the next trial's."""

    def __init__(self, channel: Channel, shown: Shown, number: int) -> None:
        self._channel, self.trial, self.folder = channel, shown.trial, shown.folder
        config, policy = self.trial.config, self.trial.policy
        self._bounds = output_bounds(config.limits_as_read if self.trial.hardware else config.limits)
        self._waits = self.trial.realtime and not self.trial.hardware
        self.scopes = Scopes(self.trial, channel.schema)
        self.tuning: dict[str, Any] = {
            "values": {name: each.value for name, each in policy.parameters.items()},
            "weights": _for_sliders(config.lqr.model_dump()),
            "gain": design_of(config).lqr_gain.tolist(),
        }
        self.setting = self._setting(shown, number)
        self.rows = self.missed_ticks = self.overridden_ticks = 0
        self.alerts: dict[str, tuple[Moment, dict[str, str]]] = {}  # by cause, each when it first held
        self._changes: deque[Moment] = deque(maxlen=MOST_MARKED_CHANGES)
        self._changes_seen = self._changes_bytes = 0
        self.given_up = self.armed = self.stopped = self.powered = self.over = False
        self.phase, self.fault, self._policy_on = Phase.DISARMED, "", True

    def follow(self) -> None:
        channel, block = self._channel, self._channel.block
        self.phase, written = channel.phase, block.written  # in this order, a final phase has every row
        self.armed, self.stopped, self.powered = bool(block.consent), bool(block.stop), bool(block.powered)
        self.over, self.fault, self._policy_on = self.phase in FINAL, channel.fault, bool(block.policy_on)
        self.given_up |= bool(block.abort and not block.consent)  # as by Ctrl-C
        # The older half of the ring could be overwritten while it was being copied.
        if len(rows := channel.rows(max(self.rows, written - channel.capacity // 2), written)):
            self.rows = written
            self.missed_ticks += int(missed_ticks(rows, self.trial.config.rate_hz, self._waits).sum())
            self.overridden_ticks += int(np.isin(rows["verdict"], [each.code for each in OVERRIDES]).sum())
            self.scopes.add(rows)
            self._watch_limits(rows)
            self._watch_the_policy(rows)
            self._mark_changes(rows)

    def status(self) -> dict[str, Any]:
        return {
            "phase": self.phase,
            "fault": self.fault,
            "armed": self.armed,
            "ticking": bool(self.rows),
            "stopping": self.stopped,
            "policy_on": self._policy_on,
            "withdrawn": self._withdrawn,
            "allowed": self.allowed(),
            "alerts": [alert for _, alert in self.alerts.values()],
        }

    def news(self, rows_seen: int, signals: list[str]) -> dict[str, Any] | None:
        """What a page that has seen so many rows lacks of the scopes, and the figures of the present."""
        if rows_seen >= self.rows or not self.scopes.rows:
            return None
        recent = self.scopes.last(seconds=1.0)
        now = {
            name: _number(recent[name][-1]) for name in ("road_m", "body_m", "travel_m", "applied_force_n")
        }
        now |= {name: _number(recent[name][-1]) for name in ("authority", "budget_left", "over_budget")}
        alerts = [vars(moment) | {"cause": cause} for cause, (moment, _) in self.alerts.items()]
        return {
            **self.scopes.traces(self.rows - rows_seen, signals, every_tick=self.over),
            **now,
            **{name: _number(recent[name].max()) for name in ("compute_us", "late_us", "tracking_error")},
            "verdict": VERDICTS[int(recent["verdict"].max())],  # they are listed from mild to grave
            "withdrawn": self._withdrawn,
            "over": self.over,
            "moments": [*map(vars, self._changes), *alerts],
            "missed_ticks": self.missed_ticks,
            "overridden_ticks": self.overridden_ticks,
            "comfort": self.scopes.comfort(),
        }

    def allowed(self) -> list[str]:
        if self.over or self.stopped:
            return ["stop"]
        commands = ["stop", "tune"] if self.armed else ["stop", "arm"]
        if self.trial.policy.output and not self._withdrawn:
            commands += ["policy-on", "policy-off"]
        return commands

    def obey(self, command: str) -> None:
        """Only a request: the loop's lifecycle decides, and the gate stays on whatever it is."""
        setattr(self._channel.block, *COMMANDS[command])
        self.armed, self.stopped = self.armed or command == "arm", self.stopped or command == "stop"

    def can_stop(self) -> bool:
        """A stop after its end would have a completed trial recorded as stopped."""
        return not (self.over or self._channel.block.stop or self._channel.phase in FINAL)

    def give_up(self) -> None:
        """Before Arm, for another trial. It then has no ending to tell."""
        self.given_up = True
        self.obey("stop")

    @property
    def _withdrawn(self) -> bool:
        return any(cause in self.alerts for cause in WITHDRAWALS)

    def _setting(self, shown: Shown, number: int) -> dict[str, Any]:
        """What does not change during the trial."""
        trial, config, policy = self.trial, self.trial.config, self.trial.policy
        knows_road = config.gate.road == "known"
        return {
            "id": secrets.token_hex(8),
            "number": number,
            "title": f"{policy_title(policy.name, trial.gated)} on {trial.road.name}",
            "hardware": trial.hardware,
            "driver": trial.driver,
            "rig": trial.rig,
            "gated": trial.gated and policy.kind != "passive",
            "passive": policy.kind == "passive",
            "coverage": shown.coverage._asdict(),
            "briefing": shown.briefing,
            "notes": trial.notes,
            "arms_itself": shown.arms_itself,
            "duration_s": trial.road.ticks / config.rate_hz,
            "tick_us": 1e6 / config.rate_hz,
            "budget_n": config.budget.force_rms_n,
            "tracking_mm": 1000 * config.gate.tracking_error_m if knows_road else None,
            "has_policy": bool(policy.output),
            "ranges": policy.ranges,
            "has_weights": bool(knows_road and policy.adds_to_lqr and self.tuning["weights"]),
            "lqr": weights(config.lqr),
            "start": self.tuning,
            "window_s": self.scopes.window_s,
            "signals": self.scopes.described(),
        }

    def _alert(self, cause: str, rows: Records, happened: Any, tone: str, label: str, text: str) -> None:
        if cause not in self.alerts and happened.any():
            time_s = float(rows["tick"][happened.argmax()] * self.trial.config.tick_s)
            alert = {"tone": tone, "label": label, "text": f"At {time_s:.2f} s {text}"}
            self.alerts[cause] = Moment(label, COLOURS[tone], time_s), alert

    def _watch_limits(self, rows: Records) -> None:
        """As the run's summary will judge them."""
        for name, low, high in zip(OUTPUTS, *self._bounds, strict=True):
            title, unit, factor = SIGNALS[name]
            lowest = highest = rows[self.scopes.column_of(name)]
            if name != "force_n" and not self.trial.hardware:
                lowest = np.fmin(lowest, rows[f"true_lowest_{name}"])
                highest = np.fmax(highest, rows[f"true_highest_{name}"])
            if (broken := (lowest < low) | (highest > high)).any():
                limit = factor * (high if highest[broken.argmax()] > high else low)
                text = f"{title.lower()} went past its limit of {limit:.3g} {unit}.".replace("-", "−")
                self._alert(name, rows, broken, "bad", "Limit broken", text)

    def _watch_the_policy(self, rows: Records) -> None:
        for cause, why in WITHDRAWALS.items():
            if cause == "policy_faults" and rows[cause].any():
                if not (self._channel.policy_error or self.over or rows[cause][:-1].any()):
                    continue  # the loop gives the reason just after the row
                why += f" ({self._channel.policy_error})"
            if self.trial.policy.output:
                label, text = "Policy withdrawn", f"the policy was withdrawn, because {why}. LQR took over."
            else:
                label, text = "Warning", f"{why}."
            self._alert(cause, rows, rows[cause] > 0, "doubtful", label, text)

    def _mark_changes(self, rows: Records) -> None:
        """Each is on the disk before a row counts it."""
        if rows["changes"][-1] == self._changes_seen:
            return
        with (self.folder / CHANGES).open("rb") as file:
            file.seek(self._changes_bytes)
            while self._changes_seen < rows["changes"][-1]:
                self._changes_seen += 1
                tick = rows["tick"][np.searchsorted(rows["changes"], self._changes_seen)]
                self._mark(Change(**json.loads(file.readline())), float(tick * self.trial.config.tick_s))
            self._changes_bytes = file.tell()

    def _mark(self, change: Change, time_s: float) -> None:
        before = self.tuning
        self.tuning = before | {"values": before["values"] | change.values}
        named = {name: value for name, value in change.values.items() if value != before["values"][name]}
        if change.lqr:
            self.tuning |= {"weights": _for_sliders(change.lqr), "gain": change.lqr_gain}
            pairs = zip(WEIGHT_NAMES, before["weights"] or (), self.tuning["weights"] or (), strict=False)
            named |= {name: new for name, old, new in pairs if new != old}
        if self._changes and time_s - self._changes[-1].time_s < ONE_DRAG_S:
            self._changes.pop()
        label = ", ".join(f"{name} = {value:g}" for name, value in named.items()) or "Retuned"
        self._changes.append(Moment(label, COLOURS["change"], time_s))


def _for_sliders(lqr: dict[str, Any]) -> list[float] | None:
    """Q's diagonal and R, unless this LQR is a gain or has a full Q."""
    if lqr["gain"] or np.ndim(lqr["state_weights"]) > 1:
        return None
    return [*lqr["state_weights"], lqr["force_weight"]]


def _number(value: float) -> float:
    return float(np.nan_to_num(value))  # a browser's JSON has no NaN
