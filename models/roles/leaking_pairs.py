"""Two amounts that give the outcome away together, as what was repaid does beside what was lent.

Every difference of two fields, and of their logarithms, is screened on a few rows by how far it
sets the outcomes apart. A few products of matrices give that for all pairs at once:

    separation = |mean among defaults - mean among goods| / sqrt(the sum of the two variances)

The most separating are then held to the AUC at which a single column is suspected.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from riskplane.models.arrays import Booleans, Floats, Integers
from riskplane.models.encoding.pairs import DIFFERENCE, RATIO, RULES, with_pairs
from riskplane.models.metrics.ranking import auc
from riskplane.models.roles.leaks import LEAST_ROWS_PER_VALUE, SUSPECT_AUC
from riskplane.models.sampling.sample import Sample

_SCREENED_ROWS_OF_AN_OUTCOME = 250
_TESTED_ROWS_OF_AN_OUTCOME = 1_500
_SHORTLIST = 40
_MOST_PAIRS = 10


@dataclass(frozen=True)
class LeakingPair:
    fields: tuple[str, str]
    rule: str
    auc: float


def find_leaking_pairs(sample: Sample, known_leaks: Sequence[str], seed: int) -> list[LeakingPair]:
    """Return the worst pairs first, each with a new field. `known_leaks` are skipped."""
    fields = [
        (column, field)
        for column, field in enumerate(sample.fields)
        if field.kind == "number" and field.name not in known_leaks
    ]
    if len(fields) < 2:
        return []
    rows, place = _shuffled(sample.outcome, seed)
    is_bad = sample.outcome[rows] == 1
    amounts = sample.matrix[np.ix_(rows, np.array([column for column, _ in fields]))]
    for values, (_, field) in zip(amounts.T, fields, strict=True):
        values[np.isin(values, field.special_codes)] = np.nan

    @cache
    def alone(column: int) -> float:
        return _strength(amounts[:, column], is_bad)

    few, found = place <= _SCREENED_ROWS_OF_AN_OUTCOME, []
    for a, b, rule in _shortlist(amounts[few], is_bad[few]):
        two = np.ascontiguousarray(amounts[:, [a, b]])
        together = _strength(with_pairs(two, np.array([[0, 1, rule]]))[:, 2], is_bad)
        # Two strong fields add up to a stronger one, but a leak mends most of what each misses.
        if together >= SUSPECT_AUC and 1 - together < (1 - max(alone(a), alone(b))) / 2:
            found.append(LeakingPair((fields[a][1].name, fields[b][1].name), RULES[rule], together))
    pairs: list[LeakingPair] = []
    for pair in sorted(found, key=lambda pair: -pair.auc):
        if set(pair.fields) - {name for earlier in pairs for name in earlier.fields}:
            pairs.append(pair)
    return pairs[:_MOST_PAIRS]


def _shuffled(outcome: Integers, seed: int) -> tuple[Integers, Integers]:
    """Sample rows of each outcome, and return each one's rank, from 1, within its outcome."""
    rows = np.random.default_rng(seed).permutation(len(outcome))
    is_bad = outcome[rows] == 1
    place = np.where(is_bad, is_bad.cumsum(), (~is_bad).cumsum())
    kept = place <= _TESTED_ROWS_OF_AN_OUTCOME
    return rows[kept], place[kept]


def _shortlist(amounts: Floats, is_bad: Booleans) -> Iterator[tuple[int, int, int]]:
    known = ~np.isnan(amounts)
    sizes = np.sort(np.where(np.abs(amounts) > 0, np.abs(amounts), np.inf), axis=0)
    counts = np.isfinite(sizes).sum(axis=0)
    small, large = (
        np.nan_to_num(sizes[(share * counts).astype(int), np.arange(len(counts))], posinf=1)
        for share in (0.01, 0.99)
    )
    # Without these bounds, one huge amount or one zero would be all of a variance.
    clipped = np.clip(amounts, -large, large)
    logarithms = np.log(np.maximum(clipped, small))
    first, second = np.triu_indices(amounts.shape[1], 1)
    for rule, values in ((DIFFERENCE, clipped), (RATIO, logarithms)):
        (bad_mean, bad_variance), (good_mean, good_variance) = (
            _moments(values[rows], known[rows]) for rows in (is_bad, ~is_bad)
        )
        separation = np.abs(bad_mean - good_mean) / np.sqrt(bad_variance + good_variance + 1e-12)
        ranked = np.nan_to_num(separation[first, second])
        for index in np.argpartition(-ranked, min(_SHORTLIST, len(ranked) - 1))[:_SHORTLIST]:
            yield first[index], second[index], rule


def _moments(values: Floats, known: Booleans) -> tuple[Floats, Floats]:
    """Return the mean and variance of each column a less b where both are known. NaN if few."""
    x, has = np.where(known, values, 0), known.astype(np.float64)
    rows, sums, squares = has.T @ has, x.T @ has, (x**2).T @ has
    rows[rows < LEAST_ROWS_PER_VALUE] = np.nan
    mean = (sums - sums.T) / rows
    return mean, np.maximum((squares + squares.T - 2 * (x.T @ x)) / rows - mean**2, 0)


def _strength(values: Floats, is_bad: Booleans) -> float:
    """Return the AUC in its better direction, or 0.5 if too few rows have a value."""
    known = np.isfinite(values)
    if known.mean() <= 0.5 or np.bincount(is_bad[known], minlength=2).min() < LEAST_ROWS_PER_VALUE:
        return 0.5
    area = auc(is_bad[known], values[known])
    return max(area, 1 - area)
