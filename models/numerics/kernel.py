"""The Gaussian kernel, the landmarks that rows are measured against, and a fitted expansion."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import ThreadpoolController

from riskplane.models.arrays import Floats

# Enough rows for BLAS to reach its speed, and few enough for a block to stay in the CPU's cache.
BLOCK_ROWS = 2048
# Landmarks need only cover the data, so a rough clustering of a sample serves.
SAMPLED_ROWS_PER_CENTRE = 30
LLOYD_ITERATIONS = 10
# A smaller cluster's centre would put somebody's record, or nearly that, into the stored model.
MIN_ROWS_PER_CENTRE = 3
_OPENMP = ThreadpoolController().select(user_api="openmp")


def row_blocks(count: int) -> Iterator[slice]:
    """Yield slices that cover `count` rows, so that no (rows, landmarks) array is ever whole."""
    return (slice(start, start + BLOCK_ROWS) for start in range(0, count, BLOCK_ROWS))


def gaussian_kernel(rows: Floats, landmarks: Floats, gamma: float) -> Floats:
    """Return k(x, l) = exp(-gamma |x - l|^2), of shape (rows, landmarks)."""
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
    """Return 1 / (sum of the columns' variances), so two typical rows have a kernel of e^-2."""
    mean = weight @ rows / weight.sum()
    spread = sum(weight[b] @ _squared_norms(rows[b] - mean) for b in row_blocks(len(rows)))
    return float(weight.sum() / spread) if spread > 0 else 1.0


def _squared_norms(rows: Floats) -> Floats:
    return np.einsum("ij,ij->i", rows, rows)


def cluster_centres(
    rows: Floats, weight: Floats, count: int, random: np.random.RandomState
) -> Floats:
    """Return at most `count` k-means centres, each the mean of several rows."""
    sample = random.permutation(np.flatnonzero(weight))[: SAMPLED_ROWS_PER_CENTRE * count]
    rows, weight = rows[sample], weight[sample]
    # Not k-means++, which seeks out the outliers that would end up alone in their clusters.
    seeds = random.permutation(np.unique(rows, axis=0))
    seeds = seeds[: max(1, min(count, len(rows) // (MIN_ROWS_PER_CENTRE + 1)))]
    clustering = KMeans(len(seeds), init=seeds, max_iter=LLOYD_ITERATIONS)
    # Threads add up their parts in any order, which would change the last bits from run to run.
    with _OPENMP.limit(limits=1):
        cluster = clustering.fit_predict(rows, sample_weight=weight)

    # The iteration stops early, so its centres are not yet the means of these clusters.
    totals = np.zeros_like(seeds)
    np.add.at(totals, cluster, weight[:, None] * rows)
    kept = np.flatnonzero(np.bincount(cluster) >= min(MIN_ROWS_PER_CENTRE, len(rows)))
    return totals[kept] / np.bincount(cluster, weight)[kept, None]


@dataclass(frozen=True, eq=False)
class Expansion:
    """Planes f(x) = k(x, landmarks) @ weights + intercepts, or x @ weights + intercepts."""

    landmarks: Floats | None  # (landmarks, features); None for the linear kernel
    gamma: float
    weights: Floats  # (landmarks or features, planes)
    intercepts: Floats  # (planes,)

    def margins(self, rows: Floats) -> Floats:
        """Return every plane's value at every row, of shape (rows, planes)."""
        if self.landmarks is None:
            return rows @ self.weights + self.intercepts
        values = np.empty((len(rows), len(self.intercepts)))
        for block in row_blocks(len(rows)):
            values[block] = gaussian_kernel(rows[block], self.landmarks, self.gamma) @ self.weights
        return values + self.intercepts

    def norms(self) -> Floats:
        """Return the length of each plane's normal: |w|, or sqrt(w' K(L, L) w) with a kernel."""
        image = self.weights
        if self.landmarks is not None:
            image = gaussian_kernel(self.landmarks, self.landmarks, self.gamma) @ self.weights
        # The floor keeps the distance to a flat plane finite.
        return np.sqrt(np.maximum((self.weights * image).sum(axis=0), 1e-24))
