"""Measuring a rig: its parameters, how well they are known, and what the model leaves out."""

from hil.identification.experiment import run_experiment
from hil.identification.files import read_logs
from hil.identification.output import save
from hil.identification.result import Identification, identify

__all__ = ["Identification", "identify", "read_logs", "run_experiment", "save"]
