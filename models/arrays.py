"""Names for the array types that signatures use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.signedinteger[Any]]
Booleans = NDArray[np.bool_]
Outcomes = NDArray[Any]
"""Integers that are positions among classes, or floats that are rates from 0 to 1."""
