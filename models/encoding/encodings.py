"""The sets of columns that each family of estimators is given.

A tree splits on one column at a time, so it needs many splits to draw a diagonal. A pair gives it
the diagonal as a column.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskplane.models.arrays import Floats, Integers
from riskplane.models.compiling import compiled
from riskplane.models.encoding import transforms
from riskplane.models.encoding.encoder import EncodedColumn, Encoder
from riskplane.models.fields.shapes import Shape
from riskplane.models.sampling.sample import Sample, Tally

# A rule's position is its code in artifacts: add new ones at the end.
RULES = ("difference", "ratio")
DIFFERENCE, RATIO = range(2)

NO_PAIRS: Integers = np.empty((0, 3), dtype=np.int64)
NO_PAIR_MEDIANS: Floats = np.empty((0, 2))


@compiled(error_model="numpy")
def compare(a: float, b: float, rule: int) -> float:
    """a - b, or a / (|a| + |b|), which is in the order of a / b but finite where b is 0."""
    return a - b if rule == DIFFERENCE else a / (abs(a) + abs(b))


@compiled()
def _widen(columns: Floats, pairs: Integers) -> Floats:
    rows, width = columns.shape
    wider = np.empty((rows, width + len(pairs)))
    for row in range(rows):
        for column in range(width):
            wider[row, column] = columns[row, column]
        for pair in range(len(pairs)):
            a, b = columns[row, pairs[pair, 0]], columns[row, pairs[pair, 1]]
            wider[row, width + pair] = compare(a, b, pairs[pair, 2])
    return wider


def with_pairs(columns: Floats, pairs: Integers) -> Floats:
    """The columns, then one for each of `pairs`: a first column, a second column and a rule."""
    return _widen(columns, pairs) if len(pairs) else columns


FEW_CATEGORIES = 16
_LEAST_FLAGGED_ROWS = 5
# Beside log-odds, which are on the model's own scale, these make one penalty fair to all columns.
_RANK_SCALE = 0.3
_FLAG_SCALE = 0.5
_DIRECTED = {0: Shape(shape="free"), 1: Shape(shape="increasing"), -1: Shape(shape="decreasing")}


@dataclass(frozen=True)
class Feature:
    column: EncodedColumn
    direction: int = 0
    """1 if the log-odds may only rise with the column, -1 if only fall."""
    categorical: bool = False
    training_values: Floats | None = None
    """In place of the column's own, where those would leak the outcome."""

    def scaled(self, factor: float) -> Self:
        values = None if self.training_values is None else self.training_values * factor
        return replace(self, column=transforms.scaled(self.column, factor), training_values=values)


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
    """For linear and kernel models: bounded columns, in which risk is close to linear."""
    features: list[Feature] = []
    flags = _Flags(sample)
    for field, described in enumerate(sample.fields):
        ordinary, odd = sample.tallies(field)
        indicators = flags.of(field, odd)
        if described.kind == "category":
            features.append(_category_log_odds(sample, field))
            if len(described.categories) <= FEW_CATEGORIES:
                indicators += [Feature(transforms.flag(field, code)) for code in ordinary.values]
        elif len(ordinary.values):
            direction = sample.directions[field]
            ranks = Feature(transforms.rank(sample, field, ordinary), direction)
            curve = transforms.log_odds_curve(sample, field, ordinary, odd, _DIRECTED[direction])
            features += [ranks.scaled(_RANK_SCALE), Feature(curve, abs(direction))]
        else:
            indicators = indicators or [Feature(transforms.flag(field, np.nan))]
        features += [indicator.scaled(_FLAG_SCALE) for indicator in indicators]
    return Encoding(sample, features)


def tree_encoding(sample: Sample, *, find_codes: bool, pairs: Integers = NO_PAIRS) -> Encoding:
    """Numbers as they are; categories in order of risk, and as sets where they are few.

    With `find_codes`, a number whose values behave like categories is also encoded as those.
    """
    features: list[Feature] = []
    flags = _Flags(sample)
    for field, described in enumerate(sample.fields):
        ordinary, odd = sample.tallies(field)
        plain = transforms.as_it_is(sample, field)
        if described.kind == "number":
            features += [Feature(plain, sample.directions[field]), *flags.of(field, odd)]
            free = sample.output.link == "logit" and not sample.directions[field]
            if find_codes and free and transforms.acts_as_codes(ordinary):
                learn = transforms.value_surprise
                values = transforms.cross_fitted(learn, sample, field)
                features.append(Feature(learn(sample, field), training_values=values))
        elif len(described.categories) > FEW_CATEGORIES:
            share = Feature(transforms.category_share(field, ordinary))
            features += [_category_log_odds(sample, field), share]
        else:
            features.append(_category_log_odds(sample, field))
            if len(ordinary.values) + len(odd.values) > 2:
                features.append(Feature(plain, categorical=True))
    return Encoding(sample, features, pairs)


def _category_log_odds(sample: Sample, field: int) -> Feature:
    learn = transforms.category_log_odds
    many = len(sample.fields[field].categories) > FEW_CATEGORIES
    values = transforms.cross_fitted(learn, sample, field) if many else None
    return Feature(learn(sample, field), training_values=values)


class _Flags:
    """Flags for null and special codes. Fields that are null together share the first one's."""

    def __init__(self, sample: Sample) -> None:
        self._matrix = sample.matrix
        self._patterns: set[bytes] = set()

    def of(self, field: int, odd: Tally) -> list[Feature]:
        return [Feature(transforms.flag(field, value)) for value in self._new_values(field, odd)]

    def _new_values(self, field: int, odd: Tally) -> Iterator[float]:
        column = self._matrix[:, field]
        for value in odd.values[odd.weight >= _LEAST_FLAGGED_ROWS].tolist():
            pattern = np.packbits(
                np.isnan(column) if np.isnan(value) else column == value
            ).tobytes()
            if pattern not in self._patterns:
                self._patterns.add(pattern)
                yield value
