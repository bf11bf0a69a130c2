"""What goes wrong on Windows, brought about in ways that work on any system."""

import _thread
import ctypes
import os
import runpy
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import command
import pytest

import controller
import hil
from hil.drivers.serial_line import SerialLine
from hil.host import system
from hil.host.processes import Child


@pytest.mark.parametrize("first", ["sys", "numba"])
@pytest.mark.parametrize("writable", [True, False])
def test_kernels_are_cached_for_the_user_where_the_install_is_read_only(first, writable, tmp_path):
    package = tmp_path / "controller"
    shutil.copytree(Path(controller.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    if not writable:
        (package / "__pycache__").touch()  # unlike a permission, this stops an administrator too
    environment = os.environ | {"JOUNCE_HOME": str(tmp_path / "home")}
    environment.pop("NUMBA_CACHE_DIR", None)
    subprocess.run(
        [
            sys.executable,
            "-c",
            f"import {first}, controller.budget as b; b.next_safety_state(1, 1, 1, 1)",
        ],
        cwd=tmp_path,
        env=environment,
        check=True,
    )
    homes = {index.relative_to(tmp_path).parts[0] for index in tmp_path.rglob("*.nbi")}
    assert homes == {"controller" if writable else "home"}


def test_a_policy_may_print_what_the_code_page_lacks(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    hil.run(policy=lambda _: print("ω") or 0.0, road="bump", duration_s=1, out=tmp_path, report=False)
    assert capfd.readouterr().err.count("\\u03c9") >= 1000


@pytest.mark.parametrize(
    "error",
    [
        ImportError("DLL load failed while importing onnxruntime_pybind11_state: A module was not found."),
        OSError("Could not find/load shared object file 'llvmlite.dll' from resource location"),
    ],
)
def test_a_missing_runtime_says_what_to_install(error, monkeypatch, capfd):
    monkeypatch.setattr("controller.config.load_config", Mock(side_effect=error))
    status, _, errors = command.call(capfd, "emulate")
    assert status == 3 and "Visual C++ Redistributable" in errors and str(error) in errors


def test_ctrl_c_ends_the_wait_for_a_helper_that_hangs_as_it_starts(tmp_path, monkeypatch):
    (tmp_path / "hangs.py").write_text("import time; time.sleep(60)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    child = Child("hangs")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, _thread.interrupt_main).start()  # as on Windows, this wakes no wait
            child.send(bytes(1_000_000))  # more than a pipe holds
            child.reply()
        assert child.alive
    finally:
        signal.signal(signal.SIGINT, previous)
        child.kill()


@pytest.mark.parametrize("known_ways", [0b101, 0b001], ids=["Windows 11", "Windows 10"])
def test_power_throttling_is_off_while_the_loop_runs(known_ways, monkeypatch):
    accepted = []

    def set_information(process, kind, state, size):
        assert (kind, size) == (4, 12)
        return not state[1] & ~known_ways and not accepted.append(list(state))

    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        windows.setattr(ctypes, "windll", Mock(**{"kernel32.SetProcessInformation": set_information}), False)
        windows.setattr(signal, "SIGBREAK", 21, False)
        for name in ("HIGH_PRIORITY_CLASS", "NORMAL_PRIORITY_CLASS"):
            windows.setattr(subprocess, name, 0, False)
        there = runpy.run_path(system.__file__, run_name="on_windows")
        there["request_realtime"]()
        there["give_back_realtime"]()
    assert accepted == [[1, known_ways, 0], [1, 0, 0]]


def test_a_link_leads_to_a_socket_and_replaces_only_another_link(tmp_path):
    link = tmp_path / "rig-port"
    with closing(system.VirtualPort(link, use_socket=True)) as port:
        with closing(SerialLine(port.url, 921_600, 1)):
            assert port.url == str(link) and port.wait(30)
        left_by_a_kill = link.read_bytes()
    assert not link.exists()
    link.write_bytes(left_by_a_kill)
    system.VirtualPort(link, use_socket=True).close()
    link.write_text("my notes")
    with pytest.raises(FileExistsError):
        system.VirtualPort(link, use_socket=True)
    assert link.read_text() == "my notes" and system.linked_url(str(link)) is None
