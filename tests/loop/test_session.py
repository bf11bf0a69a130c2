"""Trial after trial in one session: what is kept, what is replaced, and that nothing else carries over."""

import gc
import os
import sys
import threading
from pathlib import Path
from unittest.mock import Mock

import psutil
import pytest
from emulated import emulated

import hil
from controller.errors import InputError
from hil.session.operator import Operator
from hil.station.records import claim_rig

BRIEF = {"duration_s": 0.3, "road": "iso-c"}


def helpers():
    return {
        name: child
        for child in psutil.Process().children(recursive=True)
        if child.status() != psutil.STATUS_ZOMBIE
        for name in {"hil.loop", "hil.loop.recorder", "hil.views.live.server"}.intersection(child.cmdline())
    }


def bits(run):
    return run.table.drop(["compute_us"])


@pytest.fixture(scope="module")
def session():
    with hil.Session(**BRIEF) as session:
        yield session


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return bits(hil.run(**BRIEF, seed=3, report=False, out=tmp_path_factory.mktemp("fresh")))


def test_the_same_helpers_give_the_bits_of_a_fresh_run(fresh, session):
    session.run(policy=lambda state: 5000 * state[1], budget_n=1)
    kept = helpers()
    session.run("paper", road="paper")
    with pytest.raises(InputError, match="no policy"):
        session.run(policy="typo.onnx")
    assert session.run(policy=lambda state: 1 / (abs(float(state[0])) < 1e-5)).summary["policy_faults"]
    run = session.run(seed=3)
    assert bits(run).equals(fresh)
    assert (run.ok, run.summary["policy_error"], run.events[0]["event"]) == (True, None, "started")
    assert helpers() == kept and len(kept) == 2


def test_a_policys_modules_start_afresh(session):
    Path("memory.py").write_text("calls = []")
    Path("mine.py").write_text(
        "import memory\ndef count(state):\n    memory.calls.append(1)\n    return len(memory.calls) / 1000"
    )
    assert bits(session.run(policy="mine.py:count")).equals(bits(session.run(policy="mine.py:count")))


def test_a_policys_thread_does_not_reach_the_next_trial(session):
    def leave_a_thread(_, parent=os.getpid()):  # noqa: B008
        if os.getpid() != parent and "stray" not in str(threading.enumerate()):
            threading.Thread(target=threading.Event().wait, name="stray").start()
        return 0.0

    assert session.run(policy=leave_a_thread).summary["policy_faults"] == 0
    run = session.run(policy=lambda _: float("stray" in str(threading.enumerate())))
    assert not run["proposed_n"].any()


def test_garbage_is_collected_between_trials(session):
    class Litter:
        def __call__(self, _):
            self.itself = self
            gc.collect(1)  # which makes it too old for any but a full collection
            return 0.0

    session.run(policy=Litter(), duration_s=0.01)
    run = session.run(
        policy=lambda _: sum(type(each).__name__ == "Litter" for each in gc.get_objects()),
        road="square",
        duration_s=0.003,
    )
    assert (run.summary["policy_faults"], run["proposed_n"].any()) == (0, False)


@pytest.mark.parametrize(("harm", "fault"), [("hang", "the policy hung"), ("exit", "process died")])
def test_a_loop_that_is_lost_in_a_trial_is_replaced(fresh, session, monkeypatch, harm, fault):
    def policy(state):
        if abs(state[0]) > 1e-4:
            threading.Event().wait() if harm == "hang" else os._exit(1)
        return 0.0

    with monkeypatch.context() as impatient:
        impatient.setattr(
            "hil.session.watch.Watch._patience_s", lambda watch: 0.5 if watch._channel.block.written else 60
        )
        assert fault in session.run(policy=policy, road="square").summary["fault"]
    assert bits(session.run(seed=3)).equals(fresh)


@pytest.mark.parametrize(("name", "harm"), [("hil.loop", "kill"), ("hil.loop.recorder", "suspend")])
def test_a_helper_that_is_lost_between_trials_is_replaced(fresh, session, monkeypatch, name, harm):
    session.run()
    getattr(helpers()[name], harm)()
    monkeypatch.setattr("hil.host.processes.PATIENCE_S", 1.0)
    assert bits(session.run(seed=3)).equals(fresh)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_what_a_paced_trial_asked_of_the_system_is_given_back(session):
    def timers_and_priority(_):
        return float(os.sched_getparam(0).sched_priority + int(Path("/proc/self/timerslack_ns").read_text()))

    def seen(**arguments):
        return session.run(policy=timers_and_priority, duration_s=0.15, **arguments)["proposed_n"][120]

    before = seen()
    assert seen(realtime=True) != before == seen()


def test_a_rig_stays_claimed_and_each_trial_asks_for_itself():
    operator = Operator()
    operator.confirm = Mock(side_effect=[True, False, False, True, True, True])
    with emulated("jump:body@0.05", lock_step_s=10) as rig:
        rig.pass_check()
        with hil.Session(
            driver="serial", port=rig.url, duration_s=0.1, operator=operator, out="lab"
        ) as session:
            assert "body" in session.run().summary["fault"]
            rig.emulator.faults.clear()
            for yes in (False, True):
                with pytest.raises(InputError, match="home mark"):
                    session.run(yes=yes)
            with pytest.raises(InputError, match="in use"):
                hil.run(driver="serial", port=rig.url, yes=True)
            assert session.run().ok
            assert not rig.log[-1].enabled
            kept = helpers()
            assert session.run().ok
            assert helpers() == kept
            [address] = session._rigs
        with claim_rig(address) as claimed:
            assert not claimed.needs_homing
    asked = ["home" if "home mark" in call.args[0] else "arm" for call in operator.confirm.call_args_list]
    assert asked == ["arm", "home", "home", "home", "arm", "arm"]
    assert sorted(os.listdir("lab")) == ["trial-001", "trial-004", "trial-005"]  # noqa: PTH208


def test_one_page_serves_every_trial_and_closing_ends_it():
    operator, others = Operator(), set(psutil.Process().children())
    operator.tell = Mock()
    with hil.Session(**BRIEF, live=True, yes=True, operator=operator) as session:
        servers = [session.run().ok and helpers()["hil.views.live.server"] for _ in range(2)]
    assert servers[0] == servers[1]
    assert operator.tell.call_args_list[0] == operator.tell.call_args_list[1]
    assert set(psutil.Process().children()) == others
    with pytest.raises(InputError, match="closed"):
        session.run()


def test_a_misspelt_argument_is_refused():
    with pytest.raises(TypeError, match="duration"):
        hil.Session(duration=2)
