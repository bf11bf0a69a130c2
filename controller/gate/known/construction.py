"""The sets for a known road: a few hundred rows that stand for every instant from now on.

A plan p = (z, moves) counts from the reference, which is the backup law's own motion over the road. Its
outputs at look-ahead k are R[k] p + Y[t + k], so the road moves only the right-hand side of a row.

Rows are kept at some look-aheads, up to a horizon. Whatever lies between or beyond them is a combination of
those rows, w = λ rows, so |w p| <= Σ |λ| times what each row lets through. No solver is needed for that.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from controller.arrays import Floats, Indices
from controller.errors import InputError
from controller.gate.construction import BACK_OFF
from controller.gate.known import flow
from controller.gate.known.assumptions import Assumptions
from controller.gate.known.backup import Backup
from controller.gate.known.errors import find_responses
from controller.gate.known.margins import find_margins
from controller.gate.known.rows import Thinned, thin
from controller.gate.margins import MIN_SLACK, decay
from controller.model import OUTPUTS, discretise
from controller.sets import KnownRoad, Progress, SafetySets

KNOTS_S = (0.01, 0.03, 0.06, 0.11, 0.18)  # later moves are straight between these, and end at the last
FIRST_MOVE_FADES_S = 0.03
# How coarse each channel's rows may be, against those on travel, which is what a controller runs short of.
LEEWAY = np.array([1, 2, 8, 8, 4])
GENTLE_S = 0.11  # further ahead, the knots are too far apart to shape the acceleration
ALLOWANCE_S = 1.0

_ACCEL, _FORCE = map(OUTPUTS.index, ("body_accel_mps2", "force_n"))


class _Channels(NamedTuple):
    """The outputs and then the force's slew, each in units of its nearer limit."""

    unit: Floats
    sides: Floats  # [2, channels]: how far each may go up, and down
    bows: Floats  # [channels, states + 1]: from a tick's chord, for each unit of state and force


def build_sets(key: str, given: Assumptions, law: Backup, progress: Progress) -> SafetySets:
    model, channels = given.model, _channels(given)
    closed = model.prompt.a - np.outer(model.prompt.b, law.gain)
    if given.gap_spacing_ticks <= given.in_flight + 2 * given.missed_ticks and given.missed_ticks:
        raise InputError("gate.missed_ticks leaves too few ticks between gaps; lower it, or raise rate_hz")

    progress("Bounding the disturbances", 0, 2)
    responses = find_responses(given, law.gain)
    smooth, rough = (find_margins(given, responses, step_n) for step_n in (0.0, given.largest_step_n))

    progress("Choosing rows", 1, 2)
    shapes = _shapes(model.tick_s)
    outputs, held = _predict(given, law.gain, closed, shapes)
    ticks = np.minimum(np.arange(len(outputs)), len(smooth.outputs) - 1)
    margins = np.pad([smooth.outputs[ticks], rough.outputs[ticks]], ((0, 0), (0, 0), (0, 1))) / channels.unit
    _require_room(channels.sides - margins[0].max(axis=0))
    thinned = thin(
        outputs / channels.unit[:, None], held, channels.bows, channels.sides, margins, LEEWAY, model.tick_s
    )
    room = channels.sides - thinned.reserve - BACK_OFF
    _require_room(room)

    side, row = _one_sided(channels, thinned)
    channel, sign, set_aside = thinned.channel[row], np.array([1.0, -1.0])[side], thinned.set_aside[:, row]
    progress("Safety sets built", 2, 2)
    trace, bows = _reference(given, law, channels)
    last = min(round(ALLOWANCE_S / model.tick_s), len(rough.estimate) - 1)
    return SafetySets(
        key=key,
        rows=sign[:, None] * thinned.rows[row],
        bounds=channels.sides[side, channel] - set_aside[0] - BACK_OFF,
        margins=set_aside[0],
        move_ticks=shapes.sum(axis=0),
        gain=law.gain,
        step=np.column_stack([closed, model.prompt.b]),
        outputs=np.eye(model.states),
        allowance=np.vstack([rough.estimate[:last], rough.estimate[last:].max(axis=0)]),
        road=KnownRoad(
            channel=channel,
            look_ahead=thinned.look_ahead[row],
            sign=sign,
            per_step=np.maximum(set_aside[1] - set_aside[0], 0) / given.largest_step_n,
            per_bend=thinned.per_bend[row],
            gentle=(channel == _ACCEL) & (thinned.look_ahead[row] * model.tick_s <= GENTLE_S),
            shapes=shapes,
            unit=channels.unit,
            room=room,
            preview=law.preview,
            trace=trace,
            bows=bows,
            b_tracking=expm(given.plant.a * model.delay_ticks * model.tick_s) @ given.plant.b_road,
            steady_n=_steady_moves_n(given, law.gain, room * channels.unit),
            step_memory=np.array(responses.memory),
        ),
    )


def _channels(given: Assumptions) -> _Channels:
    sides = np.column_stack([[given.limits.high, -given.limits.low], [given.slew_n] * 2])
    rates, outputs = given.held
    bows, unit = flow.free_bow(outputs, rates, given.model.tick_s), sides.min(axis=0)
    return _Channels(unit, sides / unit, np.pad(bows, ((0, 1), (0, 0))) / unit[:, None])


def _require_room(room: Floats) -> None:
    if room.min() < MIN_SLACK:
        tightest = (*(f"limits.{name}" for name in OUTPUTS), "gate.slew_n_per_tick")[room.min(0).argmin()]
        raise InputError(
            "the safety set is empty on any road: `uncertainty`, sensing errors and what `gate` allows for "
            f"(missed_ticks, jitter_ticks, tracking_error_m) alone break {tightest}"
        )


def _shapes(tick_s: float) -> Floats:
    """[age, moves]. The first move fades by itself, so most proposals need no later one."""
    knots = np.unique([0, *(math.ceil(each / tick_s) for each in KNOTS_S)])
    ages = np.arange(knots[-1] + 1)
    first = np.interp(ages, [0, math.ceil(FIRST_MOVE_FADES_S / tick_s)], [1, 0])
    return np.column_stack([first, *(np.interp(ages, knots, hat) for hat in np.eye(len(knots))[1:-1])])


def _predict(given: Assumptions, gain: Floats, closed: Floats, shapes: Floats) -> tuple[Floats, Floats]:
    """The channels, and (state, force), as each force may begin to act: [look-ahead, ..., plan]."""
    n, b = given.model.states, given.model.prompt.b
    state, moves = np.split(np.eye(n + shapes.shape[1]), [n])
    met = []
    for move in shapes @ moves:
        met.append(np.vstack([state, move - gain @ state]))
        state = closed @ state + np.outer(b, move)
    for_ever = np.concatenate([met, np.vstack([np.eye(n), -gain]) @ decay(closed) @ state])
    held = _to_earliest(given) @ for_ever[:-1]
    return np.hstack([given.held[1] @ held, np.diff(for_ever[:, n:], axis=0)]), held


def _to_earliest(given: Assumptions) -> Floats:
    return expm(given.held[0] * given.earliest_ticks * given.model.tick_s)


def _one_sided(channels: _Channels, thinned: Thinned) -> tuple[Indices, Indices]:
    """A side and a row for each limit. This tick's force comes first, as the gate narrows its two rows."""
    side, row = np.nonzero(np.isfinite(channels.sides[:, thinned.channel]))
    order = np.argsort((thinned.channel[row] != _FORCE) | (thinned.look_ahead[row] != 0), kind="stable")
    return side[order], row[order]


def _reference(given: Assumptions, law: Backup, channels: _Channels) -> tuple[Floats, Floats]:
    """`trace` and `bows` of KnownRoad."""
    model, plant, tick_s = given.model, given.plant, given.model.tick_s
    lead_ticks = model.delay_ticks + given.earliest_ticks
    n, whole = model.states, math.floor(lead_ticks)
    z, (fed, next_fed), rises = np.split(np.eye(n + 2 + whole + 2), [n, n + 2])
    force = fed - law.gain @ z
    next_z = model.prompt.a @ z + np.outer(model.prompt.b, force) + np.outer(law.b_rise, rises[0])

    # z takes the road to stand still until its force arrives, so add what it really does by then.
    held = _to_earliest(given) @ np.vstack([z, force])
    ago_s = np.maximum(lead_ticks - np.arange(whole + 2), 0) * tick_s
    held[:n] -= np.diff([discretise(plant, each).b_road for each in ago_s], axis=0).T @ rises[:-1] / tick_s
    outputs = np.vstack([given.held[1] @ held, next_fed - law.gain @ next_z - force]) / channels.unit[:, None]

    per_rise = np.append(flow.forced_bow(plant.c, plant.a, plant.b_road[:, None] / tick_s, tick_s), 0)
    bows = channels.bows @ np.abs(held) + np.outer(per_rise / channels.unit, rises[-2] + rises[-1])
    return np.vstack([outputs, force, next_z]), bows


def _steady_moves_n(given: Assumptions, gain: Floats, room: Floats) -> Floats:
    """The lowest and the highest move that can be held for ever on a flat road, within `room`."""
    plant = given.plant
    state = np.linalg.solve(np.outer(plant.b, gain) - plant.a, plant.b)
    per_move = plant.c @ state + plant.d * (1 - gain @ state)
    shares = per_move / (room[:, :-1] * [[1], [-1]])
    return 1 / np.array([shares.min(), shares.max()])
