"""The map from a row x to its features z, and the matrix Z of a whole table's features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from riskplane.models.arrays import Floats, Integers
from riskplane.models.numerics.kernel import Expansion, gaussian_kernel, row_blocks

# Z is kept up to this size. Beyond it, each product computes the blocks of Z that it needs.
MAX_STORED_BYTES = 256 * 2**20


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """z = (x, 1), or kernel columns (k(x, L), 1), or Nystrom features (k(x, L) T, 1)."""

    landmarks: Floats | None = None
    gamma: float = 0.0
    whitening: Floats | None = None

    @classmethod
    def nystrom(cls, landmarks: Floats, gamma: float) -> Self:
        """Return the map under which |w| is the function's norm in the kernel's space (RKHS)."""
        # K(L, L) = U E U',  T = U E^(-1/2), without the directions that are only rounding error
        values, vectors = eigh(gaussian_kernel(landmarks, landmarks, gamma), driver="evd")
        kept = values > 1e-10 * values[-1]
        return cls(landmarks, gamma, vectors[:, kept] / np.sqrt(values[kept]))

    def __call__(self, rows: Floats) -> Floats:
        if self.landmarks is not None:
            rows = gaussian_kernel(rows, self.landmarks, self.gamma)
        if self.whitening is not None:
            rows = rows @ self.whitening
        return np.column_stack([rows, np.ones(len(rows))])

    def expansion(self, planes: Floats) -> Expansion:
        """Return the functions x -> z(x) @ planes, for planes of shape (width, n_planes)."""
        weights = planes[:-1] if self.whitening is None else self.whitening @ planes[:-1]
        return Expansion(self.landmarks, self.gamma, weights, planes[-1])


class Design:
    """Z, of shape (rows, width), offered only as the products that solvers need."""

    def __init__(self, feature_map: FeatureMap, rows: Floats) -> None:
        self.feature_map = feature_map
        self.width = feature_map(rows[:1]).shape[1]
        self._rows = rows
        self._stored: Floats | None = None
        if len(rows) * self.width * rows.itemsize <= MAX_STORED_BYTES:
            self._stored = np.empty((len(rows), self.width))
            for block in row_blocks(len(rows)):
                self._stored[block] = feature_map(rows[block])

    def __len__(self) -> int:
        return len(self._rows)

    def take(self, index: Integers) -> Floats:
        """Return a copy of Z[index]."""
        return self.feature_map(self._rows[index]) if self._stored is None else self._stored[index]

    def subset(self, index: Integers) -> "Design":
        return Design(self.feature_map, self._rows[index])

    def times(self, planes: Floats) -> Floats:
        """Return Z @ planes, for one plane of shape (width,) or for (width, n_planes)."""
        if self._stored is not None:
            return self._stored @ planes
        expansion = self.feature_map.expansion(planes.reshape(self.width, -1))
        return expansion.margins(self._rows).reshape(len(self), *planes.shape[1:])

    def row_sum(self, weight: Floats) -> Floats:
        """Return Z' weight, of shape (width,). Rows of zero weight cost next to nothing."""
        index = np.flatnonzero(weight)
        # Gathering a row costs several times as much as multiplying it by zero.
        if self._stored is not None and len(index) > len(self) // 4:
            return weight @ self._stored
        total = np.zeros(self.width)
        for block in row_blocks(len(index)):
            total += weight[index[block]] @ self.take(index[block])
        return total

    def gram(self, weight: Floats) -> Floats:
        """Return Z' diag(weight) Z for weights of either sign. Zero weights cost nothing."""
        total = np.zeros((self.width, self.width))
        for sign in (1.0, -1.0):
            index = np.flatnonzero(sign * weight > 0)
            for block in row_blocks(len(index)):
                # Written as A'A, the product takes BLAS's symmetric routine and half the time.
                scaled = self.take(index[block])
                scaled *= np.sqrt(sign * weight[index[block], None])
                total += sign * (scaled.T @ scaled)
        return total
