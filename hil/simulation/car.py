"""One step of the simulated car, with what the controller's model leaves out: friction, end stops, wear.

The kernels take any record that has FIELDS.
"""

import numpy as np

from controller.config import Plant, Simulation
from controller.kernels import inlined
from controller.model import BETWEEN_PLATES, OUTPUTS, discretise, quarter_car
from controller.signals import Records

LONGEST_SUBSTEP_S = 0.00025  # short against the end stop's 17 ms period
END_STOP_N_PER_M = 1e5
END_STOP_NS_PER_M = 100.0
FRICTION_SWEEPS = 4  # each starts from the last substep's answer, so few are needed
WEAR = ("breakaway_share", "guide_friction_n", "cogging_n", "hardening_per_m2")  # keys of `simulation`

FIELDS = [
    ("step", "f8", (4, 6)),  # the next state, from the state, the force between the plates and road velocity
    ("accel", "f8", 5),  # body acceleration, from the state and that force
    ("force_gain", "f8"),
    ("friction_n", "f8"),
    ("end_stop_m", "f8"),
    ("state", "f8", 4),
    ("worn", "i8"),  # any of WEAR is above zero
    *((name, "f8") for name in (*WEAR, "breakaway_mps", "cogging_period_m", "spring_n_per_m")),
    ("per_guide_n", "f8", (4, 2)),  # the next state, from a force on the body and one on the wheel
    # Of the last substep:
    ("before", "f8", 4),  # the state as it began
    ("push_n", "f8"),  # all between the plates but friction and the linear spring and damper
    ("grip_n", "f8"),  # the most that friction between the plates could give
    ("guides_n", "f8", 2),  # the guides' friction on the body and on the wheel
    ("stopping_n", "f8"),  # the friction that would have stopped the sliding
]

_ACCEL = OUTPUTS.index("body_accel_mps2")


def substeps_in(tick_s: float) -> int:
    return int(np.ceil(round(tick_s / LONGEST_SUBSTEP_S, 6)))


def build(car: Records, plant: Plant, simulation: Simulation, step_s: float) -> None:
    """Fill in the fields that never change."""
    model = discretise(quarter_car(plant), step_s)
    car["step"] = np.column_stack([model.a, model.b_push @ BETWEEN_PLATES, model.b_road])
    car["accel"] = np.append(model.c[_ACCEL], model.d_push[_ACCEL] @ BETWEEN_PLATES)
    car["force_gain"], car["spring_n_per_m"] = plant.force_gain, plant.spring_n_per_m
    car["per_guide_n"], car["end_stop_m"] = model.b_push, simulation.end_stop_m or np.inf
    for name in ("friction_n", *WEAR, "breakaway_mps", "cogging_period_m"):
        car[name] = getattr(simulation, name)
    car["worn"], car["grip_n"] = is_worn(simulation), simulation.friction_n


def is_worn(simulation: Simulation) -> bool:
    return any(getattr(simulation, name) for name in WEAR)


@inlined
def _within(value: float, most: float) -> float:
    return min(max(value, -most), most)


@inlined
def _rub_on_guides(car: np.record) -> None:
    """Each of the three frictions changes what the others must stop, so they take turns until none does."""
    x, guides_n = car.state, car.guides_n
    body_per_n, wheel_per_n = car.per_guide_n[1, 0], car.per_guide_n[3, 1]
    body_n, wheel_n = guides_n[0], guides_n[1]
    for _ in range(FRICTION_SWEEPS):
        sliding_mps = x[1] + body_per_n * body_n - x[3] - wheel_per_n * wheel_n
        between_n = _within(-sliding_mps / (body_per_n + wheel_per_n), car.grip_n)
        body_n = _within(-x[1] / body_per_n - between_n, car.guide_friction_n)
        wheel_n = _within(-x[3] / wheel_per_n + between_n, car.guide_friction_n)
        if body_n == guides_n[0] and wheel_n == guides_n[1]:
            break
        guides_n[0], guides_n[1] = body_n, wheel_n
    for row in range(4):
        x[row] += car.per_guide_n[row, 0] * body_n + car.per_guide_n[row, 1] * wheel_n


@inlined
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
    if car.worn:
        push_n -= car.spring_n_per_m * car.hardening_per_m2 * travel_m**3
        if car.cogging_n:
            push_n -= car.cogging_n * np.sin(2 * np.pi * travel_m / car.cogging_period_m)
        if car.breakaway_share:
            fade = np.exp(-(((body_mps - wheel_mps) / car.breakaway_mps) ** 2))
            car["grip_n"] = car.friction_n * (1 + car.breakaway_share * fade)
    for row in range(4):
        car.before[row] = x[row]
        free = step[row, 0] * travel_m + step[row, 1] * body_mps + step[row, 2] * tyre_m
        x[row] = free + step[row, 3] * wheel_mps + step[row, 4] * push_n + step[row, 5] * road_mps
    if car.guide_friction_n:
        _rub_on_guides(car)
    # Friction is whatever force would stop the sliding, up to its limit, so plates stick cleanly.
    stopping_n = (x[3] - x[1]) / (step[1, 4] - step[3, 4])
    friction_n = _within(stopping_n, car.grip_n)
    for row in range(4):
        x[row] += step[row, 4] * friction_n
    car["push_n"], car["stopping_n"] = push_n, stopping_n


@inlined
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
    friction_n = _within(car.stopping_n - extra_n, car.grip_n) + car.guides_n[0]
    return travel_m, accel_mps2 + car.accel[4] * (car.push_n + extra_n + friction_n), tyre_m


@inlined
def encoder_positions_m(car: np.record, road_m: float) -> tuple[float, float, float]:
    """What the travel, road and body encoders are attached to."""
    travel_m, tyre_m = car.state[0], car.state[2]
    return travel_m, road_m, road_m + tyre_m + travel_m
