"""Every single miswiring with the keys that a check must name, and rigs to try them on."""

import itertools

import numpy as np
from benches import CONFIG, STATION

from controller.settings import changed
from hil.commission.probe import Probe
from hil.drivers import Setup
from hil.drivers.sim import SimDriver
from hil.emulator.faults import miswired, parse_fault
from hil.simulation.station import SimulatedStation
from hil.station.settings import ENCODERS, MOTORS, ROLES, SCALE_KEYS
from hil.station.watchdog import LONGEST_WATCHDOG_S

MISWIRINGS = {
    **{f"{kind}:{role}{size}": [f"wiring.{role}.{SCALE_KEYS[role]}"] for role in ROLES
       for kind, size in [("flip", ""), ("scale", "=4"), ("scale", "=0.25")]},
    **{f"dead:{role}": [f"wiring.{role}.channel"] for role in ROLES},
    **{f"swap:{a},{b}": [f"wiring.{a}.channel", f"wiring.{b}.channel"]
       for a, b in [*itertools.combinations(ENCODERS, 2), MOTORS]},
}  # fmt: skip


class WatchedStation(SimulatedStation):
    most_travel_m = most_road_m = 0.0

    def advance(self):
        super().advance()
        self.most_travel_m = max(self.most_travel_m, abs(self.positions_m[0]))
        self.most_road_m = max(self.most_road_m, abs(self.road_m))


def probe_on(true_station=STATION, config=CONFIG, believed=STATION):
    driver = SimDriver(Setup(CONFIG, believed, LONGEST_WATCHDOG_S))
    driver.rig = WatchedStation(config, true_station)
    return Probe(driver)


def off_the_data_sheet(seed):
    """Every parameter 30 % high or low."""
    random = np.random.default_rng(seed)
    plant = {
        key: value * float(random.choice([0.7, 1.3])) for key, value in CONFIG.plant.model_dump().items()
    }
    friction_n = float(random.choice([0, 0.5, 1]))
    return changed(CONFIG, simulation={"plant": plant, "friction_n": friction_n, "accel_bias_mps2": 0.7})


def named(findings):
    return {key: value for each in findings if each.status == "failed" for key, value in each.changes.items()}


def wired_with(*faults):
    return miswired(STATION, map(parse_fault, faults))
