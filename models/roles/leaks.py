"""Target leakage: columns that predict the outcome too well to have been known before it."""

from collections.abc import Iterator, Sequence

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.sampling.sample import Sample, Tally

SUSPECT_AUC = 0.92
_SUSPECT_PURITY = 0.99
_SUSPECT_COVERAGE = 0.15
_SUSPECT_SHARE_OF_GRADES, _SUSPECT_SHARE_OF_RATES = 0.95, 0.8
_CHANCE = 1e-9
LEAST_ROWS_PER_VALUE = 20


def sign_of_leak(sample: Sample, field: int, classes: Sequence[str]) -> str | None:
    """Say why the field seems to have been recorded after the outcome, if it does."""
    ordinary, special = sample.tallies(field)
    if sample.output.link == "softmax":
        return _explains(sample, ordinary, _SUSPECT_SHARE_OF_GRADES, "the grades")
    for where, rows, defaults in _subsets(sample, field, ordinary, special):
        if sign := _one_sided(sample, rows, defaults, classes):
            return f"where it is {where}, {sign}"
    if not sample.output.has_classes:
        return _explains(sample, ordinary, _SUSPECT_SHARE_OF_RATES, "the variance of the rates")
    if not len(ordinary.values):
        return None
    if sample.fields[field].kind == "number":
        area = _auc(ordinary.weight, ordinary.risk)
        area = max(area, 1 - area) if ordinary.weight.sum() > sample.weight.sum() / 2 else 0.5
    else:
        area = _category_auc(ordinary, special)
    if area >= SUSPECT_AUC and sample.rarer_weight >= LEAST_ROWS_PER_VALUE:
        return f"by itself it has an AUC of {area:.2f}"
    return None


def _subsets(
    sample: Sample, field: int, ordinary: Tally, special: Tally
) -> Iterator[tuple[str, float, float]]:
    """Yield each way in which a leaking column may mark rows, with their count and defaults."""
    null = np.isnan(special.values)
    rows, defaults = special.weight[null].sum(), special.risk[null].sum()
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


def _one_sided(sample: Sample, rows: float, defaults: float, classes: Sequence[str]) -> str | None:
    """Say so if these rows hold a good part of one outcome and next to none of the other."""
    total = sample.weight.sum()
    for name, count, rate in (
        (classes[1], defaults, sample.mean_risk),
        (classes[0], rows - defaults, 1 - sample.mean_risk),
    ):
        # Purity is relative to the other outcome's rate: where 1% default, 99% good is nothing.
        pure = rows - count <= (1 - _SUSPECT_PURITY) * (1 - rate) * rows
        if pure and count >= _SUSPECT_COVERAGE * rate * total and rate**count < _CHANCE:
            return f"{count:,.0f} of {rows:,.0f} rows are {name}"
    return None


def _auc(weight: Floats, defaults: Floats) -> float:
    """Return the AUC of entries in ascending order, with ties counted half."""
    goods = weight - defaults
    pairs = defaults.sum() * goods.sum()
    return float(defaults @ (np.cumsum(goods) - goods / 2) / pairs) if pairs > 0 else 0.5


def _category_auc(ordinary: Tally, special: Tally) -> float:
    # Rare categories would rank their own few rows perfectly, so they are taken as one.
    rare = ordinary.weight < LEAST_ROWS_PER_VALUE
    weight, risk = (
        np.concatenate([known[~rare], [known[rare].sum()], null])
        for known, null in ((ordinary.weight, special.weight), (ordinary.risk, special.risk))
    )
    order = np.argsort(risk / np.maximum(weight, 1e-12))
    return _auc(weight[order], risk[order])


def _explains(sample: Sample, ordinary: Tally, suspect: float, what: str) -> str | None:
    """Test the share of the outcome's variance between bins too large to fit it by chance."""
    if not len(ordinary.values):
        return None
    tally = ordinary.pooled(ordinary.quantile_bins(min(len(sample) // 5, 100)))
    between = tally.weight @ (tally.risk / tally.weight - sample.mean_risk) ** 2
    explained = between / (sample.weight.sum() * sample.risk_variance)
    return f"by itself it explains {explained:.0%} of {what}" if explained > suspect else None
