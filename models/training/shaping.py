"""All the fields' shapes (monotonic constraints), which every model of a job shares.

A field's own default rates give its shape, with one exception. The other fields can mask a peak or
a valley: large balances look safe because they go with large limits, while at one limit both a tiny
and a large balance are risky. Such a turning point is taken where it has more evidence than the
field's own trend. A plain direction is never reversed this way, and a strong trend never gains a
turning point.
"""

import numpy as np
from scipy.special import expit

from riskplane.models.arrays import Floats
from riskplane.models.encoding import shape_finding, transforms
from riskplane.models.encoding.encoder import Encoder
from riskplane.models.encoding.encodings import FEW_CATEGORIES
from riskplane.models.encoding.shape_finding import BINS, find_shape, own_trend
from riskplane.models.estimators.logistic import fit_logistic
from riskplane.models.fields.shapes import Shape
from riskplane.models.sampling.sample import Sample, Tally, totals

_RIDGE = 3.0
_GAIN_OVER_A_DIRECTION = 7.0
_LEAST_EVIDENCE = 15.0


def find_shapes(sample: Sample) -> tuple[Shape, ...]:
    shapes = [find_shape(sample, field) for field in range(len(sample.fields))]
    columns = np.column_stack([_log_odds(sample, *numbered) for numbered in enumerate(shapes)])
    rising = np.ones(len(shapes), dtype=np.int64)
    line = fit_logistic(columns, sample.outcome, sample.weight, _RIDGE, rising)
    log_odds = columns @ line.coefficients + line.intercept
    for field, shape in enumerate(shapes):
        if sample.fields[field].kind == "number" and not (shape.stated or shape.order):
            of_others = log_odds - line.coefficients[field] * columns[:, field]
            shapes[field] = _masked_turning_point(sample, field, expit(of_others)) or shape
    return tuple(shapes)


def _log_odds(sample: Sample, field: int, shape: Shape) -> Floats:
    """Return the log-odds that the field alone gives each row."""
    ordinary, odd = sample.tallies(field)
    if shape.shape == "unused" or len(ordinary.values) < 2:
        return np.zeros(len(sample))
    if shape.order is None and sample.fields[field].kind == "number":
        column = transforms.log_odds_curve(sample, field, ordinary, odd, shape)
    elif len(ordinary.values) <= FEW_CATEGORIES:
        column = transforms.category_log_odds(sample, field)
    else:
        return transforms.cross_fitted(transforms.category_log_odds, sample, field)
    return Encoder([column]).transform(sample.matrix)[:, 0]


def _masked_turning_point(sample: Sample, field: int, pd: Floats) -> Shape | None:
    """Find a peak or valley that other fields mask. `pd` is what they predict for each row."""
    ordinary, _ = sample.tallies(field)
    if len(ordinary.values) < 3:
        return None
    bin_of_value, values = ordinary.quantile_bins(BINS), sample.matrix[:, field]
    known = ~np.isnan(values) & ~np.isin(values, sample.fields[field].special_codes)
    bin_of_row = bin_of_value[np.searchsorted(ordinary.values, values[known])]
    surplus = totals(bin_of_row, (sample.weight * (sample.outcome - pd))[known])
    variance = totals(bin_of_row, (sample.weight * pd * (1 - pd))[known]) + 1e-9
    # 4 v rows at an even rate have the variance v, so these bins hold the same evidence.
    own, rows = ordinary.pooled(bin_of_value), 4 * variance
    beside = Tally(own.values, rows, np.clip(rows / 2 + surplus, 0, rows))
    own, beside = (
        one.discounted(sample.design_effect * sample.dispersion) for one in (own, beside)
    )
    needed = max(
        shape_finding.best_direction(beside).evidence + _GAIN_OVER_A_DIRECTION, _LEAST_EVIDENCE
    )
    turn = shape_finding.turn_with(beside, needed)
    return turn.shape if turn and turn.evidence > own_trend(own).evidence else None
