"""The array types that signatures use."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Episodes = int | slice | Indices | NDArray[np.bool_]  # picks episodes out of a batch
