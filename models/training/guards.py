"""Columns whose values rule them out, and columns that are too good to be true."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from riskplane.models.arrays import Floats
from riskplane.models.features.names import names_an_identifier
from riskplane.models.features.sample import Sample, Tally
from riskplane.models.features.table import unnamed

_SUSPECT_AUC = 0.92
_SUSPECT_PURITY = 0.99
_SUSPECT_COVERAGE = 0.15
_CHANCE = 1e-9
_LEAST_ROWS_PER_VALUE = 20


def why_unusable(column: pl.Series, *, vouched_for: bool) -> str | None:
    """Why a column cannot be scored, if it cannot. One that the caller vouches for is no id."""
    known = unnamed(column).drop_nulls()
    distinct = known.n_unique()
    if not distinct:
        return "empty"
    if distinct == 1 and not column.has_nulls():
        return "constant"
    if not vouched_for and _is_identifier(column.name, known, distinct):
        return "an identifier"
    return None


def _is_identifier(name: str, known: pl.Series, distinct: int) -> bool:
    if distinct < 30:
        return False
    unique_share = distinct / len(known)
    # A customer's id repeats, so the name counts too. `days_since_id_change` is no id.
    named = names_an_identifier(name, anywhere=unique_share > 0.95)
    if known.dtype == pl.String:
        return unique_share > (0.2 if named else 0.9)
    values = known.to_numpy()
    if (values != np.floor(values)).any():
        return False
    # Amounts that were this tightly packed would repeat; serial numbers do not.
    serial = unique_share == 1 and np.ptp(values) < len(values) * min(len(values) / 20, 10)
    return bool(serial or (named and unique_share > 0.2))


def leak_warnings(sample: Sample) -> Iterator[str]:
    """A sentence for each field that seems to have been recorded after the outcome."""
    for field, described in enumerate(sample.fields):
        if sign := _sign_of_leak(sample, field):
            yield (
                f"'{described.name}' may give the outcome away: {sign}. If it is not known when "
                "the applicant is scored, exclude it and train again before trusting any figure."
            )


def _sign_of_leak(sample: Sample, field: int) -> str | None:
    ordinary, odd = sample.tallies(field)
    if sample.outputs == 1:
        for where, rows, defaults in _subsets(sample, field, ordinary, odd):
            if sign := _one_sided(sample, rows, defaults):
                return f"where it is {where}, {sign}"
    if not len(ordinary.values):
        return None
    if sample.outputs > 1:
        return _predicts_grade(sample, ordinary)
    if sample.fields[field].kind == "number":
        area = _auc(ordinary.weight, ordinary.risk)
        area = max(area, 1 - area) if ordinary.weight.sum() > sample.weight.sum() / 2 else 0.5
    else:
        area = _category_auc(ordinary, odd)
    if area >= _SUSPECT_AUC and sample.rarer_weight >= _LEAST_ROWS_PER_VALUE:
        return f"by itself it has an AUC of {area:.2f}"
    return None


def _subsets(
    sample: Sample, field: int, ordinary: Tally, odd: Tally
) -> Iterator[tuple[str, float, float]]:
    """The ways in which an after-the-fact column marks rows, each with its rows and defaults."""
    null = np.isnan(odd.values)
    rows, defaults = odd.weight[null].sum(), odd.risk[null].sum()
    yield "missing", rows, defaults
    yield "filled in", sample.weight.sum() - rows, sample.weight @ sample.risk - defaults
    if categories := sample.fields[field].categories:
        for code in np.argsort(-ordinary.weight, kind="stable")[:50]:
            name = categories[int(ordinary.values[code])]
            yield f"'{name}'", ordinary.weight[code], ordinary.risk[code]
    else:
        zero = ordinary.values == 0
        yield "zero", ordinary.weight[zero].sum(), ordinary.risk[zero].sum()
        yield "not zero", ordinary.weight[~zero].sum(), ordinary.risk[~zero].sum()


def _one_sided(sample: Sample, rows: float, defaults: float) -> str | None:
    """Whether these rows hold a good part of one outcome and next to none of the other."""
    total = sample.weight.sum()
    for name, count, rate in (
        ("bad", defaults, sample.mean_risk),
        ("good", rows - defaults, 1 - sample.mean_risk),
    ):
        # Purity is relative to the other outcome's rate: where 1% default, 99% good is nothing.
        pure = rows - count <= (1 - _SUSPECT_PURITY) * (1 - rate) * rows
        if pure and count >= _SUSPECT_COVERAGE * rate * total and rate**count < _CHANCE:
            return f"{count:,.0f} of {rows:,.0f} rows are {name}"
    return None


def _auc(weight: Floats, defaults: Floats) -> float:
    """Of entries in ascending order, with ties counted half."""
    goods = weight - defaults
    pairs = defaults.sum() * goods.sum()
    return float(defaults @ (np.cumsum(goods) - goods / 2) / pairs) if pairs > 0 else 0.5


def _category_auc(ordinary: Tally, odd: Tally) -> float:
    # Rare categories would rank their own few rows perfectly, so they are taken as one.
    rare = ordinary.weight < _LEAST_ROWS_PER_VALUE
    weight, risk = (
        np.concatenate([known[~rare], [known[rare].sum()], null])
        for known, null in ((ordinary.weight, odd.weight), (ordinary.risk, odd.risk))
    )
    order = np.argsort(risk / np.maximum(weight, 1e-12))
    return _auc(weight[order], risk[order])


def _predicts_grade(sample: Sample, ordinary: Tally) -> str | None:
    """The share of the grades' variance that lies between bins too large to fit it by chance."""
    tally = ordinary.pooled(ordinary.quantile_bins(min(len(sample) // 5, 100)))
    between = tally.weight @ (tally.risk / tally.weight - sample.mean_risk) ** 2
    explained = between / (sample.weight.sum() * sample.risk_variance)
    return f"by itself it explains {explained:.0%} of the grades" if explained > 0.95 else None
