"""The force that the gate was asked for, which a run records as LQR's part and an adjustment."""

import numpy as np

from controller.arrays import Floats
from controller.design import design_of
from controller.signals import ESTIMATE, OVERRIDES
from hil.runs.rows import Piece


def asked_n(piece: Piece) -> Floats:
    """Where the gate did not step in, that is the force which it gave."""
    overridden = piece.labelled("verdict", *OVERRIDES)
    if not overridden.any():
        return piece["force_n"]
    states = np.column_stack([piece[name] for name in ESTIMATE.names])
    return np.where(overridden, piece["proposed_n"] - (_gains(piece) * states).sum(axis=1), piece["force_n"])


def _gains(piece: Piece) -> Floats:
    """[rows, states]: the K that the supervisor's adjustment was added to."""
    run, design = piece.run, design_of(piece.run.config)
    gains = np.tile(design.lqr_gain, (len(piece), 1))
    if not design.lqr_is_stable:  # it gives way to the gate's law once the car must be calmed
        failed = sum(piece[name] for name in ("model_failed", "tracking_failed") if name in piece)
        gains[piece.labelled("phase", "homing") | (failed > 0)] = run.sets.gain
    for row, _, change in run.changes:
        if change.lqr_gain:
            gains[max(row - piece.first_row, 0) :] = change.lqr_gain
    return gains
