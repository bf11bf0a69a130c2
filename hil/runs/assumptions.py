"""The guarantee's assumptions about the rig, checked against the truth that a simulation knows."""

from typing import TYPE_CHECKING

import numpy as np

from controller.arrays import Floats
from controller.config import Config, Uncertainty
from controller.model import DiscreteModel, quarter_car
from hil.loop.columns import TRUE_STATE
from hil.runs.rows import Piece

if TYPE_CHECKING:
    from hil.runs.run import Run

ROUNDING_N = 2e-3  # friction that changes inside a tick is not quite one steady force
ROUNDING = 1e-9


def broken_assumptions(run: "Run") -> list[str]:
    """In words, each that the simulated rig did not keep."""
    config, sensing, reasons = run.config, run.config.sensing, []
    delay_ticks = config.simulated_delay_ticks
    jitter_ticks = config.gate.jitter_ticks * (config.gate.road == "known")
    allowed_ticks = sensing.delay_error_ticks + jitter_ticks
    if abs(delay_ticks - sensing.delay_ticks) > allowed_ticks + ROUNDING:
        reasons.append(
            f"the true delay was {delay_ticks:g} ticks, and `sensing` allows for "
            f"{sensing.delay_ticks:g} ± {allowed_ticks:g}"
        )
    excess_n, misread_m = 0.0, np.zeros(3)
    for piece in run.pieces():
        pushes_n, steps_n = _unmodelled_n(piece, config, delay_ticks)
        mistimed_n = jitter_ticks * config.plant.force_gain * steps_n
        excess_n = max(excess_n, np.max(_excess_n(pushes_n, config.uncertainty) - mistimed_n, initial=0))
        misread_m = np.maximum(misread_m, _misread_m(piece))
    if excess_n > ROUNDING_N * (1 + config.simulation.friction_n):
        reasons.append(f"the true forces that the model leaves out passed `uncertainty` by {excess_n:.2g} N")
    for encoder, error_m in zip(("travel", "road", "body"), misread_m, strict=True):
        if error_m > getattr(sensing, f"{encoder}_error_m") + ROUNDING**2:
            reasons.append(
                f"the {encoder} encoder was off by {error_m:.2g} m, past sensing.{encoder}_error_m"
            )
    return reasons


def _misread_m(piece: Piece) -> Floats:
    travel_m, road_m = piece["true_travel_m"], piece["true_road_m"]
    true_m = {"travel_m": travel_m, "road_m": road_m, "body_m": road_m + piece["true_tyre_m"] + travel_m}
    return np.array([np.abs(piece[name] - true_m[name]).max() for name in true_m])


def _unmodelled_n(piece: Piece, config: Config, delay_ticks: float) -> tuple[Floats, Floats]:
    """p [ticks, 2] in x' = A x + B u + Bw w + Bp p, from the true motion, on ticks that no gap touches.

    With it comes the sum of the steps of force that jitter may have moved into or out of each tick.
    """
    model = DiscreteModel(quarter_car(config.plant), config.tick_s, delay_ticks)
    states, queued, delayed = model.states, model.queue_length, model.delayed
    state = np.column_stack([piece[name] for name in TRUE_STATE.names])
    tick, force_n, road_m = piece["tick"], piece["applied_force_n"], piece["true_road_m"]
    k = np.arange(queued + 1, len(tick) - 1)
    k = k[tick[k + 1] - tick[k - queued - 1] == queued + 2]
    z = np.hstack([state[k], force_n[k[:, None] - 1 - np.arange(queued)]])
    inputs = np.column_stack([force_n[k], np.diff(road_m)[k] / config.tick_s])
    predicted = z @ delayed.a.T + inputs @ [delayed.b, delayed.b_road]
    steps_n = np.abs(np.diff(force_n[k[:, None] - np.arange(queued + 2)])).sum(axis=1)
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
