"""Loans counted by risk and outcome, in bounded space: enough to work out an AUC.

A cell's key packs two risks and the outcome: 30 bits, 30 bits and 1 bit. While there are few
cells, every risk keeps a cell of its own and the AUC is exact. Past `MAX_CELLS`, low bits of the
risks are dropped, which joins neighbouring cells. Sketches can be added and subtracted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.metrics.ranking import RankedRows

MAX_CELLS = 4096

# The layout of a key is part of the stored format.
_BITS = 30
_LEVELS = 2**_BITS - 1
_FURTHEST_RISK = 32


@dataclass(frozen=True)
class Sketch:
    keys: Integers
    counts: Integers
    dropped_bits: int = 0

    @classmethod
    def of(cls, defaulted: Booleans, *risks: Floats, signs: Integers | int = 1) -> Self:
        """Give each loan a cell, which `total` merges. It has one risk or two, as log-odds."""
        keys = _key(*map(_level, risks)) | defaulted
        return cls(keys, np.full_like(keys, signs))

    @classmethod
    def total(cls, sketches: Sequence[Self]) -> Self:
        keys = np.concatenate([sketch.keys for sketch in sketches])
        counts = np.concatenate([sketch.counts for sketch in sketches])
        dropped_bits = max(sketch.dropped_bits for sketch in sketches)
        while True:
            kept = _LEVELS >> dropped_bits << dropped_bits
            keys, cells = np.unique(keys & (_key(kept, kept) | 1), return_inverse=True)
            counts = np.bincount(cells, counts).astype(np.int64)
            keys, counts = keys[counts != 0], counts[counts != 0]
            if len(keys) <= MAX_CELLS:
                return cls(keys, counts, dropped_bits)
            dropped_bits += 1

    def ranked(self, *, second: bool = False) -> RankedRows:
        """Return the cells as rows, weighted by their counts and ranked by one of the two risks."""
        levels = self.keys >> (1 if second else 1 + _BITS) & _LEVELS
        return RankedRows.of(self.keys & 1, levels, self.counts.astype(np.float64))

    def bounds(self) -> tuple[Floats, Floats]:
        """Return each cell's lower bound (inclusive) and upper bound on its first risk."""
        levels = self.keys >> (1 + _BITS)
        return _risk(levels), _risk(levels + (1 << self.dropped_bits))


def _risk(level: Integers) -> Floats:
    return (2 * level / 2**_BITS - 1) * _FURTHEST_RISK


def _level(risk: Floats) -> Integers:
    position = (risk + _FURTHEST_RISK) / (2 * _FURTHEST_RISK)
    return np.clip(position * 2**_BITS, 0, _LEVELS).astype(np.int64)


def _key(first: Integers | int, second: Integers | int = 0) -> Integers:
    return np.bitwise_or(first << (1 + _BITS), second << 1, dtype=np.int64)
