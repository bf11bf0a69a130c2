"""The buzz that frees the plates before the encoders are zeroed."""

import time

import numpy as np
import pytest

import controller
import hil
from controller.config import load_config
from controller.design import design_of, under_envelope
from hil.drivers.sim import SimDriver
from hil.runs.verify import verify
from hil.simulation.reference_rigs import REFERENCE_RIGS, on_rig
from hil.simulation.rollout import Rollout
from hil.station.shake_down import LEFT_OF_GRIP, TIMES_GRIP, buzz_n

STUCK_M = 0.00105
STICKY = load_config(
    simulation={"friction_n": 1.0},
    uncertainty={"friction_n": 1.1, "off_balance_n": 1.1},
    calibration={"shake_down": {"force_n": 2.75, "off_balance_n": 0.22, "wheel_force_n": 0}},
)


class Stuck(SimDriver):
    def open(self):
        self.plants.stick(STUCK_M)
        super().open()


@pytest.mark.parametrize("name", REFERENCE_RIGS)
def test_friction_holds_under_a_tenth_of_what_it_did(name):
    rig = on_rig(load_config(), name)
    true, plant = rig.simulation, rig.simulated_plant
    grip_n = true.friction_n * (1 + true.breakaway_share) + true.guide_friction_n
    config = load_config(
        STICKY, calibration={"shake_down": {"force_n": TIMES_GRIP * grip_n / plant.force_gain}}
    )
    stuck_m = np.array([-1, -0.4, 0.7, 1]) * grip_n / plant.spring_n_per_m
    supervisor = controller.load(config, None, episodes=4, known_road=True)
    plants = Rollout(supervisor, np.zeros(1), [rig] * 4, stuck_m=stuck_m).plants
    assert np.abs(plants.state[:, 0]).max() * plant.spring_n_per_m < LEFT_OF_GRIP / 2 * grip_n
    assert not plants.readings_m.any()


def test_a_run_then_measures_from_balance_and_verifies(tmp_path):
    with hil.Session(STICKY, driver=Stuck) as session:
        unshaken = load_config(
            STICKY, calibration={"shake_down": None}, gate={"withdraw_on_model_error": False}
        )
        # An LQR that holds the travel hard must not hold it at the old zero.
        holding = load_config(STICKY, lqr={"gain": [2000, 60, 0, -10]})
        runs = [
            session.run(config, policy=None, duration_s=0.5, out=tmp_path / str(index), report=False)
            for index, config in enumerate([unshaken, STICKY, holding])
        ]
    off_m = [np.abs(run["travel_m"] - run["true_travel_m"]).max() for run in runs]
    assert off_m[0] == pytest.approx(STUCK_M, rel=0.02) and max(off_m[1:]) < 0.1 * STUCK_M
    assert runs[1].ok and runs[1]["tick"][0] == 0 and verify(runs[1]).ok


def test_a_simulation_is_judged_by_the_bounds_that_its_gate_counted_on(tmp_path):
    rubbing = load_config(
        STICKY,
        simulation={"friction_n": 0, "guide_friction_n": 0.1},
        uncertainty={"friction_n": 0, "body_force_n": 0.15, "wheel_force_n": 0.45},
        gate={"jitter_ticks": 0},
    )
    with hil.Session(policy=None, duration_s=0.5, out=tmp_path, report=False) as session:
        shaken, unshaken = (
            str(session.run(config).outcome.certificate.reasons)
            for config in (rubbing, load_config(rubbing, calibration={"shake_down": None}))
        )
    assert "passed `uncertainty` by 0.1 N" in shaken and "`uncertainty`" not in unshaken


def test_a_slow_buzz_is_not_taken_for_a_hang(tmp_path, monkeypatch):
    class Slow(SimDriver):
        def read(self):
            time.sleep(0.003 * (100 < self.rig.tick < 1000))
            return super().read()

    monkeypatch.setattr("hil.session.watch.HUNG_S", 1.5)
    assert hil.run(STICKY, driver=Slow, policy=None, duration_s=0.1, out=tmp_path, report=False).ok


def test_only_a_gate_on_a_known_road_counts_on_it():
    assert design_of(STICKY).assumptions.off_balance_n.max() == 0.22
    bare, unshaken = map(under_envelope, [STICKY, load_config(STICKY, calibration={"shake_down": None})])
    assert bare.shake_down is None and design_of(bare).key == design_of(unshaken).key


def test_the_buzz_keeps_to_its_size_and_ends_at_rest():
    force_n = buzz_n(STICKY)
    assert 2.5 < np.abs(force_n).max() <= 2.75 and not force_n[-99:].any() and abs(force_n.mean()) < 0.01
