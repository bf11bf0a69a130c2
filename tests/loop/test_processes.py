"""The rows of docs/faults.md in which one of our own processes is signalled, hangs or dies."""

import io
import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from emulated import emulated

import hil
from controller.folders import user_folder
from hil.runs.verify import verify

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signal")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc or prlimit")

WITHOUT_REPORTS = "import sys, unittest.mock; sys.modules['hil.views.reports.report'] = unittest.mock.Mock()"
COMMAND = [sys.executable, "-c", f"{WITHOUT_REPORTS}; from hil.cli.main import main; main()"]


class SlowLog(list):
    """Stretches each of the device's ticks, so that a busy machine has time to deliver a signal."""

    def append(self, row):
        super().append(row)
        time.sleep(0.05 * row.enabled)


@contextmanager
def on_the_edge(policy="none"):
    """`jounce run` on the emulator, with the road plate at full speed."""
    rigged = "run --driver serial --yes --lift-uncertified-limits"
    arguments = f"{rigged} --duration 60 --policy {policy} --out run --json --port".split()
    with emulated(lock_step_s=1.0) as rig:
        rig.pass_check()
        main = psutil.Popen([*COMMAND, *arguments, rig.url], stdout=subprocess.PIPE, stdin=subprocess.DEVNULL)
        helpers = []
        try:
            rig.wait_until(lambda row: row.road_m > 0.002 or main.poll() is not None)
            helpers = main.children(recursive=True)  # on Windows each is the child of a launcher
            loop, recorder = (
                next(h for h in reversed(helpers) if n in h.cmdline())
                for n in ("hil.loop", "hil.loop.recorder")
            )
            yield SimpleNamespace(rig=rig, main=main, loop=loop, recorder=recorder)
            assert psutil.wait_procs([each for each in helpers if not ended(each)], timeout=30)[1] == []
        finally:
            for process in (main, *helpers):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            main.communicate()


def ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def ticks_until_off(rig, harm):
    rig.log = SlowLog(rig.log)
    harm()
    harmed_tick = rig.log[-1].tick
    rig.ticks_to_stop()
    return max(row.tick for row in rig.log if row.enabled) - harmed_tick


def watchdog_ticks():
    return round(json.loads(Path("run/run.json").read_text())["watchdog_s"] * 1000)


def told(main):
    """The fault that the command reported."""
    answer = json.loads(main.communicate(timeout=60)[0])
    assert main.returncode == 3
    return answer.get("fault") or answer["error"]


@posix
@pytest.mark.parametrize(("name", "cause"), [("SIGINT", "Ctrl-C"), ("SIGTERM", "SIGTERM")])
def test_a_stop_signal(name, cause):
    with on_the_edge() as it:
        assert ticks_until_off(it.rig, lambda: it.main.send_signal(signal.Signals[name])) <= watchdog_ticks()
        assert told(it.main) == f"interrupted by {cause}"


def test_killing_the_main_process():
    with on_the_edge() as it:
        assert ticks_until_off(it.rig, it.main.kill) <= watchdog_ticks()
        assert hil.load_run("run").summary["fault"] == "the main process was killed"


@linux
def test_suspending_the_main_process():
    with on_the_edge() as it:
        assert ticks_until_off(it.rig, it.main.suspend) <= watchdog_ticks()
        it.main.resume()
        assert told(it.main) == "the main process was suspended"


@pytest.mark.parametrize(
    ("harm", "cause"), [("kill", "died"), pytest.param("suspend", "was suspended", marks=linux)]
)
def test_harming_the_loops_process(harm, cause):
    with on_the_edge() as it:
        getattr(it.loop, harm)()
        assert it.rig.ticks_to_stop() <= watchdog_ticks()
        assert told(it.main).startswith(f"the loop's process {cause}")


def test_a_policy_that_hangs():
    Path("stuck.py").write_text(
        "class Stuck:\n"
        "    inputs = ['road_velocity_mps']\n"
        "    def __call__(self, seen):\n"
        "        while seen[0] > 0.195:\n"
        "            __import__('time').sleep(1)\n"
        "        return 0.0\n"
    )
    with on_the_edge("stuck.py:Stuck") as it:
        assert it.rig.ticks_to_stop() <= watchdog_ticks()
        assert told(it.main) == "the policy hung"
        assert max(row.road_m for row in it.rig.log) < 0.0245


def test_a_dead_recorder():
    with on_the_edge() as it:
        assert ticks_until_off(it.rig, it.recorder.kill) <= watchdog_ticks()
        assert told(it.main) == "the recorder's process died"
    run = hil.load_run("run")
    assert len(run) == run.events[-1]["rows"] == run["tick"][-1] + 1


@linux
def test_a_full_disk():
    with on_the_edge() as it:
        room = Path("run/run.journal").stat().st_size + 100  # which ends in the middle of a row
        assert ticks_until_off(it.rig, lambda: it.recorder.rlimit(psutil.RLIMIT_FSIZE, (room, room))) <= (
            watchdog_ticks()
        )
        assert told(it.main) == "the recorder cannot write: File too large"
    assert verify(hil.load_run("run")).exact


def test_killing_everything_loses_only_the_last_moment():
    with on_the_edge() as it:
        it.rig.log = SlowLog(it.rig.log)
        driven_ticks, now = sum(row.enabled for row in it.rig.log), it.rig.log[-1].tick
        it.rig.wait_until(lambda row: row.tick > now + 5)  # a quarter of a second
        for harm in (psutil.Process.suspend, psutil.Process.kill):
            for process in (it.recorder, it.loop, it.main):
                harm(process)
        it.rig.log = list(it.rig.log)
        assert it.rig.ticks_to_stop() <= watchdog_ticks()
    run = hil.load_run("run")
    assert (run.summary["ended"], len(run) >= driven_ticks) == ("killed", True)
    assert verify(run).exact


def test_arming_needs_the_operators_word_and_after_an_unclean_stop_a_confirmed_home(jounce, monkeypatch):
    def attempt(typed, *more):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        return jounce("run", "--driver", "serial", "--port", rig.url, "--duration", "0.3", "--json", *more)

    with emulated("jump:body@0.05", lock_step_s=10) as rig:
        rig.pass_check()
        status, _, err = attempt("no\n")
        assert (status, "2.45 kg" in err, any(row.enabled for row in rig.log)) == (2, True, False)
        assert attempt("y\n")[0] == 3
        rig.emulator.faults.clear()
        status, _, err = attempt("", "--yes")
        assert (status, "home mark" in err) == (2, True)

        status, answer, err = attempt("y\n", "--yes")
        run = hil.load_run(answer["folder"])
        assert (status, run.info["policy"]["kind"], run.info["force_limit_n"]) == (0, "none", 38.3 / 2)
        assert 0.0097 <= run["road_command_m"].max() <= 0.01  # just inside half of the road
        assert answer["certificate"]["reasons"] == [
            "uncertified: the model has not been identified on this rig"
        ]
        assert ("true_travel_m" in run, answer["source"]) == (False, "measured")
        assert not list(user_folder("state").rglob("*.away"))
    assert len(list(Path("runs").iterdir())) == 2


def test_a_few_lost_commands_void_the_certificate():
    with emulated("lost:commands@0.05+0.008", lock_step_s=10) as rig:
        rig.pass_check()
        run = hil.run(driver="serial", port=rig.url, yes=True, duration_s=0.1)
    assert run.ok
    assert "late, or not at all, on 8 ticks" in run.summary["certificate"]["reasons"][1]
