"""The safety sets of Li, Chu and Kalabić, section III, built offline.

P^β holds the points (state, moves) from which every output stays inside its limit, less the margin for that
look-ahead, when the moves are added to LQR and LQR alone runs afterwards. O∞^β is its slice at no moves.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import daqp
import numpy as np

from controller.arrays import Floats, Indices
from controller.config import Config
from controller.errors import InputError
from controller.lqr import lqr_gain
from controller.margins import decay, margins, require_room
from controller.model import discretise, output_bounds

FORMAT = 1  # of the file
METHOD = 1  # raise it with any change to the sets that a config gives, so that stored ones are not reused
BACK_OFF = 1e-5  # of each limit: a hostile policy rides the boundary, and tolerances must not carry it over
ALLOWANCE_TICKS = 1000

Progress = Callable[[str, int, int], None]  # what is being done, steps done, steps in all


@dataclass(frozen=True)
class SafetySets:
    """P^β = {p : rows p <= bounds}, with each row in units of its limit, and the loop that it describes."""

    key: str
    rows: Floats  # [rows, 4 + moves]
    bounds: Floats
    margins: Floats  # how much of each row's limit was set aside
    move_ticks: Indices
    gain: Floats  # LQR
    step: Floats  # [4, 5]: the next state from the state and the adjustment
    outputs: Floats  # [4, 4]: model.OUTPUTS from the state, under LQR
    allowance: Floats  # [age, 4]: how far those may stray from a plan of that age, inside the envelope

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, format=FORMAT, **asdict(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                stored = dict(np.load(file))
            if (version := stored.pop("format")) == FORMAT:
                return cls(key=str(stored.pop("key")), **stored)
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise InputError(f"cannot read safety sets from {path}: {error}") from None
        raise InputError(f"{path} has format {version}, from a later Jounce; upgrade to read it")


def sets_key(config: Config) -> str:
    """A hash of all that the sets depend on."""
    values = config.model_dump(
        include={"rate_hz", "plant", "sensing", "lqr", "limits", "envelope", "uncertainty"}
    )
    text = json.dumps([METHOD, config.move_ticks, values], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def build_sets(
    config: Config,
    progress: Progress | None = None,
    needed: Callable[[Floats, Floats], Indices] | None = None,
) -> SafetySets:
    """`needed` picks the rows to keep; by default those that no others imply."""
    report, needed = progress or (lambda *_: None), needed or needed_rows
    report("Bounding the disturbances", 0, 3)
    require_room(config)
    model, gain = discretise(config.plant, config.tick_s), lqr_gain(config)
    a, c = model.a - np.outer(model.b, gain), model.c - np.outer(model.d, gain)
    margin = margins(config).total[config.sensing.delay_ticks :]

    # Outputs over the horizon, and the state at its end, as matrices on (state, moves).
    state, moves = np.split(np.eye(4 + len(config.move_ticks)), [4])
    horizon = []
    for move in np.repeat(moves, config.move_ticks, axis=0):
        horizon.append(c @ state + np.outer(model.d, move))
        state = a @ state + np.outer(model.b, move)

    report("Following LQR until it settles", 1, 3)
    free = c @ decay(a)
    tail = _limit_rows(config, free, margin, first_tick=len(horizon))
    tail = tail[np.abs(tail[:, :-2]) @ _state_radius(config, free) > tail[:, -2]]
    tail = tail[needed(tail[:, :-2], tail[:, -2])]

    report("Removing redundant rows", 2, 3)
    table = _limit_rows(config, np.array(horizon), margin, first_tick=0)
    table = np.vstack([table, np.hstack([tail[:, :-2] @ state, tail[:, -2:]])])
    table = table[needed(table[:, :-2], table[:, -2])]
    report("Safety sets built", 3, 3)

    last = min(ALLOWANCE_TICKS, len(margin) - 1)
    return SafetySets(
        key=sets_key(config),
        rows=table[:, :-2].copy(),
        bounds=table[:, -2].copy(),
        margins=table[:, -1].copy(),
        move_ticks=np.array(config.move_ticks, dtype=np.int64),
        gain=gain,
        step=np.column_stack([a, model.b]),
        outputs=c,
        allowance=np.vstack([margin[:last], margin[last:].max(axis=0)]) + margin[0],
    )


def needed_rows(rows: Floats, bounds: Floats) -> Indices:
    """The rows of {p : rows p <= bounds} that no others imply."""
    balanced = np.ascontiguousarray(rows / np.abs(rows).max(axis=0))
    return np.flatnonzero(daqp.minrep(balanced, np.ascontiguousarray(bounds)) == 0)


def _limit_rows(config: Config, outputs: Floats, margin: Floats, first_tick: int) -> Floats:
    """A row for each limit on each tick of `outputs` [ticks, 4, n]: coefficients, bound, margin."""
    low, high = output_bounds(config.limits)
    limits, unit = np.concatenate([high, -low]), np.tile(np.minimum(-low, high), 2)
    set_aside = np.tile(margin[np.minimum(first_tick + np.arange(len(outputs)), len(margin) - 1)], 2) / unit
    rows = np.concatenate([outputs, -outputs], axis=1) / unit[:, None]
    table = np.dstack([rows, limits / unit - set_aside - BACK_OFF, set_aside])
    return table[:, np.isfinite(limits)].reshape(-1, table.shape[2])


def _state_radius(config: Config, free: Floats) -> Floats:
    """A box around every state whose outputs under LQR keep their limits: the stopping rule.

    A row that the whole box meets adds nothing. The box comes from the outputs themselves, as the state is
    a fixed linear function of them. Past the last of `free`, responses have shrunk by margins.SETTLED.
    """
    low, high = output_bounds(config.limits)
    return np.abs(np.linalg.pinv((free / np.maximum(-low, high)[:, None]).reshape(-1, 4))).sum(axis=1)
