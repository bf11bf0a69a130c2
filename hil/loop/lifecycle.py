"""When the motors may run and how much say the policy has. Pure: no clock, no device."""

from enum import StrEnum, auto

FADE_S = 0.1


class Phase(StrEnum):
    DISARMED = auto()  # pre-flight has passed; the device is untouched
    ZEROING = auto()  # amplifiers off: the plates must be at rest
    RUNNING = auto()
    HOMING = auto()  # the policy fades out and the road plate goes home
    DONE = auto()
    FAULT = auto()


class Event(StrEnum):
    ARM = auto()
    AT_REST = auto()
    STOP = auto()  # the road has ended, or the operator has had enough
    AT_HOME = auto()
    FAULT = auto()


PHASES = tuple(Phase)
POWERED = frozenset({Phase.RUNNING, Phase.HOMING})
FINAL = frozenset({Phase.DONE, Phase.FAULT})

TRANSITIONS = {
    (Phase.DISARMED, Event.ARM): Phase.ZEROING,
    (Phase.DISARMED, Event.STOP): Phase.DONE,
    (Phase.ZEROING, Event.AT_REST): Phase.RUNNING,
    (Phase.ZEROING, Event.STOP): Phase.DONE,
    (Phase.RUNNING, Event.STOP): Phase.HOMING,
    (Phase.HOMING, Event.AT_HOME): Phase.DONE,
    **{(phase, Event.FAULT): Phase.FAULT for phase in Phase},
}


def advance(phase: Phase, event: Event) -> Phase:
    """The phase after an event. One that the table does not list changes nothing, so nothing re-arms."""
    return TRANSITIONS.get((phase, event), phase)


def next_authority(authority: float, phase: Phase, policy_on: bool, step: float) -> float:
    """The policy's share, one `step` nearer to all of it on the road and to none of it otherwise."""
    if policy_on and phase is Phase.RUNNING:
        return min(authority + step, 1.0)
    return max(authority - step, 0.0)
