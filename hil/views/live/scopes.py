"""A trial's last seconds, beside LQR and the passive car, which are simulated on its road plate's motion."""

from typing import Any

import numpy as np

from controller.arrays import Floats
from controller.design import design_of
from controller.model import OUTPUTS
from controller.signals import MOTION, OVERRIDES, Quantity, Records, Schema, Signal, as_matrix, schema
from hil.loop.columns import OWN, TRUE
from hil.loop.lifecycle import PHASES, Phase
from hil.loop.trial import Trial
from hil.runs.baselines import Baselines
from hil.views.charts import envelope, shown_limits, spans

LONGEST_WINDOW_S = 12.0
MOST_ROWS = 24_000
BINS = 1200  # across a scope
LATELY_S = 3.0
ACCEL = "body_accel_mps2"
BASELINES = schema(*(Signal(f"{car}_{name}") for car in ("lqr", "passive") for name in OUTPUTS))
TITLES = {
    "proposed_n": "Policy's adjustment to LQR",
    "body_m": "Body height",
    "est_body_velocity_mps": "Body velocity, estimated",
    "est_wheel_velocity_mps": "Wheel velocity, estimated",
    "road_command_m": "Road, commanded",
    "budget_left": "Budget left",
}


class Scopes:
    """Its size is fixed, and it keeps nothing for any page: one that stalls later skips to the present."""

    def __init__(self, trial: Trial, row: Schema) -> None:
        config = trial.config
        self._trial, self._row, self._schema = trial, row, row + BASELINES
        self.window_s = min(LONGEST_WINDOW_S, trial.road.ticks / config.rate_hz, MOST_ROWS / config.rate_hz)
        self._ring = self._schema.zeros(max(config.ticks(self.window_s + LATELY_S), 2))
        self.rows = 0
        self._newest = row.zeros(0)  # its baselines need the road's next height
        Baselines(design_of(config), trial.station).drive(np.zeros(1))  # compiled code loads before Arm
        self._baselines = Baselines(design_of(config), trial.station)
        fade_ticks = config.ticks(trial.road.fade_s)
        self._ride_ticks = fade_ticks, trial.road.ticks - fade_ticks
        self._squares, self._rows_ridden = np.zeros(3), 0
        self._quantities = self._name_signals()

    def add(self, rows: Records) -> None:
        rows = np.concatenate([self._newest, rows])
        self._newest, ticks = rows[-1:], rows["tick"].astype(int)
        if len(rows) < 2:
            return
        plate_m = np.interp(np.arange(ticks[0], ticks[-1]) + 1, ticks, rows[self.column_of("road_m")])
        outputs = self._baselines.drive(np.nan_to_num(plate_m))[ticks[:-1] - ticks[0]]
        whole = self._schema.records(np.hstack([as_matrix(rows[:-1]), outputs.reshape(len(outputs), -1)]))
        self._ring[np.arange(self.rows, self.rows + len(whole)) % len(self._ring)] = whole
        self.rows += len(whole)
        ridden = self._on_the_road(whole)
        self._squares += self._squared_accelerations(ridden)
        self._rows_ridden += len(ridden)

    def column_of(self, signal: str) -> str:
        """The rig's motion is as the limits judge it: a simulation's true values, or else the sensors'."""
        if signal == "force_n":
            return "applied_force_n"
        return f"true_{signal}" if signal in MOTION.names and not self._trial.hardware else signal

    def described(self) -> dict[str, dict[str, Any]]:
        """Each signal that a scope can show."""
        source, limits = "measured" if self._trial.hardware else "simulated", self._trial.config.limits
        described = {}
        for name, quantity in self._quantities.items():
            group = "ride" if name in MOTION.names else "own" if name.startswith(OWN) else "other"
            how = "commanded" if name == "force_n" and self._trial.hardware else source
            described[name] = {
                "title": quantity.title,
                "unit": quantity.unit,
                "group": group,
                "limits": shown_limits(getattr(limits, name), quantity) if name in OUTPUTS else [],
                "label": f"This trial ({how})" if group == "ride" else "This trial",
                "has_lqr": name in OUTPUTS,
            }
        return described

    def traces(self, count: int, signals: list[str], every_tick: bool) -> dict[str, Any]:
        """The newest `count` rows, as far as they are kept: each line's `y` and `low` along one `x`."""
        rows, tick_s = self._newest_rows(count), self._trial.config.tick_s
        time_s, bin_s = rows["tick"] * tick_s, self.window_s / BINS
        starts = np.arange(0, len(rows), 1 if every_tick else max(round(bin_s / tick_s), 1))

        def line(column: str, factor: float) -> dict[str, list[float | None]]:
            _, high, low = envelope(time_s, rows[column] * factor, starts)
            return {"y": _listed(high), "low": _listed(low)}

        traces = {}
        for name in filter(self._quantities.__contains__, signals):
            columns = [self.column_of(name), *[f"lqr_{name}"] * (name in OUTPUTS)]
            traces[name] = [line(column, self._quantities[name].factor) for column in columns]
        return {
            "time_s": float(time_s[-1]),
            "x": envelope(time_s, time_s, starts)[0].round(6).tolist(),
            "traces": traces,
            "marks": {each: spans(time_s[rows["verdict"] == each.code], tick_s, 0) for each in OVERRIDES},
        }

    def comfort(self) -> dict[str, list[float]] | None:
        """RMS body acceleration of this trial, LQR and the passive car. `so_far` ends as the report's."""
        if not self._rows_ridden:
            return None
        lately = self._on_the_road(self.last(LATELY_S))
        return {
            "so_far": np.sqrt(self._squares / self._rows_ridden).tolist(),
            "lately": np.sqrt(self._squared_accelerations(lately) / max(len(lately), 1)).tolist(),
        }

    def last(self, seconds: float) -> Records:
        return self._newest_rows(self._trial.config.ticks(seconds))

    def _newest_rows(self, count: int) -> Records:
        first = max(self.rows - min(max(count, 1), len(self._ring)), 0)
        return self._ring.take(np.arange(first, self.rows), mode="wrap")

    def _on_the_road(self, rows: Records) -> Records:
        """Between its fades."""
        first, last = self._ride_ticks
        running = rows["phase"] == PHASES.index(Phase.RUNNING)
        accelerations = rows[[self.column_of(ACCEL), f"lqr_{ACCEL}", f"passive_{ACCEL}"]]
        return accelerations[running & (first <= rows["tick"]) & (rows["tick"] < last)]

    @staticmethod
    def _squared_accelerations(ridden: Records) -> Floats:
        return np.nan_to_num([np.square(ridden[name]).sum() for name in ridden.dtype.names or ()])

    def _name_signals(self) -> dict[str, Quantity]:
        unknown = TRUE.names if self._trial.hardware else ()
        others = {
            each.name: each.quantity._replace(title=TITLES.get(each.name, each.name.removeprefix(OWN)))
            for each in self._row
            if each.name not in (*MOTION.names, *unknown) and not each.labels
        }
        return MOTION.quantities | {name: others[name] for name in TITLES} | others


def _listed(values: Floats) -> list[float | None]:
    """To six digits or so. A browser's JSON has no NaN."""
    finite = np.isfinite(values)
    decimals = 5 - int(np.log10(np.abs(values[finite]).max(initial=1e-30)))
    rounded: list[float | None] = np.where(finite, values.round(max(decimals, 0)), np.array(None)).tolist()
    return rounded
