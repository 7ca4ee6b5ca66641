"""Each field's shape, from its own default rates or from the analyst's word.

A field is looked at alone. Beside the others it might lean the other way, as bankruptcy does beside
a bureau score, and that is the very thing that a shape rules out. Evidence is in log-likelihood:

    sum over bins of  defaults ln p + goods ln(1 - p),   p the isotonic fit of the bins' rates
"""

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import chdtrc, ndtri, xlog1py, xlogy

from riskplane.models.arrays import Floats
from riskplane.models.features import transforms
from riskplane.models.features.sample import Sample, Tally
from riskplane.models.features.shapes import SLOPES, Shape, Trend
from riskplane.models.features.spelling import category_key

_BINS = 20
_SURE_Z = 2.5
_LEAST_DIFFERENCE = 0.08
_STEP_EVIDENCE = 6.0
# A turn must add half as much as the trend has, within these limits. Otherwise a few applicants
# with no stated income would make more income a risk.
_TURN_EVIDENCE = (6.0, 20.0)
_FEW_CODES = 30
_CODE_SIGNIFICANCE = 1e-6
_UNUSED = Shape(shape="unused")


def find_shapes(sample: Sample) -> tuple[Shape, ...]:
    return tuple(find_shape(sample, field) for field in range(len(sample.fields)))


def find_shape(sample: Sample, field: int) -> Shape:
    described = sample.fields[field]
    ordinary, _ = sample.tallies(field)
    stated = sample.stated_shapes.get(described.name)
    if isinstance(stated, list):
        if described.kind == "number":
            return Shape(shape="ordered", order=tuple(map(float, stated)), stated=True)
        codes = [int(described.category_codes[category_key(label)]) for label in stated]
        names = tuple(described.categories[code] for code in codes)
        return Shape(shape="ordered", order=names, stated=True)
    if stated in ("increasing", "decreasing", "free"):
        return Shape(shape=stated, stated=True)
    if len(ordinary.values) < 2:
        return _UNUSED
    if described.kind == "category":
        chance = chdtrc(len(ordinary.values) - 1, _chi_square(ordinary))
        return _if_real(order_by_risk(sample, field, ordinary), -ndtri(chance / 2), ordinary)
    bins = ordinary.pooled(ordinary.quantile_bins(_BINS))
    if stated is not None:
        return _best_turn(bins, stated)[1].model_copy(update={"stated": True})
    evidence, shape = _best_trend(bins)
    return order_by_risk(sample, field, ordinary) if _is_code(ordinary, evidence) else shape


def _best_trend(bins: Tally) -> tuple[float, Shape]:
    """With its gain in log-likelihood over a flat rate."""
    flat = _flat_likelihood(bins)
    rising, falling = (_likelihood(bins, _isotonic(bins, slope)) - flat for slope in (1, -1))
    gain, shape = (
        max(rising, falling),
        Shape(shape="increasing" if rising > falling else "decreasing"),
    )
    if gain < _STEP_EVIDENCE:
        shape = _if_real(shape, _trend_z(bins) * SLOPES[shape.shape][0], bins)
    needed = gain + np.clip(gain / 2, *_TURN_EVIDENCE)
    # No turn can gain more than the bins' own rates do, which spares most fields the search.
    if _likelihood(bins, bins.risk / bins.weight) - flat > needed:
        turns = [_best_turn(bins, "peak"), _best_turn(bins, "valley")]
        likelihood, turning = max(turns, key=lambda found: found[0])
        if likelihood - flat > needed:
            return likelihood - flat, turning
    return gain, shape


def _best_turn(bins: Tally, trend: Trend) -> tuple[float, Shape]:
    """Fit the two slopes on either side of every cut. The turn is the best fit's extreme."""
    before, after = SLOPES[trend]
    fits = [
        np.append(_isotonic(bins[:cut], before), _isotonic(bins[cut:], after))
        for cut in range(1, len(bins.values))
    ]
    rates = max(fits, key=lambda fit: _likelihood(bins, fit))
    extreme = before * rates == (before * rates).max()
    turn = bins[extreme].pooled(np.zeros(extreme.sum(), dtype=np.int64)).values[0]
    return _likelihood(bins, rates), Shape(shape=trend, turn=turn)


def _is_code(ordinary: Tally, trend_evidence: float) -> bool:
    """Whether whole numbers differ one from the next by more than their trend accounts for."""
    count = len(ordinary.values)
    if count < 4 or (ordinary.values % 1).any():
        return False
    if count > _FEW_CODES and not transforms.acts_as_codes(ordinary):
        return False
    beyond = _chi_square(ordinary) - 2 * trend_evidence
    return bool(
        beyond - count > 2 * trend_evidence and chdtrc(count - 1, beyond) < _CODE_SIGNIFICANCE
    )


def order_by_risk(sample: Sample, field: int, ordinary: Tally) -> Shape:
    risk = transforms.smoothed_log_odds(sample, ordinary, transforms.prior_rows(sample, ordinary))
    names = sample.fields[field].categories
    if not names:
        order = ordinary.values[np.argsort(risk, kind="stable")]
        return Shape(shape="ordered", order=tuple(order.tolist()))
    by_code = np.zeros(len(names))  # a category that these rows lack is average
    by_code[ordinary.values.astype(int)] = risk
    return Shape(shape="ordered", order=tuple(names[i] for i in np.argsort(by_code, kind="stable")))


def _if_real(shape: Shape, z: float, tally: Tally) -> Shape:
    """A lean of z standard errors counts if it is sure, or else more than one and large enough to
    matter. Few rows are sure of little, and to leave out all the rest would cost them dearly.
    """
    if z >= _SURE_Z:
        return shape
    defaults, rows = tally.risk.sum(), tally.weight.sum()
    # Between defaults and goods, in standard deviations: z sqrt(1 / defaults + 1 / goods)
    matters = z**2 * rows >= _LEAST_DIFFERENCE**2 * defaults * (rows - defaults)
    return shape.model_copy(update={"weak": True}) if z > 1 and matters else _UNUSED


def _chi_square(tally: Tally) -> float:
    """Pearson's: sum (defaults - n p)^2 / (n p (1 - p)), with p the pooled rate."""
    surplus, variance = _surplus(tally)
    return float((surplus**2 / variance).sum())


def _trend_z(bins: Tally) -> float:
    """Cochran and Armitage's, on ranks r: sum r (defaults - n p) / sqrt(sum r^2 n p (1 - p))."""
    surplus, variance = _surplus(bins)
    ranks = bins.ranks - 0.5
    return float(ranks @ surplus / np.sqrt(ranks**2 @ variance + 1e-12))


def _surplus(tally: Tally) -> tuple[Floats, Floats]:
    """Each entry's defaults beyond those at the pooled rate, and their variance under that rate."""
    rate = tally.risk.sum() / tally.weight.sum()
    return tally.risk - rate * tally.weight, tally.weight * max(rate * (1 - rate), 1e-12)


def _isotonic(bins: Tally, slope: int) -> Floats:
    return isotonic_regression(bins.risk / bins.weight, weights=bins.weight, increasing=slope > 0).x


def _likelihood(bins: Tally, rates: Floats | float) -> float:
    rates = np.clip(rates, 1e-12, 1 - 1e-12)
    return float((xlogy(bins.risk, rates) + xlog1py(bins.weight - bins.risk, -rates)).sum())


def _flat_likelihood(bins: Tally) -> float:
    return _likelihood(bins, bins.risk.sum() / bins.weight.sum())
