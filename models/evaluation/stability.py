"""Whether applicants still look like the rows that a model was judged on.

PSI = sum (a - e) ln(a / e), over the actual and expected shares of each bin. With no drift it is
about chi2(bins - 1) (1/n + 1/m) for samples of n and m rows, so a fixed limit would raise false
alerts on small samples. A column has drifted when its PSI is both large and beyond chance.
"""

from typing import Self

import numpy as np
from scipy.special import chdtri

from riskplane.models.arrays import Floats, Integers
from riskplane.models.evaluation.bins import MISSING_BIN, OTHER_BIN, UNSEEN_BIN, Bins
from riskplane.models.evaluation.results import Result, effective_rows, weights_or_ones
from riskplane.models.features.schema import Field, InputSchema

MATERIAL_PSI = 0.10
FALSE_ALERT_RATE = 0.01
"""For all of a model's columns together. Sparse bins make the true rate somewhat higher."""
_MATERIAL_LOSS = 0.25
"""The part of a field's usable values that must go before that alone is an alert."""


class BinShare(Result):
    label: str
    expected: float
    actual: float
    psi: float


class Drift(Result):
    psi: float | None
    """None until there is a row to compare."""
    limit: float | None
    """The PSI above which this column has drifted, at these sample sizes."""
    drifted: bool
    emptied: bool = False
    """Many of the values have turned null or unseen. This is drift whatever the PSI."""
    bins: list[BinShare]


class Distribution(Result):
    """How the reference rows fall into one column's bins."""

    bins: Bins
    labels: tuple[str, ...]
    shares: tuple[float, ...]
    singleton_share: float = 0
    """The share of rows whose category occurs only once."""

    @classmethod
    def of(cls, bins: Bins, column: Floats, weight: Floats, names: tuple[str, ...] = ()) -> Self:
        shares = np.bincount(bins.assign(column), weight, bins.size) / weight.sum()
        singletons = 0.0
        if bins.kind == "category":
            codes, rows = np.unique(column[column >= 0], return_counts=True)
            singletons = weight[np.isin(column, codes[rows == 1])].sum() / weight.sum()
        return cls(
            bins=bins, labels=bins.labels(names), shares=shares.tolist(), singleton_share=singletons
        )

    def drift(self, counts: Integers, reference_rows: float, alpha: float) -> Drift:
        rows = int(counts.sum())
        if not rows:
            shares = np.array(self.shares)
            bins = self._shown(shares, 0 * shares, 0 * shares)
            return Drift(psi=None, limit=None, drifted=False, bins=bins)
        actual = counts / rows
        expected = self._expected(actual[UNSEEN_BIN])
        noise = 1 / rows + 1 / reference_rows

        terms = psi_terms(expected, actual, reference_rows, rows)
        occupied = int(np.count_nonzero(expected + actual))
        limit = max(MATERIAL_PSI, float(chdtri(max(occupied - 1, 1), alpha)) * noise)

        # In a field that was often null already, losing half of the rest barely moves the PSI.
        was, now = (_usable_and_not(shares) for shares in (expected, actual))
        emptied = bool(
            now[0] < (1 - _MATERIAL_LOSS) * was[0]
            and psi_terms(was, now, reference_rows, rows).sum() > chdtri(1, alpha) * noise
        )
        return Drift(
            psi=terms.sum(),
            limit=limit,
            drifted=bool(terms.sum() > limit) or emptied,
            emptied=emptied,
            bins=self._shown(expected, actual, terms),
        )

    def _expected(self, unseen_now: float) -> Floats:
        """The reference shares, allowing for the new categories that a long tail always brings.

        Training saw every category of its own rows. By Good and Turing's estimate, fresh rows
        have a new one about as often as training had one that occurred once.
        """
        expected = np.array(self.shares)
        allowed = min(unseen_now - expected[UNSEEN_BIN], self.singleton_share, expected[OTHER_BIN])
        if allowed > 0:
            expected[OTHER_BIN] -= allowed
            expected[UNSEEN_BIN] += allowed
        return expected

    def _shown(self, expected: Floats, actual: Floats, terms: Floats) -> list[BinShare]:
        return [
            BinShare(label=self.labels[i], expected=expected[i], actual=actual[i], psi=terms[i])
            for i in self.bins.reading_order()
            if expected[i] or actual[i]
        ]


class Stability(Result):
    score: Drift
    fields: dict[str, Drift]


class Reference(Result):
    """The score and each field, on rows that the model was not fitted on.

    The score is the log-odds of default or, for a rating model, the likeliest grade's position.
    """

    rows: float
    """The effective number, if the rows were weighted."""
    score: Distribution
    fields: dict[str, Distribution]

    @classmethod
    def build(
        cls, schema: InputSchema, matrix: Floats, log_odds: Floats, weight: Floats | None = None
    ) -> Self:
        weight = weights_or_ones(weight, len(matrix))
        log_odds = log_odds.reshape(len(matrix), -1)
        if log_odds.shape[1] == 1:
            scores = log_odds[:, 0]
            score_bins = Bins.of_scores(scores)
        else:
            scores = log_odds.argmax(axis=1).astype(np.float64)
            score_bins = Bins(kind="number", values=tuple(range(log_odds.shape[1])))
        return cls(
            rows=effective_rows(weight),
            score=Distribution.of(score_bins, scores, weight),
            fields={
                field.name: _distribution(field, np.ascontiguousarray(column), weight)
                for field, column in zip(schema.fields, matrix.T, strict=True)
            },
        )

    @property
    def size(self) -> int:
        """The length of a vector of counts."""
        return sum(column.bins.size for column in self._columns)

    def positions(self, matrix: Floats, scores: Floats) -> Integers:
        """(rows, 1 + fields): where each row's score and fields fall in a vector of counts."""
        columns = zip(self._columns, (scores, *matrix.T), self._starts, strict=True)
        return np.column_stack([start + c.bins.assign(values) for c, values, start in columns])

    def count(self, matrix: Floats, scores: Floats) -> Integers:
        """The rows in every bin of every column. Counts of separate batches add up."""
        return np.bincount(self.positions(matrix, scores).ravel(), minlength=self.size)

    def compare(self, counts: Integers) -> Stability:
        # Bonferroni: each column is a further chance of a false alert.
        alpha = FALSE_ALERT_RATE / len(self._columns)
        score, *fields = (
            column.drift(part, self.rows, alpha)
            for column, part in zip(self._columns, np.split(counts, self._starts[1:]), strict=True)
        )
        return Stability(score=score, fields=dict(zip(self.fields, fields, strict=True)))

    @property
    def _columns(self) -> list[Distribution]:
        return [self.score, *self.fields.values()]

    @property
    def _starts(self) -> Integers:
        return np.cumsum([0, *(column.bins.size for column in self._columns[:-1])])


def psi_terms(expected: Floats, actual: Floats, expected_rows: float, actual_rows: float) -> Floats:
    """Each bin's (a - e) ln(a / e).

    An empty bin is given half a row, to keep the logarithm finite, but never more than the
    other side's share: a bin too rare to turn up in a small sample is no sign of drift.
    """
    e = np.where(expected > 0, expected, np.minimum(0.5 / expected_rows, actual))
    a = np.where(actual > 0, actual, np.minimum(0.5 / actual_rows, expected))
    return (a - e) * np.log(np.divide(a, e, out=np.ones_like(a), where=e > 0))


def _usable_and_not(shares: Floats) -> Floats:
    return np.array([shares[:UNSEEN_BIN].sum(), shares[UNSEEN_BIN] + shares[MISSING_BIN]])


def _distribution(field: Field, column: Floats, weight: Floats) -> Distribution:
    if field.kind == "category":
        return Distribution.of(Bins.of_categories(column), column, weight, field.categories)
    return Distribution.of(Bins.of_numbers(column, field.special_codes), column, weight)
