"""Run the rig's half of `jounce check` on healthy rigs and on every single miswiring of them.

Rig 0 is the data sheet's. The others have every parameter 30 % high or low, and up to 1 N of friction.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from benches import CONFIG, STATION
from emulated import emulated
from miswirings import MISWIRINGS, named, off_the_data_sheet, probe_on, wired_with

from controller.config import Config
from hil.commission.finding import Finding
from hil.commission.probe import Probe
from hil.commission.rig_check import check_rig
from hil.drivers import Setup, create_driver
from hil.station.watchdog import LONGEST_WATCHDOG_S

Outcome = tuple[list[Finding], float, float]  # with the largest travel and road height


def in_process(config: Config, faults: list[str]) -> Outcome:
    probe = probe_on(wired_with(*faults), config)
    return list(check_rig(probe)), probe.driver.rig.most_travel_m, probe.driver.rig.most_road_m


def through_emulator(config: Config, faults: list[str]) -> Outcome:
    with emulated(*faults, config=config) as rig:
        driver = create_driver("serial", Setup(CONFIG, STATION, LONGEST_WATCHDOG_S, rig.url))
        findings = list(check_rig(Probe(driver)))
    return findings, max(abs(row.travel_m) for row in rig.log), max(abs(row.road_m) for row in rig.log)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rigs", type=int, default=21)
    parser.add_argument("--emulator", action="store_true", help="go through the serial driver; slower")
    arguments = parser.parse_args()
    run = through_emulator if arguments.emulator else in_process
    wrong, travel_m, road_m = 0, 0.0, 0.0
    for index in range(arguments.rigs):
        for fault, keys in {"": [], **MISWIRINGS}.items():
            findings, *most_m = run(off_the_data_sheet(index) if index else CONFIG, [fault] if fault else [])
            travel_m, road_m = max(travel_m, most_m[0]), max(road_m, most_m[1])
            failures = [finding for finding in findings if finding.status == "failed"]
            if named(findings).keys() - {"wiring.enables"} != set(keys) or bool(failures) != bool(fault):
                wrong += 1
                print(f"rig {index}, {fault or 'healthy'}: {failures or 'passed'}")
    print(f"{arguments.rigs} rigs, each healthy and with {len(MISWIRINGS)} miswirings: {wrong} misjudged")
    print(f"largest travel {travel_m * 1e3:.1f} mm, largest road height {road_m * 1e3:.1f} mm")
    return bool(wrong)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["JOUNCE_HOME"]:
        sys.exit(main())
