"""One stretch of recorded motion, on an even clock."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from controller.arrays import Floats
from controller.errors import InputError
from hil.station.delay import delayed
from hil.station.kinds import station_kind
from hil.station.settings import ENCODERS, Station

if TYPE_CHECKING:
    from hil.runs.run import Run

PLATES = ("wheel", "body")
RUN_COLUMNS = {"force": "applied_force_n", "road": "road_m", "body": "body_m", "travel": "travel_m"}
FOREIGN, SIMULATED = "foreign", "simulated"  # wirings that match no station
SHORTEST_S, LONGEST_S = 4.0, 600.0
SLOWEST_HZ, FASTEST_HZ = 100.0, 20_000.0
MAX_SAMPLES = 1_000_000
LONGEST_GAP_S = 0.25
HIGHEST_M = 0.2  # several times any plate's stroke, and well under the same motion in millimetres
LARGEST_VALUE = 1e4

Mask = NDArray[np.bool_]


class Signal(NamedTuple):
    time_s: Floats
    values: Floats


class Bench(NamedTuple):
    """What only Jounce's own runs hold."""

    station: Station
    command_m: Floats  # to the road servo
    accel_mps2: Floats
    shaken_down: bool


@dataclass(frozen=True)
class Log:
    name: str
    tick_s: float
    force_n: Floats  # as commanded, held until the next sample
    road_m: Floats
    plates_m: Floats  # [samples, 2], the heights of PLATES
    recorded: Mask  # false where a gap was bridged
    wiring: str = FOREIGN  # or SIMULATED, or the hash of the station that Jounce recorded it on
    weighed_kg: float | None = None  # the body's mass, where that is known: a reference rig's
    bench: Bench | None = None

    @property
    def time_s(self) -> Floats:
        return np.arange(len(self.force_n), dtype=np.float64) * self.tick_s

    def delayed_force_n(self, delay_s: float) -> Floats:
        """The mean force over each tick, when every command acts `delay_s` after it was given."""
        return delayed(self.force_n, delay_s / self.tick_s)


def from_signals(name: str, given: Mapping[str, Signal]) -> Log:
    """The span that force, road, body, and wheel or travel all cover, at the body's rate.

    Each may have its own clock and short gaps.
    """
    signals = {role: _without_blanks(signal, f"{name}: the {role}") for role, signal in given.items()}
    first_s = max(signal.time_s[0] for signal in signals.values())
    span_s = min(signal.time_s[-1] for signal in signals.values()) - first_s
    tick_s = _usual_step_s(signals["body"])
    require_fittable(name, tick_s, span_s)

    time_s = first_s + np.arange(int(span_s / tick_s + 1.01)) * tick_s
    even, recorded = {}, np.ones(len(time_s), dtype=bool)
    for role, signal in signals.items():
        latest = np.searchsorted(signal.time_s, time_s + tick_s / 10) - 1
        age_s = time_s - signal.time_s[latest]
        if age_s.max() > LONGEST_GAP_S:
            gap_s = signal.time_s[latest[age_s.argmax()]]
            raise InputError(f"{name}: the {role} has a gap of over {LONGEST_GAP_S:g} s after {gap_s:.6g} s")
        even[role] = signal.values[latest] if role == "force" else np.interp(time_s, *signal)
        in_gap = np.diff(signal.time_s, append=signal.time_s[-1])[latest] > 1.5 * _usual_step_s(signal)
        recorded &= ~(in_gap & (age_s > tick_s / 10))
        if role != "force" and np.ptp(even[role]) > HIGHEST_M:
            raise InputError(
                f"{name}: the {role} moves by {np.ptp(even[role]):.4g} m, far beyond a bench rig's stroke. "
                f"Give the unit, as in --units s,mm, or another column with --signal {role}=N"
            )
        if np.abs(even[role]).max() > LARGEST_VALUE:
            raise InputError(f"{name}: the {role} reaches {np.abs(even[role]).max():.4g}; is it in SI units?")
        if role in (*PLATES, "travel") and not np.ptp(even[role]):
            raise InputError(f"{name}: the {role} never moves; is its encoder, or its column, the right one?")
    wheel_m = even["wheel"] if "wheel" in even else even["body"] - even["travel"]
    return Log(name, tick_s, even["force"], even["road"], np.column_stack([wheel_m, even["body"]]), recorded)


def from_run(run: "Run") -> Log:
    """What the sensors and the driver saw, uncalibrated. A simulation's true motion is not looked at."""
    if not len(run):
        raise InputError(f"{run.folder} holds no ticks")
    time_s = run["tick"] * run.config.tick_s
    gains = dict(zip(ENCODERS, run.config.calibration.encoder_gains, strict=True))
    signals = {role: Signal(time_s, run[column] * gains.get(role, 1)) for role, column in RUN_COLUMNS.items()}
    log = from_signals(str(run.folder), signals)
    if station_kind(run.config, run.station).describes_a_rig:
        command_m, accel_mps2 = (
            np.interp(log.time_s, time_s, run[name]) for name in ("road_command_m", "body_accel_mps2")
        )
        shaken_down = run.config.shake_down is not None
        log = replace(log, bench=Bench(run.station, command_m, accel_mps2, shaken_down))
    weighed_kg = run.config.simulated_plant.body_mass_kg if run.trial.rig else None
    return replace(log, wiring=run.trial.wiring if run.trial.hardware else SIMULATED, weighed_kg=weighed_kg)


def require_fittable(name: str, tick_s: float, span_s: float) -> None:
    if not 0.99 * SLOWEST_HZ <= 1 / tick_s <= 1.01 * FASTEST_HZ:
        raise InputError(
            f"{name} is sampled at {1 / tick_s:.4g} Hz; a fit needs {SLOWEST_HZ:g} to {FASTEST_HZ:g} Hz. "
            "If a file's time is not in seconds, say so, as in --units ms,m"
        )
    longest_s = min(LONGEST_S, MAX_SAMPLES * tick_s)
    if not 0.99 * SHORTEST_S <= span_s <= 1.01 * longest_s:
        raise InputError(
            f"{name} has all its signals for {max(span_s, 0):.4g} s; "
            f"a fit takes {SHORTEST_S:g} to {longest_s:.4g} s, and 30 s is plenty"
        )


def _without_blanks(signal: Signal, subject: str) -> Signal:
    present = np.isfinite(signal.time_s) & np.isfinite(signal.values)
    time_s, values = signal.time_s[present], signal.values[present]
    if len(time_s) < 2:
        raise InputError(f"{subject} has fewer than two samples")
    stalled = np.flatnonzero(np.diff(time_s) <= 0)
    if len(stalled):
        raise InputError(
            f"{subject}'s time does not rise after {time_s[stalled[0]]:.6g} s. "
            "If it was rounded on export, give the true step with --spacing"
        )
    return Signal(time_s, values)


def _usual_step_s(signal: Signal) -> float:
    """The mean step, gaps left out: a median would keep the rounding of the time stamps."""
    steps_s = np.diff(signal.time_s)
    return float(steps_s[steps_s < 1.5 * np.median(steps_s)].mean())
