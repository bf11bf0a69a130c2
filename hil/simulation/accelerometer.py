"""What the accelerometers of a batch read, once zeroing has taken out their bias."""

from collections.abc import Sequence

import numpy as np

from controller.arrays import Floats
from controller.config import Config
from hil.simulation.plant import Plants


class Accelerometers:
    """A tick old, as on the simulated station. All share one noise, so no episode depends on its batch."""

    def __init__(self, plants: Plants, rigs: Sequence[Config], seed: int) -> None:
        self._true_mps2, self._random = plants.outputs["body_accel_mps2"], np.random.default_rng([seed, 2])
        self._std_mps2 = np.array([rig.simulation.accel_noise_std_mps2 for rig in rigs])

    def read_mps2(self) -> Floats:
        return self._true_mps2 + self._std_mps2 * self._random.normal()
