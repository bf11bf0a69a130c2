"""Commands on their way to a motor. When each one acts is for `model.share_arrived` to say.

A queue holds the latest commands, newest first, one for each tick. Beside it runs a queue of their delays.
"""

import math

import numpy as np

from controller.arrays import Floats
from controller.kernels import inlined
from controller.model import share_arrived

INSTANT_TICKS = 2.0**-30  # a power of two, so that adding it to whole ticks rounds nothing


def queue_length(longest_delay_ticks: float) -> int:
    """This tick's command, and each earlier one that may still act."""
    return math.ceil(longest_delay_ticks) + 1


@inlined
def push(queue: Floats, newest: float) -> None:
    for age in range(len(queue) - 1, 0, -1):
        queue[age] = queue[age - 1]
    queue[0] = newest


@inlined
def acting(commands: Floats, delays_ticks: Floats, start_ticks: float, span_ticks: float) -> float:
    """The mean command at the motor, over a span that starts `start_ticks` into this tick."""
    mean = newer_share = 0.0
    for age in range(len(delays_ticks)):
        share = share_arrived(delays_ticks[age], age + start_ticks, span_ticks)
        mean += (share - newer_share) * commands[age]
        newer_share = share
    return mean


def delayed(commands: Floats, delay_ticks: float) -> Floats:
    """The mean at the motor over each tick of a whole record, whose ends hold. The delay may be negative."""
    age = math.floor(delay_ticks)
    written, share = np.arange(len(commands)) - age, share_arrived(delay_ticks, age)
    return share * commands.take(written, mode="clip") + (1 - share) * commands.take(written - 1, mode="clip")
