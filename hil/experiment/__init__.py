"""Several controllers on the same roads, and how they compare."""

from hil.experiment.sweep import run_sweep
from hil.experiment.trials import run_experiment

__all__ = ["run_experiment", "run_sweep"]
