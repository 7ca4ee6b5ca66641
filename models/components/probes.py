"""Every kind of tree split as the one test `probe <= threshold`.

A probe is a column prepared for the splits that read it in one way. A missing value becomes
-inf to go left or NaN to go right, and a set of categories becomes 0 inside it and 1 outside.
Probes are computed once a row, so the loops over splits have no special cases.
"""

import numpy as np

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.compiling import compiled

# These codes are stored in artifacts: add new ones at the end.
NULL_IS_ZERO, NULL_LEFT, NULL_RIGHT, ZERO_LEFT, ZERO_RIGHT, IN_SET = range(6)

# LightGBM reads anything this small as zero. Its constant is a 32-bit float.
ZERO = float(np.float32(1e-35))


@compiled()
def fill_probes(
    encoded: Floats, row: int, probes: Integers, members: Booleans, readings: Floats
) -> None:
    """Write the value of each probe for one row into `readings`.

    A probe is (column, rule, start, size). Its set has each c < size with members[start + c].
    """
    for probe in range(len(probes)):
        x, rule = encoded[row, probes[probe, 0]], probes[probe, 1]
        if abs(x) <= ZERO:
            x = 0.0
        if rule == IN_SET:
            inside = -1 < x < probes[probe, 3] and members[probes[probe, 2] + int(x)]
            x = 1.0 - inside
        elif np.isnan(x) or (x == 0 and rule >= ZERO_LEFT):
            if rule == NULL_IS_ZERO:
                x = 0.0
            else:
                x = -np.inf if rule in (NULL_LEFT, ZERO_LEFT) else np.nan
        readings[probe] = x
