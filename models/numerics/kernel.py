"""The Gaussian kernel."""

from collections.abc import Iterator

import numpy as np

from riskplane.models.arrays import Floats

# Enough rows for BLAS to reach its speed, and few enough for a block to stay in the CPU's cache.
BLOCK_ROWS = 2048


def row_blocks(count: int) -> Iterator[slice]:
    """Slices that cover `count` rows, so that no (rows, landmarks) temporary is ever whole."""
    return (slice(start, start + BLOCK_ROWS) for start in range(0, count, BLOCK_ROWS))


def gaussian_kernel(rows: Floats, landmarks: Floats, gamma: float) -> Floats:
    """k(x, l) = exp(-gamma |x - l|^2), of shape (rows, landmarks)."""
    # Expanding the square cancels badly far from the origin, so move the origin to the data.
    origin = landmarks.mean(axis=0)
    rows, landmarks = rows - origin, landmarks - origin
    # -gamma |x - l|^2 = (x, |x|^2, 1) . gamma (2 l, -1, -|l|^2): one product gives every exponent.
    left = np.column_stack([rows, _squared_norms(rows), np.ones(len(rows))])
    right = np.column_stack([2 * landmarks, -np.ones(len(landmarks)), -_squared_norms(landmarks)])
    exponents = left @ (gamma * right.T)
    np.minimum(exponents, 0.0, out=exponents)
    return np.exp(exponents, out=exponents)


def scale_gamma(rows: Floats, weight: Floats) -> float:
    """1 / (sum of the columns' variances): two typical rows then have a kernel value of e^-2."""
    mean = weight @ rows / weight.sum()
    spread = sum(weight[b] @ _squared_norms(rows[b] - mean) for b in row_blocks(len(rows)))
    return float(weight.sum() / spread) if spread > 0 else 1.0


def _squared_norms(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)
