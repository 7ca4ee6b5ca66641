"""Whether applicants still look like the rows that a model was validated on.

PSI = sum (a - e) ln(a / e), over the actual and expected shares of each bin. Small samples have a
large PSI by chance, so a column has drifted only when its PSI is both large and beyond chance.

Chance is measured by the two-sample G-test. With full bins G is PSI / (1/n + 1/m), the usual
chi-squared rule; with nearly empty ones that rule alerts too often and G does not.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.special import chdtrc, rel_entr

from riskplane.models.arrays import Floats, Integers
from riskplane.models.fields.schema import InputSchema
from riskplane.models.metrics.bins import MISSING_BIN, OTHER_BIN, UNSEEN_BIN, Bins
from riskplane.models.metrics.results import Result, effective_rows, weights_or_ones
from riskplane.models.policy import PointsScale

MATERIAL_PSI = 0.10
FALSE_ALERT_RATE = 0.01
"""The chance of any false alert, over all of a model's columns together."""
_MATERIAL_LOSS_OF_VALUES = 0.25
"""The share of a field's usable values whose loss is by itself an alert."""


class BinShare(Result):
    label: str
    expected: float
    actual: float
    psi: float


class Drift(Result):
    psi: float | None
    """None until there is a row to compare."""
    p_value: float | None
    """How often chance alone would move some column of the model this far."""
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
    runners_up: int = 0
    """Pooled categories that were nearly common enough for a bin of their own."""

    @classmethod
    def of(cls, bins: Bins, column: Floats, weight: Floats, names: tuple[str, ...] = ()) -> Self:
        shares = np.bincount(bins.assign(column), weight, bins.size) / weight.sum()
        singleton_share, runners_up = 0.0, 0
        if bins.kind == "category":
            codes, rows = np.unique(column[column >= 0], return_counts=True)
            singleton_share = weight[np.isin(column, codes[rows == 1])].sum() / weight.sum()
            if (named := np.isin(codes, bins.values)).any():
                runners_up = int((rows[~named] >= rows[named].min() / 2).sum())
        return cls(
            bins=bins,
            labels=bins.labels(names),
            shares=shares.tolist(),
            singleton_share=singleton_share,
            runners_up=min(runners_up, 2 * len(bins.values)),
        )

    def drift(self, counts: Floats, reference_rows: float, columns: int) -> Drift:
        rows = float(counts.sum())
        if not rows:
            shares = np.array(self.shares)
            bins = self._bin_shares(shares, 0 * shares, 0 * shares)
            return Drift(psi=None, p_value=None, drifted=False, bins=bins)

        def corrected_p_value(expected: Floats, actual: Floats, freedom: int) -> float:
            # Bonferroni: each column is a further chance of a false alert.
            statistic = _g_statistic(expected, actual, reference_rows, rows)
            return min(columns * float(chdtrc(freedom, statistic)), 1.0)

        actual = counts / rows
        expected = self._expected(actual[UNSEEN_BIN])
        terms = psi_terms(expected, actual, reference_rows, rows)
        # Some categories won their bin by luck and will fall back, so their rivals count too.
        freedom = max(int(np.count_nonzero(expected + actual)) - 1, 1) + self.runners_up
        p_value = corrected_p_value(expected, actual, freedom)

        # In a field that was often null already, losing half of the rest barely moves the PSI.
        was, now = _usable_and_not(expected), _usable_and_not(actual)
        shrank = bool(now[0] < (1 - _MATERIAL_LOSS_OF_VALUES) * was[0])
        emptied = shrank and corrected_p_value(was, now, 1) < FALSE_ALERT_RATE
        return Drift(
            psi=terms.sum(),
            p_value=p_value,
            drifted=emptied or bool(terms.sum() > MATERIAL_PSI and p_value < FALSE_ALERT_RATE),
            emptied=emptied,
            bins=self._bin_shares(expected, actual, terms),
        )

    def _expected(self, unseen_now: float) -> Floats:
        """Return the reference shares, allowing for the new categories that a long tail brings.

        Training saw every category of its own rows. By Good and Turing's estimate, fresh rows
        have a new one about as often as training had one that occurred once.
        """
        expected = np.array(self.shares)
        allowed = min(unseen_now - expected[UNSEEN_BIN], self.singleton_share, expected[OTHER_BIN])
        if allowed > 0:
            expected[OTHER_BIN] -= allowed
            expected[UNSEEN_BIN] += allowed
        return expected

    def _bin_shares(self, expected: Floats, actual: Floats, terms: Floats) -> list[BinShare]:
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

    The score is the output's `drift_scores`, such as the log-odds of default.
    """

    rows: float
    """The number of rows, or the effective number if they were weighted."""
    score: Distribution
    fields: dict[str, Distribution]

    @classmethod
    def build(
        cls,
        schema: InputSchema,
        matrix: Floats,
        scores: Floats,
        weight: Floats | None = None,
        score_bins: Bins | None = None,
    ) -> Self:
        """Describe the reference rows. Without `score_bins`, the scores are cut into tenths."""
        weight = weights_or_ones(weight, len(matrix))
        fields = {}
        for field, strided in zip(schema.fields, matrix.T, strict=True):
            column = np.ascontiguousarray(strided)
            bins = Bins.of_field(field, column)
            fields[field.name] = Distribution.of(bins, column, weight, field.categories)
        score = Distribution.of(score_bins or Bins.of_scores(scores), scores, weight)
        return cls(rows=effective_rows(weight), score=score, fields=fields)

    @property
    def size(self) -> int:
        """The length of a vector of counts."""
        return sum(column.bins.size for column in self._columns)

    def positions(self, matrix: Floats, scores: Floats) -> Integers:
        """Return where each row's score and fields fall in the counts, as (rows, 1 + fields)."""
        columns = zip(self._columns, (scores, *matrix.T), self._starts, strict=True)
        return np.column_stack([start + c.bins.assign(values) for c, values, start in columns])

    def count(self, matrix: Floats, scores: Floats, weight: Floats | None = None) -> Floats:
        """Return the weight in every bin of every column. Counts of separate batches add up."""
        positions = self.positions(matrix, scores)
        each = np.repeat(weights_or_ones(weight, len(matrix)), positions.shape[1])
        return np.bincount(positions.ravel(), each, self.size).astype(np.float64)

    def compare(self, counts: Integers | Floats) -> Stability:
        """Test for drift. Weighted counts must be scaled to their effective number of rows."""
        parts = np.split(counts.astype(np.float64), self._starts[1:])
        score, *fields = (
            column.drift(part, self.rows, 1 + len(self.fields))
            for column, part in zip(self._columns, parts, strict=True)
        )
        return Stability(score=score, fields=dict(zip(self.fields, fields, strict=True)))

    def in_points(self, scale: PointsScale) -> Self:
        """Return the same reference, with the score's bins labelled in points."""
        points = [f"{scale.score(edge):.1f}" for edge in self.score.bins.edges]
        if not points:
            return self
        between = [f"{low} to {high}" for high, low in pairwise(points)]
        return self.with_score_labels([f"{points[0]} and over", *between, f"under {points[-1]}"])

    def with_score_labels(self, first: Sequence[str]) -> Self:
        labels = (*first, *self.score.labels[len(first) :])
        return self.model_copy(update={"score": self.score.model_copy(update={"labels": labels})})

    @property
    def _columns(self) -> list[Distribution]:
        return [self.score, *self.fields.values()]

    @property
    def _starts(self) -> Integers:
        return np.cumsum([0, *(column.bins.size for column in self._columns[:-1])])


def psi_terms(expected: Floats, actual: Floats, m: float, n: float) -> Floats:
    """Return each bin's (a - e) ln(a / e), for m reference rows and n new ones.

    An empty bin is given half a row, to keep the logarithm finite, but never more than the
    other side's share: a bin too rare to turn up in a small sample is no sign of drift.
    """
    e = np.where(expected > 0, expected, np.minimum(0.5 / m, actual))
    a = np.where(actual > 0, actual, np.minimum(0.5 / n, expected))
    return (a - e) * np.log(np.divide(a, e, out=np.ones_like(a), where=e > 0))


def _g_statistic(expected: Floats, actual: Floats, m: float, n: float) -> float:
    """G = 2 sum [m e ln(e / p) + n a ln(a / p)], with p the share in both samples together."""
    pooled = (m * expected + n * actual) / (m + n)
    return max(2 * float((m * rel_entr(expected, pooled) + n * rel_entr(actual, pooled)).sum()), 0)


def _usable_and_not(shares: Floats) -> Floats:
    return np.array([shares[:UNSEEN_BIN].sum(), shares[UNSEEN_BIN] + shares[MISSING_BIN]])
