"""One step of the simulated quarter car, with what the controller's model leaves out: friction and end stops.

The kernels take any record that has FIELDS.
"""

import numpy as np
from numba import njit

from controller.arrays import Floats
from controller.config import Plant
from controller.model import BETWEEN_PLATES, OUTPUTS, discretise, quarter_car

LONGEST_SUBSTEP_S = 0.00025  # short against the end stop's 17 ms period
END_STOP_N_PER_M = 1e5
END_STOP_NS_PER_M = 100.0

FIELDS = [
    ("step", "f8", (4, 6)),  # the next state, from the state, the force between the plates and road velocity
    ("accel", "f8", 5),  # body acceleration, from the state and that force
    ("force_gain", "f8"),
    ("friction_n", "f8"),
    ("end_stop_m", "f8"),
    ("state", "f8", 4),
    # Of the last substep:
    ("before", "f8", 4),  # the state as it began
    ("push_n", "f8"),  # the motor's and the end stop's
    ("stopping_n", "f8"),  # the friction that would have stopped the sliding
]

_ACCEL = OUTPUTS.index("body_accel_mps2")


def substeps_in(tick_s: float) -> int:
    return int(np.ceil(round(tick_s / LONGEST_SUBSTEP_S, 6)))


def matrices(plant: Plant, step_s: float) -> tuple[Floats, Floats]:
    """The fields `step` and `accel`."""
    model = discretise(quarter_car(plant), step_s)
    return (
        np.column_stack([model.a, model.b_push @ BETWEEN_PLATES, model.b_road]),
        np.append(model.c[_ACCEL], model.d_push[_ACCEL] @ BETWEEN_PLATES),
    )


@njit(inline="always")
def substep(car: np.record, force_n: float, road_mps: float) -> None:
    """Move the state on, under the mean of the commanded force."""
    step, x = car.step, car.state
    travel_m, body_mps, tyre_m, wheel_mps = x[0], x[1], x[2], x[3]
    push_n = car.force_gain * force_n
    overlap_m = abs(travel_m) - car.end_stop_m
    if overlap_m > 0:
        side = np.sign(travel_m)
        pressing_n = END_STOP_N_PER_M * overlap_m + END_STOP_NS_PER_M * side * (body_mps - wheel_mps)
        push_n -= side * max(pressing_n, 0)
    for row in range(4):
        car.before[row] = x[row]
        free = step[row, 0] * travel_m + step[row, 1] * body_mps + step[row, 2] * tyre_m
        x[row] = free + step[row, 3] * wheel_mps + step[row, 4] * push_n + step[row, 5] * road_mps
    # Friction is whatever force would stop the sliding, up to its limit, so plates stick cleanly.
    stopping_n = (x[3] - x[1]) / (step[1, 4] - step[3, 4])
    friction_n = min(max(stopping_n, -car.friction_n), car.friction_n)
    for row in range(4):
        x[row] += step[row, 4] * friction_n
    car["push_n"], car["stopping_n"] = push_n, stopping_n


@njit(inline="always")
def outputs_at(car: np.record, share: float, so_far_n: float, now_n: float) -> tuple[float, float, float]:
    """Travel, body acceleration and tyre deflection, `share` of the way through the last substep.

    The commanded force was `so_far_n` above that substep's mean until then, and is `now_n` above it then.
    """
    accel_mps2 = travel_m = tyre_m = 0.0
    for row in range(4):
        change = car.state[row] - car.before[row] + car.step[row, 4] * car.force_gain * so_far_n
        x = car.before[row] + share * change
        accel_mps2 += car.accel[row] * x
        travel_m, tyre_m = x if row == 0 else travel_m, x if row == 2 else tyre_m
    extra_n = car.force_gain * now_n
    friction_n = min(max(car.stopping_n - extra_n, -car.friction_n), car.friction_n)
    return travel_m, accel_mps2 + car.accel[4] * (car.push_n + extra_n + friction_n), tyre_m


@njit(inline="always")
def encoder_positions_m(car: np.record, road_m: float) -> tuple[float, float, float]:
    """What the travel, road and body encoders are attached to."""
    travel_m, tyre_m = car.state[0], car.state[2]
    return travel_m, road_m, road_m + tyre_m + travel_m
