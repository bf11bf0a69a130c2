from types import SimpleNamespace

import numpy as np
import pytest

from controller.config import load_config
from hil.identification.experiment import excitation
from hil.identification.log import Signal, from_signals
from hil.simulation.plant import Plants
from hil.station.settings import load_station

BENCH = load_config()


def record(plant=(), *, friction_n=0.3, delay_ticks=1, duration_s=8, seed=0, inputs=None, push_n=None):
    """A rig's open-loop response to the experiment, or to `inputs(time_s)`, as its encoders read it.

    `push_n(travel_m)` is a force between the plates that the log does not show.
    """
    plant = BENCH.plant.model_dump() | dict(plant)
    rig = load_config(simulation={"plant": plant, "friction_n": friction_n, "delay_ticks": delay_ticks})
    cars = Plants([rig])
    time_s = np.arange(1000 * duration_s) / 1000
    if inputs:
        force_n, road_m = inputs(time_s)
    else:
        force_n, road = excitation(BENCH, load_station(), duration_s, seed)
        road_m = road.height_m
    states = np.zeros((len(time_s), 4))
    for tick in range(len(time_s) - 1):
        hidden_n = push_n(states[tick, 0]) if push_n else 0
        cars.advance(force_n[tick : tick + 1] + hidden_n, road_m[tick + 1 : tick + 2].copy())
        states[tick + 1] = cars.state[0]

    def counted(height_m, step_m):
        return np.round(height_m / step_m) * step_m

    body_m = counted(road_m + states[:, 0] + states[:, 2], 4.87e-6)
    wheel_m = body_m - counted(states[:, 0], 9.42e-6)
    return {
        "time": time_s,
        "force": force_n,
        "road": counted(road_m, 2.2e-6),
        "wheel": wheel_m,
        "body": body_m,
    }


def as_log(signals, rows=slice(None), **changes):
    signals = {name: values[rows] for name, values in (signals | changes).items()}
    time_s = signals.pop("time")
    return from_signals("test", {role: Signal(time_s, values) for role, values in signals.items()})


@pytest.fixture(scope="session")
def rigs():
    return SimpleNamespace(record=record, as_log=as_log, data_sheet=record())
