"""Columns in which any model that only rises with each of them keeps every field's shape."""

from collections.abc import Sequence

import numpy as np

from riskplane.models.features import transforms
from riskplane.models.features.encodings import Encoding, Feature
from riskplane.models.features.sample import Sample
from riskplane.models.features.shapes import SLOPES, Shape


def shaped_tree_encoding(sample: Sample, shapes: Sequence[Shape]) -> Encoding:
    features = []
    for field, shape in enumerate(shapes):
        if shape.shape == "ordered":
            order = shape.ordered_values(sample.fields[field])
            ranks = dict(zip(order.tolist(), np.linspace(-1, 1, len(order)).tolist(), strict=True))
            features.append(Feature(transforms.lookup(field, ranks), 1))
        elif shape.shape in ("increasing", "decreasing"):
            features.append(Feature(transforms.as_it_is(sample, field), SLOPES[shape.shape][0]))
        else:
            features.append(Feature(transforms.lookup(field, {})))
    return Encoding(sample, features)
