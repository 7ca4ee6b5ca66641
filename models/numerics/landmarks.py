"""The points that a kernel model measures every row against."""

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from riskplane.models.arrays import Floats

# Landmarks need only cover the data, so a rough clustering of a sample serves.
SAMPLED_ROWS_PER_CENTRE = 30
LLOYD_ITERATIONS = 10
# A smaller cluster's centre would put somebody's record, or nearly that, into the stored model.
MIN_ROWS_PER_CENTRE = 3


def cluster_centres(
    rows: Floats, weight: Floats, count: int, random: np.random.RandomState
) -> Floats:
    """At most `count` k-means centres, each the mean of several rows."""
    sample = random.permutation(np.flatnonzero(weight))[: SAMPLED_ROWS_PER_CENTRE * count]
    rows, weight = rows[sample], weight[sample]
    # Not k-means++, which seeks out the outliers that would end up alone in their clusters.
    seeds = random.permutation(np.unique(rows, axis=0))
    seeds = seeds[: max(1, min(count, len(rows) // (MIN_ROWS_PER_CENTRE + 1)))]
    clustering = KMeans(len(seeds), init=seeds, max_iter=LLOYD_ITERATIONS)
    # Threads add up their parts in any order, which would change the last bits from run to run.
    with threadpool_limits(1, user_api="openmp"):
        cluster = clustering.fit_predict(rows, sample_weight=weight)

    # The iteration stops early, so its centres are not yet the means of these clusters.
    totals = np.zeros_like(seeds)
    np.add.at(totals, cluster, weight[:, None] * rows)
    kept = np.flatnonzero(np.bincount(cluster) >= min(MIN_ROWS_PER_CENTRE, len(rows)))
    return totals[kept] / np.bincount(cluster, weight)[kept, None]
