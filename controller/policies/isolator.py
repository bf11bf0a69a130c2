"""A controller that isolates the body from the wheel, written as a Cell so that training can tune it.

    force = body mass × the guide's acceleration + spring + damper + friction - what else pushes the body

Its own observer, which knows of friction, finds the state and that last push. Every quantity below is a row
of weights on the cell's inputs, memory and units, so that sums of them are the cell's matrices. `last` holds
what the tick before expected of friction, through this tick and as it began, and the acceleration it wanted.
"""

from functools import cached_property
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_discrete_are

from controller.arrays import Floats
from controller.design import Design
from controller.kalman import ENCODER_C
from controller.model import BETWEEN_PLATES, OUTPUTS
from controller.policies.cell import Cell
from controller.policies.guide import Guidance, Guide
from controller.policies.naming import MEASURED, ROAD

SENSED = (*MEASURED, "road_velocity_mps")
# What the observer expects, as RMS values in a millisecond: sudden pushes between the plates, steps of the
# lasting pushes between them and on the wheel, steps of the accelerometer's bias, and its noise.
SUDDEN_N, LASTING_MPS2, WHEEL_N, BIAS_MPS2, ACCELEROMETER_MPS2 = 0.2, 0.012, 0.005, 2e-5, 0.03
SURPRISE_COUNTS, SURPRISE_MPS2 = 3, 0.15  # a larger residual is a missed tick or a mistimed slip
SURPRISE_SHARE = 0.2  # of the accelerometer's, which counts all the same
# The guide is so soft that a hundredth of a newton moves the body by millimetres. So the body also makes up
# for the speed by which it lags behind the guide, up to a most that keeps this from fighting the gate.
CATCH_UP_PER_S, MOST_LAG_MPS = 15.0, 0.003
BLUR_MPS = 5e-4  # how well the sliding speed is known
SLIP_LEADS_TICKS = (-0.9, -0.3, 0.3, 0.9)  # the sliding's sign is taken at each, which spreads its steps

_ACCEL = OUTPUTS.index("body_accel_mps2")
_OBSERVED, _RESIDUALS = 7, 3  # the state, two pushes and a bias; two encoders and the accelerometer
_SLIPS = 2 + len(SLIP_LEADS_TICKS)
_SLIP_FEATURES, _TRIMS = 5, 6


class Tuning(NamedTuple):
    """Departures from the hand-made controller, in units that carry over from one rig to the next."""

    gains: Any = np.zeros((_OBSERVED, _RESIDUALS))  # logarithms, as are the next two
    surprises: Any = np.zeros(_RESIDUALS)
    slip_sharpness: Any = np.zeros(_SLIPS)
    slip_in: Any = np.zeros((_SLIPS, _SLIP_FEATURES))
    slip_out: Any = np.zeros(_SLIPS)
    trims: Any = np.zeros(_TRIMS)


class Isolator:
    """For the design's model, and the friction of its config's `simulation`."""

    def __init__(self, design: Design, guide: Guide) -> None:
        self._config, self._model, self._guide = design.config, design.model, guide
        self.inputs = (*SENSED, *(f"{ROAD}@{ahead_s:.12g}" for ahead_s in guide.ahead_s))

    def cell(self, tuning: Tuning, guidance: Guidance, xp: ModuleType = np) -> Cell:
        plant, queued = self._config.plant, self._model.queue_length
        guide = self._guide.cell(guidance, self._config.tick_s, xp)
        memory = _OBSERVED, queued, 1, 3, guide.memory_size
        units = _RESIDUALS, _SLIPS, 1, len(guidance.net_out), 1
        ends = np.cumsum([len(SENSED), len(self._guide.ahead_s), *memory, *units])
        sensed, ahead_m, before, queue_n, lagged, last, risen_m, expected, slips, lag, net, urge = np.split(
            np.eye(ends[-1]), ends[:-1]
        )
        _, road_m, *_, applied_n, road_mps = sensed
        forces_n = np.vstack([applied_n, queue_n])  # newest first

        observed, surprises = self._observe(tuning, xp, sensed, before, forces_n, last, expected)
        shown = xp.vstack([observed[:4], road_mps, ahead_m - road_m, risen_m, net, urge])
        net_sums, urge_sum, guided = (each.T @ shown[: len(each)] for each in (*guide.layers, guide.output))
        cancel_n, slip_sums = self._cancel(tuning, xp, observed, road_mps, forces_n, last, expected, slips)
        lag_sum = lagged + (self._config.tick_s * last[2] - (observed[1] - before[1])) / MOST_LAG_MPS
        wanted_mps2 = guided[0] + CATCH_UP_PER_S * MOST_LAG_MPS * lag[0]
        force_n = (plant.body_mass_kg * wanted_mps2 + cancel_n) / plant.force_gain

        rubbing = (1 + tuning.slip_out[:2, None] / 4) * slips[:2]
        sums = (
            (surprises, ends[-6]),
            (xp.vstack([slip_sums, lag_sum, net_sums]), ends[-5]),
            (urge_sum, ends[-2]),
        )
        output = xp.vstack([force_n, observed, forces_n[:queued], lag, rubbing, guided])
        return Cell(tuple(rows.T[:so_far] for rows, so_far in sums), output.T)

    @cached_property
    def _observer(self) -> tuple[Floats, Floats, Floats]:
        """Its step; what it will read, from its state a tick before; and its Kalman gain."""
        config, step = self._config, self._model.prompt
        a = block_diag(step.a, np.eye(3))
        a[:4, 4:6] = step.b_push
        reads = np.vstack([ENCODER_C @ a[:4], [*step.c[_ACCEL], *step.d_push[_ACCEL], 1]])
        noises, in_a_tick = np.zeros((_OBSERVED, 4)), (1000 * config.tick_s) ** 0.5
        noises[:4, 0] = SUDDEN_N / in_a_tick * step.b_push @ BETWEEN_PLATES
        noises[4:6, 1] = LASTING_MPS2 * in_a_tick * config.plant.body_mass_kg * BETWEEN_PLATES
        noises[5, 2], noises[6, 3] = WHEEL_N * in_a_tick, BIAS_MPS2 * in_a_tick
        errors = np.append(self._counts_m / 12**0.5, ACCELEROMETER_MPS2)
        # The Riccati solver wants numbers near one.
        unit = np.array([1e-6, 1e-4, 1e-6, 1e-4, 1e-2, 1e-2, 1e-3])[:, None]
        a1, reads1, noises1 = a * unit.T / unit, reads * unit.T / errors[:, None], noises / unit
        spread = solve_discrete_are(a1.T, reads1.T, noises1 @ noises1.T, np.eye(_RESIDUALS))
        gain = a1 @ spread @ reads1.T @ np.linalg.inv(reads1 @ spread @ reads1.T + np.eye(_RESIDUALS))
        return a, reads, unit * gain / errors

    @property
    def _counts_m(self) -> Floats:
        return np.array([self._config.sensing.travel_error_m, self._config.sensing.body_error_m])

    def _observe(
        self,
        tuning: Tuning,
        xp: ModuleType,
        sensed: Floats,
        before: Floats,
        forces_n: Floats,
        last: Floats,
        expected: Floats,
    ) -> tuple[Any, Any]:
        """The observer's state on this tick, and the sums that `expected` cuts: its scaled residuals."""
        (a, reads, gain), late, rig = self._observer, self._model.delayed, self._config.simulation
        travel_m, road_m, body_m, accel_mps2, _, road_mps = sensed
        # The body hardly moves, so the wheel slides on its guides much as it does on the body.
        friction_n = -rig.friction_n * BETWEEN_PLATES + [0, rig.guide_friction_n]
        driven = np.column_stack([late.b, late.a[:, 4:], late.b_road, late.b_push @ friction_n])[:4]
        driven = driven @ np.vstack([forces_n, road_mps, last[0]])
        felt = np.append(late.d[_ACCEL], late.c[_ACCEL, 4:]) @ forces_n
        felt += late.d_push[_ACCEL] @ friction_n * last[1]
        residuals = np.array([travel_m, body_m - road_m, accel_mps2]) - reads @ before
        residuals -= np.vstack([ENCODER_C @ driven, felt])

        most = (np.append(SURPRISE_COUNTS * self._counts_m, SURPRISE_MPS2) * xp.exp(tuning.surprises))[
            :, None
        ]
        # An encoder's surprise moves the plates' positions, and says nothing of their speeds.
        moves = np.pad(np.linalg.pinv(ENCODER_C), ((0, 3), (0, 0)))
        observed = (
            a @ before + np.pad(driven, ((0, 3), (0, 0))) + gain * xp.exp(tuning.gains) @ (most * expected)
        )
        observed += np.column_stack([moves, SURPRISE_SHARE * gain[:, 2]]) @ (residuals - most * expected)
        return observed, residuals / most

    def _cancel(
        self,
        tuning: Tuning,
        xp: ModuleType,
        observed: Any,
        road_mps: Floats,
        forces_n: Floats,
        last: Floats,
        expected: Floats,
        slips: Floats,
    ) -> tuple[Any, Any]:
        """The push that leaves the body with no other, and the sums that `slips` cuts to the sliding's sign.

        The first two slips tell the observer of the friction through the next tick, and as that begins.
        """
        config, model, plant = self._config, self._model, self._config.plant
        car, tick_s, friction_n = model.continuous, config.tick_s, config.simulation.friction_n
        travel_m, body_mps, _, wheel_mps, body_n, *_ = observed
        sliding_mps = body_mps - wheel_mps
        rates = np.column_stack([car.a, car.b_push]) @ observed[:6] + np.outer(car.b_road, road_mps)
        rates += np.outer(car.b, forces_n[max(model.queue_length - 1, 0)])
        # What a tick adds to the sliding speed: with no friction, and with the body isolated.
        free_mps = tick_s * (rates[1] - rates[3])
        unwanted_mps2 = rates[1] - last[2]
        isolated_mps = tick_s * (
            last[2] - rates[3] - unwanted_mps2 * plant.body_mass_kg / plant.wheel_mass_kg
        )
        stops_mps = friction_n * tick_s * (1 / plant.body_mass_kg + 1 / plant.wheel_mass_kg)

        lead_ticks = model.delay_ticks + 0.5
        by_hand = np.zeros((_SLIPS, _SLIP_FEATURES))
        by_hand[:, 0], by_hand[:2, 2], by_hand[2:, 1] = 1, (0.7, 0.2), lead_ticks + np.array(SLIP_LEADS_TICKS)
        widths_mps = BLUR_MPS + stops_mps * np.array([0.7, 0.2, *[0.3] * len(SLIP_LEADS_TICKS)])
        features = [sliding_mps, isolated_mps, free_mps, stops_mps * last[0], BLUR_MPS * expected[2]]
        sums = (by_hand + tuning.slip_in * (np.arange(_SLIP_FEATURES) > 0)) @ xp.stack(features)

        spring_n = plant.spring_n_per_m * (travel_m + lead_ticks * tick_s * sliding_mps)
        damper_n = plant.damper_ns_per_m * (sliding_mps + lead_ticks * isolated_mps)
        rub_n = friction_n * ((1 + tuning.slip_out[2:]) / len(SLIP_LEADS_TICKS)) @ slips[2:]
        trimmed = [
            spring_n / 50,
            damper_n / 10,
            body_n / 4,
            isolated_mps * 20,
            expected[2] / 4,
            expected[1] / 4,
        ]
        cancel_n = spring_n + damper_n + rub_n - body_n + tuning.trims @ xp.stack(trimmed)
        return cancel_n, sums * (xp.exp(tuning.slip_sharpness) / widths_mps)[:, None]
