"""The type of the arrays that pass between packages."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
