"""The guarantee's assumptions about the rig, checked against the truth that a simulation knows."""

import math
from typing import TYPE_CHECKING

import numpy as np

from controller.arrays import Floats
from controller.config import Config, Uncertainty
from controller.model import DiscreteModel, quarter_car
from hil.loop.columns import TRUE_STATE
from hil.runs.rows import Piece
from hil.station.settings import ENCODERS

if TYPE_CHECKING:
    from hil.runs.run import Run

ROUNDING_N = 2e-3  # friction that changes inside a tick is not quite one steady force
ROUNDING = 1e-9
LAG_FADES = 6  # time constants


def broken_assumptions(run: "Run") -> list[str]:
    """In words, each that the simulated rig did not keep."""
    config, sensing, reasons = run.config, run.config.sensing, []
    true = config.simulation
    delay_ticks = config.simulated_delay_ticks + true.amplifier_lag_ticks
    jitter_ticks = config.gate.jitter_ticks * (config.gate.road == "known")
    allowed_ticks = sensing.delay_error_ticks + jitter_ticks
    if abs(delay_ticks - sensing.delay_ticks) + true.jitter_ticks > allowed_ticks + ROUNDING:
        varying = f" ± {true.jitter_ticks:g}" if true.jitter_ticks else ""
        reasons.append(
            f"the true delay was {delay_ticks:g}{varying} ticks, and `sensing` allows for "
            f"{sensing.delay_ticks:g} ± {allowed_ticks:g}"
        )
    # The gate keeps the readings within narrowed limits, so all else is judged in the readings' own lengths.
    gains = np.divide(true.encoder_gains, config.calibration.encoder_gains)
    for encoder, gain in zip(ENCODERS, gains, strict=True):
        if gain * (1 + config.calibration.scale_error) < 1 - ROUNDING:
            reasons.append(
                f"the {encoder} encoder read {gain:.3f} of the truth, past calibration.scale_error"
            )
    bounds, excess_n, misread_m = config.uncertainty_in_runs, 0.0, np.zeros(3)
    spread_ticks = max(jitter_ticks, true.jitter_ticks) + true.amplifier_lag_ticks
    for piece in run.pieces():
        state, road_m = _as_read(piece, gains)
        pushes_n, steps_n = _unmodelled_n(piece, state, road_m, config, delay_ticks)
        mistimed_n = spread_ticks * config.plant.force_gain * steps_n
        excess_n = max(excess_n, np.max(_excess_n(pushes_n, bounds) - mistimed_n, initial=0))
        misread_m = np.maximum(misread_m, _misread_m(piece, state, road_m))
    if excess_n > ROUNDING_N * (1 + config.simulation.friction_n):
        reasons.append(f"the true forces that the model leaves out passed `uncertainty` by {excess_n:.2g} N")
    for encoder, error_m in zip(ENCODERS, misread_m, strict=True):
        if error_m > getattr(sensing, f"{encoder}_error_m") + ROUNDING**2:
            reasons.append(
                f"the {encoder} encoder was off by {error_m:.2g} m, past sensing.{encoder}_error_m"
            )
    return reasons


def _as_read(piece: Piece, gains: Floats) -> tuple[Floats, Floats]:
    """The true state [ticks, STATES] and road, as encoders with these gains and no steps would give them."""
    travel_m, body_mps, tyre_m, wheel_mps = (piece[name] for name in TRUE_STATE.names)
    road_m, (travel, road, body) = piece["true_road_m"], gains
    tyre_m = body * tyre_m + (body - travel) * travel_m + (body - road) * road_m
    wheel_mps = travel * wheel_mps + (body - travel) * body_mps
    return np.column_stack([travel * travel_m, body * body_mps, tyre_m, wheel_mps]), road * road_m


def _misread_m(piece: Piece, state: Floats, road_m: Floats) -> Floats:
    travel_m, _, tyre_m, _ = state.T
    true_m = {"travel_m": travel_m, "road_m": road_m, "body_m": road_m + tyre_m + travel_m}
    return np.array([np.abs(piece[name] - true_m[name]).max() for name in true_m])


def _unmodelled_n(
    piece: Piece, state: Floats, road_m: Floats, config: Config, delay_ticks: float
) -> tuple[Floats, Floats]:
    """p [ticks, 2] in x' = A x + B u + Bw w + Bp p, from the true motion, on ticks that no gap touches.

    With it comes the sum of the steps of force that jitter or lag may have moved into or out of each tick.
    """
    model = DiscreteModel(quarter_car(config.plant), config.tick_s, delay_ticks)
    states, queued, delayed = model.states, model.queue_length, model.delayed
    tick, force_n = piece["tick"], piece["applied_force_n"]
    oldest = queued + 1 + math.ceil(LAG_FADES * config.simulation.amplifier_lag_ticks)
    k = np.arange(oldest, len(tick) - 1)
    k = k[tick[k + 1] - tick[k - oldest] == oldest + 1]
    z = np.hstack([state[k], force_n[k[:, None] - 1 - np.arange(queued)]])
    inputs = np.column_stack([force_n[k], np.diff(road_m)[k] / config.tick_s])
    predicted = z @ delayed.a.T + inputs @ [delayed.b, delayed.b_road]
    steps_n = np.abs(np.diff(force_n[k[:, None] - np.arange(oldest + 1)])).sum(axis=1)
    return (state[k + 1] - predicted[:, :states]) @ np.linalg.pinv(model.prompt.b_push).T, steps_n


def _excess_n(pushes_n: Floats, bounds: Uncertainty) -> Floats:
    """How far each pair of pushes lies outside friction between the plates plus a push on each."""
    body_n, wheel_n = pushes_n.T
    excesses_n = (
        np.abs(body_n) - bounds.friction_n - bounds.body_force_n,
        np.abs(wheel_n) - bounds.friction_n - bounds.wheel_force_n,
        np.abs(body_n + wheel_n) - bounds.body_force_n - bounds.wheel_force_n,
    )
    return np.max(excesses_n, axis=0)
