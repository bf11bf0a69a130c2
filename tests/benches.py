"""Each driver on a simulated rig, and a bare loop to drive it with."""

from contextlib import ExitStack, closing, contextmanager

import numpy as np
from emulated import emulated
from quanser_sdk import stand_in_driver

from controller.config import load_config
from hil.drivers import Setup, create_driver
from hil.station.plate import servo_constants, servo_current_a
from hil.station.settings import load_station

CONFIG, STATION = load_config("bench"), load_station()
WATCHDOG_TICKS = 15


def setup_for(port=None, config=CONFIG, station=STATION):
    return Setup(config, station, WATCHDOG_TICKS * config.tick_s, port)


@contextmanager
def bench(name, *faults, **options):
    """Yields an open driver, and the simulated station behind it."""
    with ExitStack() as stack:
        if name == "quanser":
            driver = stand_in_driver(**options)(setup_for())
        elif name == "sim":
            driver = create_driver("sim", setup_for())
        else:
            options |= {"use_socket": True} if name == "socket" else {}
            rig = stack.enter_context(emulated(*faults, **options))
            driver = create_driver("serial", setup_for(rig.url))
            driver.emulated = rig
        stack.enter_context(closing(driver)).open()
        holder = {"quanser": lambda: driver.board, "sim": lambda: driver}.get(name, lambda: rig.emulator)
        yield driver, holder().rig


def drive(driver, road_m, damping_ns_per_m=20):
    """Servo the road plate under a skyhook damper. Returns the samples, [ticks, 6]."""
    wiring, tick_s = STATION.wiring, CONFIG.tick_s
    samples = []
    for command_m in road_m:
        sample = driver.read()
        last = samples[-1] if samples else sample._replace(tick=sample.tick - 1)
        elapsed_s = (sample.tick - last.tick) * tick_s
        body_mps = (sample.body_count - last.body_count) * wiring.body.m_per_count / elapsed_s
        road_now_m, road_last_m = (each.road_count * wiring.road.m_per_count for each in (sample, last))
        road_mps = (road_now_m - road_last_m) / elapsed_s
        current_a = servo_current_a(command_m, road_now_m, road_mps, *servo_constants(STATION))
        force_n = -damping_ns_per_m * body_mps
        driver.write(force_n / wiring.suspension_motor.n_per_v, current_a / wiring.road_motor.a_per_v)
        samples.append(sample)
    return np.array(samples)


def edge_m(ticks):
    """The vendor's 20 mm edge at 0.2 m/s and 20 m/s², then a rest."""
    speed_mps = np.interp(np.arange(ticks), [10, 20, 110, 120], [0, 0.2, 0.2, 0])
    return np.cumsum(speed_mps) * CONFIG.tick_s
