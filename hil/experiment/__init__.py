"""Several controllers on the same roads, and how they compare."""

from hil.experiment.trials import run_experiment

__all__ = ["run_experiment"]
