"""Columns such that a model which only rises with each of them keeps every field's shape.

A peak or a valley at k is two columns, of min(x, k) and of max(x, k). Null and each special code
stand where the ordinary values have the same default rate.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskplane.models.arrays import Floats
from riskplane.models.encoding import transforms
from riskplane.models.encoding.encoder import EncodedColumn
from riskplane.models.encoding.encodings import FEW_CATEGORIES, RANK_SCALE, Encoding, Feature
from riskplane.models.encoding.shape_finding import order_by_risk
from riskplane.models.fields.shapes import SLOPES, Shape
from riskplane.models.sampling.sample import Sample

_BENDS = (0.15, 0.5, 0.85)


@dataclass(frozen=True)
class ShapedEncodings:
    trees: Encoding
    additive: Encoding


def shaped_encodings(sample: Sample, shapes: Sequence[Shape]) -> ShapedEncodings:
    for_trees: list[Feature] = []
    additive: list[Feature] = []
    for field, shape in enumerate(shapes):
        if shape.shape == "unused" or len(sample.tallies(field)[0].values) < 2:
            trees = lines = _missing_features(sample, field)
        elif shape.shape == "ordered" or sample.fields[field].kind == "category":
            trees, lines = _label_features(sample, field, shape)
        else:
            trees, lines = _amount_features(sample, field, shape)
        direction = int(shape.shape != "free")
        for_trees += [replace(feature, direction=direction) for feature in trees]
        additive += [replace(feature, direction=direction) for feature in lines]
    nothing = [Feature(transforms.lookup(0, {}))]
    return ShapedEncodings(
        Encoding(sample, for_trees or nothing), Encoding(sample, additive or nothing)
    )


def _missing_features(sample: Sample, field: int) -> list[Feature]:
    """Encode only null and the special codes, for a field whose ordinary values say nothing."""
    _, special = sample.tallies(field)
    log_odds = transforms.sure_log_odds(sample, special)
    missing, codes = transforms.special_entries(sample, field, special, log_odds)
    return [Feature(transforms.lookup(field, codes, missing))] if log_odds.any() else []


def _amount_features(
    sample: Sample, field: int, shape: Shape
) -> tuple[list[Feature], list[Feature]]:
    """Return ranks for trees, and for the additive model the log-odds, ranks and ramps."""
    ordinary, special = sample.tallies(field)
    curve = transforms.log_odds_curve(sample, field, ordinary, special, shape)
    trees, lines = [], [Feature(curve)]
    for side in _sides(transforms.rank(sample, field, ordinary), shape):
        risks = np.interp(side.knots, curve.knots, curve.values)
        placed = _placed(curve, side.values, risks)
        trees.append(Feature(replace(side, missing=placed.missing, exact=placed.exact)))
        bends = np.quantile(side.values, _BENDS)
        ramps = [np.clip(2 * (side.values - bend), -0.5, 0.5) for bend in bends]
        for values in (side.values, *ramps):
            lines.append(Feature(replace(side, values=RANK_SCALE * (values - np.median(values)))))
    return trees, lines


def _sides(ranks: EncodedColumn, shape: Shape) -> Iterator[EncodedColumn]:
    """Yield the ranks on each side of a peak or valley, signed so that PD rises with them."""
    slopes = SLOPES.get(shape.shape, (1,))
    if shape.turn is None:
        yield replace(ranks, values=slopes[0] * ranks.values)
        return
    knots = np.union1d(ranks.knots, [shape.turn])
    for side, slope in zip((np.minimum, np.maximum), slopes, strict=True):
        values = np.interp(side(knots, shape.turn), ranks.knots, ranks.values)
        yield replace(ranks, knots=knots, values=slope * values)


def _label_features(
    sample: Sample, field: int, shape: Shape
) -> tuple[list[Feature], list[Feature]]:
    """Return the rank for trees, and for the additive model the log-odds and step functions."""
    known, _ = sample.tallies(field)
    log_odds = transforms.category_log_odds(sample, field)
    if shape.shape == "free":
        shape = order_by_risk(sample, field, known)
    order = shape.ordered_values(sample.fields[field]).tolist()
    if len(order) > FEW_CATEGORIES and not shape.stated:
        values = transforms.cross_fitted(transforms.category_log_odds, sample, field)
        alone = [Feature(log_odds, training_values=values)]
        return alone, alone
    rows = dict(zip(known.values.tolist(), known.weight.tolist(), strict=True))
    risks = shape.nearest(
        np.array([log_odds.exact.get(value, 0.0) for value in order]),
        np.array([rows.get(value, 1e-6) for value in order]),
    )
    log_odds = replace(log_odds, exact={**log_odds.exact, **dict(zip(order, risks, strict=True))})
    places = np.arange(len(order), dtype=np.float64)
    ranks = _placed(log_odds, places, risks)
    ranks = replace(ranks, exact={**ranks.exact, **dict(zip(order, places, strict=True))})
    starts = np.unique(np.linspace(1, len(order) - 1, FEW_CATEGORIES).round())
    return [Feature(ranks)], [Feature(log_odds), *(_step(ranks, start) for start in starts)]


def _step(ranks: EncodedColumn, start: float) -> Feature:
    return Feature(
        transforms.mapped(ranks, lambda place: np.where(place >= start, RANK_SCALE, 0.0))
    )


def _placed(log_odds: EncodedColumn, places: Floats, risks: Floats) -> EncodedColumn:
    """Map the column's log-odds to positions, by interpolating `places` against `risks`."""
    order = np.argsort(places, kind="stable")
    places = places[order]
    # The nudge makes a level stretch rise, so that each risk has one place.
    risks = np.maximum.accumulate(risks[order]) + 1e-9 * np.arange(len(order))
    beyond = places[0] - 1, places[-1] + 1
    return transforms.mapped(log_odds, lambda own: np.interp(own, risks, places, *beyond))
