"""What is left of an SVM once it is fitted."""

from dataclasses import dataclass

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.numerics.kernel import gaussian_kernel, row_blocks


@dataclass(frozen=True, eq=False)
class Expansion:
    """Planes f(x) = k(x, landmarks) @ weights + intercepts, or x @ weights + intercepts."""

    landmarks: Floats | None  # (landmarks, features); None for the linear kernel
    gamma: float
    weights: Floats  # (landmarks or features, planes)
    intercepts: Floats  # (planes,)

    def margins(self, rows: Floats) -> Floats:
        """Every plane's value at every row, of shape (rows, planes)."""
        if self.landmarks is None:
            return rows @ self.weights + self.intercepts
        values = np.empty((len(rows), len(self.intercepts)))
        for block in row_blocks(len(rows)):
            values[block] = gaussian_kernel(rows[block], self.landmarks, self.gamma) @ self.weights
        return values + self.intercepts

    def norms(self) -> Floats:
        """The length of each plane's normal: |w|, or sqrt(w' K(L, L) w) with a kernel."""
        image = self.weights
        if self.landmarks is not None:
            image = gaussian_kernel(self.landmarks, self.landmarks, self.gamma) @ self.weights
        # The floor keeps the distance to a flat plane finite.
        return np.sqrt(np.maximum((self.weights * image).sum(axis=0), 1e-24))
