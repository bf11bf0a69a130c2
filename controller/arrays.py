"""The array type that signatures use."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
