import _thread
import threading
from types import SimpleNamespace
from unittest.mock import Mock

from hil.host import system
from hil.loop.channel import Channel
from hil.loop.lifecycle import Phase
from hil.session.watch import Watch


def watch_over_a_silent_loop(channel):
    child = SimpleNamespace(alive=True, process=Mock(pid=0))
    channel.phase = Phase.RUNNING
    watch = Watch(channel, child, child, hardware=True)
    watch.start()
    return watch


def test_ctrl_c_does_not_hide_a_driver_that_had_hung(monkeypatch):
    monkeypatch.setattr("hil.session.watch.HUNG_ON_RIG_S", 0.01)
    with Channel.create(capacity=1) as channel:
        channel.abort("interrupted by Ctrl-C")
        watch_over_a_silent_loop(channel).join()
        assert channel.fault == "the driver hung"


def test_a_signal_is_handled_while_waiting_even_if_it_wakes_no_lock():
    """As on Windows, and as `interrupt_main` has it everywhere."""

    def end_the_run(_):
        if channel.phase is Phase.RUNNING:
            channel.phase = Phase.DONE

    with Channel.create(capacity=1) as channel, system.on_stop_signals(end_the_run):
        watch = watch_over_a_silent_loop(channel)
        threading.Timer(0.05, _thread.interrupt_main).start()
        watch.wait(60)
        assert channel.phase is Phase.DONE
