"""An emulated rig in a thread of the test's process, in lock-step with its host.

with emulated("lost@0.5+0.1") as rig:       # faults as `jounce emulate --fault` takes them
    rig.pass_check()
    hil.run(driver="serial", port=rig.url, ...)
    assert rig.ticks_to_stop() <= watchdog_ticks
"""

import os
import shutil
import threading
import time
from contextlib import closing, contextmanager

from controller.config import load_config
from controller.folders import user_folder
from hil.emulator.bridge import NAME
from hil.emulator.device import Emulator
from hil.emulator.faults import parse_fault
from hil.host.system import VirtualPort
from hil.station.records import record_check
from hil.station.settings import load_station


class EmulatedRig:
    def __init__(self, emulator, url):
        self.emulator, self.url = emulator, url
        self.log = []  # of hil.emulator.device.Tick

    def inject(self, fault):
        """Add a fault; with no `@`, from now on."""
        self.emulator.faults.append(parse_fault(fault))

    def pass_check(self, station=None):
        record_check("serial", load_station(station), NAME, passed=True)

    def wait_until(self, condition, timeout_s=60):
        """Wait for `condition(newest row of the log)`, and return that row."""
        deadline_s = time.monotonic() + timeout_s
        while not (self.log and condition(row := self.log[-1])):
            assert time.monotonic() < deadline_s, f"gave up at {self.log[-1:]}"
            time.sleep(0.002)
        return row

    def ticks_to_stop(self):
        """Once the amplifiers are off: the ticks from the last reading that was answered until they were."""
        self.wait_until(lambda row: not row.enabled)
        log = list(self.log)
        last_on = max(index for index, row in enumerate(log) if row.enabled)
        assert not any(row.suspension_v or row.road_v or row.force_n for row in log[last_on + 1 :])
        return log[last_on + 1].tick - log[last_on].answered_tick


@contextmanager
def emulated(*faults, config="bench", station=None, lock_step_s=1.0, use_socket=os.name == "nt"):
    """The rig is new, so the tests' records of checks and unclean stops are emptied."""
    emulator = Emulator(
        load_config(config), load_station(station), faults=map(parse_fault, faults), lock_step_s=lock_step_s
    )
    stop = threading.Event()

    def serve():
        for tick in emulator.serve(port):
            rig.log.append(tick)
            if stop.is_set():
                return

    assert "JOUNCE_HOME" in os.environ, "never empty the user's own records"
    shutil.rmtree(user_folder("state"))
    with closing(VirtualPort(use_socket=use_socket)) as port:
        rig = EmulatedRig(emulator, port.url)
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield rig
        finally:
            stop.set()
            thread.join()
