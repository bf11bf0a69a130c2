import itertools

import pytest

from hil.loop.lifecycle import FADE_S, FINAL, PHASES, POWERED, Event, Phase, advance, next_authority


def walk(events):
    return list(itertools.accumulate(events, advance, initial=Phase.DISARMED))


def every_history(length=6):
    return ((events, walk(events)) for events in itertools.product(Event, repeat=length))


@pytest.mark.parametrize(
    ("events", "phases"),
    [
        ("arm at_rest stop at_home", "disarmed zeroing running homing done"),
        ("stop", "disarmed done"),
        ("arm stop", "disarmed zeroing done"),
        ("arm at_rest stop at_home fault", "disarmed zeroing running homing done fault"),
    ],
)
def test_the_ways_through(events, phases):
    assert walk(map(Event, events.split())) == phases.split()


def test_the_motors_run_only_after_arming_and_a_rest_check():
    for events, phases in every_history():
        for index, phase in enumerate(phases):
            if phase in POWERED:
                assert Event.AT_REST in events[events.index(Event.ARM) : index]


def test_a_fault_latches_and_nothing_rearms():
    for events, phases in every_history():
        for event, (before, after) in zip(events, itertools.pairwise(phases), strict=True):
            assert (after is Phase.FAULT) == (event is Event.FAULT or before is Phase.FAULT)
            assert before not in FINAL or after in FINAL


def test_a_clean_end_after_moving_is_always_at_home():
    for events, phases in every_history():
        if phases[-1] is Phase.DONE and POWERED & set(phases):
            assert events[phases.index(Phase.DONE) - 1] is Event.AT_HOME


def test_authority_fades_in_on_the_road_and_stops_at_one():
    assert next_authority(0.0, Phase.RUNNING, True, 0.25) == 0.25
    assert next_authority(0.9, Phase.RUNNING, True, 0.25) == 1.0


@pytest.mark.parametrize(("phase", "policy_on"), [*itertools.product(Phase, [False, True])])
def test_authority_fades_out_anywhere_else(phase, policy_on):
    fades_out = not (policy_on and phase is Phase.RUNNING)
    assert (next_authority(0.5, phase, policy_on, 0.25) == 0.25) == fades_out
    assert (next_authority(0.1, phase, policy_on, 0.25) == 0.0) == fades_out


def test_what_records_and_the_rig_rely_on():
    assert PHASES == ("disarmed", "zeroing", "running", "homing", "done", "fault")  # stored by index
    assert {"running", "homing"} == POWERED
    assert FADE_S == 0.1
