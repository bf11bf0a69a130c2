"""The frames, their page in the docs, and the bridge's rules."""

import re
import zlib
from pathlib import Path

import pytest
from benches import CONFIG, STATION, WATCHDOG_TICKS, setup_for
from cobs import cobs
from hypothesis import given, settings
from hypothesis import strategies as st

from hil.drivers import protocol
from hil.drivers.protocol import Amplifiers, Command, Corrupt, OtherVersion, Parser, Reading, encode
from hil.drivers.serial import hello_for
from hil.emulator.bridge import Bridge
from hil.simulation.station import SimulatedStation

PAGE = (Path(__file__).parents[2] / "docs" / "serial-protocol.md").read_text(encoding="utf-8")
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
i32 = st.integers(-(2**31), 2**31 - 1)
readings = st.builds(Reading, st.integers(0, 2**32 - 1), st.integers(0, 65535), st.integers(0, 2), *[i32] * 4)


def test_the_pages_examples_are_what_goes_on_the_wire():
    examples = re.findall(r"^(\w+\(.*\))\n((?:[0-9a-f]{2}\s)+)", PAGE, re.MULTILINE)
    messages = [eval(text, dict(vars(protocol))) for text, _ in examples]
    assert {type(message) for message in messages} == set(protocol.LAYOUTS)
    for message, (_, wire) in zip(messages, examples, strict=True):
        assert encode(message) == bytes.fromhex(wire)
        assert Parser().feed(bytes.fromhex(wire)) == [message]
    assert f"A reading is {protocol.READING_BYTES} bytes" in PAGE


@seeded
@given(st.lists(st.tuples(st.binary(max_size=300), readings), max_size=5), st.integers(1, 200))
def test_frames_are_found_among_arbitrary_bytes_however_they_are_cut(parts, chunk):
    stream = b"".join(noise + b"\0" + encode(reading) for noise, reading in parts)
    parser, found = Parser(), []
    for start in range(0, len(stream), chunk):
        found += parser.feed(stream[start : start + chunk])
        assert len(parser.unfinished) <= protocol.MAX_FRAME_BYTES
    assert [each for each in found if not isinstance(each, Corrupt)] == [reading for _, reading in parts]


@seeded
@given(st.sampled_from([b"", b"\1", b"\1\1", b"\1\2", b"\1\3", b"\1\x82"]), st.binary(max_size=40))
def test_arbitrary_bytes_under_a_sound_checksum_never_crash_the_bridge(header, rest):
    body = header + rest
    (message,) = Parser().feed(cobs.encode(body + zlib.crc32(body).to_bytes(4, "little")) + b"\0")
    bridge, rig = session()
    bridge.receive(message)
    assert isinstance(message, Command) or not rig.enabled


def test_no_flipped_bit_gets_through():
    frame = encode(Reading(7, 1, 1, 100, -200, 300, 0))
    for bit in range(8 * len(frame)):
        damaged = (int.from_bytes(frame) ^ 1 << bit).to_bytes(len(frame))
        assert all(isinstance(each, Corrupt) for each in Parser().feed(damaged + b"\0"))


def session():
    rig = SimulatedStation(CONFIG, STATION)
    bridge = Bridge(rig, CONFIG.tick_s)
    bridge.receive(hello_for(setup_for(), session=1))
    rig.advance()
    return bridge, rig


def test_old_or_future_commands_neither_feed_the_watchdog_nor_rearm():
    bridge, rig = session()
    for _ in range(WATCHDOG_TICKS):
        bridge.receive(Command(0, True, 500_000, 0))
        bridge.receive(Command(10_000, True, 500_000, 0))
        rig.advance()
    assert rig.force_n == pytest.approx(-4.79)
    rig.advance()
    bridge.receive(Command(bridge.reading().tick, True, 500_000, 0))
    rig.advance()
    assert rig.force_n == 0 and bridge.reading().amplifiers == Amplifiers.EXPIRED


def test_another_version_is_recognised_and_refused():
    (message,) = Parser().feed(encode(Command(0, True, 1, 1), version=2))
    assert message == OtherVersion(2) and session()[0].receive(message).refused
