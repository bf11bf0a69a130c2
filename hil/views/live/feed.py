"""What the page is told, and what it may ask for. It knows nothing of HTTP."""

import secrets
from pathlib import Path
from typing import Any

import numpy as np

from controller.signals import Records, as_matrix
from hil.loop.channel import Channel
from hil.loop.columns import ROW
from hil.loop.lifecycle import FINAL, Phase
from hil.loop.trial import Trial
from hil.views.charts import (
    COLOURS,
    INTERVENTIONS,
    SIGNALS,
    VERDICT_COLOURS,
    WITHDRAWALS,
    Chart,
    Line,
    Mark,
    policy_title,
    shown_limits,
    spans,
    thinned,
)

WINDOW_S = 8.0
BIN_S = 0.01

# Each command's field in the command block, and the value that it puts there.
COMMANDS = {
    "arm": ("arm", 1),
    "stop": ("stop", 1),
    "policy-on": ("policy_on", 1),
    "policy-off": ("policy_on", 0),
}


class Feed:
    """Keeps nothing for any page, so one that stalls costs nothing and later skips to the present."""

    def __init__(self, channel: Channel, trial: Trial, folder: Path) -> None:
        self._channel, self._trial, self.folder = channel, trial, folder
        self._rate_hz, self._hardware = trial.config.rate_hz, trial.hardware
        self._identity = secrets.token_hex(8)  # an open page reloads when this changes
        # The older half of the ring could be overwritten while it was being copied.
        self._window_rows = min(round(WINDOW_S * self._rate_hz), channel.capacity // 2)

    def setting(self) -> dict[str, Any]:
        """What does not change during the run."""
        trial, source = self._trial, "measured" if self._hardware else "simulated"
        charts, nothing, gate = [], np.zeros(0), trial.config.gate
        marks = [Mark(f"Gate: {verdict}", VERDICT_COLOURS[verdict], []) for verdict in INTERVENTIONS]
        for name, quantity in SIGNALS.items():
            label = "commanded" if name == "force_n" and self._hardware else source
            limits = shown_limits(getattr(trial.config.limits, name, ()), quantity)
            line = Line(label, COLOURS[0], nothing, nothing)
            charts.append(Chart(name, quantity.title, quantity.unit, [line], limits, marks))
        return {
            "run": self._identity,
            "title": f"{policy_title(trial.policy.name, trial.gated)} on {trial.road.name}",
            "source": source,
            "driver": trial.driver,
            "notes": trial.notes,
            "duration_s": trial.road.ticks / self._rate_hz,
            "tick_us": 1e6 / self._rate_hz,
            "budget_n": trial.config.budget.force_rms_n,
            "tracking_mm": 1000 * gate.tracking_error_m if gate.road == "known" else None,
            "has_policy": bool(trial.policy.output),
            "window_s": WINDOW_S,
            "charts": charts,
        }

    def state(self, rows_seen: int) -> dict[str, Any]:
        """The present, and what a page that has seen so many rows lacks of the last WINDOW_S."""
        channel = self._channel
        phase, written = channel.phase, channel.block.written  # in this order, a final phase has every row
        state = {
            "run": self._identity,
            "phase": phase,
            "fault": channel.fault,
            "rows": written,
            "policy_on": bool(channel.block.policy_on),
            "withdrawn": self._withdrawn(),
            "allowed": self.allowed(),
        }
        if len(rows := channel.rows(max(rows_seen, written - self._window_rows, 0), written)):
            state["news"] = self._news(channel.schema.records(np.nan_to_num(as_matrix(rows))), written)
        return state

    def allowed(self) -> list[str]:
        block, phase = self._channel.block, self._channel.phase
        if phase in FINAL or block.stop:
            return []
        commands = ["stop", "arm"] if phase is Phase.DISARMED and not block.arm else ["stop"]
        if self._trial.policy.output and not self._withdrawn():
            commands += ["policy-on", "policy-off"]
        return commands

    def obey(self, command: str) -> None:
        """Only a request: the loop's lifecycle decides, and the gate stays on whatever it is."""
        setattr(self._channel.block, *COMMANDS[command])

    def _withdrawn(self) -> str | None:
        """Why, if it is."""
        written = self._channel.block.written
        newest = self._channel.rows(max(written - 1, 0), written)
        return next((why for name, why in WITHDRAWALS.items() if newest[name].any()), None)

    def _news(self, columns: Records, written: int) -> dict[str, Any]:
        time_s, verdicts = columns["tick"] / self._rate_hz, ROW.labels["verdict"]
        bins, traces = int((time_s[-1] - time_s[0]) / BIN_S) + 1, {}
        for name, quantity in SIGNALS.items():
            column = "applied_force_n" if name == "force_n" else name if self._hardware else f"true_{name}"
            traces[name] = np.round(thinned(time_s, columns[column] * quantity.factor, bins), 5).tolist()
        marked_s = [time_s[columns["verdict"] == verdicts.index(verdict)] for verdict in INTERVENTIONS]
        return {
            "time_s": time_s[-1],
            "traces": traces,
            "marks": [spans(each, 1 / self._rate_hz, BIN_S) for each in marked_s],
            "verdict": verdicts[int(columns["verdict"].max())],  # they are listed from mild to grave
            "missed_ticks": int(columns["tick"][-1]) + 1 - written,
            **{name: columns[name].max() for name in ("compute_us", "late_us", "tracking_error")},
            **{name: columns[name][-1] for name in ("road_m", "body_m", "travel_m", "applied_force_n")},
            **{name: columns[name][-1] for name in ("authority", "budget_left", "over_budget")},
        }
