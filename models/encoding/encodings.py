"""The sets of columns that each family of estimators is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.encoding import transforms
from riskplane.models.encoding.encoder import EncodedColumn, Encoder
from riskplane.models.encoding.pairs import NO_PAIRS, with_pairs
from riskplane.models.fields.shapes import Shape
from riskplane.models.sampling.sample import Sample, Tally

FEW_CATEGORIES = 16
_LEAST_FLAGGED_ROWS = 5
# Beside log-odds, which are on the model's own scale, these make one penalty fair to all columns.
RANK_SCALE = 0.3
_FLAG_SCALE = 0.5
_DIRECTED = {0: Shape(shape="free"), 1: Shape(shape="increasing"), -1: Shape(shape="decreasing")}


@dataclass(frozen=True)
class Feature:
    column: EncodedColumn
    direction: int = 0
    """1 if the log-odds may only rise with the column, -1 if only fall."""
    categorical: bool = False
    training_values: Floats | None = None
    """Cross-fitted values to train on, where the column's own would leak the outcome."""

    def scaled(self, factor: float) -> Self:
        values = None if self.training_values is None else self.training_values * factor
        column = transforms.mapped(self.column, lambda own: own * factor)
        return replace(self, column=column, training_values=values)


class Encoding:
    """Features learned from a sample. For trees, `pairs` of number fields may follow them."""

    def __init__(
        self, sample: Sample, features: Sequence[Feature], pairs: Integers = NO_PAIRS
    ) -> None:
        self.sample = sample
        self.features = tuple(features)
        self.encoder = Encoder([feature.column for feature in features])
        self.directions = np.array([feature.direction for feature in features] + [0] * len(pairs))
        self.plain_numbers = {
            feature.column.field: position
            for position, feature in enumerate(features)
            if feature.column.mode == "identity" and not feature.categorical
        }
        """The column of each number field that is given as it is."""
        self.pairs = np.array(
            [(self.plain_numbers[a], self.plain_numbers[b], rule) for a, b, rule in pairs.tolist()],
            dtype=np.int64,
        ).reshape(-1, 3)

    def columns(self, matrix: Floats) -> Floats:
        return with_pairs(self.encoder.transform(matrix), self.pairs)

    def training_columns(self) -> Floats:
        columns = self.columns(self.sample.matrix)
        for position, feature in enumerate(self.features):
            if feature.training_values is not None:
                columns[:, position] = feature.training_values
        return columns


def smooth_encoding(sample: Sample) -> Encoding:
    """Encode for linear and kernel models: bounded columns, in which risk is nearly linear."""
    features: list[Feature] = []
    flagged: set[bytes] = set()
    for field, described in enumerate(sample.fields):
        ordinary, special = sample.tallies(field)
        indicators = _flags(sample, field, special, flagged)
        if described.kind == "category":
            features.append(_category_log_odds(sample, field))
            if len(described.categories) <= FEW_CATEGORIES:
                indicators += [Feature(transforms.flag(field, code)) for code in ordinary.values]
        elif len(ordinary.values):
            direction = sample.directions[field]
            ranks = Feature(transforms.rank(sample, field, ordinary), direction)
            curve = transforms.log_odds_curve(
                sample, field, ordinary, special, _DIRECTED[direction]
            )
            features += [ranks.scaled(RANK_SCALE), Feature(curve, abs(direction))]
        else:
            indicators = indicators or [Feature(transforms.flag(field, np.nan))]
        features += [indicator.scaled(_FLAG_SCALE) for indicator in indicators]
    return Encoding(sample, features)


def tree_encoding(sample: Sample, *, find_codes: bool, pairs: Integers = NO_PAIRS) -> Encoding:
    """Encode for trees: numbers as they are, and categories by risk and, if few, as sets.

    With `find_codes`, a number whose values behave like categories is also encoded as those.
    """
    features: list[Feature] = []
    flagged: set[bytes] = set()
    for field, described in enumerate(sample.fields):
        ordinary, special = sample.tallies(field)
        plain = transforms.identity(sample, field)
        if described.kind == "number":
            features.append(Feature(plain, sample.directions[field]))
            features += _flags(sample, field, special, flagged)
            if find_codes and not sample.directions[field] and transforms.acts_as_codes(ordinary):
                learn = transforms.value_residuals
                values = transforms.cross_fitted(learn, sample, field)
                features.append(Feature(learn(sample, field), training_values=values))
        elif len(described.categories) > FEW_CATEGORIES:
            share = Feature(transforms.category_share(field, ordinary))
            features += [_category_log_odds(sample, field), share]
        else:
            features.append(_category_log_odds(sample, field))
            if len(ordinary.values) + len(special.values) > 2:
                features.append(Feature(plain, categorical=True))
    return Encoding(sample, features, pairs)


def _flags(sample: Sample, field: int, special: Tally, flagged: set[bytes]) -> list[Feature]:
    """Flag null and each special code, unless `flagged` has a flag of the very same rows."""
    column, flags = sample.matrix[:, field], []
    for value in special.values[special.weight >= _LEAST_FLAGGED_ROWS].tolist():
        has_value = np.isnan(column) if np.isnan(value) else column == value
        if (rows := np.packbits(has_value).tobytes()) not in flagged:
            flagged.add(rows)
            flags.append(Feature(transforms.flag(field, value)))
    return flags


def _category_log_odds(sample: Sample, field: int) -> Feature:
    learn = transforms.category_log_odds
    many = len(sample.fields[field].categories) > FEW_CATEGORIES
    values = transforms.cross_fitted(learn, sample, field) if many else None
    return Feature(learn(sample, field), training_values=values)
