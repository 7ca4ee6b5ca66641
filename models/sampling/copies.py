"""Rows that are copies of one another, as oversampling makes them.

They count as one borrower. Otherwise they would be validated on themselves, and their shared
outcome would make every amount look like a code.
"""

import numpy as np

from riskplane.models.arrays import Floats, Integers

_FEW_COPIES = 5
_MANY_PROFILES, _HARDLY_ANY = 1_000, 0.005


def borrowers(matrix: Floats, outcome: Integers) -> Integers:
    """A number for each row, from 0, which its copies share."""
    # Any fixed odd multipliers make a hash of the bits; one column at a time keeps memory flat.
    key = np.zeros(len(matrix), dtype=np.uint64)
    for column in matrix.T:
        key ^= np.nan_to_num(column, nan=np.inf).view(np.uint64)
        key *= np.uint64(0x9E3779B97F4A7C15)
        key ^= key >> np.uint64(29)
    _, firsts, units, sizes = np.unique(
        key, return_index=True, return_inverse=True, return_counts=True
    )
    # Equal rows are different borrowers, and not copies, where the fields are few and coarse or
    # where one profile, such as an empty credit file, is very common. Copies share their outcome.
    common = sizes > max(_FEW_COPIES, len(matrix) // 100)
    mixed = np.zeros(len(sizes), dtype=bool)
    mixed[units[outcome != outcome[firsts][units]]] = True
    is_copied_whole = len(sizes) >= _MANY_PROFILES and mixed.mean() < _HARDLY_ANY
    coarse = 3 * len(sizes) < len(matrix) and not is_copied_whole
    apart = (coarse | common & (mixed | (sizes > len(matrix) // 10)))[units]
    units[apart] = len(sizes) + np.arange(apart.sum())
    return np.unique(units, return_inverse=True)[1]
