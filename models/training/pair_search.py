"""Which pairs of amounts say something that their two fields do not say apart.

A booster of very small trees learns what each field says alone. Every candidate pair is then
ranked by the best split on it, given that booster's gradients.
"""

from itertools import combinations

import numpy as np
from scipy.special import expit

from riskplane.models.arrays import Floats, Integers
from riskplane.models.encoding.encodings import Encoding, tree_encoding
from riskplane.models.encoding.pairs import NO_PAIRS, RULES, with_pairs
from riskplane.models.estimators.gbdt import grow, start_booster
from riskplane.models.sampling.sample import Sample, totals

_MOST_ROWS_OF_AN_OUTCOME = 6_000
_MOST_FIELDS = 64
_FEW_VALUES = 4
_SHORTLIST = 150
_SMALL_TREES = {"num_leaves": 3, "learning_rate": 0.2, "lambda_l2": 5.0, "max_bin": 63}
_ROUNDS = 80
# The bins are finer in the tails, where the few borrowers who stand out are.
_QUANTILES = np.array([1, 3, 7, 13, 20, 30, 40, 50, 60, 70, 80, 87, 93, 97, 99]) / 100
_ROWS_FOR_QUANTILES = 1_500
_STEP, _RIDGE = 0.5, 5.0


def find_pairs(sample: Sample, most: int, seed: int) -> Integers:
    """Return up to `most` rows of (first field, second field, rule), the best first."""
    encoding = tree_encoding(sample.take(_subsample(sample, seed)), find_codes=False)
    if len(amounts := _amounts(encoding)) < 2:
        return NO_PAIRS
    columns, sample = encoding.training_columns(), encoding.sample
    booster = start_booster(encoding, _SMALL_TREES, threads=1)
    grow(booster, _ROUNDS)
    margins = np.array(booster.predict(columns, raw_score=True, num_threads=1))
    gains = booster.feature_importance("gain")
    amounts = sorted(sorted(amounts, key=lambda column: -gains[column])[:_MOST_FIELDS])
    pairs = [(*two, rule) for two in combinations(amounts, 2) for rule in range(len(RULES))]
    by_column = np.ascontiguousarray(columns.T)

    def bins_of(pair: tuple[int, int, int]) -> Integers:
        two = np.column_stack([by_column[pair[0]], by_column[pair[1]]])
        return _bins(with_pairs(two, np.array([[0, 1, pair[2]]]))[:, 2])

    derivatives = _derivatives(sample, margins)
    pairs.sort(key=lambda pair: -_gain(bins_of(pair), *derivatives))
    shortlist = {pair: bins_of(pair) for pair in pairs[:_SHORTLIST]}
    chosen: list[tuple[int, int, int]] = []
    while shortlist and len(chosen) < most:
        chosen.append(max(shortlist, key=lambda pair: _gain(shortlist[pair], *derivatives)))
        # Take a boosting step on this pair, so that the next must add something else.
        bins, (gradient, curvature) = shortlist.pop(chosen[-1]), derivatives
        margins += _STEP * (totals(bins, gradient) / (totals(bins, curvature) + _RIDGE))[bins]
        derivatives = _derivatives(sample, margins)
    found = np.array(chosen)
    found[:, :2] = encoding.encoder.fields[found[:, :2]]
    return found


def _subsample(sample: Sample, seed: int) -> Integers:
    """Return a subsample in random order. A rare outcome keeps all its rows."""
    rows = np.random.default_rng(seed).permutation(len(sample))
    is_bad = sample.outcome[rows] == 1
    place = np.where(is_bad, is_bad.cumsum(), (~is_bad).cumsum())
    return rows[place <= _MOST_ROWS_OF_AN_OUTCOME]


def _amounts(encoding: Encoding) -> list[int]:
    """Return the columns that may be paired. A pair would break a monotonic constraint."""
    sample = encoding.sample
    return [
        column
        for field, column in encoding.plain_numbers.items()
        if not sample.directions[field] and len(sample.tallies(field)[0].values) > _FEW_VALUES
    ]


def _bins(values: Floats) -> Integers:
    """Bin the values at quantiles. Null goes with the highest values."""
    known = np.sort(values[:_ROWS_FOR_QUANTILES])
    known = known[: np.searchsorted(known, np.nan)]
    edges = known[(_QUANTILES * len(known)).astype(int)] if len(known) else known
    # Counting the edges below is several times faster than a search among so few.
    return len(edges) - (np.ascontiguousarray(values) <= edges[:, None]).sum(axis=0, dtype=np.uint8)


def _derivatives(sample: Sample, margins: Floats) -> tuple[Floats, Floats]:
    """Return each row's log-likelihood gradient g = w (y - p) and curvature h = w p (1 - p)."""
    pd = expit(margins)
    return sample.weight * (sample.outcome - pd), sample.weight * pd * (1 - pd)


def _gain(bins: Integers, gradient: Floats, curvature: Floats) -> float:
    """Return the largest, over runs of bins, of G^2 / (H + 1) inside plus the same outside."""
    g, h = (np.append(0, totals(bins, slope).cumsum()) for slope in (gradient, curvature))
    inside_g, inside_h = np.tril(g[:, None] - g), np.tril(h[:, None] - h)
    return (inside_g**2 / (inside_h + 1) + (g[-1] - inside_g) ** 2 / (h[-1] - inside_h + 1)).max()
