"""A scorecard before its points: every field's bins, and the fields that are on it."""

import numpy as np

from riskplane.models.binning.search import Binning
from riskplane.models.encoding.encoder import EncodedColumn
from riskplane.models.encoding.encodings import FEW_CATEGORIES, Encoding, Feature
from riskplane.models.encoding.shape_finding import find_shape
from riskplane.models.encoding.transforms import cross_fitted
from riskplane.models.sampling.sample import Sample
from riskplane.models.training.field_selection import select_fields
from riskplane.models.training.shaping import find_shapes

MOST_FIELDS = 15


class Card:
    """A field whose bins are stated is always on it. So is a derived one that has a trend."""

    def __init__(self, sample: Sample, binning: Binning, most_fields: int) -> None:
        self.sample, self._binning, self.most_fields = sample, binning, most_fields
        self.shapes = find_shapes(sample)
        self.binned = [binning.learn(sample, *numbered) for numbered in enumerate(self.shapes)]
        self.log_odds = [
            one.log_odds(sample, one.bins.tally(*sample.tallies(field)))
            for field, one in enumerate(self.binned)
        ]
        """Of each field's bins, by themselves."""
        self.all_fields = Encoding(sample, list(map(self._feature, range(len(self.binned)))))
        fields = list(enumerate(sample.fields))
        stated = [at for at, field in fields if field.name in sample.stated_bins]
        derived = [at for at, field in fields if field.expression and at not in stated]
        derived = [at for at in derived if np.ptp(self.log_odds[at]) > 1e-9]
        required = stated + derived[: max(most_fields - len(stated), 0)]
        bins = [len(np.unique(values[values != 0])) for values in self.log_odds]
        columns = self.all_fields.training_columns()
        self.chosen = sorted(select_fields(columns, sample, bins, most_fields, required))
        self.encoding = Encoding(sample, [self.all_fields.features[at] for at in self.chosen])

    def _feature(self, field: int) -> Feature:
        column = self.binned[field].bins.column(field, self.log_odds[field])
        described, values = self.sample.fields[field], None
        many = len(column.exact) - len(described.special_codes) > FEW_CATEGORIES
        if many and described.name not in self.sample.stated_bins:
            values = cross_fitted(self._learned_anew, self.sample, field)
        return Feature(column, direction=1, training_values=values)

    def _learned_anew(self, rows: Sample, field: int) -> EncodedColumn:
        binned = self._binning.learn(rows, field, find_shape(rows, field))
        by_bin = binned.log_odds(rows, binned.bins.tally(*rows.tallies(field)))
        return binned.bins.column(field, by_bin)
