import gc
import signal
import time

import numpy as np
import pytest
import serial

from hil.host import system
from hil.loop.channel import Channel
from hil.loop.columns import ROW, Row


def test_sleep_until_never_returns_early():
    for ahead_ns in (-1000, 50_000, 2_000_000):
        deadline_ns = time.perf_counter_ns() + ahead_ns
        assert deadline_ns <= system.sleep_until(deadline_ns) <= time.perf_counter_ns()


def test_stop_signals_are_handled_and_then_given_back():
    before, caught = signal.getsignal(signal.SIGINT), []
    with system.on_stop_signals(caught.append):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGTERM)
    assert caught == [signal.SIGINT, signal.SIGTERM]
    assert signal.getsignal(signal.SIGINT) is before


def test_garbage_collection_is_paused():
    with system.no_garbage_collection():
        assert not gc.isenabled()
    assert gc.isenabled()


@pytest.mark.parametrize("settings", [{}, {"use_socket": True}])
def test_a_virtual_port_carries_raw_bytes_for_one_host_after_another(settings):
    port, message = system.VirtualPort(**settings), bytes(range(256))
    for _ in range(2):
        with serial.serial_for_url(port.url, timeout=30) as host:
            host.write(message)
            received = b""
            while len(received) < len(message) and port.wait(30):
                received += port.read()
            port.write(received)
            assert host.read(len(message)) == message
    port.close()


def test_the_ring_wraps_around():
    rows = ROW.records(np.arange(11.0 * len(ROW)).reshape(11, -1))
    with Channel.create(capacity=4) as channel:
        for row in rows:
            channel.append(Row(**{name: row[name] for name in ROW.names}))
        assert np.array_equal(Channel(channel.memory).rows(7, 11), rows[7:])


def test_a_row_refuses_a_column_that_is_not_recorded():
    with pytest.raises(AttributeError):
        Row().travel_mm = 1.0


def test_the_first_cause_comes_first():
    with Channel.create(capacity=1) as channel:
        for cause in ("a", "b", "é" * 5000):
            channel.abort(cause)
            channel.report_fault(cause)
        assert channel.abort_cause == "a"
        assert channel.fault.startswith("a; after that, b; after that, é")
