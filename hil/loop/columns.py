"""What is recorded on every tick, in the order that the loop writes it. docs/runs.md explains each."""

from controller.model import OUTPUTS
from controller.signals import SUPERVISOR, VERDICTS
from hil.loop.lifecycle import PHASES

LOOP = ("phase", "offered_authority", "applied_force_n", "compute_us")
READ = (
    "tick",
    "elapsed_ticks",
    "late_us",
    "travel_count",
    "road_count",
    "body_count",
    "accel_v",
    "travel_m",
    "road_m",
    "body_m",
    "tyre_m",
    "body_accel_mps2",
)
WRITTEN = ("road_command_m", "road_current_a", "road_v", "suspension_v")
TRUE_STATE = ("true_travel_m", "true_body_velocity_mps", "true_tyre_m", "true_wheel_velocity_mps")
TRUE_EXTREMES = tuple(f"true_{side}_{name}" for side in ("lowest", "highest") for name in OUTPUTS[:3])
TRUE = (*TRUE_STATE, "true_road_m", "true_body_accel_mps2", *TRUE_EXTREMES)  # only a simulation knows these

COLUMNS = (*READ, *WRITTEN, *TRUE, *LOOP, *SUPERVISOR.names)
INDEX = {name: index for index, name in enumerate(COLUMNS)}

# Every value travels as a float64. These become words and whole numbers in the run's table.
LABELS = {"phase": [str(phase) for phase in PHASES], "verdict": [str(each) for each in VERDICTS]}
WHOLE = (
    "tick",
    "elapsed_ticks",
    "travel_count",
    "road_count",
    "body_count",
    "policy_faults",
    "over_budget",
    "model_failed",
)
